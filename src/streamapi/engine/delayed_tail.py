"""Followers with the same delay share a tail, whose reader gives out lines as they fall due.

It knows no grant, and is not what keeps a record from anyone: each stream and audience still has
its own stage. It sees to it that these seldom have to wait.
"""

import dataclasses
import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from streamapi import _native
from streamapi.engine.looking_back import look_back, without_loss
from streamapi.engine.stretches import blocks_between, older_than, position_after, precedes
from streamapi.engine.tail import Tail
from streamapi.sources.base import Chunk, DataGone, PendingChunk, Reader, RemoteReader, Source
from streamapi.sources.cursor import BEGINNING, Position

# It holds this much past a record that is not due, in case that one's time is wrong.
_LOOK_AHEAD_BYTES = 256 << 10
_BYTES_PER_CHUNK = 256
_SCOUTED_SECONDS = 0.1  # A scout keeps one position for each such span of time.

_Line = tuple[float, int]  # its time, and its end


class DelayedTail(Tail):
    def __init__(
        self, source: Source, plan: Callable[[], _native.Plan], seconds: float, lateness: float
    ) -> None:
        super().__init__(source, plan)
        self._seconds, self._lateness = seconds, lateness
        self._newest = -math.inf  # of the records that lie before its position

    def position_if_current(self, moment: float) -> Position | None:
        """Past a record that is not due, it is not the present of those who may see that one."""
        position = super().position_if_current(moment)
        return position if self._newest + self._seconds <= time.time() else None

    def is_worth_awaiting(self, position: Position, moment: float) -> bool:
        """It waits for records that a stream, whose grant hides them, has gone past."""
        head = self.position
        is_held = head.file == position.file and head.address < position.address
        if is_held and self._open_window() and time.monotonic() < moment + self._lateness:
            return True
        return super().is_worth_awaiting(position, moment)

    def _open_reader(self, position: Position) -> Reader:
        source, plan = self._source, self._topic_plan()

        def note_what_precedes() -> None:
            moment = time.time() - self._seconds - self._lateness
            start = older_than(moment, source, plan, position)
            for block, _ in blocks_between(source, start, position):
                self._note_passed(_believable_times(plan, block))

        if position != BEGINNING:  # The first follower's grant may hide what is not due.
            look_back(note_what_precedes)
        open_at = super()._open_reader
        return _Gate(
            source, open_at, position, plan, self._seconds, self._lateness, self._note_passed
        )

    def _note_passed(self, lines: Iterable[_Line]) -> None:
        newest = max((moment for moment, _ in lines), default=-math.inf)
        with self._lock:
            self._newest = max(self._newest, newest)


def _believable_times(plan: _native.Plan, block: _native.Block | None) -> deque[_Line]:
    farthest = time.time() + _native.Delay.FARTHEST_LEAD
    times = _native.line_times(plan, block) if block else []
    return deque(line for line in times if line[0] <= farthest)


def _shared(reader: Reader) -> Reader:
    if isinstance(reader, RemoteReader):
        reader.share()
    return reader


class _Scout:
    """Reads on past what a gate can hold, and keeps only when and where records fall due."""

    def __init__(self, reader: Reader, start: Position, plan: _native.Plan, seconds: float) -> None:
        self.read_to = start
        self.fault: Exception | None = None
        self.finds: deque[tuple[float, Position]] = deque()  # rising in both time and place
        self._reader, self._plan, self._seconds = reader, plan, seconds

    def read_on(self, size: int) -> bool:
        try:
            if self.fault or not (pending := self._reader.next(size)):
                return False
            chunk = pending()
        except Exception as error:
            self.fault = error
            return True
        self.read_to, self.fault = chunk.end or self.read_to, chunk.fault
        if lines := _believable_times(self._plan, chunk.block):
            assert chunk.block
            moment, end = min(lines)
            due = math.ceil((moment + self._seconds) / _SCOUTED_SECONDS) * _SCOUTED_SECONDS
            while self.finds and self.finds[-1][0] >= due:
                self.finds.pop()
            self.finds.append((due, position_after(chunk.block, end, self.read_to)))
        return True


