"""`latest` and `last` need a survey of the data before a stream can send anything.

A survey runs the stream's own plan and stages, so that it counts exactly what would be sent. It
keeps only positions.
"""

import functools
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, TypeVar

from streamapi import _native
from streamapi.engine.memory import Holding
from streamapi.engine.options import StreamOptions
from streamapi.engine.passes import Passes
from streamapi.engine.prefetch import Prefetch, Workers, load
from streamapi.engine.stretches import SAMPLE_BYTES, position_after, precedes
from streamapi.engine.thinning import rebuild
from streamapi.errors import StreamError
from streamapi.query.plan import Plan
from streamapi.query.unknown_fields import UnknownFields
from streamapi.sources.base import Source
from streamapi.sources.cursor import Position

T = TypeVar("T")
_GROWTH = 4
# Where a step back takes this long, the source reads from a file's start to find a line.
_DEAR_STEP_SECONDS = 0.05
_GROWTH_WHERE_DEAR = 256
# For a larger `last`, only counts are kept, and the pass that holds the start is read again.
_MOST_KEPT_ADDRESSES = 10_000
_MOST_SHARE = 7 / 8  # of buffer_bytes, for keys; blocks need the rest


class _Step(NamedTuple):
    """A step is a pass, or a move that needed none."""

    start: Position
    end: Position
    has_warnings: bool = False
    outcome: _native.Outcome | None = None
    block: _native.Block | None = None
    data: Any = None

    def addresses(self) -> list[int]:
        """Returns the address after each record that was chosen."""
        return self.outcome.addresses(self.block) if self.outcome and self.block else []


class _Counted(NamedTuple):
    """This is a pass that chose some records."""

    start: Position
    end: Position
    records: int
    addresses: list[int] | None


class Extent(NamedTuple):
    """A survey found that nothing before `start` is to be sent, and it read up to `end`."""

    start: Position
    end: Position
    latest: _native.Latest | None = None


class Survey:
    def __init__(
        self,
        source: Source,
        plan: Plan,
        workers: Workers,
        holding: Holding,
        check_interrupt: Callable[[], None],
    ) -> None:
        self._check_interrupt = check_interrupt
        self._source, self._plan, self._workers, self._holding = source, plan, workers, holding

    def find_latest(
        self, start: Position, unknown: UnknownFields, pause: Callable[[], T]
    ) -> Generator[T, None, Extent]:
        """Yields what `pause` gives, after each pass."""
        latest, key = _native.Latest(), self._plan.native.key
        assert key is not None
        # The second reading begins at the first step that has a record to send, or a warning.
        steps: list[tuple[Position, Position, bool]] = []
        end, has_warned = start, bool(self._plan.grant.every or self._plan.query.every)
        for step in self._read(start, None, functools.partial(_native.KeySink, key), unknown):
            end = step.end
            if step.outcome:
                unknown.note(step.outcome)
                latest.absorb(step.data, end.prefix, end.address)
                self._charge_keys(latest.held_bytes)
            if not has_warned and (step.has_warnings or (step.outcome and step.outcome.records)):
                steps.append((step.start, end, has_warned := step.has_warnings))
            yield pause()
        latest.close()
        self._holding.keep("survey", 0)
        for first, last, has_warnings in steps:
            after = first.address if first.file == last.file else 0
            if has_warnings or latest.has_any(last.prefix, after, last.address):
                return Extent(first, end, latest)
        # Throttles must meet the same records in both readings.
        return Extent(start, end, latest)

    def find_last_of_latest(
        self, start: Position, count: int, unknown: UnknownFields
    ) -> Generator[None, None, Extent]:
        _, end, latest = yield from self.find_latest(start, unknown, lambda: None)
        found = latest and latest.position_before(count)
        return Extent(Position(*found) if found else start, end, latest)

    def find_last(
        self, start: Position, end: Position, count: int
    ) -> Generator[None, None, Extent]:
        """Reads ever longer stretches, backwards from `end`, for the record before the last few."""
        source, stop, distance, found = self._source, end, SAMPLE_BYTES, 0
        while precedes(source, start, stop):
            began = time.monotonic()
            back = source.before(stop, distance)
            is_dear = time.monotonic() - began > _DEAR_STEP_SECONDS
            back = back if precedes(source, start, back) else start
            passes: deque[_Counted] = deque()
            held = 0
            for step in self._read(back, stop, _native.Sink):
                yield
                if not step.outcome:
                    continue
                if records := step.outcome.records:
                    kept = step.addresses() if count <= _MOST_KEPT_ADDRESSES else None
                    passes.append(_Counted(step.start, step.end, records, kept))
                    held += records
                    while held - passes[0].records > count:
                        held -= passes.popleft().records
                if step.outcome.stop == "end":
                    end, found = step.end, 0
            for counted in reversed(passes):
                if (found := found + counted.records) > count:
                    addresses = counted.addresses or self._read_addresses(counted)
                    return Extent(Position(counted.end.prefix, addresses[found - count - 1]), end)
            stop, distance = back, distance * (_GROWTH_WHERE_DEAR if is_dear else _GROWTH)
        return Extent(start, end if precedes(source, start, end) else start)

    def _read_addresses(self, counted: _Counted) -> list[int]:
        steps = self._read(counted.start, counted.end, _native.Sink)
        return [address for step in steps for address in step.addresses()]

    def _charge_keys(self, size: int) -> None:
        if size > (most := self._holding.most) * _MOST_SHARE:
            detail = f"latest: there are more keys than the server's buffer_bytes of {most} holds"
            raise StreamError("too_large", f"{detail}; ask for fewer with shard, since or where")
        self._holding.keep("survey", size)

    def _on_pool(self, task: Callable[[], T]) -> T:
        return self._workers.pool.run(self._holding.owner, task, self._check_interrupt)

    def _read(
        self,
        start: Position,
        stop: Position | None,
        make_sink: Callable[[], _native.Sink],
        unknown: UnknownFields | None = None,
    ) -> Iterator[_Step]:
        source, plan, holding = self._source, self._plan, self._holding
        passes = Passes(plan, StreamOptions(make_sink, batches="unseen", seals_records=False))
        passes.unknown = unknown or passes.unknown
        for _ in rebuild(passes.stages.throttles, source, plan, start, self._on_pool):
            passes.stages.charge(holding)
            yield _Step(start, start)

        work = functools.partial(load, source, passes, stop)
        reader = source.open(start, plan.hints)
        for chunk, done in Prefetch(reader, work, self._workers, holding, self._check_interrupt):
            block, end = chunk.block, chunk.end or start
            if chunk.warnings or not block:
                yield _Step(start, start if block else end, bool(chunk.warnings))
            begin = block.begin if block else 0
            while block and begin < block.end:
                run = functools.partial(passes.run, block, begin, 0)
                outcome, data = done or self._on_pool(run)
                passes.stages.charge(holding)
                begin, done, reached = outcome.consumed, None, start
                if begin > block.begin:
                    reached = end if begin == block.end else position_after(block, begin, end)
                yield _Step(start, reached, bool(outcome.notices), outcome, block, data)
                if outcome.stop == "end":
                    return
                start = reached
            if chunk.fault:
                raise chunk.fault
            if chunk.is_last:
                return
            start = end
