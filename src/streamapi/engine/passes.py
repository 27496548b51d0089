"""A pass is one call into the core. Some of a stream's state runs from each to the next."""

import functools
import re
import time
from collections.abc import Sequence
from typing import Any

from streamapi import _native
from streamapi.engine.batching import Placed
from streamapi.engine.options import StreamOptions
from streamapi.engine.pool import PASS_SECONDS
from streamapi.engine.stages import Stages
from streamapi.errors import StreamWarning
from streamapi.query.plan import Plan
from streamapi.query.unknown_fields import UnknownFields
from streamapi.query.withholding import Exclusions
from streamapi.sources.base import Chunk
from streamapi.sources.cursor import Position
from streamapi.sources.seal import seal_of, write_cursor

Pass = tuple[_native.Outcome, Any]

LONGEST_SHARING_FILTER = 2048  # characters of `where`; a longer one is costly from the start
_COSTLY_SECONDS = 60
# As a source words it, in "a.tsv, byte 5: the cause".
_PLACE = re.compile(r", (byte|partition) \d[^:]*(?=: )")


class Passes:
    def __init__(self, plan: Plan, options: StreamOptions) -> None:
        self.stages = Stages(plan, options.speed, options.stages)
        self.unknown = UnknownFields(plan)
        self.is_restricted = plan.withholds
        self.seal = seal_of(plan.settings.cursor_secret)
        self._plan = plan.native
        self._settings, self._grant = plan.settings, plan.grant
        self._can_extract = not plan.settings.kind.has_header
        self._options = options
        self.is_long = options.is_costly or sum(map(len, plan.query.where)) > LONGEST_SHARING_FILTER
        self.warned: dict[tuple[str, str], _native.Notice] = {}  # those that are given only once
        self._budget: _native.Budget | None = None
        self._costly_until = 0.0

    def cursor(self, position: Position) -> str:
        return write_cursor(position, self.seal, is_salted=self.is_restricted)

    def run_ahead(self, block: _native.Block) -> Pass | None:
        """Runs a pass on a pool thread, unless a rule needs the blocks before to be done."""
        shares_sink = self.is_restricted and self._options.batches == "whole"
        return None if self.stages.is_ordered or shares_sink else self.run(block, block.begin, 0)

    def stands(self, done: Pass, sent: int) -> bool:
        """A pass that ran ahead must be run again if the limit falls within it."""
        limit = self._options.limit
        return limit is None or not sent or done[0].records < limit - sent

    def run(
        self,
        block: _native.Block,
        begin: int,
        sent: int,
        into: tuple[_native.Sink, int] | None = None,
    ) -> Pass:
        """`into` is a sink that stays open, and its room. The pass then gives no data."""
        options = self._options
        limit = None if options.limit is None else options.limit - sent
        if into:
            sink, room = into
            limit = room if limit is None else min(limit, room)
        else:
            sink = options.make_sink()
        if self.seal and options.seals_records:
            sink.sealed_cursors = _native.SealedCursors(block, self.seal.many)
        if budget := self._budget:
            budget.start()
        outcome = _native.select(
            self._plan,
            block,
            sink,
            begin,
            limit,
            options.look_ahead,
            options.abort_on_malformed,
            self.stages.for_pass(),
            watched=self.unknown.watched,
            is_costly=self.is_costly,
            seconds=PASS_SECONDS,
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
        """Says whether its passes would hold up others, on a shared thread or with the GIL."""
        return self.is_long or (self._costly_until > 0 and time.monotonic() < self._costly_until)

    @functools.cached_property
    def _exclusions(self) -> Exclusions:
        return Exclusions(self._settings, self._grant)

    def is_withheld(self, notice: _native.Notice) -> bool:
        """Says whether it is of a malformed line that shows itself to be outside the grant."""
        return notice.code == "malformed_line" and self._exclusions.rule_out_line(notice.line)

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
        """Returns what the sink has lost of all that it has taken, in this pass and before."""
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