@dataclass(slots=True)
class _Held:
    chunk: Chunk
    lines: deque[_Line]  # those that have a time

    @property
    def size(self) -> int:
        block = self.chunk.block
        return _BYTES_PER_CHUNK + (block.end - block.begin if block else 0)


class _Gate:
    """What it has given out ends with a due record, or lies before one that a scout has found.

    It waits at one that is up to `lateness` from being due, as that is mere disorder. One further
    ahead goes out with the next due record, since most followers may never get to see it.
    """

    def __init__(
        self,
        source: Source,
        open_at: Callable[[Position], Reader],
        start: Position,
        plan: _native.Plan,
        seconds: float,
        lateness: float,
        note_passed: Callable[[Iterable[_Line]], None],
    ) -> None:
        self.start = start  # not pinned to a file, which might be newer than the delay
        self._source, self._open_at, self._note_passed = source, open_at, note_passed
        self._plan, self._seconds, self._lateness = plan, seconds, lateness
        self._reader, self._read_to = _shared(open_at(start)), start
        self._scout: _Scout | None = None
        self._held: deque[_Held] = deque()
        self._held_bytes = 0
        self._released: deque[Chunk] = deque()
        self._next_due = math.inf  # Nothing that is held falls due before this.
        self._fault: Exception | None = None

    def next(self, size: int) -> PendingChunk | None:
        while not self._released:
            if time.time() >= self._next_due:
                self._release_due()
            if not (self._released or self._read_on(size)):
                return None
        chunk = self._released.popleft()
        return lambda: chunk

    def _read_on(self, size: int) -> bool:
        if self._fault:
            return self._wait_or_raise(self._fault)
        if self._held_bytes >= _LOOK_AHEAD_BYTES:
            return self._next_due > time.time() + self._lateness and self._look_further(size)
        try:
            if not (pending := self._reader.next(size)):
                return False
            chunk = pending()
        except Exception as error:
            self._fault = error  # What lies before it goes out first, when it is due.
            return True
        self._fault, chunk.fault = chunk.fault, None
        self._read_to = chunk.end or self._read_to
        if scout := self._scout:
            while scout.finds and not self._is_unread(scout.finds[0][1]):
                scout.finds.popleft()
            self._scout = scout if self._is_unread(scout.read_to) else None
        self._held.append(held := _Held(chunk, _believable_times(self._plan, chunk.block)))
        self._held_bytes += held.size
        if held.lines:
            self._next_due = min(self._next_due, min(held.lines)[0] + self._seconds)
        return True

    def _look_further(self, size: int) -> bool:
        """It is full of lines that are far from due, which go once a due record follows them."""
        if not (scout := self._scout):
            reader = _shared(look_back(lambda: self._open_at(self._read_to)))
            scout = self._scout = _Scout(reader, self._read_to, self._plan, self._seconds)
        due = scout.finds[0][0] if scout.finds else math.inf
        if due <= (now := time.time()):
            self._release_first()
            return True
        if scout.fault and not scout.finds:
            return self._wait_or_raise(without_loss(scout.fault))
        return due > now + self._lateness and scout.read_on(size)

    def _wait_or_raise(self, fault: Exception) -> bool:
        if self._next_due == math.inf:
            raise fault
        return False

    def _is_unread(self, position: Position) -> bool:
        try:
            return precedes(self._source, self._read_to, position)
        except DataGone:  # A new scout will find out.
            return False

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
        after = position_after(block, end, chunk.end)
        part = block.slice(block.begin, end)
        self._released.append(dataclasses.replace(chunk, end=after, block=part))
        held.chunk = dataclasses.replace(chunk, block=block.slice(end, block.end), warnings=())
        self._held_bytes -= end - block.begin
        passed = []
        while held.lines and held.lines[0][1] <= end:
            passed.append(held.lines.popleft())
        self._note_passed(passed)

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
        self._note_passed(held.lines)
        self._released.append(held.chunk)
