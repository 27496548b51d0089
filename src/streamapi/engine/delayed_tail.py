"""The tail of the followers with one delay, whose reader gives out lines as they fall due.

It knows no grant, and is not what keeps a record from anyone: each stream and audience still has
its own stage. It sees to it that these seldom have to wait.
"""

import dataclasses
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from streamapi import _native
from streamapi.engine.tail import Tail
from streamapi.sources.base import Chunk, Piece, Reader, RemoteReader, Source
from streamapi.sources.cursor import Position

# It looks this far past a record that is not due, in case that one's time is wrong.
_LOOK_AHEAD_BYTES = 256 << 10
_BYTES_PER_CHUNK = 256


class DelayedTail(Tail):
    def __init__(
        self, source: Source, plan: Callable[[], _native.Plan], seconds: float, lateness: float
    ) -> None:
        super().__init__(source, plan)
        self._seconds, self._lateness = seconds, lateness

    def is_worth_awaiting(self, position: Position, moment: float) -> bool:
        """It waits for records that a stream, whose grant hides them, has gone past."""
        head = self.position
        is_held = head.file == position.file and head.address < position.address
        if is_held and self._open_window() and time.monotonic() < moment + self._lateness:
            return True
        return super().is_worth_awaiting(position, moment)

    def _open_reader(self, position: Position) -> Reader:
        reader = super()._open_reader(position)
        return _Gate(reader, position, self._topic_plan(), self._seconds, self._lateness)


@dataclass(slots=True)
class _Held:
    chunk: Chunk
    lines: deque[tuple[float, int]]  # the time and the end of each that has a time

    @property
    def size(self) -> int:
        block = self.chunk.block
        return _BYTES_PER_CHUNK + (block.end - block.begin if block else 0)


class _Gate:
    """What it has given out ends with a due record.

    It waits at one that is up to `lateness` from being due, as that is mere disorder. One further
    ahead goes out with the next due record, since most followers may never get to see it.
    """

    def __init__(
        self, reader: Reader, start: Position, plan: _native.Plan, seconds: float, lateness: float
    ) -> None:
        self.start = start  # not pinned to a file, which might be newer than the delay
        self._reader, self._plan, self._seconds, self._lateness = reader, plan, seconds, lateness
        self._held: deque[_Held] = deque()
        self._held_bytes = 0
        self._released: deque[Chunk] = deque()
        self._next_due = math.inf  # Nothing that is held falls due before this.
        self._fault: Exception | None = None
        if isinstance(reader, RemoteReader):
            reader.share()

    def next(self, size: int) -> Piece | None:
        while not self._released:
            if time.time() >= self._next_due:
                self._release_due()
            if not (self._released or self._read_on(size)):
                return None
        chunk = self._released.popleft()
        return lambda: chunk

    def _read_on(self, size: int) -> bool:
        if self._fault or self._held_bytes >= _LOOK_AHEAD_BYTES:
            if self._next_due < math.inf:
                return False
            if self._fault:
                raise self._fault
            self._release_first()  # None of it will ever be due.
            return True
        try:
            if not (piece := self._reader.next(size)):
                return False
            chunk = piece()
        except Exception as error:
            self._fault = error  # What lies before it goes out first, when it is due.
            return True
        self._fault, chunk.fault = chunk.fault, None
        farthest = time.time() + _native.Delay.FARTHEST_LEAD
        times = _native.line_times(self._plan, chunk.block) if chunk.block else []
        self._held.append(held := _Held(chunk, deque(t for t in times if t[0] <= farthest)))
        self._held_bytes += held.size
        if held.lines:
            self._next_due = min(self._next_due, min(held.lines)[0] + self._seconds)
        return True

    def _release_due(self) -> None:
        if (cut := self._find_cut()) is None:
            return
        chunks, end = cut
        for _ in range(chunks):
            self._release_first()
        held = self._held[0]
        chunk, block = held.chunk, held.chunk.block
        assert block and chunk.end
        if end == block.end:
            self._release_first()
            return
        after = Position(chunk.end.prefix, block.address_after(end))
        part = block.part(block.begin, end)
        self._released.append(dataclasses.replace(chunk, end=after, block=part))
        held.chunk = dataclasses.replace(chunk, block=block.part(end, block.end), warnings=())
        self._held_bytes -= end - block.begin
        while held.lines and held.lines[0][1] <= end:
            held.lines.popleft()

    def _find_cut(self) -> tuple[int, int] | None:
        """Returns how many whole chunks may go, and the offset in the next up to which it may."""
        now, cut, soonest = time.time(), None, math.inf
        for number, held in enumerate(self._held):
            for moment, end in held.lines:
                if (due := moment + self._seconds) <= now:
                    cut, soonest = (number, end), math.inf
                elif due <= now + self._lateness:
                    self._next_due = due
                    return cut
                else:
                    soonest = min(soonest, due)
        self._next_due = soonest
        return cut

    def _release_first(self) -> None:
        self._held_bytes -= (held := self._held.popleft()).size
        self._released.append(held.chunk)
