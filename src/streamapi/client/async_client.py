import os
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Self

from streamapi.client import calls
from streamapi.client.async_stream import AsyncStream
from streamapi.client.async_wire import AsyncWire
from streamapi.client.genotypes import Genotypes, MatrixBuilder, genotype_query
from streamapi.client.transport import TIMEOUT, AsyncKey, Transport


class AsyncClient:
    """This is `Client` for one event loop. A `key` function may be async too."""

    def __init__(
        self,
        url: str,
        key: AsyncKey = None,
        *,
        retry_for: float | None = None,
        timeout: float = TIMEOUT,
        ca_certs: str | os.PathLike[str] | None = None,
    ) -> None:
        self._transport = Transport(
            AsyncWire, url, key, retry_for=retry_for, timeout=timeout, ca_certs=ca_certs
        )
        self._streams: weakref.WeakSet[AsyncStream] = weakref.WeakSet()

    async def datasets(self) -> list[dict[str, Any]]:
        """Returns the datasets that the key may read."""
        return await calls.datasets(self._transport)

    async def dataset(self, name: str) -> dict[str, Any]:
        """Returns one dataset's description, as far as the key may see it."""
        return await calls.dataset(self._transport, name)

    def stream(self, name: str, **query: Any) -> AsyncStream:
        """Gives a stream to await, enter or loop over. The keywords are the HTTP parameters."""
        stream = AsyncStream(
            self._transport, calls.stream_query(query), calls.stream_request_builder(name)
        )
        self._streams.add(stream)
        return stream

    async def summary(self, name: str, **query: Any) -> dict[str, Any]:
        """Returns counts and estimates over a query. The keywords are the HTTP parameters."""
        return await calls.summary(self._transport, name, query)

    async def genotypes(self, name: str, **query: Any) -> Genotypes:
        """Reads variants into an int8 NumPy matrix of ALT alleles, with -1 for a missing call."""
        async with self.stream(name, **genotype_query(query)) as stream:
            builder = MatrixBuilder(stream.start)
            async for site in stream:
                builder.add(site)
        return builder.finish()

    async def publish(
        self, name: str, records: Iterable[Mapping[str, Any]], idempotency_key: str | None = None
    ) -> dict[str, Any]:
        """Appends a batch to a live feed, whole and once: `{"records": N, "repeated": bool}`."""
        return await calls.publish(self._transport, name, records, idempotency_key)

    async def close(self) -> None:
        """Closes every stream and connection."""
        for stream in list(self._streams):
            await stream.close()
        await self._transport.wire.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()
