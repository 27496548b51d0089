"""A tail reads and parses the end of a live dataset once, for all who follow it.

One thread does the reading, and holds no lock meanwhile, so a slow mount stalls only this tail's
followers. It numbers the chunks and keeps the latest in a window. A stream takes those that concern
it through a subscription, and the scheduler takes them all through a tap.
"""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from streamapi import _native
from streamapi.engine.faults import reading_fault
from streamapi.errors import StreamError, copy_of
from streamapi.sources.base import Chunk, Hints, Reader, RemoteReader, Source
from streamapi.sources.cursor import BEGINNING, Position

POLL_SECONDS = 0.001
_QUIET_AFTER_SECONDS = 2
_QUIET_POLL_SECONDS = 0.004
_CHUNK_BYTES = 128 << 10
_CHUNKS_AT_ONCE = 64
_KEPT_BYTES = 4 << 20
_KEPT_CHUNKS = 512
_LONGEST_WAIT_SECONDS = 0.5


class Mark(NamedTuple):
    """A mark is a place between two chunks of a window."""

    serial: int  # of the next chunk
    position: Position


class _Kept(NamedTuple):
    start: Position
    chunk: Chunk
    size: int


@dataclass(slots=True, eq=False)
class Subscription:
    window: "Window"
    number: int
    patterns: Sequence[str]
    wake: Callable[[], None]  # on the reader's thread, when there is something again
    pending: deque[int] = field(default_factory=deque)  # serial numbers of chunks that concern it


@dataclass(slots=True, eq=False)
class Tap:
    """The reader waits for each tap to ask for more.

    So while followers are being served, lines gather in the file, and the next round takes them to
    each follower in one write. A tap must therefore never wait for a client.
    """

    wake: Callable[[], None]
    mark: Mark  # how far it has taken
    is_busy: bool = False


class Window:
    """A window holds a reader's latest chunks. It closes for good at a fault, or when all leave."""

    def __init__(self, start: Position, topic_plan: _native.Plan) -> None:
        self.topic_plan = topic_plan
        self.head = Mark(0, start)
        self.is_open = True
        self.at_end_since = 0.0  # when the reader last looked, and found nothing more
        self._lock = threading.Lock()
        self._wanted = threading.Condition(self._lock)
        self._kept: dict[int, _Kept] = {}
        self._kept_bytes = 0
        self._fault: StreamError | None = None
        self._numbers = itertools.count()
        self._subscriptions: set[Subscription] = set()
        self._listening: dict[int, Subscription] = {}  # those that are not suspended
        self._matcher = _native.TopicMatcher()
        self._taps: set[Tap] = set()

    def subscribe(
        self, position: Position, patterns: Sequence[str], wake: Callable[[], None]
    ) -> Subscription | None:
        with self._lock:
            if not self.is_open or (serial := self._serial_at(position)) is None:
                return None
            subscription = Subscription(self, next(self._numbers), patterns, wake)
            self._subscriptions.add(subscription)
            self._listen(subscription, serial)
            return subscription

    def unsubscribe(self, subscription: Subscription) -> None:
        with self._lock:
            self._stop_listening(subscription)
            self._subscriptions.discard(subscription)
            if not self._subscriptions:
                self.is_open = False
                self._kept.clear()
                self._wanted.notify()

    def take(self, subscription: Subscription) -> Chunk | Position | None:
        """Returns the next chunk that concerns it or, if none does, the position it has reached.

        It returns None once that has fallen behind what is kept. A fault comes after what was read
        before it.
        """
        with self._lock:
            pending = subscription.pending
            if pending and pending[0] in self._kept:
                return self._kept[pending.popleft()].chunk
            if self._fault:
                raise copy_of(self._fault)
            return None if pending else self.head.position

    def suspend(self, subscription: Subscription, mark: Mark) -> bool:
        """Stops waking it, but for a fault. Returns False unless it is idle at the mark."""
        with self._lock:
            if subscription.pending or mark != self.head:
                return False
            self._stop_listening(subscription)
            return True

    def resume(self, subscription: Subscription, mark: Mark) -> None:
        with self._lock:
            self._listen(subscription, mark.serial)

    def open_tap(self, wake: Callable[[], None]) -> Tap:
        with self._lock:
            self._taps.add(tap := Tap(wake, self.head))
            return tap

    def close_tap(self, tap: Tap) -> None:
        with self._lock:
            self._taps.remove(tap)
            self._wanted.notify()

    def peek(self, tap: Tap) -> tuple[list[Chunk] | None, Mark]:
        """Returns the chunks after the tap's mark (None if any is gone), and the next mark."""
        with self._lock:
            serials = range(tap.mark.serial, self.head.serial)
            if serials and serials[0] not in self._kept:
                return None, self.head
            return [self._kept[serial].chunk for serial in serials], self.head

    def ask_for_more(self, tap: Tap) -> None:
        if tap.is_busy:
            with self._lock:
                tap.is_busy = tap.mark != self.head
                self._wanted.notify()

    def fill(self, reader: Reader) -> None:
        """Reads until the window closes. This is the reader's thread."""
        last_news = time.monotonic()
        try:
            while self.is_open:
                if self._read_some(reader):
                    last_news = time.monotonic()
                    self._wait_for_taps()
                else:
                    is_quiet = time.monotonic() - last_news > _QUIET_AFTER_SECONDS
                    time.sleep(_QUIET_POLL_SECONDS if is_quiet else POLL_SECONDS)
        except Exception as error:
            self._fail(reading_fault(error, "a tail"))

    def _read_some(self, reader: Reader) -> bool:
        """Reads to the present end, or a round's worth. Returns whether there was anything."""
        count = size = 0
        while count < _CHUNKS_AT_ONCE and size < _CHUNK_BYTES // 2:
            asked_at = time.monotonic()
            if not (pending := reader.next(_CHUNK_BYTES)):
                self.at_end_since = asked_at
                break
            size += self._share(chunk := pending())
            count += 1
            if chunk.fault:
                raise chunk.fault
        return count > 0

    def _wait_for_taps(self) -> None:
        with self._lock:
            self._wanted.wait_for(
                lambda: not (self.is_open and any(tap.is_busy for tap in self._taps))
            )

    def _share(self, chunk: Chunk) -> int:
        block = chunk.block
        if block:
            block.parse_once()
        size = max(block.end - block.begin, chunk.value_bytes) if block else 0
        with self._lock:
            if not self.is_open:
                return size
            serial, start = self.head
            concerned = self._concerned(chunk)
            self._kept[serial] = _Kept(start, chunk, size)
            self._kept_bytes += size
            while len(self._kept) > 1 and (
                len(self._kept) > _KEPT_CHUNKS or self._kept_bytes > _KEPT_BYTES
            ):
                self._kept_bytes -= self._kept.pop(serial + 1 - len(self._kept)).size
            self.head = Mark(serial + 1, chunk.end or start)
            for subscription in concerned:
                pending = subscription.pending
                # With more pending than is kept, its first is gone and it must leave anyway.
                if len(pending) <= _KEPT_CHUNKS:
                    pending.append(serial)
                    if len(pending) == 1:
                        subscription.wake()
            taps = list(self._taps)
            for tap in taps:
                tap.is_busy = True
        for tap in taps:
            tap.wake()
        return size

    def _concerned(self, chunk: Chunk) -> Iterable[Subscription]:
        if self._listening and chunk.block and not chunk.warnings:
            numbers = _native.find_subscribers(self.topic_plan, chunk.block, self._matcher)
            if numbers is not None:
                return map(self._listening.__getitem__, numbers)
        return self._listening.values()

    def _fail(self, fault: StreamError) -> None:
        with self._lock:
            self._fault, self.is_open = fault, False
            for subscription in self._subscriptions:
                subscription.wake()

    def _listen(self, subscription: Subscription, serial: int) -> None:
        subscription.pending.extend(range(serial, self.head.serial)[: _KEPT_CHUNKS + 1])
        self._listening[subscription.number] = subscription
        for pattern in subscription.patterns:
            self._matcher.subscribe(pattern, subscription.number)

    def _stop_listening(self, subscription: Subscription) -> None:
        if self._listening.pop(subscription.number, None):
            for pattern in subscription.patterns:
                self._matcher.unsubscribe(pattern, subscription.number)

    def _serial_at(self, position: Position) -> int | None:
        # A torn line moves no position, so whoever stands before it has yet to be warned.
        for serial, (start, chunk, _) in self._kept.items():
            if start == position and any(warning.code == "torn_line" for warning in chunk.warnings):
                return serial
        if position == self.head.position:
            return self.head.serial
        for serial, (start, chunk, _) in reversed(self._kept.items()):
            end = chunk.end or start
            if start.prefix == position.prefix and (
                start == position
                or (end.prefix == start.prefix and start.address < position.address < end.address)
            ):
                return serial
        return None


