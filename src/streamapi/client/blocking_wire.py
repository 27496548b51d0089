"""`Client` and `streamapi get` make their requests through urllib3. No coroutine here suspends."""

import http.client
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError

from streamapi.client.wire import Flag, Reply, Request

_READ_SIZE = 256 * 1024


class BlockingWire:
    faults: tuple[type[Exception], ...] = (HTTPError, OSError)

    def __init__(self, ca_certs: str | None) -> None:
        self._pool = urllib3.PoolManager(maxsize=8, ca_certs=ca_certs)
        self._pool.pool_classes_by_scheme = {"http": _Plain, "https": _Secure}
        self._headers = urllib3.make_headers(accept_encoding=["zstd", "gzip"])

    async def send(self, request: Request) -> Reply:
        response = self._pool.urlopen(
            request.method,
            request.url,
            body=request.body,
            headers={**self._headers, **request.headers},
            timeout=urllib3.Timeout(connect=request.connect_timeout, read=request.read_timeout),
            retries=False,
            redirect=False,
            preload_content=False,
        )
        return _Reply(response)

    def new_flag(self) -> Flag:
        return _Flag()

    async def close(self) -> None:
        self._pool.clear()


class _Reply:
    def __init__(self, response: urllib3.BaseHTTPResponse) -> None:
        self.status, self.reason = response.status, response.reason or ""
        self.headers: Mapping[str, str] = response.headers
        self._response = response

    async def read(self) -> bytes:
        return self._response.read1(_READ_SIZE, decode_content=True)

    def interrupt(self) -> None:
        with suppress(OSError, ValueError, RuntimeError):  # the socket has gone already
            self._response.shutdown()

    async def close(self) -> None:
        self._response.close()
        self._response.release_conn()


class _Flag(threading.Event):
    async def wait_for(self, seconds: float) -> None:
        self.wait(seconds)


class _WholeLines:
    def __init__(self, source: Any) -> None:
        self._source = source
        self.close = source.close

    def readline(self, most: int) -> bytes:
        line: bytes = self._source.readline(most)
        if len(line) < most and not line.endswith(b"\n"):
            raise http.client.RemoteDisconnected("the reply broke off")
        return line


class _Response(http.client.HTTPResponse):
    """A reply that is cut inside its head must be a failure.

    http.client takes the end of the input for the end of the headers. Such a reply would pass for
    a whole one with an empty body, and nobody would ask again.
    """

    fp: Any

    def begin(self) -> None:
        source, self.fp = self.fp, _WholeLines(self.fp)
        try:
            super().begin()
        finally:
            self.fp = self.fp and source


class _Plain(urllib3.HTTPConnectionPool):
    class ConnectionCls(HTTPConnection):
        response_class = _Response


class _Secure(urllib3.HTTPSConnectionPool):
    class ConnectionCls(HTTPSConnection):
        response_class = _Response
