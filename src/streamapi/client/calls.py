"""`Client` and `AsyncClient` share these calls of the HTTP API."""

import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping, Set
from typing import Any
from urllib.parse import quote

import orjson

from streamapi.client.backoff import Backoff
from streamapi.client.link import Query, RequestBuilder
from streamapi.client.transport import Transport
from streamapi.errors import StreamError

Document = dict[str, Any]

_SUMMARY_HEARTBEAT = 1


async def datasets(transport: Transport) -> list[Document]:
    return list((await _document(transport, "/v1/datasets", having="datasets"))["datasets"])


async def dataset(transport: Transport, name: str) -> Document:
    return await _document(transport, _path(name), having="name")


async def publish(
    transport: Transport,
    name: str,
    records: Iterable[Mapping[str, Any]],
    idempotency_key: str | None,
) -> Document:
    key = uuid.uuid4().hex if idempotency_key is None else idempotency_key
    if not (key and key.isascii() and key.isprintable()):
        raise StreamError("bad_request", "an idempotency key must be printable ASCII")
    body = b"".join(_line(number, record) for number, record in enumerate(records, 1))
    headers = {"Content-Type": "application/x-ndjson", "Idempotency-Key": key}
    return await _document(transport, f"{_path(name)}/publish", body, headers, having="records")


async def summary(transport: Transport, name: str, query: Query) -> Document:
    """Waits for a summary, which may come after any number of blank lines."""
    path, headers = f"{_path(name)}/summary", {"Content-Type": "application/json"}
    body = _query_json({**query, "heartbeat": _SUMMARY_HEARTBEAT})

    async def attempt() -> Document:
        reply = await transport.open(path, body, headers, heartbeat=_SUMMARY_HEARTBEAT)
        text = bytearray()
        try:
            while b"\n" not in text:
                if not (data := await transport.read(reply)):
                    raise transport.broke_off("summary")
                text += data if text else data.lstrip()
        finally:
            await reply.close()  # stops the server's pass, should the caller be interrupted
        match document := _parsed(text.partition(b"\n")[0]):
            case {"count": _}:
                return document
            case {"_stream": "error", "code": code, "detail": detail, "retry": retry}:
                raise transport.renewing(StreamError(code, detail, retry=retry))
        raise transport.unexpected("did not answer with a summary")

    return await _persist(transport, attempt)


def stream_query(keywords: Query) -> Query:
    query = {option: value for option, value in keywords.items() if value is not None}
    if query.get("format", "ndjson") not in ("ndjson", "ga4gh"):
        advice = "for Arrow, leave format out and call to_arrow(); for a file, use streamapi get"
        raise StreamError("bad_query", f"Client's formats are ndjson and ga4gh; {advice}")
    query.pop("control", None)  # the client needs control records, and never yields one
    return query


def stream_request_builder(name: str) -> RequestBuilder:
    return lambda query: (f"{_path(name)}/stream", _query_json(query))


async def _document(
    transport: Transport,
    path: str,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    having: str,
) -> Document:
    async def attempt() -> Document:
        reply = await transport.open(path, body, headers)
        text = await transport.read_all(reply)
        # A document is one line. Behind a proxy, nothing else may show that it was cut.
        is_framed = "Content-Length" in reply.headers or "Transfer-Encoding" in reply.headers
        if not is_framed and text[:1] in (b"", b"{") and not text.endswith(b"\n"):
            raise transport.broke_off("reply")
        if having not in (document := _parsed(text)):
            raise transport.unexpected("did not answer as a streamapi server does")
        return document

    return await _persist(transport, attempt)


async def _persist(transport: Transport, attempt: Callable[[], Awaitable[Document]]) -> Document:
    backoff = Backoff()
    while True:
        try:
            return await attempt()
        except StreamError as error:
            await transport.wire.new_flag().wait_for(backoff.delay_after(error, transport.patience))


def _parsed(text: bytes | bytearray) -> Document:
    """Gives nothing for what is not a JSON object, which the caller reports."""
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        return {}
    return document if isinstance(document, dict) else {}


def _path(dataset: str) -> str:
    return f"/v1/datasets/{quote(dataset, safe='')}"


def _query_json(query: Query) -> bytes:
    try:
        return _json(query)
    except TypeError as error:
        raise StreamError("bad_query", f"the query cannot be sent: {error}") from None


def _line(number: int, record: Mapping[str, Any]) -> bytes:
    if not isinstance(record, Mapping):
        raise StreamError("bad_record", f"record {number} is a {type(record).__name__}, not a dict")
    try:
        return _json(record)
    except TypeError as error:
        raise StreamError("bad_record", f"record {number}: {error}") from None


def _json(value: object) -> bytes:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    return orjson.dumps(value, default=_plain, option=options)


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value)
    if hasattr(value, "tolist"):  # a column of pandas, or NumPy's array of texts
        return value.tolist()
    raise TypeError
