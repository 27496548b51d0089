"""An endpoint takes a `Request`, and returns a `Response`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import orjson

from streamapi.engine.formats import Buffer, dump_json
from streamapi.engine.requester import Requester
from streamapi.engine.service import Caller, Service
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError
from streamapi.query.params import gather
from streamapi.server.compression import choose_coding
from streamapi.server.http_syntax import tokens
from streamapi.server.metrics import Metrics
from streamapi.server.reloads import Reloads
from streamapi.server.scheduler import Scheduler
from streamapi.server.wire.gateway import SENT_WITH_HEAD_BYTES, WIRE_KEY, Wire

_WORTH_COMPRESSING = 1024
_FORM = re.compile(rb"\w+=")
_BROWSER_SECONDS = 1


@dataclass
class Response:
    body: bytes | Iterator[list[Buffer]] = b""
    media_type: str | None = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    on_close: Callable[[], None] | None = None  # runs even if the body never starts


class RequestHead:
    """It holds what an HTTP request and a WebSocket's handshake have in common."""

    def __init__(self, environ: dict[str, Any], service: Service, requester: Requester) -> None:
        self.service = service
        self.requester = requester
        self.method: str = environ["REQUEST_METHOD"]
        self.path: str = environ["PATH_INFO"].encode("latin-1").decode(errors="replace")
        self._environ = environ
        self._form: dict[str, str] = {}
        requester.forwarded_for = self.header("X-Forwarded-For")

    def header(self, name: str) -> str | None:
        value: str | None = self._environ.get("HTTP_" + name.upper().replace("-", "_"))
        return value

    @property
    def prefix(self) -> str:
        """This is the path of public_url."""
        public_url = self.service.config.server.public_url
        return urlsplit(public_url).path if public_url else ""

    @property
    def base_url(self) -> str:
        """This is the server's address as the caller knows it. Every URL sent starts with it."""
        settings = self.service.config.server
        if settings.public_url:
            return settings.public_url
        is_secure = settings.tls_cert or tokens(self.header("X-Forwarded-Proto"))[:1] == ["https"]
        if not (host := self.header("Host")):
            raise StreamError("bad_request", "this route needs a Host header")
        return f"{'https' if is_secure else 'http'}://{host}"

    @property
    def key(self) -> str | None:
        authorization = self.header("Authorization")
        if authorization is None:
            return self._form.get("key") or dict(self._pairs).get("key")
        scheme, _, key = authorization.partition(" ")
        sent = key.strip().encode("latin-1").decode(errors="surrogateescape")
        return sent if scheme.lower() == "bearer" else ""

    @cached_property
    def caller(self) -> Caller:
        if (key := self.key) == "" and not self.service.site.is_open:
            raise StreamError("unauthorized", "send the API key as `Authorization: Bearer KEY`")
        return self.service.authenticate(key, self.requester)

    def parameters(self) -> dict[str, Any]:
        return gather(pair for pair in self._pairs if pair[0] != "key")

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        text, most = self._environ["QUERY_STRING"], self.service.limits.query_bytes
        if len(text) > most:
            raise StreamError("too_large", f"the query is over query_bytes, {most} bytes")
        try:
            return parse_qsl(
                text.encode("latin-1").decode(), keep_blank_values=True, errors="strict"
            )
        except UnicodeDecodeError:
            raise StreamError("bad_query", "the query string is not UTF-8") from None


class Request(RequestHead):
    def __init__(
        self,
        environ: dict[str, Any],
        service: Service,
        scheduler: Scheduler,
        metrics: Metrics,
        reloads: Reloads,
    ) -> None:
        super().__init__(environ, service, Requester("http", environ["REMOTE_ADDR"]))
        self.scheduler = scheduler
        self.metrics = metrics
        self.reloads = reloads
        self.wire: Wire = environ[WIRE_KEY]
        self.requester.has_left = self.wire.departure_check()
        self._held: Stream | None = None

    def hold(self, stream: Stream) -> Stream:
        """Keeps a page's stream open, and so counted, until the response has been sent."""
        self._held = stream
        return stream

    def release_after(self, response: Response) -> None:
        if (stream := self._held) is None:
            return
        if response.status >= HTTPStatus.BAD_REQUEST:
            self.service.accounting.refund(stream)
        if not isinstance(text := response.body, bytes) or len(text) <= SENT_WITH_HEAD_BYTES:
            stream.close()
            return

        def body() -> Iterator[list[Buffer]]:
            stream.keep("body", 0)  # It is the channel's backlog from here on.
            self.wire.channel().serve(stream)
            yield [memoryview(text)[:-1]]
            # Before the last byte, so that the client's next request finds the slot free.
            stream.close()
            yield [text[-1:]]

        response.headers["Content-Length"] = str(len(text))
        response.body, response.on_close = body(), stream.close

    def parameters(self) -> dict[str, Any]:
        """Returns those of the URL, and for a POST those of its JSON body."""
        given = super().parameters()
        if self.method != "POST":
            return given
        body = self.json_body()
        for name in given.keys() & body.keys():
            raise StreamError("bad_query", f"{name[:80]!r} is in both the URL and the body")
        return given | {name: value for name, value in body.items() if value is not None}

    def read_form(self) -> None:
        """Takes an HTML form, whose `key` and `query` then stand for the header and the body."""
        text = self.wire.read_body(self.service.limits.query_bytes, "query_bytes")
        try:
            self._form = dict(parse_qsl(text.decode(), errors="strict", max_num_fields=2))
        except ValueError:
            self._form = {}
        if self._form.keys() - {"key"} != {"query"}:
            raise StreamError("bad_query", "the body must be a form in UTF-8, with key and query")

    def json_body(self, *, is_query: bool = True) -> dict[str, Any]:
        """A query may be left out, or be in the URL."""
        if self._form:
            text = self._form["query"].encode()
        else:
            text = self.wire.read_body(self.service.limits.query_bytes, "query_bytes")
        if not (is_query or text.strip()):
            raise StreamError("bad_query", "the body is empty, and must be a JSON object")
        try:
            body = orjson.loads(text.strip() or b"{}")
        except orjson.JSONDecodeError as error:
            is_slip = is_query and _FORM.match(text)
            hint = "; for curl to put a query in the URL, add -G" if is_slip else ""
            raise StreamError("bad_query", f"the body is not JSON: {error}{hint}") from None
        if not isinstance(body, dict):
            raise StreamError("bad_query", "the body must be a JSON object")
        return body

    def abort_after_error(self) -> None:
        """fetch() drops the unread part of an aborted body, so it gets time to read the error."""
        if self.header("Origin") or self.header("Sec-Fetch-Mode"):
            self.wire.has_left(_BROWSER_SECONDS)
        self.wire.abort()

    def json_response(self, body: object, status: int = 200) -> Response:
        text = dump_json(body) + b"\n"
        response = Response(text, "application/json", status)
        offer = self.header("Accept-Encoding")
        if len(text) >= _WORTH_COMPRESSING and (coding := choose_coding(offer)):
            compressor = coding(is_small=False)
            response.body = b"".join(compressor.compress([text], is_last=True))
            response.headers["Content-Encoding"] = compressor.name
        return response
