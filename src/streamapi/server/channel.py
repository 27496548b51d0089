"""An outlet writes a response's body without blocking and without copying."""

import contextlib
import itertools
import math
import os
import select
import socket
import ssl
import time
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence

from streamapi._native import Envelope
from streamapi.engine.formats import Buffer
from streamapi.engine.stream import Stream
from streamapi.server.send_buffer import limit_unsent, unsent_share

# How long a reader has to take its last bytes once its stream is interrupted.
GRACE_SECONDS = 0.4
GONE = select.POLLRDHUP | select.POLLHUP | select.POLLERR
_MOST_BUFFERS = os.sysconf("SC_IOV_MAX")  # in one system call
_JOIN_BELOW = 32 << 10
_POLL_SECONDS = 0.35


def has_left(connection: socket.socket, events: int = 0, seconds: float = 0) -> bool:
    """Waits up to `seconds` for the client to leave, or for one of `events`."""
    poller = select.poll()
    poller.register(connection, events | GONE)
    return any(happened & GONE for _, happened in poller.poll(seconds * 1000))


def _unpace_if_local(connection: socket.socket) -> None:
    """Towards a proxy or client on this host, BBR's pacing guards no network, and halves speed."""
    if connection.family == socket.AF_UNIX:
        return
    with contextlib.suppress(OSError):
        if connection.getsockname()[0] == connection.getpeername()[0]:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")


class _Wakeup:
    """It closes with its last reference, which a thread that is signalling it may hold."""

    def __init__(self) -> None:
        self.descriptor = os.eventfd(0)
        weakref.finalize(self, os.close, self.descriptor)

    def signal(self) -> None:
        os.eventfd_write(self.descriptor, 1)


class Outlet(ABC):
    """An outlet leads to one client, and has the timeouts that all transports share.

    Its methods raise OSError once the client has gone, or has stalled for too long.
    """

    descriptor: int | None = None  # for epoll
    watched = GONE  # with POLLIN too, where the client has more to say
    # What `queue` puts around bytes, if they may be written to the descriptor by others as well.
    envelope: Envelope | None = None

    def __init__(self, stalled_seconds: float) -> None:
        self._stream: Stream | None = None
        self._has_noted_backlog = False
        self._stalled_seconds = stalled_seconds
        self._moved_at = 0.0
        self._interrupted_at = math.inf

    @property
    @abstractmethod
    def has_backlog(self) -> bool:
        """It is true while the client must take some before it is given more."""

    @abstractmethod
    def queue(self, buffers: Sequence[Buffer]) -> None: ...

    @abstractmethod
    def queue_end(self) -> None:
        """Without this, a client sees that the body was cut."""

    @abstractmethod
    def write_some(self) -> None:
        """Writes what the client will take, and never waits."""

    @abstractmethod
    def write_all(self) -> None: ...

    @abstractmethod
    def check_present(self) -> None:
        """Without this, a client that has left is noticed only at the second write."""

    @abstractmethod
    def close(self) -> None: ...

    def take_input(self) -> None:  # noqa: B027
        """It is called when the client has sent something, if `watched` asks for that."""

    def watch(self, wake: Callable[[], None] | None) -> None:  # noqa: B027
        """An outlet with no descriptor calls `wake` when its backlog or its client has gone."""

    def serve(self, stream: Stream) -> None:
        """From now on it heeds the stream's interruption, and tells it of any backlog."""
        self._stream = stream

    def deadline(self) -> float:
        """Returns the time.monotonic() at which the client is dropped, unless its backlog moves."""
        if self._interrupted_at == math.inf and self._stream and self._stream.interruption:
            self._interrupted_at = time.monotonic()
        return min(self._moved_at + self._stalled_seconds, self._interrupted_at + GRACE_SECONDS)

    def check_deadline(self, backlog_bytes: int = 0) -> None:
        """Call it whenever the client takes no more."""
        if (now := time.monotonic()) >= self.deadline():
            raise TimeoutError
        if self._stream:
            self._has_noted_backlog = True
            self._stream.note_backlog(backlog_bytes, now - self._moved_at)

    def note_drained(self) -> None:
        """Call it whenever no backlog is left."""
        if self._has_noted_backlog and self._stream:
            self._has_noted_backlog = False
            self._stream.note_backlog(0, 0)


