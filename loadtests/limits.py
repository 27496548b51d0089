"""How far each job is from its floor, and how it holds up: larger, shared, varied."""

import os
import socket
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from loadtests.datasets import feed_records
from loadtests.feeds import QUICK, WHOLE_FEED, feed_toml
from loadtests.harness import (
    NOWHERE,
    Bench,
    Figure,
    benchmark,
    json_records,
    race,
    require_same,
    speedup,
    timed,
    verdict,
)
from loadtests.server import HOST, Server, dataset_toml, serving, stream_path
from streamapi.sources.files.handle import Handle
from streamapi.sources.variants import bgzf

_BLOCK_BYTES = 1 << 20
_REPLAYS = 8


@dataclass(frozen=True)
class Job:
    what: str
    kind: str
    file: str
    path: str
    # A smaller and a ten times larger file.
    growth: tuple[str, str]


_WHOLE, _SITES = stream_path("data"), stream_path("data", calls="false")
_FILTERED = stream_path("data", where="ident ~ UAL*")
JOBS = (
    Job("Whole feed", "feed", "feed.tsv", _WHOLE, ("feed.tsv", "long-feed.tsv")),
    Job("6% of the feed", "feed", "feed.tsv", _FILTERED, ("feed.tsv", "long-feed.tsv")),
    Job("Table", "table", "table.tsv", _WHOLE, ("tenth-table.tsv", "table.tsv")),
    Job(
        "`calls=false`",
        "vcf",
        "repeated.vcf.gz",
        _SITES,
        ("tenth-repeated.vcf.gz", "repeated.vcf.gz"),
    ),
    Job("Sites-only file", "vcf", "sites.vcf.gz", _SITES, ("tenth-sites.vcf.gz", "sites.vcf.gz")),
    Job("All calls", "vcf", "cohort.vcf.gz", _WHOLE, ("cohort.vcf.gz", "tenfold-cohort.vcf.gz")),
)


def send_bare(body: bytes) -> None:
    """The same bytes to curl, from memory, over a socket set as the server sets its own."""
    with socket.create_server((HOST, 0)) as listener:
        command = Server(listener.getsockname()[1], 0).curl_command("/")
        with subprocess.Popen([*command, "-o", NOWHERE]), listener.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
            connection.recv(_BLOCK_BYTES)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body))
            connection.sendall(body)


def read_only(path: Path, runs: list[list[bgzf.Member]]) -> None:
    """Inflates the input on all cores; or reads it, if it is plain."""
    handle = Handle(path)

    def read_share(first: int, step: int) -> None:
        block = memoryview(bytearray(_BLOCK_BYTES))
        for offset in range(first * _BLOCK_BYTES, handle.size(), step * _BLOCK_BYTES):
            handle.read_into(offset, block)

    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        if runs:
            list(pool.map(lambda run: len(bgzf.inflate_run(run) or ()), runs))
        else:
            list(pool.map(partial(read_share, step=cores), range(cores)))


def _toml(job: Job, path: Path) -> str:
    return dataset_toml("data", job.kind, path, index=False)


def floors(bench: Bench) -> Iterator[Figure]:
    for job in JOBS:
        path = bench.data[job.file]
        members = list(bgzf.members(Handle(path), 0)) if job.kind == "vcf" else []
        runs = [members[at : at + 16] for at in range(0, len(members), 16)]
        with serving(_toml(job, path)) as server:
            body = subprocess.check_output(server.curl_command(job.path))
            ours = timed(server.curl, job.path, NOWHERE)
            for name, floor in (
                ("Sending its bytes", timed(send_bare, body)),
                ("Inflating" if runs else "Reading", timed(read_only, path, runs)),
            ):
                seconds, least = race(ours, floor, bench.runs)
                peer = f"{name}, {least:.3g} s"
                yield Figure(job.what, f"{seconds:.3g} s", peer, f"{seconds / least:.3g} times it")


def growth(bench: Bench) -> Iterator[Figure]:
    for job in JOBS:
        small_path, large_path = (bench.data[name] for name in job.growth)
        with serving(_toml(job, small_path)) as small, serving(_toml(job, large_path)) as large:
            sides = [timed(server.curl, job.path, NOWHERE) for server in (large, small)]
            race(*sides, 1)
            longer, shorter = race(*sides, bench.runs)
            yield Figure(
                f"{job.what}, ten times the data",
                f"{longer:.3g} s, {large.peak_mib():.0f} MiB",
                f"A tenth, {shorter:.3g} s, {small.peak_mib():.0f} MiB",
                f"{longer / shorter:.3g} times as long",
            )


def replays(bench: Bench) -> Iterator[Figure]:
    with serving(feed_toml(bench.data["feed.tsv"])) as server:
        one = partial(server.curl, WHOLE_FEED, NOWHERE)

        def several() -> None:
            with ThreadPoolExecutor(_REPLAYS) as clients:
                list(clients.map(lambda _: one(), range(_REPLAYS)))

        one()
        together, alone = race(timed(several), timed(one), 3 * bench.runs)
        medians = together / _REPLAYS, alone
        yield speedup("Eight replays at once, each one's share", "One alone", medians, target=0.9)


def varied(bench: Bench) -> Iterator[Figure]:
    paths = bench.data["varied-feed.tsv"], bench.data["feed.tsv"]
    toml = dataset_toml("varied", "feed", paths[0], index=False) + feed_toml(paths[1])
    with serving(toml) as server, TemporaryDirectory() as folder:
        server.curl(stream_path("varied"), output := Path(folder, "ours"))
        require_same(map(str, json_records(output)), map(str, feed_records(paths[0])))
        sides = [timed(server.curl, path, NOWHERE) for path in (stream_path("varied"), WHOLE_FEED)]
        medians = race(*sides, QUICK * bench.runs)
    rate, usual = (p.stat().st_size / 1e6 / s for p, s in zip(paths, medians, strict=True))
    yield Figure(
        "A feed whose keys vary",
        f"{rate:,.0f} MB/s",
        f"The regular feed, {usual:,.0f} MB/s",
        f"{rate / usual:.3g}",
        verdict("≥ 0.5", rate >= usual / 2),
    )


main = benchmark(
    __doc__,
    {"replays": replays, "varied": varied, "floors": floors, "growth": growth},
)

if __name__ == "__main__":
    main()
