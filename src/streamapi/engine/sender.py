"""A sender makes one stream's chunks into batches, and knows the position that each one reaches.

Its stream decides where the chunks come from. Only the stream's present owner may call it.
"""

import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from streamapi import _native
from streamapi.engine.batching import Batcher, LineRegrouper, SinkRegrouper
from streamapi.engine.counts import Counts
from streamapi.engine.embargo import Embargo
from streamapi.engine.events import Batch, Event, Idle
from streamapi.engine.memory import Holding
from streamapi.engine.options import StreamOptions
from streamapi.engine.passes import Pass, Passes
from streamapi.engine.prefetch import LIGHT_BYTES, Workers
from streamapi.engine.start import require_order
from streamapi.engine.stretches import position_after
from streamapi.errors import StreamError, StreamWarning
from streamapi.query.plan import Plan
from streamapi.sources.base import Chunk
from streamapi.sources.cursor import Position

T = TypeVar("T")
_SKIPPING = ("malformed_line", "torn_line")
# For a stream that is to end rather than go on with a loss.
_ERROR_OF_WARNING = {
    **dict.fromkeys((*_SKIPPING, "lost_value"), "malformed_line"),
    **dict.fromkeys(("late_file", "late_data"), "data_changed"),
    "bad_file": "bad_file",
}


class LimitReached(Exception):
    """The stream has sent as many records as were asked for."""


class Embargoed(Exception):
    """A replay has come to the end of what a delayed user may have for now."""


