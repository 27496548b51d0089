"""This proxy on loopback counts, delays, cuts and refuses the requests made of a bucket."""

import contextlib
import fcntl
import os
import socket
import time
from urllib.parse import urlsplit

from tests.support.loopback import LoopbackServer
from tests.support.ports import readable

_PIPE_BYTES = 1 << 20


def refusal(status, code, message=""):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return f"HTTP/1.1 {status} No\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


SLOW_DOWN = refusal(503, "SlowDown")


class S3Proxy(LoopbackServer):
    """`fault` is given each request's text. It returns None, a whole reply to send instead, or the
    number of bytes after which to cut the real one.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, endpoint, delay=0.0):
        super().__init__()
        self.endpoint = self.url
        self.delay = delay
        self.fault = lambda request: None
        self.requests = []
        self.most_at_once = 0
        self._delayed = set()
        self._upstream = ("127.0.0.1", urlsplit(endpoint).port)

    def finish_request(self, client, address):
        with (
            contextlib.suppress(OSError),
            socket.create_connection(self._upstream) as server,
            _pipe() as pipe,
        ):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            budget = None
            while not self.stopping.is_set() and budget != 0:
                ready = readable([client, server], 0.2)
                if client in ready:
                    # No request has a body, so each comes in one piece.
                    if not (request := client.recv(1 << 16)):
                        return
                    budget = self._pass_on(request, client, server)
                elif ready:
                    if not (count := _splice(server, client, pipe, budget or _PIPE_BYTES)):
                        return
                    budget = budget and budget - count

    def _pass_on(self, request, client, server):
        self.requests.append(request.decode())
        self._delayed.add(client)
        self.most_at_once = max(self.most_at_once, len(self._delayed))
        time.sleep(self.delay)
        self._delayed.remove(client)
        if isinstance(fault := self.fault(request.decode()), bytes):
            client.sendall(fault.partition(b"<")[0] if request.startswith(b"HEAD") else fault)
            return None
        server.sendall(request)
        return fault


@contextlib.contextmanager
def _pipe():
    reading, writing = os.pipe()
    try:
        with contextlib.suppress(OSError):
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        yield reading, writing
    finally:
        os.close(reading)
        os.close(writing)


def _splice(source, target, pipe, most):
    """The bytes stay in the kernel, so that the proxy takes little from a benchmark's cores."""
    left = count = os.splice(source.fileno(), pipe[1], most)
    while left:
        left -= os.splice(pipe[0], target.fileno(), left)
    return count
