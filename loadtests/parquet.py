"""The feed as Parquet with one field hidden, beside programs that only convert it."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import orjson
import polars

from loadtests.datasets import FEED_LINES, FEED_START, LINES_PER_SECOND
from loadtests.harness import (
    NOWHERE,
    Bench,
    Figure,
    Side,
    benchmark,
    check,
    compare,
    race,
    speedup,
    timed,
    under,
)
from loadtests.server import dataset_toml, serving, stream_path

HIDDEN = "reg"
MEMORY_MIB = 200
MIDDLE = FEED_START + 5 * FEED_LINES // LINES_PER_SECOND  # of the tenfold file

Converter = Callable[[Path], object]


def quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def by_polars(file: Path, *conditions: polars.Expr) -> Converter:
    def convert(output: Path) -> None:
        with output.open("wb") as sink:
            polars.scan_parquet(file).filter(True, *conditions).drop(HIDDEN).sink_ndjson(sink)

    return convert


def by_clickhouse(file: Path) -> Converter:
    from chdb.session import Session

    query: Callable[[str], object] = Session().query  # type: ignore[no-untyped-call]
    return lambda output: query(f"""
        SELECT * EXCEPT {HIDDEN} FROM file({quoted(file)}, Parquet)
        INTO OUTFILE {quoted(output)} APPEND FORMAT JSONEachRow
        SETTINGS output_format_json_quote_64bit_integers = 0
    """)


def by_duckdb(file: Path) -> Converter:
    import duckdb

    return lambda output: duckdb.execute(f"""
        COPY (SELECT * EXCLUDE {HIDDEN} FROM read_parquet({quoted(file)}))
        TO {quoted(output)} (FORMAT json, USE_TMP_FILE false)
    """)


PEERS: dict[str, Callable[[Path], Converter]] = {
    "Polars": by_polars,
    "ClickHouse": by_clickhouse,
    "DuckDB": by_duckdb,
}


def site(file: Path) -> str:
    dataset = dataset_toml("flights", "parquet", file, time="_c", key="id")
    return f'{dataset}[users.anonymous.grants.flights]\nhide = ["{HIDDEN}"]\n'


def against(peer: str, bench: Bench) -> Iterator[Figure]:
    file = bench.data["feed.parquet"]
    with serving(site(file)) as server:
        ours = Side(partial(server.curl, stream_path("flights")))
        medians = compare(ours, Side(PEERS[peer](file)), bench.runs)
    yield speedup("Whole feed", peer, medians, target=1)


def parts(bench: Bench) -> Iterator[Figure]:
    for name, moment in ("tenfold-feed.parquet", MIDDLE), ("feed.parquet", FEED_START + 200):
        file, times = bench.data[name], polars.col("_c")
        flight = polars.scan_parquet(file).filter(times == moment).head(1).collect()["id"].item()
        minute = {"since": str(moment), "until": str(moment + 60)}
        key = {"where": f"id = {orjson.dumps(flight).decode()}"}
        with serving(site(file)) as server:
            whole = timed(server.curl, stream_path("flights"), NOWHERE)
            for what, query, condition in (
                ("One minute", minute, times.is_between(moment, moment + 60, "left")),
                ("One flight", key, polars.col("id") == flight),
            ):
                ours = Side(partial(server.curl, stream_path("flights", **query)))
                check(ours, Side(by_polars(file, condition)))
                medians = race(timed(ours.write, NOWHERE), whole, bench.runs)
                yield speedup(f"{what} of `{name}`", "Whole file", medians, target=10)


def memory(bench: Bench) -> Iterator[Figure]:
    for name in "feed.parquet", "tenfold-feed.parquet", "one-group-feed.parquet":
        with serving(site(bench.data[name])) as server:
            server.curl(stream_path("flights"), NOWHERE)
            yield under(f"Peak memory, `{name}`", server.peak_mib(), MEMORY_MIB, "MiB")


main = benchmark(
    __doc__,
    {**{peer.lower(): partial(against, peer) for peer in PEERS}, "parts": parts, "memory": memory},
)

if __name__ == "__main__":
    main()
