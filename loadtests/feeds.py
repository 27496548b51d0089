"""A key/value feed through HTTP to curl, beside programs that only convert it."""

import asyncio
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

import streamapi
from loadtests.datasets import FEED_LINES, LINES_PER_SECOND, feed_records
from loadtests.harness import (
    NOWHERE,
    Bench,
    Figure,
    Side,
    benchmark,
    compare,
    json_records,
    race,
    require_same,
    speedup,
    timed,
    under,
    verdict,
)
from loadtests.server import HOST, dataset_toml, serving, stream_path
from streamapi.demo.feed import SOURCES

WHOLE_FEED = stream_path("flights")
MEMORY_MIB = 150
STALL_SECONDS = 5
EVALUATIONS = 200_000
# Jobs that take a fraction of a second need more runs for a steady median.
QUICK = 5


def feed_toml(path: Path, name: str = "flights", **settings: object) -> str:
    return dataset_toml(name, "feed", path, time="_c", key="id", **settings)


def python_converts(feed: Path, output: Path) -> None:
    with output.open("wb") as file:
        for record in feed_records(feed):
            file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def clickhouse_converter(feed: Path, like: str = "%") -> Callable[[Path], object]:
    # Imported here, so that other jobs neither need it nor share a process with its threads.
    from chdb.session import Session

    session = Session()  # type: ignore[no-untyped-call]

    def quoted(text: object) -> str:
        return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"

    query: Callable[[str], object] = session.query
    # APPEND writes in place; TRUNCATE may rename a new file over the null device.
    return lambda output: query(f"""
        WITH splitByChar('\t', line) AS cells, arrayEnumerate(cells) AS places
        SELECT toJSONString(mapFromArrays(
            arrayFilter((cell, place) -> bitAnd(place, 1) = 1, cells, places),
            arrayFilter((cell, place) -> bitAnd(place, 1) = 0, cells, places)))
        FROM file({quoted(feed)}, LineAsString) WHERE line LIKE {quoted(like)}
        INTO OUTFILE {quoted(output)} APPEND FORMAT TSVRaw
    """)


def python_accepts(granted: set[str], pedigree: str, views: str) -> bool:
    """The pedigree rule, written plainly."""

    def worth(view: str) -> int:
        sources = set(view.split("+"))
        return sum(1 << SOURCES.index(name) for name in sources) if sources <= granted else 0

    return 0 < worth(pedigree) >= max(map(worth, views.split()))


def _whole_feed(bench: Bench, name: str, peer: Callable[[Path], object]) -> Iterator[Figure]:
    with serving(feed_toml(bench.data["feed.tsv"])) as server:
        medians = compare(Side(partial(server.curl, WHOLE_FEED)), Side(peer), bench.runs)
    yield speedup("Whole feed", name, medians, target=14)
    pace = FEED_LINES / LINES_PER_SECOND / medians[0]
    yield Figure("The same, times real time", f"{pace:,.0f}", target=verdict("> 700", pace > 700))


def against_python(bench: Bench) -> Iterator[Figure]:
    return _whole_feed(bench, "Python + orjson", partial(python_converts, bench.data["feed.tsv"]))


def against_clickhouse(bench: Bench) -> Iterator[Figure]:
    return _whole_feed(bench, "ClickHouse", clickhouse_converter(bench.data["feed.tsv"]))


def filtered(bench: Bench) -> Iterator[Figure]:
    feed = bench.data["feed.tsv"]
    peer = Side(clickhouse_converter(feed, like="%\tident\tUAL%"))
    with serving(feed_toml(feed)) as server:
        ours = Side(partial(server.curl, stream_path("flights", where="ident ~ UAL*")))
        medians = compare(ours, peer, QUICK * bench.runs)
    yield speedup("One airline, 6% of the feed", "ClickHouse LIKE", medians, target=4)


def pedigrees(bench: Bench) -> Iterator[Figure]:
    feed = bench.data["feed.tsv"]

    def best_views(output: Path) -> Iterator[bytes]:
        for record in json_records(output):
            if python_accepts(set(SOURCES), record["pedigree"], record.pop("views")):
                yield orjson.dumps(record)

    with serving(feed_toml(feed) + feed_toml(feed, "best", sources=SOURCES)) as server:
        on = Side(partial(server.curl, stream_path("best")))
        off = Side(partial(server.curl, WHOLE_FEED), best_views)
        medians = compare(on, off, QUICK * bench.runs)
    yield speedup("Whole feed, pedigrees on", "Pedigrees off", medians, target=1)


