"""A vendor with many customers and a long block list, beside a server with one plain user."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from itertools import repeat
from pathlib import Path
from statistics import median

import click

from loadtests.feeds import feed_toml
from loadtests.harness import (
    Bench,
    Figure,
    Side,
    benchmark,
    compare,
    race,
    require_same,
    speedup,
    timed,
    under,
    verdict,
)
from loadtests.provider import MockProvider
from loadtests.server import HOST, Installation, Server, installation, serving, stream_path
from streamapi.accounts.directory import hash_key
from streamapi.accounts.store import Store

PAGE = "/v1/datasets/flights/records?page_size=100"
PAGES_PER_RUN = 100
METERED_USERS = 10_000
AIRLINE = "Swiss"
LIMITS = "requests_per_minute = 1_000_000\nmonthly_bytes = 1_000_000_000_000\n"


def user_toml(name: str, settings: str) -> str:
    """A user's key is its name."""
    return f'[users.{name}]\nkey_sha256 = "{hash_key(name)}"\n{settings}\n'


@dataclass(frozen=True)
class Vendor:
    """The first plan grants the whole feed, and the others the airline in a user's var."""

    scale: int
    has_store: bool

    def __str__(self) -> str:
        return f"{self.users:,} users in the {'store' if self.has_store else 'file'}"

    @property
    def users(self) -> int:
        return 10_000 * self.scale

    @property
    def plans(self) -> int:
        return 4 * self.scale

    def airline_users(self) -> Iterator[int]:
        return (n for n in range(self.users) if n % self.plans)

    def settings(self, n: int) -> dict[str, object]:
        """No two users have the same grant, though those of one plan get the same records."""
        return {"plan": f"p{n % self.plans}", "airline": [AIRLINE, f"Charter {n}"]}

    @contextmanager
    def installed(self, feed: Path, sign_in: str = "") -> Iterator[Installation]:
        parts = ['[server]\nstore = "state.db"\n' if self.has_store else "", sign_in]
        parts += [feed_toml(feed, where="reg not in @blocked"), '[lists.blocked]\npath = "list"\n']
        for n in range(self.plans):
            grant = 'where = "operator in $airline"' if n else ""
            parts.append(f"[plans.p{n}]\n{LIMITS}grants.flights = {{ {grant} }}\n")
        parts.append(user_toml("admin", "admin = true\nmetrics = true"))
        for n in () if self.has_store else range(self.users):
            plan, airline = map(json.dumps, self.settings(n).values())
            parts.append(user_toml(f"u{n}", f"plan = {plan}\nvars.airline = {airline}"))
        with installation("".join(parts)) as installed:
            # The feed has none of these, so both sides send the same records.
            blocked = (f"X{n:05X}\n" for n in range(50_000 * self.scale))
            installed.config.with_name("list").write_text("".join(blocked))
            if self.has_store:
                self._fill(installed.config.with_name("state.db"))
            yield installed

    def _fill(self, path: Path) -> None:
        """It takes one transaction, where the admin routes would take a disk sync for each user."""
        Store(path.name, path.parent).disconnect()
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE streamapi_state SET users = 1")
            for n in range(self.users):
                variables, name = self.settings(n), f"u{n}"
                settings = json.dumps({"plan": variables.pop("plan"), "vars": variables})
                database.execute("INSERT INTO streamapi_users VALUES (?, ?, 1)", (name, settings))
                key = hash_key(name), name
                database.execute("INSERT INTO streamapi_keys VALUES (?, ?, '')", key)


@contextmanager
def connected(server: Server) -> Iterator[Callable[..., bytes]]:
    def ask(path: str, key: str, method: str = "GET") -> bytes:
        connection.request(method, path, headers={"Authorization": f"Bearer {key}"})
        body = (response := connection.getresponse()).read()
        if response.status != 200:
            raise click.ClickException(f"{path} answered {response.status}: {body!r}")
        return body

    with closing(HTTPConnection(HOST, server.port)) as connection:
        yield ask


def plain_toml(feed: Path) -> str:
    airline = f"grants.flights.where = \"operator in ({AIRLINE}, 'Charter 1')\""
    return feed_toml(feed) + user_toml("airline", airline) + user_toml("all", "grants.flights = {}")


def starting(vendor: Vendor, bench: Bench) -> Iterator[Figure]:
    starts, reloads, peaks = [], [], []
    with vendor.installed(bench.data["feed.tsv"]) as installed:
        for run in range(bench.runs):
            began = time.perf_counter()
            with installed.serving() as server, connected(server) as ask:
                ask(PAGE, "u1")
                starts.append(time.perf_counter() - began)
                with installed.config.with_name("list").open("a") as blocked:
                    blocked.write(f"NEW{run}\n")
                reloads.append(timed(ask, "/v1/admin/reload", "admin", "POST")())
                peaks.append(server.peak_mib())
    yield under(f"{vendor}: start", median(starts), 3, "s")
    yield under("Reload, with the list changed", median(reloads), 3, "s")
    yield under("Peak memory", max(peaks), 200, "MiB")


