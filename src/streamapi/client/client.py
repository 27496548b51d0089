import os
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Self

from streamapi.client import calls
from streamapi.client.blocking_wire import BlockingWire
from streamapi.client.genotypes import Genotypes, MatrixBuilder, genotype_query
from streamapi.client.stream import Stream
from streamapi.client.transport import TIMEOUT, Key, Transport
from streamapi.client.wire import run_blocking


class Client:
    """A client talks to one server. Threads may share it, and each stream has its own connection.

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
            BlockingWire, url, key, retry_for=retry_for, timeout=timeout, ca_certs=ca_certs
        )
        self._streams: weakref.WeakSet[Stream] = weakref.WeakSet()

    def datasets(self) -> list[dict[str, Any]]:
        """Returns the datasets that the key may read."""
        return run_blocking(calls.datasets(self._transport))

    def dataset(self, name: str) -> dict[str, Any]:
        """Returns one dataset's description, as far as the key may see it."""
        return run_blocking(calls.dataset(self._transport, name))

    def stream(self, name: str, **query: Any) -> Stream:
        """Opens a stream. The keywords are the HTTP parameters; None leaves one out."""
        stream = Stream(
            self._transport, calls.stream_query(query), calls.stream_request_builder(name)
        )
        self._streams.add(stream)
        return stream

    def summary(self, name: str, **query: Any) -> dict[str, Any]:
        """Returns counts and estimates over a query. The keywords are the HTTP parameters."""
        return run_blocking(calls.summary(self._transport, name, query))

    def genotypes(self, name: str, **query: Any) -> Genotypes:
        """Reads variants into an int8 NumPy matrix of ALT alleles, with -1 for a missing call."""
        with self.stream(name, **genotype_query(query)) as stream:
            builder = MatrixBuilder(stream.start)
            for site in stream:
                builder.add(site)
        return builder.finish()

    def publish(
        self, name: str, records: Iterable[Mapping[str, Any]], idempotency_key: str | None = None
    ) -> dict[str, Any]:
        """Appends a batch to a live feed, whole and once: `{"records": N, "repeated": bool}`."""
        return run_blocking(calls.publish(self._transport, name, records, idempotency_key))

    def close(self) -> None:
        """Closes every stream and connection."""
        for stream in list(self._streams):
            stream.close()
        run_blocking(self._transport.wire.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
