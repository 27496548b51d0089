"""Followers on bare sockets.

They share the server's cores, so during a run they only note what came and when. The chunked
bodies are taken apart afterwards.
"""

import re
import selectors
import socket
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import click

_SEQUENCE = re.compile(rb'"seq":"(\d+)"')


@dataclass
class Follower:
    connection: socket.socket
    pieces: list[bytes] = field(default_factory=list)
    times: list[float] = field(default_factory=list)

    def await_start(self) -> None:
        while b'"_stream":"start"' not in (received := b"".join(self.pieces)):
            piece = self.connection.recv(4096)
            if not piece or not (received + piece).startswith(b"HTTP/1.1 200"):
                raise click.ClickException(f"A follower was refused: {received + piece!r}")
            self.pieces.append(piece)
            self.times.append(time.monotonic())
        self.connection.setblocking(False)

    def receipts(self) -> Iterator[tuple[int, float]]:
        """Each record's `seq`, and when its last byte came."""
        wire = b"".join(self.pieces)
        piece_ends = list(accumulate(map(len, self.pieces)))
        line = b""
        for start, end in _chunks(wire):
            while newline := wire.find(b"\n", start, end) + 1:
                if match := _SEQUENCE.search(line + wire[start:newline]):
                    yield int(match[1]), self.times[bisect_left(piece_ends, newline)]
                line, start = b"", newline
            line += wire[start:end]


def _chunks(wire: bytes) -> Iterator[tuple[int, int]]:
    """Where the data of each chunk lies in a response that may be cut anywhere."""
    at = wire.index(b"\r\n\r\n") + 4
    while (size_end := wire.find(b"\r\n", at)) >= 0:
        start = size_end + 2
        end = start + int(wire[at:size_end], 16)
        yield start, end
        at = end + 2


def listen(followers: Sequence[Follower], until: float) -> None:
    buffer = memoryview(bytearray(1 << 20))
    with selectors.DefaultSelector() as selector:
        for follower in followers:
            selector.register(follower.connection, selectors.EVENT_READ, follower)
        while (left := until - time.monotonic()) > 0:
            for key, _ in selector.select(left):
                follower = key.data
                size = follower.connection.recv_into(buffer)
                if not size:
                    raise click.ClickException("The server closed a follower's connection.")
                follower.times.append(time.monotonic())
                follower.pieces.append(bytes(buffer[:size]))
