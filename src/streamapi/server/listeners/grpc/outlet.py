"""Carries a call's messages from whichever thread drives its stream to the event loop."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

from streamapi.engine.formats import Buffer
from streamapi.server.channel import Outlet
from streamapi.server.listeners.grpc.messages import split_events

# As with a socket's buffer, this much may wait without counting as a backlog.
_BUFFERED_BYTES = 64 << 10
_POLL_SECONDS = 0.1


class CallOutlet(Outlet):
    def __init__(self, stalled_seconds: float) -> None:
        super().__init__(stalled_seconds)
        self.has_timed_out = False
        self._loop = asyncio.get_running_loop()
        self._news = asyncio.Event()
        self._room = threading.Condition(threading.Lock())
        self._messages: deque[bytes] = deque()  # The first stays until it has been written.
        self._bytes = 0
        self._last: bytes | None = None
        self._is_awaited = self._is_closed = self.has_left = False
        self._wake: Callable[[], None] | None = None

    @property
    def has_backlog(self) -> bool:
        return self._bytes > _BUFFERED_BYTES

    def queue(self, buffers: Sequence[Buffer]) -> None:
        messages = list(split_events(buffers))
        with self._room:
            if not self.has_backlog:
                self._moved_at = time.monotonic()
            self._messages += messages
            self._bytes += sum(map(len, messages))

    def queue_end(self) -> None:
        """Holds the last message back until `close`, when the slot is free for the next call."""
        with self._room:
            if self._messages and (self._is_awaited or len(self._messages) > 1):
                self._last = self._messages.pop()
                self._bytes -= len(self._last)

    def write_some(self) -> None:
        self.check_present()
        self._tell_loop()
        if not self.has_backlog:
            self.note_drained()
            return
        try:
            self.check_deadline(self._bytes)
        except TimeoutError:
            self.has_timed_out = True
            raise

    def write_all(self) -> None:
        self.write_some()
        while self.has_backlog:
            with self._room:
                self._room.wait_for(lambda: self.has_left or not self.has_backlog, _POLL_SECONDS)
            self.write_some()

    def check_present(self) -> None:
        if self.has_left:
            raise ConnectionResetError

    def watch(self, wake: Callable[[], None] | None) -> None:
        self._wake = wake

    def close(self) -> None:
        with self._room:
            if self.has_timed_out:
                while len(self._messages) > 1:
                    self._messages.pop()
            elif self._last is not None:
                self._messages.append(self._last)
            self._is_closed = True
        self._tell_loop()

    async def next_message(self) -> bytes | None:
        """Returns None once it is closed and all are written. Call `written` after each."""
        while True:
            with self._room:
                if self._messages or self._is_closed:
                    return self._messages[0] if self._messages else None
                self._is_awaited = True
            await self._news.wait()
            self._news.clear()

    def written(self) -> None:
        with self._room:
            had_backlog = self.has_backlog
            self._bytes -= len(self._messages.popleft())
            self._moved_at = time.monotonic()
            has_room = had_backlog and not self.has_backlog
        if has_room:
            self._tell_driver()

    def leave(self) -> None:
        """The call is over, and takes no more."""
        self.has_left = True
        self._tell_driver()

    def _tell_driver(self) -> None:
        with self._room:
            self._room.notify()
        if wake := self._wake:
            wake()

    def _tell_loop(self) -> None:
        with self._room:
            if not (self._is_awaited and (self._messages or self._is_closed)):
                return
            self._is_awaited = False
        self._loop.call_soon_threadsafe(self._news.set)
