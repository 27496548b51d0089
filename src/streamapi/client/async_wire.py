"""`AsyncClient` makes its requests through httpx."""

import asyncio
import ssl
from collections.abc import Mapping
from contextlib import suppress

import httpx

from streamapi.client.wire import Flag, Reply, Request


class AsyncWire:
    faults: tuple[type[Exception], ...] = (httpx.HTTPError, OSError)

    def __init__(self, ca_certs: str | None) -> None:
        self._http = httpx.AsyncClient(
            verify=ssl.create_default_context(cafile=ca_certs),
            # Each stream holds a connection, so a cap would make the next one wait for ever.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=8),
            headers={"Accept-Encoding": "gzip"},
            trust_env=False,  # as in `Client`, no proxy or .netrc sees the key
        )

    async def send(self, request: Request) -> Reply:
        built = self._http.build_request(
            request.method,
            request.url,
            content=request.body,
            headers=request.headers,
            timeout=httpx.Timeout(request.read_timeout, connect=request.connect_timeout),
        )
        return _Reply(await self._http.send(built, stream=True))

    def new_flag(self) -> Flag:
        return _Flag()

    async def close(self) -> None:
        await self._http.aclose()


class _Reply:
    def __init__(self, response: httpx.Response) -> None:
        self.status, self.reason = response.status_code, response.reason_phrase
        self.headers: Mapping[str, str] = response.headers
        self._response = response
        self._fragments = response.aiter_bytes()
        self._deadline: asyncio.Timeout | None = None

    async def read(self) -> bytes:
        try:
            async with asyncio.timeout(None) as self._deadline:
                return await anext(self._fragments, b"")
        finally:
            self._deadline = None

    def interrupt(self) -> None:
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)

    async def close(self) -> None:
        await self._response.aclose()


class _Flag(asyncio.Event):
    async def wait_for(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.wait(), seconds)