class Channel(Outlet):
    """A channel is an outlet that writes to a socket."""

    def __init__(self, connection: socket.socket, is_chunked: bool, stalled_seconds: float) -> None:
        super().__init__(stalled_seconds)
        self.socket = connection
        self.descriptor = connection.fileno()
        if not isinstance(connection, ssl.SSLSocket):
            self.envelope = Envelope.chunked if is_chunked else Envelope.bare
        self._is_chunked = is_chunked
        self._backlog: deque[Buffer] = deque()
        self._most_unsent = 0
        connection.setblocking(False)
        _unpace_if_local(connection)

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    def queue(self, buffers: Sequence[Buffer]) -> None:
        if size := sum(map(len, buffers)):
            framed = [b"%x\r\n" % size, *buffers, b"\r\n"] if self._is_chunked else buffers
            is_joined = size < _JOIN_BELOW or len(framed) > 16
            self._extend([b"".join(framed)] if is_joined else framed)

    def queue_end(self) -> None:
        if self._is_chunked:
            self._extend([b"0\r\n\r\n"])

    def queue_rest(self, rest: Buffer) -> None:
        """Queues what is left of bytes that were written to the descriptor in their envelope."""
        self._extend([rest])

    def write_some(self) -> None:
        backlog = self._backlog
        try:
            while backlog:
                if len(backlog) == 1 or isinstance(self.socket, ssl.SSLSocket):
                    count = self.socket.send(backlog[0])
                else:
                    count = self.socket.sendmsg(itertools.islice(backlog, _MOST_BUFFERS))
                while backlog and count >= len(backlog[0]):
                    count -= len(backlog.popleft())
                if backlog:
                    backlog[0] = memoryview(backlog[0])[count:]
                    self._moved_at = time.monotonic()
        except (BlockingIOError, ssl.SSLWantWriteError, ssl.SSLWantReadError):
            # What is left of a buffer keeps all of it in memory.
            wholes = (memoryview(memoryview(buffer).obj) for buffer in backlog)
            self.check_deadline(sum(whole.nbytes for whole in wholes))
        else:
            self.note_drained()

    def write_all(self) -> None:
        if self._stream and (share := unsent_share(self._stream.allowance)) != self._most_unsent:
            self._most_unsent = share
            limit_unsent(self.socket, share)
        self.write_some()
        while self._backlog:
            if (stalled_seconds := time.monotonic() - self._moved_at) < _POLL_SECONDS:
                self._poll(select.POLLOUT, _POLL_SECONDS)
            else:
                self._wait_while_stalled(stalled_seconds)
            self.write_some()

    def _wait_while_stalled(self, seconds: float) -> None:
        """Thousands may be stalled, so each looks up ever less often, and is woken if need be."""
        stream, poller = self._stream, select.poll()
        try:
            wakeup = _Wakeup()
        except OSError:
            self._poll(select.POLLOUT, _POLL_SECONDS)
            return
        poller.register(self.socket, select.POLLOUT | GONE)
        poller.register(wakeup.descriptor, select.POLLIN)
        if stream:
            stream.on_interruption = wakeup.signal
        try:
            poller.poll(1000 * max(0, min(seconds, self.deadline() - time.monotonic())))
        finally:
            if stream:
                stream.on_interruption = None
        self.check_present()

    def check_present(self) -> None:
        self._poll(0, 0)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
        self.socket.close()

    def _extend(self, buffers: Sequence[Buffer]) -> None:
        if not self._backlog:
            self._moved_at = time.monotonic()
        self._backlog.extend(filter(len, buffers))

    def _poll(self, events: int, seconds: float) -> None:
        if has_left(self.socket, events, seconds):
            raise ConnectionResetError
