"""The `websockets` package speaks the protocol for this listener, and does no I/O."""

import contextlib
import logging
import re
import select
import socket
import ssl
from typing import Any
from urllib.parse import unquote

from websockets.extensions.permessage_deflate import ServerPerMessageDeflateFactory
from websockets.frames import CloseCode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol
from zlib_ng import zlib_ng

from streamapi._native import TEXT_MESSAGE_BYTES, Envelope
from streamapi.engine.formats import Buffer, Framing, dump_json, make_framing
from streamapi.engine.requester import Requester
from streamapi.engine.stream import Stream
from streamapi.errors import STATUS_OF_CODE, StreamError, error_record
from streamapi.server import endpoints
from streamapi.server.audit import refusals
from streamapi.server.channel import GONE, Outlet
from streamapi.server.compression import DEFLATE_STATE_BYTES
from streamapi.server.delivery import Delivery
from streamapi.server.exchange import RequestHead
from streamapi.server.http_syntax import HEADERS_BYTES, to_origin_form
from streamapi.server.listeners.connections import (
    SocketChannel,
    SocketListener,
    faults_as_errors,
    whole_lines,
)
from streamapi.server.listeners.websocket_input import ControlFrames
from streamapi.server.origins import check_host, check_origin
from streamapi.server.routes import find_route, log_refusal

_INPUT_BYTES = 16 << 10  # a TLS record, so that none is left half read where poll cannot see it
_FIRST_PRIVATE_CLOSE_CODE = 4000
_DEFLATE_SETTINGS = {"level": 1, "memLevel": 5}
# The package logs headers, and a header may hold a key.
_SILENT = logging.Logger("websockets", logging.CRITICAL + 1)


class _QuickDeflate(ServerPerMessageDeflateFactory):
    """It uses zlib-ng's compressor, since zlib's takes most of a replay's time."""

    def process_request_params(self, *offer: Any) -> Any:
        answer, extension = super().process_request_params(*offer)
        bits = extension.local_max_window_bits
        extension.encoder = zlib_ng.compressobj(wbits=-bits, **_DEFLATE_SETTINGS)  # type: ignore[assignment]
        return answer, extension


def _output(protocol: ServerProtocol) -> list[Buffer]:
    return [data for data in protocol.data_to_send() if data]


def _close_for(protocol: ServerProtocol, code: str) -> None:
    protocol.send_close(_FIRST_PRIVATE_CLOSE_CODE + STATUS_OF_CODE.get(code, 500), code)


class _Messages(Delivery):
    """The messages, joined, are the body that HTTP would send."""

    def __init__(self, stream: Stream, framing: Framing, protocol: ServerProtocol) -> None:
        super().__init__(stream, framing, None)
        self._protocol = protocol

    def envelope(self, outlet: Outlet) -> Envelope | None:
        if outlet.envelope is None or self._protocol.extensions:
            return None
        return Envelope.text_message if self.framing.is_text else Envelope.binary_message

    def pack(self, buffers: list[Buffer]) -> list[Buffer]:
        protocol, body = self._protocol, b"".join(buffers)
        if self.framing.is_text:
            for lines in whole_lines(body, TEXT_MESSAGE_BYTES):
                protocol.send_text(lines)
        elif body:
            protocol.send_binary(body)
        if self.is_complete:
            protocol.send_close(CloseCode.NORMAL_CLOSURE)
        elif self.is_over:
            _close_for(protocol, self.stream.ending)
        return _output(protocol)


class _AnsweringChannel(SocketChannel):
    """Answers pings and the client's close. Whatever else the client says is dropped."""

    watched = GONE | select.POLLIN

    def __init__(
        self, connection: socket.socket, listener: SocketListener, protocol: ServerProtocol
    ) -> None:
        super().__init__(connection, listener)
        self._protocol = protocol
        self._control_frames = ControlFrames()
        self._owed: list[Buffer] = []

    def take_input(self) -> None:
        protocol = self._protocol
        if protocol.state is not State.OPEN:
            self.watched = GONE  # Our last words are queued, and nothing may follow them.
            return
        try:
            data = self.socket.recv(_INPUT_BYTES)
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return
        if not data:
            raise ConnectionResetError
        protocol.receive_data(self._control_frames.filter(data))
        protocol.events_received()
        # Only the latest ping needs its pong, so a client that never reads piles up none.
        self._owed = _output(protocol)[-1:] or self._owed
        self.write_some()
        if protocol.state is not State.OPEN:
            raise ConnectionResetError

    def write_some(self) -> None:
        super().write_some()
        if self._owed and not self.has_backlog:
            self.queue(self._owed)
            self._owed = []
            super().write_some()

    def write_all(self) -> None:
        self.take_input()
        super().write_all()

    def _poll(self, events: int, seconds: float) -> None:
        super()._poll(events | self.watched, seconds)
        self.take_input()


