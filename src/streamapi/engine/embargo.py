"""An embargo limits what a delayed user may know of a source.

Their data ends just after the last due record that precedes the first of their own which is not
due. A line with no usable time might be of any age, so it lies within that end only once a due
record follows it. Until then no cursor passes it, and no warning tells of it.
"""

import time
from collections.abc import Callable

from streamapi import _native
from streamapi.engine.batching import Placed
from streamapi.engine.looking_back import look_back
from streamapi.engine.stretches import blocks_between, older_than, position_after, precedes
from streamapi.engine.tail import Tail
from streamapi.engine.turns import step_aside
from streamapi.query.plan import Plan
from streamapi.sources.base import Source
from streamapi.sources.cursor import BEGINNING, Position, interleaved

_FRESH_SECONDS = 0.02


def present_end(
    source: Source, tail: Tail, plan: Plan, check_interrupt: Callable[[], None]
) -> Position:
    """Returns where the data now ends for this plan's user."""
    if not plan.grant.delay:
        return source.end(plan.hints)
    # A tail has the answer at hand, which matters when thousands connect at once.
    if position := tail.position_if_current(time.monotonic() - _FRESH_SECONDS):
        return position
    step_aside()
    if (end := source.end()).is_interleaved:
        raise interleaved("your grant's delay")
    embargo = Embargo(source, plan, plan.grant.delay, check_interrupt)
    return look_back(lambda: embargo.end_before(end))


class Embargo:
    """Keeps one stream's cursors and warnings within its user's data, as its replay reads."""

    def __init__(
        self, source: Source, plan: Plan, seconds: float, check_interrupt: Callable[[], None]
    ) -> None:
        self._check_interrupt = check_interrupt
        self.read_to = BEGINNING
        self.has_skipped = False  # since the last due record
        self._source, self._plan, self._seconds = source, plan, seconds
        self._stages = [_native.Delay(seconds)]
        self._is_due_record_ahead = False

    def note_move(self, position: Position) -> None:
        self.has_skipped |= position != self.read_to
        self.read_to = position

    def note_pass(
        self, position: Position, outcome: _native.Outcome, warnings: list[Placed]
    ) -> tuple[bool, bool]:
        """Takes a pass that has read up to the position, and removes the warnings that must wait.

        Returns whether a cursor may go past the last due record, and whether the data ends here.
        """
        self.read_to, is_end = position, outcome.stop == "end"
        if outcome.admitted:
            self.has_skipped = self._is_due_record_ahead = False
        if not warnings or warnings[-1][0] < outcome.admitted:
            return False, is_end
        if not is_end and self.covers_what_was_read():
            return True, False
        warnings[:] = [placed for placed in warnings if placed[0] < outcome.admitted]
        return False, True

    def covers_what_was_read(self) -> bool:
        """Reads ahead to find out, so ask only when there is something to tell."""
        if not self._is_due_record_ahead:
            for block, _ in blocks_between(self._source, self.read_to, None):
                admitted, is_held = self._judge(block)
                if admitted:
                    break
                if is_held:
                    return False
            else:
                return not self._plan.settings.live
            self._is_due_record_ahead = True
        return True

    def end_before(self, stop: Position) -> Position:
        """Returns where the user's data would end if the source ended at `stop`."""
        while stop != BEGINNING:
            moment = time.time() - self._seconds - self._plan.settings.max_lateness
            start = older_than(moment, self._source, self._plan.native, stop, self._check_interrupt)
            end = None
            for block, after in blocks_between(self._source, start, stop):
                admitted, is_held = self._judge(block)
                if admitted:
                    end = position_after(block, admitted, after)
                if is_held:
                    break
            if end:
                return end
            stop = start
        return BEGINNING

    def is_too_new(self, position: Position) -> bool:
        """A cursor may lie past the user's data, as when it was issued before they had a delay."""
        source = self._source
        return look_back(lambda: precedes(source, self.end_before(source.end()), position))

    def caught_up(self, position: Position) -> Position:
        """An index skips records unread, so a stream at its end may stand far back."""
        if not self.has_skipped:
            return position
        self.has_skipped = False

        def later() -> Position:
            end = self.end_before(self.read_to)
            return end if precedes(self._source, position, end) else position

        return look_back(later)

    def _judge(self, block: _native.Block) -> tuple[int, bool]:
        """Returns the end of the last due record, and whether one that is not due ends the data."""
        admitted, begin, plan = 0, block.begin, self._plan.native.copy()
        plan.query.where = None  # It has no say in what is due, and may be dear.
        while begin < block.end:
            self._check_interrupt()
            sink = _native.Sink()
            outcome = _native.select(plan, block, sink, begin, stages=self._stages)
            admitted, begin = outcome.admitted or admitted, outcome.consumed
            if outcome.stop == "end":
                return admitted, True
        return admitted, False
