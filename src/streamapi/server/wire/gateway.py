"""An endpoint reads its request's body and writes its response through this gateway."""

import contextlib
import fcntl
import functools
import io
import math
import socket
import termios
import time
from collections.abc import Callable
from typing import Any

from cheroot import errors, server, wsgi

from streamapi.engine.turns import step_aside
from streamapi.errors import StreamError
from streamapi.server.channel import Channel, has_left
from streamapi.server.compression import decode_body
from streamapi.server.ports import reset_on_close

WIRE_KEY = "streamapi.wire"
SENT_WITH_HEAD_BYTES = 64 << 10
_SLOWEST_UPLOAD_BYTES_PER_SECOND = 16 << 10
_DRAIN_SECONDS = 2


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
    """An endpoint reaches its connection only through this."""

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
            while data := request.rfile.read(64 << 10):
                body += data
                request.conn.deadline += len(data) / _SLOWEST_UPLOAD_BYTES_PER_SECOND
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


class Gateway(wsgi.Gateway_10):  # type: ignore[misc]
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
