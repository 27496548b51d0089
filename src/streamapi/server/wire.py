"""Everything that touches cheroot's internals. pyproject.toml bounds its version for this file."""

import contextlib
import fcntl
import functools
import io
import logging
import math
import socket
import ssl
import termios
import threading
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from cheroot import errors, server, wsgi

from streamapi.config import Limits
from streamapi.engine.requester import Requester
from streamapi.engine.turns import step_aside
from streamapi.errors import StreamError
from streamapi.server.audit import refusals
from streamapi.server.channel import Channel, has_left
from streamapi.server.compression import decode_body
from streamapi.server.http_syntax import to_origin_form, tokens
from streamapi.server.lobby import Lobby
from streamapi.server.ports import BACKLOG, reset_on_close
from streamapi.server.problems import PROBLEM_TYPE, problem_document
from streamapi.server.socket_file import SocketFile
from streamapi.server.turns import Turns

log = logging.getLogger("streamapi")
WIRE_KEY = "streamapi.wire"
HEADERS_BYTES = 64 << 10
THREADS_BEYOND_STREAMS = 2048
_SLOWEST_UPLOAD_BYTES_PER_SECOND = 16 << 10
_DRAIN_SECONDS = 2
SENT_WITH_HEAD_BYTES = 64 << 10


class _UnframedChannel(Channel):
    """HTTP/1.0 ends a body by closing, so only a reset can say that it is incomplete."""

    def __init__(self, connection: socket.socket, stalled_seconds: float) -> None:
        super().__init__(connection, False, stalled_seconds)
        self._has_ended = False
        reset_on_close(connection, True)

    def queue_end(self) -> None:
        self._has_ended = True

    def close(self) -> None:
        if self._has_ended and not self.has_backlog:
            reset_on_close(self.socket, False)
            super().close()
        else:
            self.socket.close()

    def drain(self) -> None:
        """A reset destroys what the kernel has not yet sent, such as the error record."""
        deadline = time.monotonic() + _DRAIN_SECONDS
        with contextlib.suppress(OSError):
            while any(fcntl.ioctl(self.socket, termios.TIOCOUTQ, bytes(4))):
                if time.monotonic() > deadline or has_left(self.socket, seconds=0.01):
                    return


class Wire:
    """What an endpoint may do with its connection."""

    def __init__(self, request: Any) -> None:
        self._request = request
        self._channel: Channel | None = None
        self._is_aborted = False
        self.is_body_read = not request.chunked_read and not request.rfile.remaining

    def read_body(self, most: int, setting: str) -> bytes:
        too_large = StreamError("too_large", f"the body is over {setting}, {most} bytes")
        request, body = self._request, bytearray()
        if not request.chunked_read and request.rfile.remaining > most:
            raise too_large
        if not request.chunked_read and request.rfile.remaining < 0:
            raise StreamError("bad_request", "Content-Length is negative")
        if request.chunked_read:
            # cheroot would read a chunk's size line whole, however long.
            longest = request.server.max_request_body_size
            request.rfile.rfile = server.SizeCheckWrapper(request.rfile.rfile, longest)
        request.conn.deadline = time.monotonic() + request.server.timeout
        try:
            while part := request.rfile.read(64 << 10):
                body += part
                request.conn.deadline += len(part) / _SLOWEST_UPLOAD_BYTES_PER_SECOND
                if len(body) > most:
                    raise too_large
            if not request.chunked_read and request.rfile.remaining:
                raise ValueError
        except (OSError, ValueError, errors.MaxSizeExceeded) as error:
            if isinstance(error, errors.MaxSizeExceeded) or "Too Large" in str(error):
                raise too_large from None
            raise StreamError("bad_request", "the body did not arrive whole") from None
        finally:
            request.conn.deadline = math.inf
        # cheroot leaves the end of a chunked body unread, so that connection is not reused.
        self.is_body_read = not request.chunked_read
        coding = request.inheaders.get(b"Content-Encoding", b"").decode("latin-1")
        return decode_body(bytes(body), coding, most, setting)

    def channel(self) -> Channel:
        """Sends the response's head, and gives the body's channel."""
        if self._channel is None:
            step_aside()
            request = self._request
            request.ensure_headers_sent()
            stalled_seconds = request.server.limits.stalled_seconds
            has_length = any(name.lower() == b"content-length" for name, _ in request.outheaders)
            if request.chunked_write or has_length:
                self._channel = Channel(request.conn.socket, not has_length, stalled_seconds)
            else:
                self._channel = _UnframedChannel(request.conn.socket, stalled_seconds)
        return self._channel

    def has_left(self, within_seconds: float = 0) -> bool:
        return has_left(self._request.conn.socket, seconds=within_seconds)

    def departure_check(self) -> Callable[[], bool]:
        """It holds only the socket, since a follower keeps it long after the request is gone."""
        return functools.partial(has_left, self._request.conn.socket)

    def abort(self) -> None:
        """Closes without the last chunk, so that any HTTP client sees the body is incomplete."""
        self._is_aborted = True
        self._request.chunked_write = False
        self._request.close_connection = True

    def refuse_reuse(self) -> None:
        """Says in the response's head that the connection will take no further request."""
        self._request.close_connection = True

    def detach(self) -> None:
        """Leaves the socket open, for whoever now holds the channel."""
        self.abort()
        self._request.conn.linger = True

    def finish(self) -> None:
        """Readies the connection for cheroot, which sends the last chunk and reads on."""
        connection, channel = self._request.conn, self._channel
        if connection.linger:
            return
        if isinstance(channel, _UnframedChannel):
            if self._is_aborted:
                channel.drain()
            else:
                channel.queue_end()
            connection.linger = True  # Or cheroot would shut it down, which looks like the end.
            channel.close()


