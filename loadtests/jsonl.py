"""The feed as JSON Lines with one field hidden, beside programs that only convert it."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import orjson

from loadtests.harness import (
    NOWHERE,
    Bench,
    Figure,
    Side,
    benchmark,
    compare,
    json_records,
    speedup,
    under,
)
from loadtests.server import dataset_toml, serving, stream_path

HIDDEN = "reg"
AIRLINE = "UAL"
MEMORY_MIB = 200

Converter = Callable[[Path], object]


class Job(NamedTuple):
    """Peers are told the columns, which spares them a guess."""

    feed: Path
    columns: list[str]
    is_filtered: bool


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def polars_converter(job: Job) -> Converter:
    import polars

    rows = polars.scan_ndjson(job.feed, schema=dict.fromkeys(job.columns, polars.String))
    if job.is_filtered:
        rows = rows.filter(polars.col("ident").str.starts_with(AIRLINE))

    def convert(output: Path) -> None:
        with output.open("wb") as file:
            rows.sink_ndjson(file)

    return convert


def clickhouse_converter(job: Job) -> Converter:
    from chdb.session import Session

    query: Callable[[str], object] = Session().query  # type: ignore[no-untyped-call]
    structure = ", ".join(f"`{name}` String" for name in job.columns)
    where = f"WHERE startsWith(ident, '{AIRLINE}')" if job.is_filtered else ""
    # APPEND writes in place; TRUNCATE may rename a new file over the null device.
    return lambda output: query(f"""
        SELECT * FROM file({quoted(job.feed)}, JSONEachRow, {quoted(structure)}) {where}
        INTO OUTFILE {quoted(output)} APPEND FORMAT JSONEachRow
    """)


def duckdb_converter(job: Job) -> Converter:
    import duckdb

    columns = ", ".join(f"{quoted(name)}: 'VARCHAR'" for name in job.columns)
    where = f"WHERE starts_with(ident, '{AIRLINE}')" if job.is_filtered else ""
    return lambda output: duckdb.execute(f"""
        COPY (SELECT * FROM read_ndjson({quoted(job.feed)}, columns = {{{columns}}}) {where})
        TO {quoted(output)} (FORMAT json, USE_TMP_FILE false)
    """)


PEERS = {"Polars": polars_converter, "ClickHouse": clickhouse_converter, "DuckDB": duckdb_converter}


def site(feed: Path) -> str:
    dataset = dataset_toml("flights", "jsonl", feed, time="_c", key="id", index=False)
    return f'{dataset}[users.anonymous.grants.flights]\nhide = ["{HIDDEN}"]\n'


def filled_members(output: Path) -> Iterator[bytes]:
    """Peers give every record every column, and in one order."""
    for record in json_records(output):
        filled = {name: value for name, value in record.items() if value}
        yield orjson.dumps(filled, option=orjson.OPT_SORT_KEYS)


def against(peer: str, is_filtered: bool, bench: Bench) -> Iterator[Figure]:
    feed = bench.data["feed.jsonl"]
    names = dict.fromkeys(name for record in json_records(feed) for name in record)
    job = Job(feed, [name for name in names if name != HIDDEN], is_filtered)
    query = {"where": f"ident ~ {AIRLINE}*"} if is_filtered else {}
    with serving(site(feed)) as server:
        ours = Side(partial(server.curl, stream_path("flights", **query)), filled_members)
        medians = compare(ours, Side(PEERS[peer](job), filled_members), bench.runs)
    what = "One airline, 6% of the feed" if is_filtered else "Whole feed"
    yield speedup(what, peer, medians, target=4)


def memory(bench: Bench) -> Iterator[Figure]:
    for what, name in ("a tenth of the feed", "tenth-feed.jsonl"), ("whole feed", "feed.jsonl"):
        with serving(site(bench.data[name])) as server:
            server.curl(stream_path("flights"), NOWHERE)
            yield under(f"Peak memory, {what}", server.peak_mib(), MEMORY_MIB, "MiB")


main = benchmark(
    __doc__,
    {
        **{peer.lower(): partial(against, peer, False) for peer in PEERS},
        **{f"{peer.lower()}-filter": partial(against, peer, True) for peer in PEERS},
        "memory": memory,
    },
)

if __name__ == "__main__":
    main()
