"""A batcher decides where one batch ends and the next begins.

Blocks are cut by the source's bytes, so a batch for each pass would tell how much is hidden between
the records that are sent. Under a grant that withholds anything, passes are therefore regrouped: a
batch ends by the count and size of what was sent, or else by the clock.
"""

import bisect
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from streamapi import _native
from streamapi.errors import StreamWarning

# With the offset, in its block, of the line that it concerns.
Placed = tuple[int, StreamWarning]

HOLD_SECONDS = 0.1
_GROWTH = 16
_FULL_BYTES = 3 << 20  # where a pass stops too
_MOST_SKIPPED = 1000
# A smaller output is copied, lest it pin a whole block's buffer.
_WORTH_PINNING = 256 << 10


class Batcher:
    """Holds what has been read and not yet sent. This one makes a batch of each pass."""

    def __init__(self, sends_empty: bool) -> None:
        self.records = 0
        self.warnings: list[StreamWarning] = []
        self.losses: Sequence[StreamWarning] = ()
        self._buffers: list[Any] = []
        self._sends_empty = sends_empty

    def __bool__(self) -> bool:
        return bool(self.records or self.warnings)

    def is_due(self) -> bool:
        """The stream asks this after each pass, and after each move that needed none."""
        return self._sends_empty or bool(self)

    def open_sink(self) -> tuple[_native.Sink, int] | None:
        """Returns the sink that the next pass must add to, if any, and its room in records."""
        return None

    def add(self, outcome: _native.Outcome, data: Any, warnings: list[Placed]) -> Iterator[int]:
        """Yields an offset in the block wherever a batch ends. It must be taken there and then."""
        self._hold(data, outcome.records, warnings)
        return iter(())

    def take(self) -> tuple[list[Any], int, list[StreamWarning]]:
        """Returns the buffers, the number of records in them, and the warnings."""
        taken = self._buffers, self.records, [*self.losses, *self.warnings]
        self._buffers, self.records, self.warnings, self.losses = [], 0, [], ()
        return taken

    def _hold(self, data: Any, records: int, warnings: list[Placed]) -> None:
        if records and data is not None:
            self._buffers.append(data)
        self.records += records
        if warnings:
            self.warnings += [warning for _, warning in warnings]


class _Regrouper(Batcher):
    """The first batch has one record, so that it comes soon. They grow to about `batch_bytes`."""

    def __init__(self, batch_bytes: Callable[[], int]) -> None:
        super().__init__(sends_empty=False)
        self._batch_bytes = batch_bytes
        self._quota = 1
        self._deadline = math.inf

    def is_due(self) -> bool:
        if not self:
            return False
        # Counted from now, and not from the last batch, which a client can be slow to take.
        now = time.monotonic()
        self._deadline = min(self._deadline, now + HOLD_SECONDS)
        return now >= self._deadline or len(self.warnings) - self.records >= _MOST_SKIPPED

    def take(self) -> tuple[list[Any], int, list[StreamWarning]]:
        self._deadline = math.inf
        return super().take()

    def _adjust_quota(self, size: int) -> None:
        fitting = self.records * self._batch_bytes() // max(1, size)
        self._quota = max(1, min(_GROWTH * self._quota, fitting))


class LineRegrouper(_Regrouper):
    """This is for output that can be cut and joined between any two records."""

    def add(self, outcome: _native.Outcome, data: Any, warnings: list[Placed]) -> Iterator[int]:
        view = memoryview(data) if len(data) >= _WORTH_PINNING else bytes(data)
        records = range(outcome.records)
        first = start = 0
        while True:
            last = first + self._quota - self.records - 1
            room = _FULL_BYTES - sum(map(len, self._buffers))
            if len(view) - start >= room:
                filling = bisect.bisect_left(
                    records, start + room, key=lambda record: outcome.end_of(record)[0]
                )
                last = min(last, filling)
            if last not in records:
                break
            stop, line_end = outcome.end_of(last)
            count = bisect.bisect_left(warnings, line_end, key=lambda placed: placed[0])
            self._hold(view[start:stop], last + 1 - first, warnings[:count])
            self._adjust_quota(sum(map(len, self._buffers)))
            yield line_end
            first, start, warnings = last + 1, stop, warnings[count:]
        self._hold(view[start:], len(records) - first, warnings)


class SinkRegrouper(_Regrouper):
    """Where output cannot be cut, one sink takes pass after pass until the batch is full."""

    def __init__(
        self, batch_bytes: Callable[[], int], make_sink: Callable[[], _native.Sink]
    ) -> None:
        super().__init__(batch_bytes)
        self._make_sink = make_sink
        self._sink: _native.Sink | None = None
        self._is_full = False

    def open_sink(self) -> tuple[_native.Sink, int]:
        if self._sink is None:
            self._sink = self._make_sink()
        return self._sink, self._quota - self.records

    def add(self, outcome: _native.Outcome, data: Any, warnings: list[Placed]) -> Iterator[int]:
        self._hold(None, outcome.records, warnings)
        if outcome.records:
            size, line_end = outcome.end_of(outcome.records - 1)
            self._is_full = self.records == self._quota or size >= _FULL_BYTES
            if self._is_full:
                yield line_end

    def take(self) -> tuple[list[Any], int, list[StreamWarning]]:
        if self._sink is not None and self.records:
            self._buffers.append(data := self._sink.take())
            if self._is_full:
                self._adjust_quota(len(data))
        self._sink, self._is_full = None, False
        return super().take()
