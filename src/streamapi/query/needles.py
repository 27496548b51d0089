"""Texts that a feed's line must hold to pass a filter, so that the core need not parse the rest."""

import re

from streamapi.config import DatasetSettings
from streamapi.query.expression import ORDERINGS, Node, Test

# A glob's other characters also match bytes that are not UTF-8, or stand for several.
_LITERAL_RUN = re.compile(r"[^*?\x80-\U0010ffff]+")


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


def may_warn(node: Node) -> bool:
    """An ordering warns of text in any line, so every line must be read."""
    if isinstance(node, Test):
        return node.operator in ORDERINGS
    return any(map(may_warn, node.terms))
