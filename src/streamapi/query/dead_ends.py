"""A query can be well formed, and yet unlikely to match what was meant."""

import time
from collections.abc import Iterator

from streamapi.config import Grant
from streamapi.query.expression import Test
from streamapi.query.params import Query, StreamQuery


def in_period(query: Query, grant: Grant) -> Iterator[str]:
    since, until = query.period
    waits = isinstance(query, StreamQuery) and query.follow
    if since > until:
        yield "since is after until, so no record matches"
    elif grant.history is not None and until < time.time() - grant.history:
        yield f"until is before your data, which goes back {_spoken(grant.history)}"
    elif grant.delay and not waits and since > time.time() - grant.delay:
        yield f"since is after your data, which is delayed by {_spoken(grant.delay)}"


def in_test(test: Test) -> Iterator[str]:
    """Finds the habits of SQL and the shell. A quoted value is taken to be meant."""
    if test.is_quoted or len(test.literals) != 1 or test.operator not in ("=", "!=", "~"):
        return
    [text] = test.literals
    ends = text[0] + text[-1] if len(text) > 1 else ""
    if test.operator == "~":
        if "%" in ends and "*" not in text:
            yield f"where: {text[:80]!r} has no wildcard, as ~ takes * for any text"
    elif "*" in ends:
        yield f"where: {text[:80]!r} is plain text after {test.operator}; a pattern needs ~"
    elif text.lower() == "null":
        yield f"where: {text!r} is plain text; has(FIELD) tells whether there is a value"


def _spoken(seconds: float) -> str:
    units = {"day": 86400, "hour": 3600, "minute": 60}
    whole = ((unit, seconds / size) for unit, size in units.items() if seconds % size == 0)
    unit, count = next(whole, ("second", seconds))
    return f"{count:g} {unit}{'s' * (count != 1)}"