class Sender:
    def __init__(
        self,
        position: Position,
        plan: Plan,
        options: StreamOptions,
        passes: Passes,
        embargo: Embargo | None,
        counts: Counts,
        workers: Workers,
        holding: Holding,
        check_interrupt: Callable[[], None],
        on_batch: Callable[[], None] | None,
    ) -> None:
        self._plan, self._options, self._passes, self._counts = plan, options, passes, counts
        self._workers, self._holding = workers, holding
        self._check_interrupt, self._on_batch = check_interrupt, on_batch
        self.embargo = embargo
        # A client resumes from `position`. Reading is further on while the batcher holds anything.
        self.position = self._reached = position
        self.due_at = math.inf  # when the record that a stage has stopped it at falls due
        self.next_heartbeat = math.inf  # Each batch leaves it to the next step to set.
        self.is_live = self._has_said_live = False
        self._progress = 0.0
        self._batcher = self._in_replay = self._make_batcher()

    def close(self) -> None:
        """Lets go of all that refers back to the stream."""
        self.embargo = self._on_batch = None
        self._check_interrupt = _never

    def move_to(self, position: Position) -> None:
        """Nothing is held, and nothing before the position is left to send."""
        self.position = self._reached = position

    def go_live(self) -> Iterator[Batch]:
        self.is_live, self._progress = True, 1
        self._passes.set_live(True)
        self._batcher = Batcher(not self._passes.is_restricted)
        # It may have been hidden records that made it fall behind.
        if not (self._passes.is_restricted and self._has_said_live):
            yield self._batch()

    def fall_behind(self) -> None:
        self.is_live, self._batcher = False, self._in_replay
        self._passes.set_live(False)

    def warn_of_unknown_fields(self) -> None:
        self._batcher.warnings += self._passes.unknown.conclude()

    def send(self, chunk: Chunk, begin: int = 0, done: Pass | None = None) -> Iterator[Event]:
        """Sends a chunk from an offset in its block. `done` is its pass, if that ran ahead."""
        batcher, passes = self._batcher, self._passes
        if not (self.is_live or passes.is_restricted):
            self._progress = chunk.progress or self._progress
        # A delayed tail holds nothing that the user may not know of.
        embargo = None if self.is_live else self.embargo
        block, end = chunk.block, chunk.end or (embargo.read_to if embargo else self._reached)
        require_order(self._plan, end)
        if chunk.warnings or not block:
            yield from self._arrive(self._take_notices(chunk, end, embargo))
        begin = max(begin, block.begin) if block else 0
        while block:
            sent = self._counts.records + batcher.records
            if not (done and passes.stands(done, sent)):
                run = functools.partial(passes.run, block, begin, sent, batcher.open_sink())
                done = self.in_turn(run, not self.is_live and block.end - begin > LIGHT_BYTES)
            outcome, data = done
            self._counts.denied += outcome.denied
            if passes.stages.throttles:
                passes.stages.charge(self._holding)
            stop, consumed, done = outcome.stop, outcome.consumed, None
            if outcome.records and outcome.losses:
                batcher.losses = passes.loss_warnings(outcome, chunk, block)
            batcher.warnings += passes.unknown.note(outcome)
            placed = passes.warnings(outcome, chunk, block)
            if stop == "malformed" and passes.is_withheld(notice := outcome.notices[-1]):
                stop, consumed = "full", consumed + len(notice.line)
            reached = None
            if consumed > begin or stop == "block_end":
                reached = end if stop == "block_end" else position_after(block, consumed, end)
            if embargo:
                is_known, is_end = embargo.note_pass(reached or embargo.read_to, outcome, placed)
                stop, known = "end" if is_end else stop, min(consumed, outcome.admitted)
                if not is_known and known < block.end:
                    reached = position_after(block, known, end) if known > begin else None
            fault = placed.pop()[1] if stop == "malformed" else None
            for line_end in batcher.add(outcome, data, placed):
                self._reached = position_after(block, line_end, end)
                yield self._batch()
            if reached or embargo:
                yield from self._arrive(reached or self._reached)
            if stop == "block_end":
                return
            if fault:
                self._abort_on_skipped([fault])
            yield from self._heed(stop, outcome, sent, embargo)
            begin = consumed

    def _heed(
        self, stop: str, outcome: _native.Outcome, sent: int, embargo: Embargo | None
    ) -> Iterator[Event]:
        """A pass has stopped within its block. This raises, waits, or lets the next one run."""
        if stop == "limit" and sent + outcome.records == self._options.limit:
            raise LimitReached
        if stop == "end" and embargo:
            self.due_at = self._passes.stages.when_due(outcome)
            raise Embargoed
        if stop in ("wait", "end"):
            yield from self.flush()
            yield from self.wait_until(self._passes.stages.when_due(outcome))
        self._check_interrupt()

    def _take_notices(self, chunk: Chunk, end: Position, embargo: Embargo | None) -> Position:
        """Holds the source's own warnings. Returns how far the chunk gets without a pass."""
        warnings = self._passes.source_warnings(chunk)
        if embargo and warnings and not embargo.covers_what_was_read():
            raise Embargoed
        if embargo and not chunk.block:
            embargo.note_move(end)
        self._abort_on_skipped(warnings)
        self._batcher.warnings += warnings
        stays = chunk.block or (embargo and not warnings)
        return self._reached if stays else end

    def in_turn(self, run: Callable[[], T], is_large: bool = False) -> T:
        """A pass that could not run ahead still waits its turn on the pool, unless it is light."""
        if is_large or self._passes.is_long:
            return self._workers.pool.run(self._holding.owner, run, self._check_interrupt)
        return run()

    def wait_until(self, moment: float) -> Iterator[Event]:
        self.due_at = moment
        while time.monotonic() < moment:
            yield self.pause(moment)
        self.due_at = math.inf

    def _arrive(self, position: Position) -> Iterator[Event]:
        """Everything before the position has been given to the batcher."""
        self._reached = position
        if not self._batcher:
            self.position = position
        if self._batcher.is_due():
            yield self._batch()
        elif not self.is_live:
            yield self.pause(0)  # so that its driver can look up from a long search

    def flush(self) -> Iterator[Batch]:
        if self._batcher:
            yield self._batch()

    def _make_batcher(self) -> Batcher:
        options, workers, holding = self._options, self._workers, self._holding

        def size() -> int:
            return workers.fitting_bytes(holding.allowance)

        # A transport reads its own stages, so they must not get ahead of what is sent.
        if not self._passes.is_restricted or options.batches == "unseen" or options.stages:
            return Batcher(sends_empty=True)
        if options.batches == "lines":
            return LineRegrouper(size)
        return SinkRegrouper(size, options.make_sink)

    def _abort_on_skipped(self, warnings: Sequence[StreamWarning]) -> None:
        for warning in warnings if self._options.abort_on_malformed else ():
            if warning.code in _ERROR_OF_WARNING:
                code = _ERROR_OF_WARNING[warning.code]
                raise StreamError(code, f"{warning}; on_error=skip goes on past it")

    def _batch(self) -> Batch:
        losses = self._batcher.losses
        buffers, records, warnings = self._batcher.take()
        self._abort_on_skipped(losses)
        self.position = self._reached
        self._counts.records += records
        self._counts.bytes += sum(map(len, buffers))
        if self._on_batch:
            self._on_batch()
        if warnings:
            self._counts.skipped += sum(warning.code in _SKIPPING for warning in warnings)
        self.next_heartbeat = math.inf
        live = self._has_said_live = self.is_live
        return Batch(
            buffers,
            records,
            warnings,
            self.position,
            self._passes.cursor(self.position),
            self._progress,
            live,
        )

    def pause(self, deadline: float) -> Event:
        if time.monotonic() >= self.next_heartbeat:
            return self._batch()
        return Idle(min(deadline, self.next_heartbeat))


def _never() -> None:
    """A closed stream has nothing left to interrupt."""
