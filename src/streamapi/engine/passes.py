"""One stream's calls into the core, and the state that runs from each to the next."""

import functools
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from streamapi import _native
from streamapi.engine.batching import Placed
from streamapi.engine.thinning import Throttles
from streamapi.errors import StreamWarning
from streamapi.query.plan import Plan
from streamapi.query.unknown_fields import UnknownFields
from streamapi.query.withholding import Exclusions, withholds
from streamapi.sources.base import Chunk
from streamapi.sources.seal import seal_of

Pass = tuple[_native.Outcome, Any]
# What sinks give: lines of text, a whole that cannot be cut, or what no client gets as batches.
Batches = Literal["lines", "whole", "unseen"]

LONGEST_SHARING_FILTER = 2048  # characters of `where`; a longer one is costly from the start
# A paced stream sends at most this often, however dense its records.
_PACE_SECONDS = 0.01
# A record this far ahead, in feed time and in waiting, is taken for one with a wrong time.
_LEAP_FEED_SECONDS = 3600
_LEAP_WAIT_SECONDS = 600
_COSTLY_SECONDS = 60
_MOST_LEAPS_IN_A_ROW = 8  # With more, it is the feed that has moved on.
# As a source words it, in "a.tsv, byte 5: the cause".
_PLACE = re.compile(r", (byte|partition) \d[^:]*(?=: )")


@dataclass(frozen=True)
class Terms:
    """How a stream is to be delivered, as opposed to what it holds."""

    make_sink: Callable[[], _native.Sink]
    limit: int | None = None
    look_ahead: bool = False  # say "limit" only if a further record exists
    follow: bool = False
    speed: float | None = None
    heartbeat: float = 15
    abort_on_malformed: bool = False
    sinks_share_state: bool = False  # so that blocks must reach them in turn
    is_costly: bool = False  # by rules that are in its sinks
    batches: Batches = "lines"
    seals_records: bool = True  # their cursors, where the dataset has a secret