def sealed_cursors(bench: Bench) -> Iterator[Figure]:
    feed = bench.data["feed.tsv"]

    def without_cursors(output: Path) -> Iterator[bytes]:
        for record in json_records(output):
            del record["_cursor"]
            yield orjson.dumps(record)

    with serving(feed_toml(feed) + feed_toml(feed, "sealed", cursor_secret="secret")) as server:
        sealed, plain = (
            Side(partial(server.curl, stream_path(name, cursors="true")), without_cursors)
            for name in ("sealed", "flights")
        )
        medians = compare(sealed, plain, QUICK * bench.runs)
    yield speedup("Whole feed, with sealed cursors", "Unsealed", medians, target=0.7)


def client(bench: Bench) -> Iterator[Figure]:
    with serving(feed_toml(bench.data["feed.tsv"])) as server:
        url = f"http://{HOST}:{server.port}"
        command = server.curl_command(stream_path("flights", control="false"))
        lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()

        def blocking(take: Callable[[Iterable[Any]], object] = _drain) -> object:
            with streamapi.Client(url) as connected:
                return take(connected.stream("flights"))

        async def awaited() -> None:
            async with streamapi.AsyncClient(url) as connected:
                async for _ in connected.stream("flights"):
                    pass

        blocking(lambda records: require_same(map(orjson.dumps, records), lines))
        peer = timed(lambda: _drain(map(orjson.loads, lines)))
        for name, ours in ("Client", blocking), ("AsyncClient", lambda: asyncio.run(awaited())):
            medians = race(timed(ours), peer, bench.runs)
            target = 1 / 1.2 if ours is blocking else None
            yield speedup(f"Whole feed into dicts, `{name}`", "orjson alone", medians, target)


def _drain(records: Iterable[Any]) -> None:
    for _ in records:
        pass


def evaluator(bench: Bench) -> Iterator[Figure]:
    records = islice(feed_records(bench.data["feed.tsv"]), EVALUATIONS)
    pairs = [(record["pedigree"], record["views"]) for record in records]
    lines, views = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    granted = {"public", "aireon"}
    native = streamapi.PedigreeEvaluator(sources=list(SOURCES), granted=list(granted))

    def plain() -> list[bool]:
        return [python_accepts(granted, *pair) for pair in pairs]

    def batch() -> list[bool]:
        return native.accepts_many(lines, views)

    def singly() -> list[bool]:
        return list(map(native.accepts, lines, views))

    for name, ours in ("accepts_many", batch), ("accepts", singly):
        require_same(enumerate(ours()), enumerate(plain()))
        medians = race(timed(ours), timed(plain), bench.runs)
        rate, peer_rate = (EVALUATIONS / seconds / 1e6 for seconds in medians)
        yield Figure(
            f"Evaluator, `{name}`",
            f"{rate:.3g} million/s",
            f"Plain Python, {peer_rate:.3g} million/s",
            f"{rate / peer_rate:.3g}",
            verdict("> 10 million/s", rate > 10) if ours is batch else "",
        )


def memory(bench: Bench) -> Iterator[Figure]:
    for what, name in ("whole feed", "feed.tsv"), ("ten times the data", "long-feed.tsv"):
        with serving(feed_toml(bench.data[name])) as server:
            server.curl(WHOLE_FEED, NOWHERE)
            yield under(f"Peak memory, {what}", server.peak_mib(), MEMORY_MIB, "MiB")
    with (
        serving(feed_toml(bench.data["long-feed.tsv"])) as server,
        server.request(WHOLE_FEED) as stalled,
    ):
        require_same([stalled.recv(12)], [b"HTTP/1.1 200"])
        time.sleep(STALL_SECONDS)
        yield under("Peak memory, stalled reader", server.peak_mib(), MEMORY_MIB, "MiB")


main = benchmark(
    __doc__,
    {
        "python": against_python,
        "clickhouse": against_clickhouse,
        "pedigrees": pedigrees,
        "filter": filtered,
        "sealed": sealed_cursors,
        "client": client,
        "evaluator": evaluator,
        "memory": memory,
    },
)

if __name__ == "__main__":
    main()
