"""A condition may allow only some keys, and an index can then skip the blocks that lack them."""

from streamapi.config import DatasetSettings
from streamapi.config.lists import Bound
from streamapi.query.expression import Combination, Node, Test

_MOST_LISTED_KEYS = 1000  # Asking an index for more takes longer than it saves.


def required_keys(condition: Node, settings: DatasetSettings) -> frozenset[str] | None:
    indexed = ("string", "integer", "number") if settings.kind.is_typed else ("string",)
    if settings.key is None or settings.types.get(settings.key, "string") not in indexed:
        return None
    return required_values(condition, settings.key)


def key_test(condition: Node, settings: DatasetSettings) -> Node | None:
    """Returns what a condition asks of the key, where an index can answer that."""
    if settings.key is None or (keys := required_keys(condition, settings)) is None:
        return None
    return Combination("and", (Test(settings.key, "has"), Test(settings.key, "=", tuple(keys))))


def required_values(node: Node, field: str) -> frozenset[str] | None:
    """Returns texts of which `field` must equal one for the expression to pass, if it says so."""
    if isinstance(node, Test):
        if isinstance(node.literals, Bound) and len(node.literals) > _MOST_LISTED_KEYS:
            return None
        return frozenset(node.literals) if (node.field, node.operator) == (field, "=") else None
    each = [required_values(term, field) for term in node.terms]
    known = [values for values in each if values is not None]
    if node.word == "and" and known:
        return min(known, key=len)
    if node.word == "or" and len(known) == len(each):
        return frozenset().union(*known)
    return None
