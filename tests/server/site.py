"""Small feeds and configurations for the server's tests."""

import json
import socket


def flights(count, start=0):
    return [
        {
            "_c": str(1000 + n),
            "id": f"F{n % 7}",
            "type": "position" if n % 3 else "arrival",
            "n": str(n),
        }
        for n in range(start, start + count)
    ]


def feed_text(records):
    return "".join("\t".join(f"{k}\t{v}" for k, v in record.items()) + "\n" for record in records)


def append(path, records):
    with path.open("a") as feed:
        feed.write(feed_text(records))


def write_large_feed(path):
    """More than any socket's buffers hold, so that a reader who does not read stalls its stream."""
    path.write_text("".join(f"n\t{n}\tpad\t{'x' * 2000}\n" for n in range(15_000)))


FEED = """
[datasets.f]
kind = "feed"
path = "f*.tsv"
live = true
time = "_c"
key = "id"
topic = "{type}.{id}"
"""
STREAM = "/v1/datasets/f/stream"


class Follower:
    """A stream that is read a line at a time."""

    def __init__(self, server, **options):
        self.response = server.request(STREAM, lazy=True, follow="true", **options)
        assert self.response.status == 200, self.response.data
        self._lines = self._read()

    def _read(self):
        rest = b""
        for chunk in self.response.read_chunked(decode_content=True):
            *lines, rest = (rest + chunk).split(b"\n")
            yield from map(json.loads, lines)

    def until(self, condition):
        return next(line for line in self._lines if condition(line))

    def caught_up(self):
        self.until(lambda line: line.get("live"))
        return self

    def records(self, count):
        return [self.until(lambda line: "_stream" not in line) for _ in range(count)]

    def error(self):
        return self.until(lambda line: line.get("_stream") == "error")


def connect(server, text=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(text)
    return connection


def read_to_end(connection):
    with connection, connection.makefile("rb") as reader:
        return reader.read()


def stalled_reader(server, key=None):
    query = f"?key={key}" if key else ""
    connection = connect(
        server, f"GET {STREAM}{query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    )
    assert connection.recv(12) == b"HTTP/1.1 200"
    return connection


def audit(server, event="stream"):
    lines = server.log.read_text().splitlines()
    return [json.loads(line) for line in lines if line.startswith(f'{{"event":"{event}"')]


def metric(server, name, **options):
    """The sum over all labels."""
    lines = server.request("/metrics", **options).data.decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name + "{"))
