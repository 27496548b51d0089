"""WebSocket and Firehose share how they accept a client, read its request and close."""

import contextlib
import logging
import queue
import re
import select
import socket
import ssl
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence

from streamapi.engine.faults import internal
from streamapi.engine.formats import Buffer
from streamapi.engine.requester import Requester
from streamapi.engine.service import Service
from streamapi.errors import StreamError
from streamapi.server.audit import refusals
from streamapi.server.channel import Channel, has_left
from streamapi.server.listeners.base import Listener
from streamapi.server.ports import Tls
from streamapi.server.scheduler import Scheduler
from streamapi.server.threads import THREADS_BEYOND_STREAMS, GrowingPool

log = logging.getLogger("streamapi")
_ACCEPT_SECONDS = 0.1
_MOST_LINGERING = 1024


def whole_lines(text: bytes, size: int) -> Iterator[memoryview]:
    """Yields fragments of at most `size` bytes, or of one line where that is longer."""
    view, begin = memoryview(text), 0
    while begin < len(text):
        end = text.rfind(b"\n", begin, begin + size) + 1 or text.find(b"\n", begin) + 1 or len(text)
        yield view[begin:end]
        begin = end


@contextlib.contextmanager
def faults_as_errors() -> Iterator[None]:
    """Turns a fault of ours into an error for the client, in words that quote nothing."""
    try:
        yield
    except (StreamError, ConnectionError, TimeoutError, ssl.SSLError):
        raise
    except Exception as error:
        raise internal(error, "a connection") from None


class Lingering:
    """It keeps sockets whose last bytes are on their way.

    Closing one would answer its client's next byte, such as a ping, with a reset that destroys
    what the client has not yet read. So they stay open, without a thread, until the client closes.
    """

    def __init__(self) -> None:
        self._waiting: deque[tuple[socket.socket, float]] = deque()

    def add(self, connection: socket.socket, seconds: float) -> None:
        self._waiting.append((connection, time.monotonic() + seconds))

    def tick(self) -> None:
        waiting, now = self._waiting, time.monotonic()
        for _ in range(len(waiting)):
            connection, deadline = waiting.popleft()
            if now > deadline or len(waiting) >= _MOST_LINGERING or _has_closed(connection):
                connection.close()
            else:
                waiting.append((connection, deadline))


def _has_closed(connection: socket.socket) -> bool:
    try:
        return not connection.recv(1 << 18)
    except OSError as error:
        return not isinstance(error, BlockingIOError)


class SocketChannel(Channel):
    """Writes each buffer by itself, so that over TLS a small one arrives whole or not at all."""

    def __init__(self, connection: socket.socket, listener: "SocketListener") -> None:
        super().__init__(connection, False, listener.service.limits.stalled_seconds)
        self._listener = listener
        self.has_streamed = False

    def queue(self, buffers: Sequence[Buffer]) -> None:
        self._extend(buffers)

    def send(self, buffers: Sequence[Buffer]) -> None:
        self.queue(buffers)
        self.write_all()

    def close(self) -> None:
        if isinstance(self.socket, ssl.SSLSocket) and not self.has_backlog:
            with contextlib.suppress(OSError):
                self.socket.unwrap()
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
        limits = self._listener.service.limits
        is_owed_time = self.has_streamed and not self.has_backlog
        seconds = limits.stalled_seconds if is_owed_time else limits.request_seconds
        self._listener.lingering.add(self.socket, seconds)


class SocketListener(Listener):
    """A connection has a thread until its stream has caught up, and then goes to the scheduler."""

    transport: str
    # What ends the client's first words. It is at most four bytes long.
    end_of_request: re.Pattern[bytes]
    bytes_beyond_query = 0

    def __init__(
        self, port: socket.socket, tls: Tls | None, service: Service, scheduler: Scheduler
    ) -> None:
        super().__init__(port, tls, service, scheduler)
        self.lingering = Lingering()
        self._threads = GrowingPool(self._handle)
        self._is_stopped = False

    @abstractmethod
    def answer(
        self,
        connection: socket.socket,
        requester: Requester,
        request: bytes,
        fault: StreamError | None,
    ) -> None:
        """Owns the connection, and closes it. With a `fault`, the request is only its start."""

    def start(self) -> None:
        # Several workers wake for one connection, and those that lose it must not wait.
        self.port.setblocking(False)
        threading.Thread(target=self._accept, name="accept", daemon=True).start()

    def stop(self) -> None:
        self._is_stopped = True

    def tick(self) -> None:
        self.lingering.tick()

    def _accept(self) -> None:
        poller = select.poll()
        poller.register(self.port, select.POLLIN)
        while not self._is_stopped:
            try:
                connection, address = self.port.accept()
            except BlockingIOError:
                poller.poll(_ACCEPT_SECONDS * 1000)
            except OSError:  # Such as a client that has left already.
                time.sleep(_ACCEPT_SECONDS)
            else:
                self._threads.most = self.service.limits.max_streams + THREADS_BEYOND_STREAMS
                try:
                    self._threads.put((connection, address[0]))
                except queue.Full:
                    error = StreamError("unavailable", "the server has too many connections")
                    refusals.add(Requester(self.transport, address[0]), error)
                    connection.close()
        self.port.close()

    def _handle(self, accepted: tuple[socket.socket, str]) -> None:
        connection, address = accepted
        requester = Requester(self.transport, address, has_left=lambda: has_left(connection))
        try:
            seconds = self.service.limits.request_seconds
            deadline = time.monotonic() + seconds
            connection.settimeout(seconds)
            if tls := self.tls:
                # A client with a thread for reading can lose its request to a session ticket.
                tls.context.num_tickets = 0
                connection = tls.context.wrap_socket(connection, server_side=True)
            self.answer(connection, requester, *self._read_request(connection, deadline))
        except Exception as error:
            if isinstance(error, OSError):
                refusals.add_failed_handshake(requester, error)
            else:
                log.exception("a connection failed")
            connection.close()
        finally:
            self._threads.retire(accepted)

    def _read_request(
        self, connection: socket.socket, deadline: float
    ) -> tuple[bytes, StreamError | None]:
        """The deadline is for all of it, so a client that drips gains nothing."""
        limits, text, searched = self.service.limits, bytearray(), 0
        most = limits.query_bytes + self.bytes_beyond_query
        while not (end := self.end_of_request.search(text, searched, most)):
            if len(text) >= most:
                detail = f"the request is over query_bytes, {limits.query_bytes} bytes"
                return bytes(text), StreamError("too_large", detail)
            try:
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                connection.settimeout(left)
                more = connection.recv(64 << 10)
            except TimeoutError:
                detail = f"the request did not end within {limits.request_seconds:g} seconds"
                return bytes(text), StreamError("bad_request", detail)
            if not more:
                raise ConnectionResetError
            searched = max(len(text) - 3, 0)
            text += more
        return bytes(text[: end.end()]), None
