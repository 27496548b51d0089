"""This TCP proxy on loopback breaks connections at chosen bytes."""

import math
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from tests.support.loopback import LoopbackServer
from tests.support.ports import readable


class CuttingProxy(LoopbackServer):
    """Forwards to the server at `url`; use as a context manager and talk to `.url`.

    At its first request, a connection takes the next number from `budgets`, and is cut once that
    many bytes of reply have passed. When `budgets` runs out, connections are left whole. With
    `stall`, a connection goes silent instead of closing. `cuts` counts those broken so far.
    """

    def __init__(self, url, budgets, *, stall=False):
        super().__init__()
        self.cuts = 0
        self._upstream = ("127.0.0.1", urlsplit(url).port)
        self._budgets = iter(budgets)
        self._stall = stall
        self._lock = threading.Lock()

    def _pass_request(self, data, server):
        server.sendall(data)

    def finish_request(self, client, address):
        budget, has_budget = math.inf, False
        with suppress(OSError), socket.create_connection(self._upstream) as server:
            while not self.stopping.is_set():
                for source in readable([client, server], 0.05):
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is client:
                        # A browser opens spare connections, and may use one only for a preflight.
                        if not (has_budget or data.startswith(b"OPTIONS ")):
                            with self._lock:
                                budget, has_budget = next(self._budgets, math.inf), True
                        self._pass_request(data, server)
                    elif len(data) <= budget:
                        client.sendall(data)
                        budget -= len(data)
                    else:
                        with self._lock:
                            self.cuts += 1
                        client.sendall(data[:budget])
                        if self._stall:
                            self.stopping.wait()
                        return


class SlowSearchProxy(CuttingProxy):
    """Holds each request that has `last` for `seconds`, as a search of a long archive would."""

    def __init__(self, url, seconds):
        super().__init__(url, [])
        self._seconds = seconds

    def _pass_request(self, data, server):
        if b"last" in data:
            self.stopping.wait(self._seconds)
        server.sendall(data)
