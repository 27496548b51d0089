"""A server that plays back replies, for faults that the real one cannot be made to show."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from tests.support.loopback import LoopbackServer


def lines(*records):
    return b"".join(
        record
        if isinstance(record, bytes)
        else json.dumps(record, separators=",:").encode() + b"\n"
        for record in records
    )


def control(kind, cursor, **rest):
    return {"_stream": kind, "cursor": cursor, **rest}


def reply(*records, status=200, headers=(), hang=False):
    return SimpleNamespace(body=lines(*records), status=status, headers=dict(headers), hang=hang)


def with_samples(samples, n, **options):
    """A stream of variants that breaks off after the record `n`."""
    start = control("start", str(n - 1), samples=list(samples))
    return reply(start, {"n": n}, control("checkpoint", str(n)), **options)


class Scripted(LoopbackServer):
    """Gives `replies` in turn, and the last one for ever. `requests` has what was asked."""

    daemon_threads = True

    def __init__(self, *replies, tls=None):
        super().__init__(_Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http", "https")
        self.replies = replies
        self.requests = []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(urlsplit(self.path).query))
        if self.headers.get("Content-Type") == "application/json":
            query = json.loads(body)
        replies, requests = self.server.replies, self.server.requests
        answer = replies[min(len(requests), len(replies) - 1)]
        requests.append(SimpleNamespace(query=query, headers=self.headers, body=body))
        with suppress(OSError):
            self.send_response(answer.status)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)
        if answer.hang:
            self.server.stopping.wait()

    do_POST = do_GET

    def do_OPTIONS(self):
        self.send_response(204)
        self.send_header("Access-Control-Allow-Headers", "Authorization, Content-Type")
        self.end_headers()

    def end_headers(self):
        """A page of any origin may ask."""
        self.send_header("Access-Control-Allow-Origin", "*")
        self.send_header("Access-Control-Expose-Headers", "*")
        super().end_headers()

    def log_message(self, *args):
        pass
