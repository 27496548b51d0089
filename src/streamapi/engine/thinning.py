"""The state of `every`, and how a resumed stream gets it back."""

import math
from collections.abc import Iterator

from streamapi import _native
from streamapi.query.plan import Plan
from streamapi.sources.base import Hints, Source
from streamapi.sources.cursor import BEGINNING, Position

_FIRST_DISTANCE = 64 << 10
_BLOCK_BYTES = 256 << 10


class Throttles:
    """The grant's and the query's, each None where there is no `every`."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._windows = [seconds for seconds in (plan.grant.every, plan.query.every) if seconds]
        self.grant, self.query = (
            _native.Throttle(seconds, plan.settings.max_lateness) if seconds else None
            for seconds in (plan.grant.every, plan.query.every)
        )

    def __bool__(self) -> bool:
        return bool(self._windows)

    def rebuild(self, source: Source, position: Position) -> Iterator[None]:
        """Replays what precedes `position` into the throttles, yielding after each block."""
        if not self or position == BEGINNING:
            return
        start = self._far_enough_back(source, position)
        for block, end in _blocks_between(source, start, position):
            begin = block.begin
            while begin < end:
                begin = _native.select(
                    self._plan.native,
                    block,
                    _native.Sink(),
                    begin,
                    end=end,
                    grant_throttle=self.grant,
                    query_throttle=self.query,
                ).consumed
            yield

    def _far_enough_back(self, source: Source, position: Position) -> Position:
        """A position before every record that shares a window with one still to come.

        A record to come is at most max_lateness behind those at `position`. Its window opened up
        to `every` before that, and the window's first record may itself precede records that are
        max_lateness older. Medians stand for a place's time, so that one absurd time does no harm.
        """
        reach = sum(self._windows) + 2 * self._plan.settings.max_lateness
        latest, distance = -math.inf, _FIRST_DISTANCE
        while (start := source.before(position, distance)) != BEGINNING:
            here = self._typical_time(_blocks_between(source, start, position))
            if here is not None:
                if here < latest - reach:
                    break
                latest = here if latest == -math.inf else latest
            distance *= 2
        return start

    def _typical_time(self, blocks: Iterator[tuple[_native.Block, int]]) -> float | None:
        """Of the first blocks, weighed by size: one that ends a file may hold a single record."""
        medians, sampled = [], 0
        for block, end in blocks:
            if (median := _native.median_time(self._plan.native, block, end)) is not None:
                medians.append((median, end - block.begin))
            sampled += end - block.begin
            if sampled >= _FIRST_DISTANCE:
                break
        left = sum(size for _, size in medians) / 2
        for median, size in sorted(medians):
            if (left := left - size) <= 0:
                return median
        return None


def _blocks_between(
    source: Source, start: Position, stop: Position
) -> Iterator[tuple[_native.Block, int]]:
    """Each block, with the offset at which to leave it."""
    reader = source.open(start, Hints())
    position = reader.start
    while position.prefix != stop.prefix or position.address < stop.address:
        if not (piece := reader.next(_BLOCK_BYTES)):
            return
        chunk = piece()
        position = chunk.end or position
        if block := chunk.block:
            is_last = position.prefix == stop.prefix and position.address > stop.address
            yield block, block.offset_after(stop.address) if is_last else block.end