def pages(vendor: Vendor, bench: Bench) -> Iterator[Figure]:
    feed, runs = bench.data["feed.tsv"], 3 * bench.runs
    with (
        closing(MockProvider()) as provider,
        vendor.installed(feed, provider.settings) as installed,
        installed.serving() as server,
        serving(plain_toml(feed)) as plain,
        connected(server) as ask,
        connected(plain) as ask_plain,
    ):

        def token(n: int) -> str:
            return provider.sign(f"s{n}", **vendor.settings(n))  # type: ignore[arg-type]

        def run_of(ask: Callable[..., bytes], keys: Iterable[str]) -> Callable[[], float]:
            each = iter(keys)
            return lambda: median(timed(ask, PAGE, next(each))() for _ in range(PAGES_PER_RUN))

        users = vendor.airline_users()
        for way, key_of in {"key": "u{}".format, "JWT": token}.items():
            known, *new = (key_of(next(users)) for _ in range(1 + runs * PAGES_PER_RUN))
            both = ask(PAGE, known), ask_plain(PAGE, "airline")
            require_same(*(map(str, json.loads(page)["records"]) for page in both))
            for who, keys in {"": repeat(known), ", a user's first": new}.items():
                ours, theirs = race(run_of(ask, keys), run_of(ask_plain, repeat("airline")), runs)
                yield Figure(
                    f"{vendor}: a page by {way}{who}",
                    f"{1000 * ours:.3g} ms",
                    f"A plain user, {1000 * theirs:.3g} ms",
                    f"{theirs / ours:.3g}",
                    verdict("≥ 0.83", ours <= 1.2 * theirs),
                )


def replay(vendor: Vendor, bench: Bench) -> Iterator[Figure]:
    feed = bench.data["feed.tsv"]
    with (
        vendor.installed(feed) as installed,
        installed.serving() as server,
        serving(plain_toml(feed)) as plain,
    ):
        ours = Side(partial(server.curl, stream_path("flights", key="u0")))
        peer = Side(partial(plain.curl, stream_path("flights", key="all")))
        what = f"The whole feed under a list of {50_000 * vendor.scale:,}"
        yield speedup(what, "A plain user", compare(ours, peer, 3 * bench.runs), 0.8)


def removal(vendor: Vendor, bench: Bench) -> Iterator[Figure]:
    def seconds(name: str) -> float:
        # The last record is far off at this pace, so the stream stays open and nearly idle.
        with second.request(stream_path("flights", key=name, speed="0.001")) as connection:
            connection.recv(1)
            began, tail = time.perf_counter(), b""
            ask(f"/v1/admin/users/{name}", "admin", "DELETE")
            while b'"unauthorized"' not in tail:
                if not (data := connection.recv(1 << 20)):
                    raise click.ClickException("The stream ended for another reason.")
                tail = tail[-20:] + data
            return time.perf_counter() - began

    with (
        vendor.installed(bench.data["feed.tsv"]) as installed,
        installed.serving() as first,
        installed.serving() as second,
        connected(first) as ask,
    ):
        slowest = max(seconds(f"u{n}") for n in range(3 * bench.runs))
    yield under(f"{vendor}: a removal ends a stream on another replica", slowest, 2, "s")


def metrics(vendor: Vendor, bench: Bench) -> Iterator[Figure]:
    with (
        vendor.installed(bench.data["feed.tsv"]) as installed,
        installed.serving() as server,
        connected(server) as ask,
    ):
        for n in range(METERED_USERS):
            ask("/v1/datasets/flights/records?page_size=1", f"u{n}")
        size = len(ask("/metrics", "admin"))
    yield under(f"{vendor}: `/metrics`", size / 1024, 1024, "KiB")


JOBS: dict[str, Callable[[Bench], Iterable[Figure]]] = {
    name + suffix: partial(job, Vendor(scale, has_store))
    for suffix, scale in {"": 1, "-x10": 10}.items()
    for name, job, has_store in [
        ("store", starting, True),
        ("file", starting, False),
        ("pages", pages, True),
        ("replay", replay, True),
        ("removal", removal, True),
        ("metrics", metrics, False),  # It names only users of the file, so this is the worst case.
    ]
}
main = benchmark("Times a server that has many customers.", JOBS)

if __name__ == "__main__":
    main()