class WebSocketListener(SocketListener):
    transport = "websocket"
    end_of_request = re.compile(rb"\r\n\r\n")
    bytes_beyond_query = HEADERS_BYTES

    def answer(
        self,
        connection: socket.socket,
        requester: Requester,
        request: bytes,
        fault: StreamError | None,
    ) -> None:
        deflate = _QuickDeflate(compress_settings=_DEFLATE_SETTINGS)
        protocol = ServerProtocol(extensions=[deflate], max_size=_INPUT_BYTES, logger=_SILENT)
        channel = _AnsweringChannel(connection, self, protocol)
        head = self._shake_hands(protocol, requester, request, fault)
        try:
            with faults_as_errors():
                delivery = head and self._open(head, protocol)
        except StreamError as error:
            assert head
            log_refusal(head, error)
            # After the handshake, since a page cannot learn why one failed.
            protocol.send_text(dump_json(error_record(error)) + b"\n")
            _close_for(protocol, error.code)
            delivery = None
        channel.queue(_output(protocol))
        if delivery:
            channel.has_streamed = True
            self.scheduler.start(delivery, channel)
        else:
            with contextlib.suppress(OSError):
                channel.write_some()
            channel.close()

    def _shake_hands(
        self,
        protocol: ServerProtocol,
        requester: Requester,
        request: bytes,
        fault: StreamError | None,
    ) -> RequestHead | None:
        """Returns None if it has refused the client."""
        try:
            if fault:
                raise fault
            request, authority = to_origin_form(request)
            # The package takes no target as long as a query may be.
            line = re.match(rb"GET ([^ ?]*)\??([^ ]*)(?= HTTP/1\.1\r\n)", request)
            if line:
                protocol.receive_data(b"GET /" + request[line.end() :])
            parsed = next(iter(protocol.events_received()), None)
            if not line or not isinstance(parsed, Request):
                raise StreamError("bad_request", "this port takes only WebSocket handshakes")
            environ = _environ(line[1], line[2], parsed)
            if authority:
                environ["HTTP_HOST"] = authority.decode("latin-1")
            head = RequestHead(environ, self.service, requester)
            check_host(head)
            check_origin(head)
            response = protocol.accept(parsed)
        except StreamError as error:
            refusals.add(requester, error)
            if not protocol.eof_sent:  # Otherwise the package has given up on it already.
                protocol.send_response(protocol.reject(error.status, f"{error}\n"))
            return None
        protocol.send_response(response)
        if protocol.state is not State.OPEN:
            log_refusal(head, StreamError("bad_request", "the handshake is malformed"))
            return None
        return head

    def _open(self, head: RequestHead, protocol: ServerProtocol) -> Delivery:
        route, arguments = find_route(head)
        if route.endpoint is not endpoints.stream:
            raise StreamError("not_found", "the only route here is /v1/datasets/{name}/stream")
        framing, stream = self.service.open_stream(
            head.caller, arguments["name"], head.parameters(), make_framing
        )
        if protocol.extensions and not stream.afford("compressor", DEFLATE_STATE_BYTES):
            protocol.extensions = []  # Any message may go uncompressed; RFC 7692, section 6.
        return _Messages(stream, framing, protocol)


def _environ(path: bytes, query: bytes, request: Request) -> dict[str, str]:
    """Returns the request as WSGI has it, with a character for each byte."""
    environ = {
        "REQUEST_METHOD": "GET",
        "PATH_INFO": unquote(path.decode("latin-1"), "latin-1"),
        "QUERY_STRING": query.decode("latin-1"),
    }
    for name in ("Authorization", "Host", "Origin", "X-Forwarded-For"):
        if values := request.headers.get_all(name):
            sent = ", ".join(values).encode("latin-1", "surrogateescape")
            environ[f"HTTP_{name.upper().replace('-', '_')}"] = sent.decode("latin-1")
    return environ
