"""Mixed load, disconnects and stalled readers; then the server must be back where it started."""

import os
import random
import re
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click

import streamapi
from loadtests.server import HOST, Server, dataset_toml, serving, stream_path

ARCHIVE_LINES = 20_000
# The allocator keeps some of what is freed, so memory is compared after a warm-up and with slack.
WARM_UP_SHARE = 0.1
MEMORY_SLACK = 1.15
SETTLE_SECONDS = 12


def usage(server: Server) -> dict[str, int]:
    status = Path(f"/proc/{server.pid}/status").read_text()
    [kib], [threads] = (
        re.findall(r"VmRSS:\s*(\d+)", status),
        re.findall(r"Threads:\s*(\d+)", status),
    )
    descriptors = len(os.listdir(f"/proc/{server.pid}/fd"))  # noqa: PTH208
    return {"memory, MiB": int(kib) // 1024, "threads": int(threads), "descriptors": descriptors}


class Load:
    """Each public method is one kind of client, and raises if it is given the wrong records."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._url = f"http://{HOST}:{server.port}"
        self._published = 0
        self._publishing = threading.Lock()

    def replay(self, chance: random.Random) -> None:
        since = chance.randrange(ARCHIVE_LINES)
        with streamapi.Client(self._url) as client:
            records = client.stream("archive", since=since, fields=["t"])
            _require([int(record["t"]) for record in records] == [*range(since, ARCHIVE_LINES)])

    def page(self, chance: random.Random) -> None:
        connection = HTTPConnection(HOST, self._server.port)
        for query in ("page_size=500", "every=10&where=t>50", "where=broken(", "cursor=x"):
            connection.request("GET", f"/v1/datasets/archive/records?{query}")
            response = connection.getresponse()
            _require((b'"records"' in response.read()) == (response.status == 200))
        connection.close()

    def publish(self, chance: random.Random) -> None:
        with self._publishing, streamapi.Client(self._url) as client:
            numbers = range(self._published, self._published + chance.randint(1, 50))
            client.publish("live", [{"n": str(n), "pad": "x" * 500} for n in numbers])
            self._published = numbers.stop

    def follow(self, chance: random.Random) -> None:
        with streamapi.Client(self._url) as client:
            records = iter(client.stream("live", follow=True, cursor=self._end_of_live(client)))
            for _ in range(3):
                self.publish(chance)
            numbers = [int(record["n"]) for record in islice(records, 3)]
            _require(numbers == [*range(numbers[0], numbers[0] + 3)])

    def leave(self, chance: random.Random) -> None:
        with self._server.request(self._any_stream(chance)) as connection:
            connection.recv(chance.randint(1, 1 << 16))

    def stall(self, chance: random.Random) -> None:
        with self._server.request(self._any_stream(chance)):
            time.sleep(chance.uniform(0, 5))

    def stay_silent(self, chance: random.Random) -> None:
        with socket.create_connection((HOST, self._server.port)) as connection:
            connection.sendall(b"GET /hea")
            time.sleep(chance.uniform(0, 2))

    @staticmethod
    def _any_stream(chance: random.Random) -> str:
        return chance.choice(
            [
                stream_path("archive"),
                stream_path("archive", speed="100"),
                stream_path("live", follow="true"),
                stream_path("live", follow="true", cursor="now", format="sse"),
            ]
        )

    @staticmethod
    def _end_of_live(client: streamapi.Client) -> str | None:
        stream = client.stream("live", cursor="now", limit=0)
        list(stream)
        return stream.cursor


def _require(holds: bool) -> None:
    if not holds:
        raise click.ClickException("A client was given the wrong records.")


def _apply(load: Load, seconds: float, clients: int) -> Counter[str]:
    kinds: list[Callable[[random.Random], None]] = [
        getattr(load, name) for name in vars(Load) if not name.startswith("_")
    ]
    deadline = time.monotonic() + seconds

    def act(seed: int) -> Counter[str]:
        chance, done = random.Random(seed), Counter[str]()
        while time.monotonic() < deadline:
            kind = chance.choice(kinds)
            kind(chance)
            done[kind.__name__] += 1
        return done

    with ThreadPoolExecutor(clients) as pool:
        done = sum(pool.map(act, range(clients)), Counter[str]())
    time.sleep(SETTLE_SECONDS)
    return done


@click.command(help=__doc__)
@click.option("--minutes", type=click.FloatRange(0, 600), default=10.0)
@click.option("--clients", type=click.IntRange(1, 200), default=16)
def main(minutes: float, clients: int) -> None:
    with TemporaryDirectory(prefix="streamapi-soak-") as name:
        archive, live = Path(name, "archive.tsv"), Path(name, "live", "*.tsv")
        archive.write_text(
            "".join(f"t\t{t}\tid\tF{t % 50}\tpad\t{'x' * 700}\n" for t in range(ARCHIVE_LINES))
        )
        toml = dataset_toml("archive", "feed", archive, time="t", key="id")
        toml += dataset_toml("live", "feed", live, live=True, roll_bytes=16 << 20)
        with serving(toml) as server:
            load = Load(server)
            time.sleep(SETTLE_SECONDS)
            fresh = usage(server)
            _apply(load, 60 * minutes * WARM_UP_SHARE, clients)
            warm = usage(server)
            done = _apply(load, 60 * minutes, clients)
            after = usage(server)
    click.echo(", ".join(f"{count:,} {kind}" for kind, count in sorted(done.items())))
    click.echo("\n| | Fresh | Warmed up | After the soak |\n|---|--:|--:|--:|")
    for what in fresh:
        click.echo(f"| {what} | {fresh[what]} | {warm[what]} | {after[what]} |")
    most = fresh | {"memory, MiB": int(warm["memory, MiB"] * MEMORY_SLACK)}
    if leaked := [what for what in most if after[what] > most[what]]:
        raise click.ClickException(f"Not back at the start: {'; '.join(leaked)}.")


if __name__ == "__main__":
    main()