class _Gateway(wsgi.Gateway_10):  # type: ignore[misc]
    """Besides bytes, a body may yield lists of buffers, which are sent without being joined."""

    def respond(self) -> None:
        request = self.req
        wire = self.env[WIRE_KEY] = Wire(request)
        body = request.server.wsgi_app(self.env, self.start_response)
        if not wire.is_body_read:
            request.close_connection = request.conn.has_unread_input = True
        try:
            for chunk in body:
                if isinstance(chunk, list):
                    wire.channel().queue(chunk)
                    wire.channel().write_all()
                elif chunk:
                    self.write(chunk)
            request.ensure_headers_sent()
        except OSError:
            wire.abort()
            request.sent_headers = True
        except BaseException:
            wire.abort()
            raise
        finally:
            try:
                body.close()
            finally:
                wire.finish()

    def write(self, chunk: bytes) -> None:
        """A short body goes with its head, in one system call and one packet."""
        connection = self.req.conn
        socket_file = connection.wfile
        if len(chunk) > SENT_WITH_HEAD_BYTES:
            super().write(chunk)
            return
        connection.wfile = gathered = io.BytesIO()
        try:
            super().write(chunk)
        finally:
            connection.wfile = socket_file
        socket_file.write(gathered.getvalue())


class _Request(server.HTTPRequest):  # type: ignore[misc]
    _target_authority: bytes | None = None

    def read_request_line(self) -> bool:
        """cheroot would refuse a target in absolute form."""
        source = self.rfile  # type: ignore[has-type]

        def readline() -> bytes:
            line, self._target_authority = to_origin_form(source.readline())
            return line

        self.rfile = SimpleNamespace(readline=readline)
        try:
            return bool(super().read_request_line())
        finally:
            self.rfile = source

    def header_reader(self, source: Any, headers: dict[bytes, bytes]) -> None:
        """Only the request line may be as long as a query."""
        try:
            server.HeaderReader()(server.SizeCheckWrapper(source, HEADERS_BYTES), headers)
        except UnboundLocalError:
            raise ValueError("the first header starts with a space") from None
        if self._target_authority:
            headers[b"Host"] = self._target_authority
        # cheroot knows one spelling of each, and no lists.
        options = tokens(headers.pop(b"Connection", b"").decode("latin-1"))
        if "close" in options:
            headers[b"Connection"] = b"close"
        elif "keep-alive" in options:
            headers[b"Connection"] = b"Keep-Alive"
        expected = tokens(headers.pop(b"Expect", b"").decode("latin-1"))
        if "100-continue" in expected and self.response_protocol == "HTTP/1.1":
            headers[b"Expect"] = b"100-continue"

    def parse_request(self) -> None:
        try:
            super().parse_request()
        except ValueError:  # A target that urllib cannot split. It may hold a key.
            self.simple_response("400 Bad Request", "the request's head is malformed")
        self.conn.deadline = math.inf

    def simple_response(self, status: str, msg: str = "") -> None:
        """cheroot's own refusals, as problem documents."""
        number = int(str(status)[:3])
        error = StreamError("internal" if number == 500 else "bad_request", msg or str(status))
        if number in (413, 414):
            detail = "the request is over query_bytes or publish_bytes, or its headers over 64 KiB"
            error = StreamError("too_large", detail)
        elif number == 503:
            error = StreamError("unavailable", "the server has too many connections")
        requester = Requester("http", self.conn.remote_addr)
        refusals.add(requester, error)
        body = problem_document(error)
        head = (
            f"HTTP/1.1 {error.status} Refused\r\nContent-Type: {PROBLEM_TYPE}\r\n"
            f"X-Request-Id: {requester.request_id}\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        self.close_connection = self.conn.has_unread_input = True
        with contextlib.suppress(OSError):
            self.conn.wfile.write(head.encode() + body)


class _Connection(server.HTTPConnection):  # type: ignore[misc]
    RequestHandlerClass = _Request
    has_unread_input = False

    def __init__(self, owner: "HttpServer", connection: socket.socket) -> None:
        # cheroot would shake hands on the accepting thread, where one silent client stops all.
        self._must_shake_hands = owner.tls is not None
        if owner.tls:
            connection = owner.tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        self.server = owner
        self.socket: Any = connection
        self.ssl_env: dict[str, str] = {}
        self.wfile: Any = SocketFile(connection, owner.timeout)
        self.rfile = io.BufferedReader(self.wfile)
        self.deadline = time.monotonic() + owner.timeout

    @property
    def has_input(self) -> bool:
        """Whether some of the next request has been taken from the kernel already."""
        is_buffered: bool = self.rfile.tell() < self.wfile.tell()
        return is_buffered or (isinstance(self.socket, ssl.SSLSocket) and self.socket.pending() > 0)

    def communicate(self) -> bool:
        self.deadline = min(self.deadline, time.monotonic() + self.server.timeout)
        if self._must_shake_hands:
            self._must_shake_hands = False
            step_aside()
            try:
                self.socket.settimeout(self.server.timeout)
                self.socket.do_handshake()
                self.socket.setblocking(False)
            except OSError as error:
                refusals.add_failed_handshake(Requester("http", self.remote_addr), error)
                raise
        return bool(super().communicate())

    def turn_away(self) -> None:
        """Never waits. The request is read if it can be, or closing would reset the connection."""
        if not self._must_shake_hands:
            with contextlib.suppress(OSError):
                self.socket.recv(HEADERS_BYTES)
            self.wfile = SocketFile(self.socket, 0)
            _Request(self.server, self).simple_response("503")
        self.has_unread_input = False
        self.close()

    def cut(self) -> None:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self.has_unread_input and not self.linger:
                # Closing on unread input resets the connection, and the client loses the refusal.
                step_aside()
                self.socket.shutdown(socket.SHUT_WR)
                self.socket.settimeout(_DRAIN_SECONDS / 4)
                deadline = time.monotonic() + _DRAIN_SECONDS
                while time.monotonic() < deadline and self.socket.recv(1 << 18):
                    pass
        with contextlib.suppress(OSError):
            super().close()


class HttpServer(wsgi.Server):  # type: ignore[misc]
    """cheroot parses requests and frames responses. Waiting for them is done here."""

    keep_alive_conn_limit = 4096

    def __init__(self, listener: socket.socket, application: Any) -> None:
        address = listener.getsockname()[:2]
        super().__init__(address, application, server_name="streamapi", request_queue_size=BACKLOG)
        self._listener = listener
        self.gateway = _Gateway
        self._lobby = Lobby(listener, self._accept)
        self._turns = Turns(self._lobby.poll, self._handle, _Connection.turn_away)

    def configure(self, limits: Limits, tls: ssl.SSLContext | None) -> None:
        """Holds for the connections and requests that come from now on."""
        self.limits = limits
        self.tls = tls
        self.timeout = self._lobby.timeout = limits.request_seconds
        self._turns.most = limits.max_streams + THREADS_BEYOND_STREAMS
        self.max_request_header_size = limits.query_bytes + HEADERS_BYTES
        self.max_request_body_size = max(limits.query_bytes, limits.publish_bytes) + HEADERS_BYTES

    @property
    def can_add_keepalive_connection(self) -> bool:
        return bool(self.ready) and len(self._lobby) < self.keep_alive_conn_limit

    def _accept(self) -> _Connection | None:
        try:
            accepted, address = self._listener.accept()
            connection = _Connection(self, accepted)
        except OSError:
            return None
        connection.remote_addr, connection.remote_port = address[:2]
        return connection

    def _handle(self, connection: _Connection) -> None:
        is_kept = False
        try:
            with contextlib.suppress(OSError):
                while (is_open := connection.communicate()) and connection.has_input:
                    step_aside()
                is_kept = is_open
        finally:
            if is_kept:
                self._lobby.put(connection)
            else:
                connection.close()

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        if level >= logging.ERROR:
            log.error("%s", msg, exc_info=traceback)

    def start_accepting(self) -> None:
        self.software, self.ready = "streamapi", True
        # Several workers wake for one connection, and those that lose it must not wait.
        self._listener.setblocking(False)
        threading.Thread(target=self._turns.run, name="turns", daemon=True).start()

    def stop(self) -> None:
        self.ready = False
        self._turns.stop()
        self._lobby.close()
        self._listener.close()

    def enforce_deadlines(self) -> None:
        """Cuts off clients that drip their request, which no timeout on a single read catches."""
        now = time.monotonic()
        for connection in self._turns.active():
            if connection.deadline < now:
                connection.cut()

    def is_answering(self) -> bool:
        return any(connection.deadline == math.inf for connection in self._turns.active())
