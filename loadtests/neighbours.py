"""What users with narrow grants get: pages, filters, and service beside those who ask too much."""

import itertools
import re
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event
from urllib.parse import urlencode

import click
import orjson

from loadtests.feeds import QUICK, feed_toml
from loadtests.harness import (
    NOWHERE,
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
from loadtests.processes import running
from loadtests.server import HOST, Server, serving, stream_path
from streamapi.demo.feed import SOURCES
from streamapi.engine.service import hash_key

AIRLINE = "ident ~ UAL*"
STALLED_READERS = 2000
GLOBS = 5000
_WRK_SECONDS = 2
_CUSTOMER = 'hide = ["squawk"], where = "type = position"'


def _user_toml(name: str, rules: str, dataset: str = "flights") -> str:
    """A user's key is their name."""
    return f'[users.{name}]\nkey_sha256 = "{hash_key(name)}"\ngrants.{dataset} = {{ {rules} }}\n'


def _page_path(user: str) -> str:
    query = urlencode({"key": user, "where": AIRLINE, "page_size": 10})
    return f"/v1/datasets/flights/records?{query}"


def _fetch_page(server: Server, user: str) -> bytes:
    with closing(HTTPConnection(HOST, server.port, timeout=60)) as connection:
        connection.request("GET", _page_path(user))
        body = connection.getresponse().read()
    require_same([len(orjson.loads(body)["records"])], [10])
    return body


def _rate(port: int, path: str, connections: int) -> float:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{_WRK_SECONDS}s", "--timeout=10s"]
    report = subprocess.check_output([*command, f"http://{HOST}:{port}{path}"], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise click.ClickException(f"Some requests failed:\n{report}")
    time.sleep(0.3)  # The server finishes what wrk left behind.
    return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])


@contextmanager
def _bare_handler(body: bytes) -> Iterator[int]:
    with socket.create_server((HOST, 0)) as spare:
        port = spare.getsockname()[1]
    with TemporaryDirectory() as folder:
        (file := Path(folder, "page")).write_bytes(body)
        command = [sys.executable, "-m", "loadtests.bare", str(port), str(file)]
        with running(command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            require_same([process.stdout.readline()], [b"ready\n"])
            yield port


def pages(bench: Bench) -> Iterator[Figure]:
    toml = feed_toml(bench.data["feed.tsv"], index=False) + _user_toml("ann", _CUSTOMER)
    with serving(toml) as server, _bare_handler(_fetch_page(server, "ann")) as port:
        for connections in (8, 200):
            ours, bare = race(
                partial(_rate, server.port, _page_path("ann"), connections),
                partial(_rate, port, "/", connections),
                bench.runs,
            )
            yield Figure(
                f"Pages of 10, {connections} connections",
                f"{ours:,.0f}/s",
                f"A bare handler, {bare:,.0f}/s",
                f"{ours / bare:.2f}",
                verdict("≥ 0.7", ours >= 0.7 * bare),
            )


def filters(bench: Bench) -> Iterator[Figure]:
    feed = bench.data["feed.tsv"]
    grants = {
        "hides a field": ("flights", 'hide = ["squawk"]', ""),
        "has a `where`": ("flights", "exempt = false", "type != arrival and "),
        "lacks a source": ("best", 'sources = ["public", "aireon"]', ""),
    }
    toml = feed_toml(feed, index=False) + feed_toml(feed, "best", index=False, sources=SOURCES)
    for number, (dataset, rules, lead) in enumerate(grants.values()):
        own = f', where = "{lead.removesuffix(" and ")}"' if lead else ""
        toml += _user_toml(f"asks{number}", rules + own, dataset)
        toml += _user_toml(f"holds{number}", f'{rules}, where = "{lead}{AIRLINE}"', dataset)
    with serving(toml) as server:
        for number, (what, (dataset, _, _)) in enumerate(grants.items()):
            asks = partial(server.curl, stream_path(dataset, key=f"asks{number}", where=AIRLINE))
            holds = partial(server.curl, stream_path(dataset, key=f"holds{number}"))
            medians = compare(Side(asks), Side(holds), QUICK * bench.runs)
            yield speedup(f"A filter, under a grant that {what}", "In the grant", medians, 0.9)


def stalled(bench: Bench) -> Iterator[Figure]:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    toml = feed_toml(bench.data["feed.tsv"], index=False)
    toml += _user_toml("heavy", _CUSTOMER) + _user_toml("light", _CUSTOMER)
    with serving(toml) as server, ExitStack() as stack:
        replay = timed(server.curl, stream_path("flights", key="light"), NOWHERE)
        alone = median(replay() for _ in range(bench.runs))
        path = stream_path("flights", key="heavy")
        readers = [stack.enter_context(server.request(path)) for _ in range(STALLED_READERS)]
        admitted = sum(reader.recv(12) == b"HTTP/1.1 200" for reader in readers)
        meanwhile = replay()
        _wait_until_quiet(server)
        later = median(replay() for _ in range(bench.runs))
        what = f"Peak memory, with {admitted:,} of {STALLED_READERS:,} stalled readers admitted"
        yield under(what, server.peak_mib(), 800, "MiB")
    for what, seconds in ("as their sockets fill", meanwhile), ("once those are full", later):
        yield speedup(f"Another user's replay, {what}", "Alone", (seconds, alone), None)


def _wait_until_quiet(server: Server) -> None:
    for _ in range(40):
        before = server.cpu_seconds()
        time.sleep(1)
        if server.cpu_seconds() - before < 0.5:
            return
    raise click.ClickException("The server stays busy, although its readers have stalled.")


def _ask_costly(server: Server, numbers: Iterator[int], done: Event) -> None:
    """Each query is new, so that it must be compiled, and is read for about two seconds."""
    while not done.is_set():
        number = next(numbers)
        where = " or ".join(f"ident ~ *{number}x{glob}*" for glob in range(GLOBS))
        body = orjson.dumps({"where": where, "heartbeat": 0.1})
        with closing(HTTPConnection(HOST, server.port, timeout=60)) as connection:
            connection.request("POST", stream_path("flights", key="heavy"), body)
            response = connection.getresponse()
            require_same([response.status], [200])
            done.wait(2)


def globs(bench: Bench) -> Iterator[Figure]:
    toml = feed_toml(bench.data["feed.tsv"], index=False)
    with serving(toml + _user_toml("heavy", _CUSTOMER) + _user_toml("ann", _CUSTOMER)) as server:
        page, numbers = timed(_fetch_page, server, "ann"), itertools.count()
        page()
        for queries in (1, 8):
            done, seconds = Event(), []
            with ThreadPoolExecutor(queries) as pool:
                askers = [pool.submit(_ask_costly, server, numbers, done) for _ in range(queries)]
                try:
                    end = time.monotonic() + 2 * bench.runs
                    while time.monotonic() < end:
                        seconds.append(page())
                        time.sleep(0.02)
                finally:
                    done.set()
                for asker in askers:
                    asker.result()
            what = (
                f"The slowest page, beside {queries} such {'queries' if queries > 1 else 'query'}"
            )
            yield under(what.replace("such", f"{GLOBS:,}-glob"), 1000 * max(seconds), 250, "ms")


main = benchmark(__doc__, {"pages": pages, "filters": filters, "stalled": stalled, "globs": globs})

if __name__ == "__main__":
    main()
