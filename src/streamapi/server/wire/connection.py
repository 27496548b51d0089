"""A connection shakes hands, reads the heads of its requests, and closes."""

import contextlib
import io
import math
import socket
import ssl
import time
from types import SimpleNamespace
from typing import Any

from cheroot import server, wsgi

from streamapi.engine.requester import Requester
from streamapi.engine.turns import step_aside
from streamapi.errors import StreamError
from streamapi.server.audit import refusals
from streamapi.server.http_syntax import HEADERS_BYTES, to_origin_form, tokens
from streamapi.server.problems import PROBLEM_TYPE, problem_document
from streamapi.server.wire.socket_file import SocketFile

_DRAIN_SECONDS = 2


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
        """Sends cheroot's own refusals as problem documents."""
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


class Connection(server.HTTPConnection):  # type: ignore[misc]
    RequestHandlerClass = _Request
    has_unread_input = False

    def __init__(self, owner: wsgi.Server, connection: socket.socket) -> None:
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
        """It is true if some of the next request has been taken from the kernel already."""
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
        """Refuses at once, but reads the request if it can, or closing would cause a reset."""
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