class Passes:
    def __init__(self, plan: Plan, terms: Terms) -> None:
        self.throttles = Throttles(plan)
        self.unknown = UnknownFields(plan)
        self.is_restricted = withholds(plan.settings, plan.grant)
        self.seal = seal_of(plan.settings.cursor_secret)
        self._plan = plan.native
        self._exclusions = functools.cache(lambda: Exclusions(plan.settings, plan.grant))
        self._can_extract = not plan.settings.kind.has_header
        self._terms = terms
        self._is_long = terms.is_costly or sum(map(len, plan.query.where)) > LONGEST_SHARING_FILTER
        self._speed = terms.speed
        self._anchor: tuple[float, float] | None = None  # a feed time, and when it was sent
        self._leap: float | None = None  # the time of a record that the next pass lets out
        self._leaps_in_a_row = 0
        self.warned: dict[tuple[str, str], _native.Notice] = {}  # those that are given only once
        self._budget: _native.Budget | None = None
        self._costly_until = 0.0

    def run_ahead(self, block: _native.Block) -> Pass | None:
        """A pass on a pool thread, where no rule needs the blocks before to be done."""
        terms = self._terms
        shares_sink = self.is_restricted and terms.batches == "whole"
        is_ordered = self.throttles or self._speed or terms.sinks_share_state or shares_sink
        return None if is_ordered else self.run(block, block.begin, 0)

    def run(
        self,
        block: _native.Block,
        begin: int,
        sent: int,
        done: Pass | None = None,
        into: tuple[_native.Sink, int] | None = None,
    ) -> Pass:
        """The pass from `begin`. One that ran ahead stands, unless the limit falls within it.

        `into` is a sink that stays open, and its room. The pass then gives no data.
        """
        terms = self._terms
        limit = None if terms.limit is None else terms.limit - sent
        if done and (limit is None or not sent or done[0].records < limit):
            return done
        horizon = self._horizon()
        if self._leap is not None:
            horizon, limit, self._leap = self._leap, 1, None
        if into:
            sink, room = into
            limit = room if limit is None else min(limit, room)
        else:
            sink = terms.make_sink()
        if self.seal and terms.seals_records:
            sink.sealed_cursors = _native.SealedCursors(block, self.seal.many)
        if budget := self._budget:
            budget.start()
        outcome = _native.select(
            self._plan,
            block,
            sink,
            begin,
            limit,
            terms.look_ahead,
            terms.abort_on_malformed,
            horizon,
            self.throttles.grant,
            self.throttles.query,
            watched=self.unknown.watched,
            is_costly=self.is_costly,
        )
        if budget and budget.charge(block.end - begin):
            self.note_costly()
        sink.sealed_cursors = None  # It holds the block.
        return outcome, None if into else sink.take()

    def set_live(self, is_live: bool) -> None:
        """Live passes, which come one at a time, are timed."""
        self._budget = _native.Budget() if is_live else None

    def note_costly(self) -> None:
        self._costly_until = time.monotonic() + _COSTLY_SECONDS

    @property
    def is_costly(self) -> bool:
        """Whether its passes would hold up others, on a thread that they share or with the GIL."""
        return self._is_long or (self._costly_until > 0 and time.monotonic() < self._costly_until)

    def stop_pacing(self) -> None:
        self._speed = None

    def _horizon(self) -> float | None:
        if self._speed is None:
            return None
        if self._anchor is None:
            return -math.inf
        feed_time, sent_at = self._anchor
        return feed_time + (time.monotonic() - sent_at) * self._speed

    def when_due(self, outcome: _native.Outcome) -> float:
        """When to send the record that stopped a paced pass."""
        assert self._speed is not None and outcome.next_time is not None
        now = time.monotonic()
        if self._anchor is None:
            self._anchor = (outcome.next_time, now)
            return now
        feed_time, sent_at = self._anchor
        wait = sent_at + (outcome.next_time - feed_time) / self._speed - now
        if wait <= _LEAP_WAIT_SECONDS or wait * self._speed <= _LEAP_FEED_SECONDS:
            self._leaps_in_a_row = 0
            return now + max(wait, _PACE_SECONDS)
        if self._leaps_in_a_row < _MOST_LEAPS_IN_A_ROW:
            self._leap = outcome.next_time
            self._leaps_in_a_row += 1
        else:
            self._anchor, self._leaps_in_a_row = (outcome.next_time, now), 0
        return now

    def is_withheld(self, notice: _native.Notice) -> bool:
        """Whether it is of a malformed line that shows itself to be outside the grant."""
        return notice.code == "malformed_line" and self._exclusions().rule_out_line(notice.line)

    def warnings(
        self, outcome: _native.Outcome, chunk: Chunk, block: _native.Block
    ) -> list[Placed]:
        warnings = []
        for notice in outcome.notices:
            code, cause = notice.code, notice.detail
            if self.is_withheld(notice):
                continue
            if code in ("not_a_number", "not_a_time"):
                if (code, cause) in self.warned:
                    continue
                self.warned[code, cause] = notice
                kind = code.removeprefix("not_a_")
                cause = f"{cause} is not a {kind} here; records like this one do not match"
                if kind == "time":
                    cause += " (a date such as 01/02/2024 needs the date_order setting)"
                elif self._can_extract:
                    cause += " (the extract setting can take one word of a value)"
            elif code == "invalid_utf8":
                cause = "bytes that are not UTF-8 were replaced by U+FFFD"
            place = self._place(chunk, block, notice.offset)
            warnings.append((notice.offset, StreamWarning(code, f"{place}: {cause}")))
        return warnings

    def loss_warnings(
        self, outcome: _native.Outcome, chunk: Chunk, block: _native.Block
    ) -> list[StreamWarning]:
        """Of all that the sink has taken, in this pass and before."""
        warnings = []
        losses = outcome.losses  # by field
        for offset, field, count, cause in losses if self.is_restricted else sorted(losses):
            name = repr(field.decode(errors="replace")[:80]) if field else "a further field"
            times = f" ({count} times from here)" if count > 1 else ""
            detail = f"{self._place(chunk, block, offset)}: {name} {cause}{times}"
            warnings.append(StreamWarning("lost_value", detail))
        return warnings

    def source_warnings(self, chunk: Chunk) -> Sequence[StreamWarning]:
        if not self.is_restricted:
            return chunk.warnings
        return [StreamWarning(each.code, _PLACE.sub("", each.detail)) for each in chunk.warnings]

    def _place(self, chunk: Chunk, block: _native.Block, offset: int) -> str:
        """An address would tell how much is hidden before it."""
        if self.is_restricted:
            return chunk.name
        return f"{chunk.name}, {chunk.describe(block.address_of(offset))}"
