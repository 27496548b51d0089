"""A needle is a text that a feed's line must hold to pass a filter. The core parses no other."""

import re

from streamapi.config import DatasetSettings, Grant, Kind
from streamapi.query.expression import ORDERINGS, Node, Test, fields_in
from streamapi.query.params import Query

# A glob's other characters also match bytes that are not UTF-8, or stand for several.
_LITERAL_RUN = re.compile(r"[^*?\x80-\U0010ffff]+")
_LONGEST_SKIMMED_KEY = 63
_SKIMMED_RULES = {"where", "hide", "fields", "exempt", "expires", "publish"}


def may_skip(condition: Node, query: Query) -> bool:
    """Says whether a line that lacks the needle could give no warning either."""
    reads_times = (query.since, query.until, query.every) != (None, None, None)
    return not (reads_times or _may_warn(condition))


def needle_of(node: Node, settings: DatasetSettings) -> str:
    """Returns the longest such text, or an empty one."""
    if settings.kind is not Kind.FEED:
        return ""
    if not isinstance(node, Test):
        needles = [needle_of(term, settings) for term in node.terms if node.word == "and"]
    elif settings.json_root(node.field):
        needles = []  # JSON has other ways to spell a text.
    elif node.operator == "~":
        needles = _LITERAL_RUN.findall(node.literals[0].partition("[")[0])
    elif node.operator == "=" and len(node.literals) == 1:
        needles = [node.literals[0]] if settings.holds_text(node.field) else []
    else:
        needles = []
    return max(needles, key=len, default="")


def blind_sieve(
    condition: Node, granted: Node | None, settings: DatasetSettings, grant: Grant
) -> tuple[str, str, list[str]] | None:
    """Returns a needle, its field and the grant's fields, for a restricted user's filter.

    The sieve skims only those fields, asks the grant of every line, and looks for the needle only
    in granted lines, so its time tells nothing of the others. It must therefore be able to tell
    from a few texts of a line whether the grant withholds it.
    """
    if grant.narrowing or grant.rules - _SKIMMED_RULES:
        return None
    needle, field = _needle_in_field(condition, settings)
    tested = list(dict.fromkeys(fields_in(granted) if granted else ()))
    # Parsing is as quick as skimming three fields, as pedigrees would need.
    is_few = len(tested) <= 1 and settings.sources is None
    is_skimmable = needle and is_few and all(_can_skim(name, settings) for name in tested)
    return (needle, field, tested) if is_skimmable else None


def _needle_in_field(node: Node, settings: DatasetSettings) -> tuple[str, str]:
    """Returns the longest needle in a field that can be skimmed, or an empty one, and its field."""
    if isinstance(node, Test):
        return needle_of(node, settings) if _can_skim(node.field, settings) else "", node.field
    found = [_needle_in_field(term, settings) for term in node.terms if node.word == "and"]
    return max(found, key=lambda pair: len(pair[0]), default=("", ""))


def _can_skim(field: str, settings: DatasetSettings) -> bool:
    """Says whether a field is just the text that follows its name in a line."""
    is_plain = settings.holds_text(field) and field not in settings.extract
    return is_plain and field.isprintable() and 0 < len(field.encode()) <= _LONGEST_SKIMMED_KEY


def _may_warn(node: Node) -> bool:
    """An ordering warns of text in any line, so every line must be read."""
    if isinstance(node, Test):
        return node.operator in ORDERINGS
    return any(map(_may_warn, node.terms))
