"""Stages are the rules that depend on earlier records, or on the clock."""

import math
import time
from collections.abc import Sequence

from streamapi import _native
from streamapi.engine.memory import Holding
from streamapi.engine.thinning import make_throttles
from streamapi.query.plan import Plan

# A paced stream sends at most this often, however dense its records.
_PACE_SECONDS = 0.01
# A record this far ahead, in feed time and in waiting, is taken for one with a wrong time.
_LEAP_FEED_SECONDS = 3600
_LEAP_WAIT_SECONDS = 600
_MOST_LEAPS_IN_A_ROW = 8  # With more, it is the feed that has moved on.
# These do not change as they judge, so passes may run side by side and followers may share them.
_UNCHANGING = (_native.Delay, _native.Latest)


class Pacer:
    """Moves the horizon of `speed` with the clock."""

    def __init__(self, speed: float) -> None:
        self.stage = _native.Pace()
        self._speed = speed
        self._anchor: tuple[float, float] | None = None  # a feed time, and when it was sent
        self._leaps_in_a_row = 0

    def advance(self) -> None:
        feed_time, sent_at = self._anchor or (-math.inf, 0)
        self.stage.horizon = feed_time + (time.monotonic() - sent_at) * self._speed

    def when_due(self, next_time: float) -> float:
        """Returns when to send the record that stopped a pass."""
        now = time.monotonic()
        if self._anchor is None:
            self._anchor = (next_time, now)
            return now
        feed_time, sent_at = self._anchor
        wait = sent_at + (next_time - feed_time) / self._speed - now
        if wait <= _LEAP_WAIT_SECONDS or wait * self._speed <= _LEAP_FEED_SECONDS:
            self._leaps_in_a_row = 0
            return now + max(wait, _PACE_SECONDS)
        if self._leaps_in_a_row < _MOST_LEAPS_IN_A_ROW:
            self.stage.excuses_next = True
            self._leaps_in_a_row += 1
        else:
            self._anchor, self._leaps_in_a_row = (next_time, now), 0
        return now


class Stages:
    """`own` are those of the stream's transport, which meet only what the others let through."""

    def __init__(self, plan: Plan, speed: float | None, own: Sequence[_native.Stage]) -> None:
        self.throttles = make_throttles(plan)
        self._delay = plan.grant.delay
        self._pacer = Pacer(speed) if speed else None
        self._lasting = [*([_native.Delay(self._delay)] if self._delay else []), *self.throttles]
        self._own = own
        self._latest: _native.Latest | None = None
        self._arrange()

    def charge(self, holding: Holding) -> None:
        stages = (*self.throttles, self._latest)
        holding.keep("stages", sum(stage.held_bytes for stage in stages if stage))

    def for_pass(self) -> Sequence[_native.Stage]:
        if self._pacer:
            self._pacer.advance()
        return self.all

    def keep_only(self, latest: _native.Latest) -> None:
        self._latest = latest
        self._arrange()

    def end_replay(self) -> None:
        """Pacing and `latest` hold only until a follower first reaches the present end."""
        self._pacer = self._latest = None
        self._arrange()

    def when_due(self, outcome: _native.Outcome) -> float:
        """Returns the time.monotonic() at which to try the record that stopped a pass again."""
        if outcome.next_time is None:
            return math.inf
        if self._pacer and outcome.stop == "wait":
            return self._pacer.when_due(outcome.next_time)
        return time.monotonic() + outcome.next_time + (self._delay or 0) - time.time()

    def _arrange(self) -> None:
        stages = (self._pacer and self._pacer.stage, *self._lasting, self._latest, *self._own)
        self.all = [stage for stage in stages if isinstance(stage, _native.Stage)]
        self.is_ordered = not all(isinstance(stage, _UNCHANGING) for stage in self.all)
