"""The Python face of the HTTP API."""

import os
import time
import uuid
import weakref
from collections.abc import Iterable, Mapping, Set
from typing import Any, Self
from urllib.parse import quote

import orjson

from streamapi.client.backoff import Backoff
from streamapi.client.link import Query
from streamapi.client.stream import Stream
from streamapi.client.summary import HEARTBEAT, fetch_summary
from streamapi.client.transport import TIMEOUT, Key, Transport
from streamapi.errors import StreamError


class Client:
    """A streamapi server. Threads may share a client; each stream has its own connection.

    `key` may be a function, which is called for a first token and whenever the last has ended.
    `retry_for` is how many seconds to keep trying without progress: by default 60, or 3 until
    the server has answered once. `timeout` is how late a reply or a heartbeat may be before the
    connection counts as dead. `ca_certs` is a PEM file to trust in place of the system's.
    """

    def __init__(
        self,
        url: str,
        key: Key = None,
        *,
        retry_for: float | None = None,
        timeout: float = TIMEOUT,
        ca_certs: str | os.PathLike[str] | None = None,
    ) -> None:
        self._transport = Transport(
            url, key, retry_for=retry_for, timeout=timeout, ca_certs=ca_certs
        )
        self._streams: weakref.WeakSet[Stream] = weakref.WeakSet()

    def datasets(self) -> list[dict[str, Any]]:
        """The datasets that the key may read."""
        return list(self._document("/v1/datasets", having="datasets")["datasets"])

    def dataset(self, name: str) -> dict[str, Any]:
        """One dataset's description, as far as the key may see it."""
        return self._document(_path(name), having="name")

    def stream(self, name: str, **query: Any) -> Stream:
        """Opens a stream. The keywords are the HTTP parameters; None leaves one out."""
        query = {option: value for option, value in query.items() if value is not None}
        if query.get("format", "ndjson") not in ("ndjson", "ga4gh"):
            advice = "for Arrow, leave format out and call to_arrow(); for VCF, use streamapi get"
            raise StreamError("bad_query", f"Client's formats are ndjson and ga4gh; {advice}")
        query.pop("control", None)  # the client needs control records, and never yields one

        def wording(query: Query) -> tuple[str, bytes]:
            return f"{_path(name)}/stream", _query_json(query)

        stream = Stream(self._transport, query, wording)
        self._streams.add(stream)
        return stream

    def summary(self, name: str, **query: Any) -> dict[str, Any]:
        """Counts and estimates over a query. The keywords are the HTTP parameters."""
        body = _query_json(query | {"heartbeat": HEARTBEAT})
        return fetch_summary(self._transport, f"{_path(name)}/summary", body)

    def publish(
        self, name: str, records: Iterable[Mapping[str, Any]], idempotency_key: str | None = None
    ) -> dict[str, Any]:
        """Appends a batch to a live feed, whole and once: `{"records": N, "repeated": bool}`."""
        key = uuid.uuid4().hex if idempotency_key is None else idempotency_key
        if not (key and key.isascii() and key.isprintable()):
            raise StreamError("bad_request", "an idempotency key must be printable ASCII")
        body = b"".join(_line(number, record) for number, record in enumerate(records, 1))
        headers = {"Content-Type": "application/x-ndjson", "Idempotency-Key": key}
        return self._document(f"{_path(name)}/publish", body, headers, having="records")

    def close(self) -> None:
        """Closes every stream and connection."""
        for stream in list(self._streams):
            stream.close()
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _document(
        self,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        having: str,
    ) -> dict[str, Any]:
        transport, backoff = self._transport, Backoff()
        while True:
            try:
                document = orjson.loads(transport.read(transport.open(path, body, headers)))
            except StreamError as error:
                time.sleep(backoff.delay_after(error, transport.patience))
                continue
            except orjson.JSONDecodeError:
                document = None
            if isinstance(document, dict) and having in document:
                return document
            raise transport.unexpected("did not answer as a streamapi server does")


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
    raise TypeError