class Tail:
    """Keeps a window open, and a thread reading into it, for as long as anybody follows."""

    def __init__(self, source: Source, topic_plan: Callable[[], _native.Plan]) -> None:
        self._source = source
        self._topic_plan = topic_plan
        self._lock = threading.Lock()
        self._latest: Window | None = None

    @property
    def position(self) -> Position:
        """Returns how far it has read. A follower can join here while the chunks are kept."""
        return self._latest.head.position if self._latest else BEGINNING

    def is_behind(self, moment: float) -> bool:
        """Says whether it may yet have to read what the source held at this time.monotonic()."""
        window = self._open_window()
        return window is not None and window.at_end_since < moment

    def position_if_current(self, moment: float) -> Position | None:
        """Returns its position, if it has been at the present end since this time.monotonic()."""
        window = self._open_window()
        return window.head.position if window and window.at_end_since >= moment else None

    def is_worth_awaiting(self, position: Position, moment: float) -> bool:
        """Says whether it may soon reach the position at which a stream ended at that moment."""
        return self.is_behind(moment) and time.monotonic() < moment + _LONGEST_WAIT_SECONDS

    def join(
        self,
        position: Position,
        patterns: Sequence[str],
        wake: Callable[[], None],
        is_too_new: Callable[[Position], bool] | None = None,
    ) -> Subscription | None:
        """Returns None if the position is not among the kept chunks; the caller then reads on.

        The first follower's position becomes everybody's present, unless it `is_too_new`.
        """
        if window := self._open_window():
            return window.subscribe(position, patterns, wake)
        if is_too_new and is_too_new(position):
            return None
        # Opening may wait for a broker, so it holds no lock, and another may get there first.
        reader = self._open_reader(position)
        fresh = Window(reader.start, self._topic_plan())
        with self._lock:
            if window := self._open_window():
                return window.subscribe(position, patterns, wake)
            if subscription := fresh.subscribe(position, patterns, wake):
                if isinstance(reader, RemoteReader):
                    reader.share()
                threading.Thread(
                    target=fresh.fill, args=(reader,), name="tail", daemon=True
                ).start()
                self._latest = fresh
            return subscription

    def _open_reader(self, position: Position) -> Reader:
        return self._source.open(position, Hints(), follow=True)

    def _open_window(self) -> Window | None:
        window = self._latest
        return window if window and window.is_open else None
