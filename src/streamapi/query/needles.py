"""Texts that a feed's line must hold to pass a filter, so that the core need not parse the rest."""

import re

from streamapi.config import DatasetSettings
from streamapi.query.expression import ORDERINGS, Node, Test

# A glob's other characters also match bytes that are not UTF-8, or stand for several.
_LITERAL_RUN = re.compile(r"[^*?\x80-\U0010ffff]+")
_LONGEST_SKIMMED_KEY = 63


def needle_of(node: Node, settings: DatasetSettings) -> str:
    """The longest such text, or an empty one."""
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


def needle_in_field(node: Node, settings: DatasetSettings) -> tuple[str, str]:
    """Returns the longest needle in a field that can be skimmed, or an empty one, and its field."""
    if isinstance(node, Test):
        return needle_of(node, settings) if can_skim(node.field, settings) else "", node.field
    found = [needle_in_field(term, settings) for term in node.terms if node.word == "and"]
    return max(found, key=lambda pair: len(pair[0]), default=("", ""))


def can_skim(field: str, settings: DatasetSettings) -> bool:
    """Whether a field is just the text that follows its name in a line."""
    is_plain = settings.holds_text(field) and field not in settings.extract
    return is_plain and field.isprintable() and 0 < len(field.encode()) <= _LONGEST_SKIMMED_KEY


def may_warn(node: Node) -> bool:
    """An ordering warns of text in any line, so every line must be read."""
    if isinstance(node, Test):
        return node.operator in ORDERINGS
    return any(map(may_warn, node.terms))
