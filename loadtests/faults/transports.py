"""One request on each transport, as the lines that NDJSON would have.

A refusal comes as an `error` record. A connection that breaks just ends, or raises one of `BREAKS`.
"""

import math
import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources
from typing import Any
from urllib.parse import urlencode

import grpc
import orjson
import urllib3
import websockets.sync.client
from google.protobuf import descriptor_pb2, json_format, message_factory
from websockets.exceptions import WebSocketException

import streamapi
from loadtests.server import HOST

Line = dict[str, Any]
Query = dict[str, Any]

BREAKS = (OSError, EOFError, urllib3.exceptions.HTTPError, WebSocketException)
PATIENCE_SECONDS = 30
_PAGE_SIZE = 200
_SCHEMA = (resources.files("streamapi") / "schemas" / "streamapi.binpb").read_bytes()
_MESSAGES = message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(_SCHEMA).file)


@dataclass
class Endpoint:
    port: int
    key: str
    dataset: str
    tls: ssl.SSLContext
    # Set by a transport that reconnects by itself, and so does not end when it is cut.
    give_up: Callable[[], None] = lambda: None

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"}

    def target(self, route: str, query: Query) -> str:
        texts = {name: _spell(value) for name, value in query.items()}
        return f"/v1/datasets/{self.dataset}/{route}?{urlencode(texts)}"

    def pool(self) -> urllib3.HTTPConnectionPool:
        return urllib3.HTTPConnectionPool(HOST, self.port, timeout=PATIENCE_SECONDS, retries=False)


Transport = Callable[[Endpoint, Query], Iterator[Line]]


def _spell(value: object) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def document_of(response: urllib3.BaseHTTPResponse) -> Line:
    """A reply that is cut inside its head looks whole, with an empty body."""
    if not response.data:
        raise EOFError
    return orjson.loads(response.data)


def _error(code: str, detail: str) -> Line:
    return {"_stream": "error", "code": code, "detail": detail}


def _split(pieces: Iterable[bytes], separator: bytes) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        *whole, rest = (rest + piece).split(separator)
        yield from whole


def _http(
    endpoint: Endpoint,
    query: Query,
    headers: dict[str, str],
    parse: Callable[[Iterator[bytes]], Iterator[Line]],
) -> Iterator[Line]:
    target, headers = endpoint.target("stream", query), endpoint.headers | headers
    with (
        endpoint.pool() as pool,
        pool.request("GET", target, headers=headers, preload_content=False) as response,
    ):
        if response.status == 200:
            yield from parse(iter(lambda: response.read1(1 << 16, decode_content=True), b""))
        else:
            yield document_of(response) | {"_stream": "error"}


def ndjson(encoding: str) -> Transport:
    def parse(pieces: Iterator[bytes]) -> Iterator[Line]:
        return map(orjson.loads, _split(pieces, b"\n"))

    return lambda endpoint, query: _http(endpoint, query, {"Accept-Encoding": encoding}, parse)


def sse(endpoint: Endpoint, query: Query) -> Iterator[Line]:
    """Resumes as a browser does, by the last event's id."""

    def parse(pieces: Iterator[bytes]) -> Iterator[Line]:
        for event in _split(pieces, b"\n\n"):
            fields = dict(line.split(": ", 1) for line in event.decode().split("\n"))
            line = orjson.loads(fields["data"])
            yield line if "event" in fields else line | {"_cursor": fields["id"]}

    query = query | {"format": "sse"}
    headers = {"Last-Event-ID": query.pop("cursor")} if "cursor" in query else {}
    return _http(endpoint, query, headers, parse)


def pages(endpoint: Endpoint, query: Query) -> Iterator[Line]:
    query = query | {"page_size": _PAGE_SIZE}
    with endpoint.pool() as pool:
        while True:
            target = endpoint.target("records", query)
            response = pool.request("GET", target, headers=endpoint.headers)
            page = document_of(response)
            if response.status != 200:
                yield page | {"_stream": "error"}
                return
            yield from (warning | {"_stream": "warning"} for warning in page["warnings"])
            yield from page["records"]
            if page["next"] is None:
                yield {"_stream": "end", "reason": "complete", "cursor": page["cursor"]}
                return
            yield {"_stream": "checkpoint", "cursor": page["next"]}
            query["cursor"] = page["next"]


def websocket(endpoint: Endpoint, query: Query) -> Iterator[Line]:
    url = f"ws://{HOST}:{endpoint.port}{endpoint.target('stream', query)}"
    options = {"proxy": None, "ping_interval": None, "open_timeout": PATIENCE_SECONDS}
    with websockets.sync.client.connect(url, additional_headers=endpoint.headers, **options) as ws:
        while True:
            yield from map(orjson.loads, ws.recv(PATIENCE_SECONDS).split("\n")[:-1])


def grpc_call(endpoint: Endpoint, query: Query) -> Iterator[Line]:
    request = _MESSAGES["streamapi.v1.StreamRequest"](dataset=endpoint.dataset, **query)
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(f"{HOST}:{endpoint.port}", options) as channel:
        call = channel.unary_stream("/streamapi.v1.Streams/Stream")(
            request.SerializeToString(), metadata=[("authorization", f"Bearer {endpoint.key}")]
        )
        with suppress(grpc.RpcError):
            for event in map(_MESSAGES["streamapi.v1.Event"].FromString, call):
                if (kind := event.WhichOneof("kind")) != "batch":
                    yield json_format.MessageToDict(getattr(event, kind)) | {"_stream": kind}
                for record in event.batch.records:
                    names = (event.batch.keys[key] for key in record.text_keys)
                    yield dict(zip(names, record.texts, strict=True))
        if code := dict(call.trailing_metadata() or ()).get("streamapi-code"):
            yield _error(code, call.details())


def python_client(endpoint: Endpoint, query: Query) -> Iterator[Line]:
    """Lasts across cuts and restarts, since the client resumes by itself."""
    url = f"http://{HOST}:{endpoint.port}"
    # Restarts in a row can outlast any patience. A reader that is stuck is found at the end.
    with streamapi.Client(url, endpoint.key, retry_for=math.inf) as client:
        try:
            stream = client.stream(endpoint.dataset, cursors=True, **query)
            endpoint.give_up = stream.close
            yield stream.start
            yield from stream
            yield {"_stream": "end", "reason": "complete", "cursor": stream.cursor}
        except streamapi.StreamError as error:
            # Whatever is worth a retry, it should have retried.
            yield _error(f"final {error.code}" if error.status == 503 else error.code, error.detail)


def firehose(endpoint: Endpoint, query: Query) -> Iterator[Line]:
    """Its cursor is `pitr`."""
    command = f"pitr {query.get('cursor', 0)} username reader password {endpoint.key}\n"
    plain = urllib3.util.connection.create_connection((HOST, endpoint.port), PATIENCE_SECONDS)
    with plain, endpoint.tls.wrap_socket(plain, server_hostname=HOST) as connection:
        connection.sendall(command.encode())
        pieces = iter(lambda: connection.recv(1 << 16), b"")
        for message in map(orjson.loads, _split(pieces, b"\n")):
            if message["type"] == "error":
                yield _error(message["code"], message["error_msg"])
            elif message["type"] == "warning":
                yield message | {"_stream": "warning"}
            else:
                message["_cursor"] = message.pop("pitr")
                yield message


LISTENERS = {websocket: "websocket", grpc_call: "grpc", firehose: "firehose"}
