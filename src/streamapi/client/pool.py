"""Connections on which a reply that is cut inside its head is a failure.

http.client takes the end of the input for the end of the headers. Such a reply would pass for a
whole one with an empty body, and nobody would ask again.
"""

import http.client
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection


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


def make_pool(ca_certs: str | None) -> urllib3.PoolManager:
    pool = urllib3.PoolManager(maxsize=8, ca_certs=ca_certs)
    pool.pool_classes_by_scheme = {"http": _Plain, "https": _Secure}
    return pool
