"""The least and greatest values of a stretch of data can show that a condition fails there."""

from collections.abc import Callable

from streamapi.query.expression import NUMBER, ORDERINGS, Combination, Node, Test
from streamapi.sources.base import Bounds

_MOST_VALUES = 1000  # Trying more on each part of a file takes longer than reading it.


def may_hold(node: Node, bounds_of: Callable[[str], Bounds | None]) -> bool:
    """In doubt it says yes."""
    if isinstance(node, Combination) and node.word != "not":
        join = all if node.word == "and" else any
        return join(may_hold(term, bounds_of) for term in node.terms)
    if not isinstance(node, Test) or node.operator not in ("=", *ORDERINGS):
        return True
    bounds = bounds_of(node.field)
    if bounds is None or len(node.literals) > _MOST_VALUES:
        return True
    return any(_may_pass(node, text, bounds) for text in node.literals)


def _may_pass(test: Test, literal: str, bounds: Bounds) -> bool:
    least, most = bounds
    is_number = bool(NUMBER.fullmatch(literal))
    if isinstance(least, bytes) and isinstance(most, bytes):
        if is_number and test.operator != "=" and not test.is_quoted:
            return True  # It orders as numbers do, and the bounds as texts do.
        too_low, too_high = literal.encode() < least, literal.encode() > most
    elif is_number and (test.operator == "=" or not test.is_quoted):
        too_low, too_high = float(literal) < float(least), float(literal) > float(most)
    else:
        return True
    if test.operator == "=":
        return not (too_low or too_high)
    return not (too_low if test.operator.startswith("<") else too_high)
