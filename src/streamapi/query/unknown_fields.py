"""A stream warns of fields that its query names and that no header, setting or record has,
and of the other parts of a query that can match nothing.

Only *witnesses* count: records that the grant lets through, in the query's period and regions and
with the keys that it asks for. No index steps over one of those, so the warning is the same with
or without an index, and tells nothing of hidden records.
"""

import itertools
from typing import NamedTuple

from streamapi import _native
from streamapi.config import suggest
from streamapi.errors import StreamWarning
from streamapi.query.plan import Plan

_MOST_WATCHED = 256  # Each costs a little for every record, until it is met.
_MOST_DEAD_ENDS = 10
# A stream that starts at a cursor has not seen what came before, so a few records prove nothing.
_ENOUGH_WITNESSES = 1000


class Search(NamedTuple):
    """This is what is left of a follower's search."""

    fields: tuple[int, ...] = ()
    enough: int = 0  # further witnesses, for a warning


class UnknownFields:
    """This is one stream's search. Passes look for `watched`, at no cost once it is empty."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._names = dict(itertools.islice(plan.undeclared.items(), _MOST_WATCHED))
        self.watched = tuple(self._names)
        self._witnesses = 0
        self._first_names: list[str] = []  # the first witness's, to suggest from
        self._has_caught_up = False
        self._tally: _native.Tally | None = None

    def note(self, outcome: _native.Outcome) -> list[StreamWarning]:
        """Takes each pass in turn. A follower has no end, so it is warned on the way."""
        if not self.watched:
            return []
        if not self._first_names:
            names = outcome.first_witness_names[:_MOST_WATCHED]
            self._first_names = [name.decode(errors="replace") for name in names]
        self._witnesses += outcome.witnesses
        met = set(outcome.met)
        self.watched = tuple(field for field in self.watched if field not in met)
        return self._warn(_ENOUGH_WITNESSES) if self._has_caught_up else []

    @property
    def search(self) -> Search:
        return (
            Search(self.watched, _ENOUGH_WITNESSES - self._witnesses) if self.watched else Search()
        )

    def share(self, tally: _native.Tally) -> None:
        """The fan-out takes the search over, and stops short of any warning."""
        if self.watched:
            self._tally = tally
            self._witnesses -= tally.witnesses

    def stop_sharing(self) -> None:
        if tally := self._tally:
            self._witnesses += tally.witnesses
            self.watched, self._tally = tuple(tally.unmet), None

    def conclude(self) -> list[StreamWarning]:
        """Call it at the stream's limit, or at the present end of the data."""
        if self._has_caught_up:
            return []
        self._has_caught_up = True
        dead_ends = itertools.islice(self._plan.dead_ends(), _MOST_DEAD_ENDS)
        warnings = [StreamWarning("matches_nothing", detail) for detail in dead_ends]
        if self._plan.settings.kind.is_variants:
            return warnings + self._warn(0)  # The header is a witness too.
        return warnings + self._warn(_ENOUGH_WITNESSES if self._plan.query.cursor else 1)

    def _warn(self, least_witnesses: int) -> list[StreamWarning]:
        if self._witnesses < least_witnesses:
            return []
        unmet, self.watched = self.watched, ()
        return [StreamWarning("unknown_field", self._detail(self._names[at])) for at in unmet]

    def _detail(self, name: str) -> str:
        others = (each for each in self._first_names if not name.startswith(f"{each}."))
        hint = suggest(name, others) or self._plan.access.suggest(name)
        if len(name.split()) > 1 and name.split()[0] in self._first_names:
            hint = "; names are parted by commas"
        return f"no record that was read has the field {name[:80]!r}{hint}"
