"""A year of records in 8,760 files, or in ten times as many, beside the same in one file."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import click
import orjson

from loadtests.connection import Connection
from loadtests.datasets import FEED_START, feed_lines
from loadtests.harness import NOWHERE, Bench, Figure, benchmark, race, timed, under, verdict
from loadtests.receipts import Follower
from loadtests.server import HOST, Installation, Server, dataset_toml, stream_path

HOURS = 8760
RECORDS = 200 * HOURS
STEP_SECONDS = 18
END = FEED_START + RECORDS * STEP_SECONDS
QUICK = 31
IDLE_SECONDS = 5


def _write(folder: Path, files: int) -> None:
    """Each day has a folder. Every hour repeats the same lines of the feed, with its own times."""
    lines = [line.encode().split(b"\t", 2)[2] for line in feed_lines(200)]
    for number in range(files):
        path = folder / f"{number * 365 // files:03}" / f"{number:06}.tsv"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(
                b"_c\t%d\t%b" % (FEED_START + at * STEP_SECONDS, lines[at % 200])
                for at in range(number * RECORDS // files, (number + 1) * RECORDS // files)
            )


def _installation(bench: Bench, files: int) -> Installation:
    """Makes the files and their index once, since that takes longer than all that is timed."""
    folder = bench.data.folder / f"year-in-{files}"
    installed = Installation(folder / "streamapi.toml", folder / "cache")
    if not installed.config.exists():
        _write(folder, files)
        toml = dataset_toml("year", "feed", folder / "*/*.tsv", time="_c", live=True)
        installed.config.write_text(toml)
    if not (folder / "indexed").exists():
        installed.build_index()
        (folder / "indexed").touch()
    return installed


def _times(what: str, medians: tuple[float, float], most: float) -> Figure:
    many, one = medians
    goal = verdict(f"≤ {most} times as long", many <= most * one)
    return Figure(what, f"{many:.3g} s", f"One file, {one:.3g} s", f"{many / one:.2f}", goal)


def _records(server: Server, **query: str) -> list[bytes]:
    command = server.curl_command(stream_path("year", control="false", **query))
    return subprocess.run(command, capture_output=True, check=True).stdout.splitlines()


def _page(connection: Connection) -> partial[bytes]:
    """The page lies in the middle of the year."""
    path = "/v1/datasets/year/records?page_size=100"
    cursor = orjson.loads(connection.fetch(f"{path}&since={(FEED_START + END) // 2}"))["cursor"]
    return partial(connection.fetch, f"{path}&cursor={cursor}")


def _following(server: Server, folder: Path) -> Iterator[Figure]:
    with server.request(stream_path("year", cursor="now", follow="true")) as connection:
        Follower(connection).await_start()
        connection.settimeout(10)
        time.sleep(1)
        before = server.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        share = (server.cpu_seconds() - before) / IDLE_SECONDS
        yield under("An idle follower", 100 * share, 3, "% of a core")
        path, began = folder / "364/999999.tsv", time.perf_counter()
        try:
            path.write_text(f"_c\t{END}\tnew\tfile\n")
            while b'"new":"file"' not in (received := connection.recv(1 << 16)):
                if not received:
                    raise click.ClickException("The follower's stream ended.")
            yield under("A new file reaches it", time.perf_counter() - began, 1, "s")
        finally:
            path.unlink()


def requests(files: int, bench: Bench) -> Iterator[Figure]:
    single, installed = _installation(bench, 1), _installation(bench, files)
    began = time.perf_counter()
    with installed.serving() as many:
        yield Figure(f"{files:,} files: a restart", f"{time.perf_counter() - began:.3g} s")
        since = str(END - 3 * 3600)
        with (
            single.serving() as one,
            closing(Connection(f"{HOST}:{many.port}", "identity")) as to_many,
            closing(Connection(f"{HOST}:{one.port}", "identity")) as to_one,
        ):
            ours, theirs = _page(to_many), _page(to_one)
            recent = _records(many, since=since)
            pages = [orjson.loads(page())["records"] for page in (ours, theirs)]
            if len(recent) != 600 or recent != _records(one, since=since) or pages[0] != pages[1]:
                raise click.ClickException("The two sides disagree.")
            time.sleep(2)  # The server looks over every file once after it starts.
            yield _times("A page of 100", race(timed(ours), timed(theirs), QUICK), 2)
            hours = timed(to_many.fetch, stream_path("year", since=since))
            seconds = median(hours() for _ in range(QUICK))
            yield under("The last three hours", 1000 * seconds, 100, "ms")
        yield from _following(many, installed.config.parent)
        yield _memory(files, many)


def replay(files: int, bench: Bench) -> Iterator[Figure]:
    with _installation(bench, 1).serving() as one, _installation(bench, files).serving() as many:
        ours, theirs = (timed(server.curl, stream_path("year"), NOWHERE) for server in (many, one))
        yield _times(f"{files:,} files: the whole replay", race(ours, theirs, bench.runs), 5)
        yield _memory(files, many)


def _memory(files: int, server: Server) -> Figure:
    if files == HOURS:
        return under("Peak memory", server.peak_mib(), 200, "MiB")
    return Figure("Peak memory", f"{server.peak_mib():.0f} MiB")


def prepare(bench: Bench) -> Iterator[Figure]:
    for files in (1, HOURS, 10 * HOURS):
        _installation(bench, files)
    yield from ()


main = benchmark(
    __doc__,
    {
        "prepare": prepare,
        "requests": partial(requests, HOURS),
        "replay": partial(replay, HOURS),
        "requests-tenfold": partial(requests, 10 * HOURS),
        "replay-tenfold": partial(replay, 10 * HOURS),
    },
)

if __name__ == "__main__":
    main()
