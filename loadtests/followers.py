"""Delay from when a record is due until each follower has it, beside NATS and the floor."""

import os
import resource
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import click
import orjson

from loadtests.feeds import feed_toml
from loadtests.harness import Bench, Figure, benchmark, under, verdict
from loadtests.processes import CHECKOUT, running
from loadtests.server import HOST, await_port, make_certificate, serving, spare_port, stream_path

SECONDS = 4
RECORD_BYTES = 200
PROBE_SECONDS = 0.1


class Delays(NamedTuple):
    p50: float
    p99: float

    @classmethod
    def median_of(cls, runs: Iterable[Self]) -> Self:
        return cls(*map(median, zip(*runs, strict=True)))

    def __str__(self) -> str:
        return f"p50 {self.p50:.1f} ms, p99 {self.p99:.1f} ms"


@cache
def client_program() -> Path:
    folder = CHECKOUT / "build" / "followers"
    for command in (
        ["-S", CHECKOUT / "native", "-B", folder, "-DCMAKE_BUILD_TYPE=Release"],
        ["--build", folder, "--target", "followers_client"],
    ):
        subprocess.run(["cmake", *command], check=True, stdout=subprocess.DEVNULL)
    return folder / "bench" / "followers_client"


def make_record(number: int, topics: int) -> dict[str, str]:
    """As JSON, it is RECORD_BYTES long. The client looks for its last field."""
    record = {
        "_c": str(1_700_000_000 + number),
        "type": "position",
        "channel": f"c{number % topics}",
        "id": f"UAL{number % 300}",
        "lat": "40.63980",
        "lon": "-73.77890",
        "alt": "35000",
        "pad": "",
        "seq": f"@{number:08}",
    }
    return record | {"pad": "x" * (RECORD_BYTES - len(orjson.dumps(record)))}


def health_seconds(port: int) -> float:
    began = time.monotonic()
    with closing(HTTPConnection(HOST, port, timeout=SECONDS)) as connection:
        connection.request("GET", "/healthz")
        if (status := connection.getresponse().status) != 200:
            raise click.ClickException(f"/healthz answered {status}.")
    return time.monotonic() - began


@contextmanager
def nats_server(*options: str | Path) -> Iterator[int]:
    port = spare_port()
    command = ["nats-server", "--addr", HOST, "--port", str(port), "--log", os.devnull, *options]
    with running(command):
        await_port(port, "nats-server")
        yield port


