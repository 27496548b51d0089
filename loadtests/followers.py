"""Delay from appending a record to a live feed until each follower has received it."""

import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import click

from loadtests.datasets import feed_lines
from loadtests.feeds import feed_toml
from loadtests.harness import Bench, Figure, benchmark, under, verdict
from loadtests.receipts import Follower, listen
from loadtests.server import HOST, Server, serving, stream_path

SECONDS = 10
SETTLE_SECONDS = 1
DRAIN_SECONDS = 3
PROBE_SECONDS = 0.1
CONNECTING_AT_ONCE = 50


def append_evenly(feed: Path, lines: list[bytes], begin: float, rate: int) -> list[float]:
    """One write a record. Gives the time just before each."""
    appended = []
    with feed.open("ab", buffering=0) as file:
        for number, line in enumerate(lines):
            time.sleep(max(0, begin + number / rate - time.monotonic()))
            appended.append(time.monotonic())
            file.write(line)
    return appended


def probe_health(server: Server, begin: float) -> list[float]:
    """Seconds that each /healthz took, on a new connection."""
    time.sleep(max(0, begin - time.monotonic()))
    delays = []
    while (asked := time.monotonic()) < begin + SECONDS:
        with closing(HTTPConnection(HOST, server.port, timeout=SECONDS)) as connection:
            connection.request("GET", "/healthz")
            if (status := connection.getresponse().status) != 200:
                raise click.ClickException(f"/healthz answered {status}.")
        delays.append(time.monotonic() - asked)
        time.sleep(PROBE_SECONDS)
    return delays


@dataclass(frozen=True)
class Scenario:
    title: str
    followers: int
    rate: int  # records appended a second
    p99_ms: int
    topics: int = 1  # records go to each in turn; with one, followers ask for everything
    memory_mib: int | None = None

    def __call__(self, _: Bench) -> Iterator[Figure]:
        # The server inherits the limit.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        lines = [
            f"seq\t{number}\tchannel\tc{number % self.topics}\t{line}".encode()
            for number, line in enumerate(feed_lines(self.rate * SECONDS))
        ]
        with ExitStack() as stack:
            feed = Path(stack.enter_context(TemporaryDirectory()), "live.tsv")
            feed.write_text("".join(feed_lines(100)), encoding="utf-8")
            limits = f"[server.limits]\nmax_streams = {self.followers + 10}\n"
            toml = limits + feed_toml(feed, live=True, topic="{type}.{channel}")
            server = stack.enter_context(serving(toml))
            followers = self._connect(server, stack)
            # In processes of their own, so that a busy receiver cannot hold the appends back.
            with ProcessPoolExecutor(2, get_context("fork")) as pool:
                begin = time.monotonic() + SETTLE_SECONDS
                appended = pool.submit(append_evenly, feed, lines, begin, self.rate)
                health = pool.submit(probe_health, server, begin)
                listen(followers, until=begin + SECONDS + DRAIN_SECONDS)
            memory = server.peak_mib()
        yield from self._figures(self._delays(followers, appended.result()), health.result())
        if self.memory_mib:
            yield under("Its peak memory", memory, self.memory_mib, "MiB")
        else:
            yield Figure("Its peak memory", f"{memory:.0f} MiB")

    def _connect(self, server: Server, stack: ExitStack) -> list[Follower]:
        followers: list[Follower] = []
        for first in range(0, self.followers, CONNECTING_AT_ONCE):
            for number in range(first, min(first + CONNECTING_AT_ONCE, self.followers)):
                topics = {"topics": f"*.c{number % self.topics}"} if self.topics > 1 else {}
                path = stream_path("flights", cursor="now", follow="true", **topics)
                followers.append(Follower(stack.enter_context(server.request(path))))
            for follower in followers[first:]:
                follower.await_start()
        return followers

    def _delays(self, followers: list[Follower], appended: list[float]) -> list[float]:
        """Of every record to every follower, who must have exactly its own, in order."""
        if (took := appended[-1] - appended[0]) > 1.02 * SECONDS:
            raise click.ClickException(f"The appends fell behind: they took {took:.1f} s.")
        delays = []
        for number, follower in enumerate(followers):
            receipts = list(follower.receipts())
            due = range(number % self.topics, len(appended), self.topics)
            if [sequence for sequence, _ in receipts] != list(due):
                raise click.ClickException(
                    f"{DRAIN_SECONDS} s after the last append, follower {number} did not have "
                    f"exactly its {len(due):,} records in order; it had {len(receipts):,}."
                )
            delays += [received - appended[sequence] for sequence, received in receipts]
        return delays

    def _figures(self, delays: list[float], health: list[float]) -> Iterator[Figure]:
        percentiles = quantiles(delays, n=100, method="inclusive")
        p50, p99 = 1000 * percentiles[49], 1000 * percentiles[98]
        yield Figure(
            self.title,
            f"p50 {p50:.1f} ms, p99 {p99:.1f} ms; all {len(delays):,} received",
            target=verdict(f"p99 < {self.p99_ms} ms", p99 < self.p99_ms),
        )
        slowest = 1000 * max(health)
        yield Figure("Its `/healthz`", f"p50 {1000 * median(health):.1f} ms, max {slowest:.1f} ms")


main = benchmark(
    __doc__,
    {
        "1": Scenario("1 follower, 100 records/s", followers=1, rate=100, p99_ms=10),
        "100": Scenario("100 followers, 1,000 records/s each", followers=100, rate=1000, p99_ms=50),
        "1000": Scenario(
            "1,000 followers, 100 records/s each", followers=1000, rate=100, p99_ms=250
        ),
        "5000": Scenario(
            "5,000 followers on their own topics, 1,000 records/s in all",
            followers=5000,
            rate=1000,
            p99_ms=100,
            topics=5000,
            memory_mib=400,
        ),
    },
)

if __name__ == "__main__":
    main()