@dataclass(frozen=True)
class Scenario:
    title: str
    followers: int
    rate: int  # records a second
    p99_ms: int | None = None
    times_nats: int | None = None  # the most that p99 may be, as a multiple of NATS's
    topics: int = 1  # records go to each in turn; with one, followers ask for everything
    has_filters: bool = False  # each follower has its own, which every record passes
    has_tls: bool = False
    memory_mib: int | None = None

    def __call__(self, bench: Bench) -> Iterator[Figure]:
        # The servers and the client inherit the limit.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        records = [make_record(number, self.topics) for number in range(self.rate * SECONDS)]
        with TemporaryDirectory() as name:
            folder = Path(name)
            if self.has_tls:
                make_certificate(folder)
            has_floor = self.topics == 1 and not (self.has_tls or self.has_filters)
            our_runs, nats_runs, floor_runs = [], [], []
            for _ in range(bench.runs):
                our_runs.append(self._streamapi(folder, records))
                nats_runs.append(self._nats(folder, records))
                if has_floor:
                    floor_runs.append(self._floor(folder, records))
        delays, probes, peaks = zip(*our_runs, strict=True)
        ours, nats = Delays.median_of(delays), Delays.median_of(nats_runs)
        health, memory = [seconds for run in probes for seconds in run], max(peaks)
        if self.times_nats:
            goal = f"p99 ≤ {self.times_nats} times NATS's"
            target = verdict(goal, ours.p99 <= self.times_nats * nats.p99)
        else:
            target = verdict(f"p99 < {self.p99_ms} ms", ours.p99 < (self.p99_ms or 0))
        yield Figure(self.title, str(ours), f"NATS, {nats}", f"{nats.p99 / ours.p99:.2g}", target)
        if has_floor:
            yield Figure("Its floor", "", str(Delays.median_of(floor_runs)))
        if health:
            yield Figure("Its slowest `/healthz`", f"{1000 * max(health):.1f} ms")
        if self.memory_mib:
            yield under("Its peak memory", memory, self.memory_mib, "MiB")
        else:
            yield Figure("Its peak memory", f"{memory:.0f} MiB")

    def _streamapi(
        self, folder: Path, records: list[dict[str, str]]
    ) -> tuple[Delays, list[float], float]:
        lines = ["\t".join(f"{k}\t{v}" for k, v in record.items()) + "\n" for record in records]
        (feed := folder / "live.tsv").write_text(lines[0])
        toml = f"[server.limits]\nmax_streams = {self.followers + 10}\n"
        if self.has_tls:
            toml += f'[server]\ntls_cert = "{folder}/cert.pem"\ntls_key = "{folder}/key.pem"\n'
        health: list[float] = []
        with serving(toml + feed_toml(feed, live=True, topic="{type}.{channel}")) as server:

            def probe() -> None:
                if not self.has_tls:
                    health.append(health_seconds(server.port))

            requests = map(self._request, range(self.followers))
            delays = self._run("streamapi", server.port, folder, requests, lines, probe)
            return delays, health, server.peak_mib()

    def _request(self, number: int) -> str:
        query = {"cursor": "now", "follow": "true"}
        if self.topics > 1:
            query["topics"] = f"*.c{number % self.topics}"
        if self.has_filters:
            query["where"] = f"alt > {number} and type = position"
        return f"GET {stream_path('flights', **query)} HTTP/1.1\r\nHost: {HOST}\r\n\r\n"

    def _nats(self, folder: Path, records: list[dict[str, str]]) -> Delays:
        requests = (
            f'CONNECT {{"verbose":false}}\r\nSUB c{number % self.topics} 1\r\nPING\r\n'
            for number in range(self.followers)
        )
        messages = (
            f"PUB {record['channel']} {RECORD_BYTES}\r\n{orjson.dumps(record).decode()}\r\n"
            for record in records
        )
        tls = ["--tls", "--tlscert", f"{folder}/cert.pem", "--tlskey", f"{folder}/key.pem"]
        with nats_server(*(tls if self.has_tls else ())) as port:
            return self._run("nats", port, folder, requests, messages)

    def _floor(self, folder: Path, records: list[dict[str, str]]) -> Delays:
        lines = (orjson.dumps(record).decode() + "\n" for record in records)
        return self._run("floor", 0, folder, ["PING"] * self.followers, lines)

    def _run(
        self,
        server: str,
        port: int,
        folder: Path,
        requests: Iterable[str],
        records: Iterable[str],
        probe: Callable[[], None] = lambda: None,
    ) -> Delays:
        for name, texts in (("requests", requests), ("records", records)):
            (folder / name).write_bytes("".join(f"{text}\0" for text in texts).encode())
        arguments = (server, port, "tls" if self.has_tls else "plain", self.rate, self.topics)
        command = [client_program(), *map(str, arguments), folder]
        with running(command, stdout=subprocess.PIPE) as client:
            assert client.stdout
            client.stdout.readline()
            while client.poll() is None:
                probe()
                time.sleep(PROBE_SECONDS)
            if client.returncode:
                raise click.ClickException(f"The followers of {server} failed.")
            return Delays(*map(float, client.stdout.readline().split()))


SCENARIOS = {
    "1": Scenario("1 follower, 100 records/s", 1, 100, p99_ms=10),
    "100": Scenario("100 followers, 1,000 records/s each", 100, 1000, p99_ms=5),
    "1000": Scenario("1,000 followers, 100 records/s each", 1000, 100, times_nats=1),
    "10000": Scenario(
        "10,000 followers, 10 records/s each", 10_000, 10, times_nats=1, memory_mib=300
    ),
    "10000-busy": Scenario(
        "10,000 followers, 100 records/s each", 10_000, 100, times_nats=1, memory_mib=300
    ),
    "filters": Scenario(
        "1,000 different filters, 100 records/s each", 1000, 100, times_nats=2, has_filters=True
    ),
    "tls": Scenario(
        "1,000 followers over TLS, 100 records/s each", 1000, 100, times_nats=2, has_tls=True
    ),
    "topics": Scenario(
        "5,000 followers on their own topics, 1,000 records/s in all",
        5000,
        1000,
        p99_ms=100,
        topics=5000,
        memory_mib=400,
    ),
}
main = benchmark(__doc__, {**SCENARIOS})

if __name__ == "__main__":
    main()
