"""`latest` beside Polars, `last` beside a first page, and delayed followers beside prompt ones."""

import resource
import subprocess
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import orjson
import polars

from loadtests.datasets import FEED_LINES, FEED_START, LINES_PER_SECOND
from loadtests.feeds import feed_toml
from loadtests.followers import SECONDS, Delays, client_program, make_record
from loadtests.harness import (
    Bench,
    Figure,
    Side,
    benchmark,
    compare,
    json_records,
    race,
    speedup,
    timed,
    under,
    verdict,
)
from loadtests.processes import running
from loadtests.server import HOST, Server, dataset_toml, installation, serving, stream_path
from loadtests.tables import polars_rows
from streamapi.engine.service import hash_key

KEYS = 1_000_000
FOLLOWERS, RATE, DELAY_SECONDS = 1000, 100, 2


def polars_keeps_last(table: Path, output: Path) -> None:
    rows = polars_rows(table).filter(polars.col("id") != "")
    with output.open("wb") as file:
        rows.unique("id", keep="last").sink_ndjson(file)


def latest(bench: Bench) -> Iterator[Figure]:
    table = bench.data["table.tsv"]
    toml = dataset_toml("indexed", "table", table, key="id", time="_c")
    toml += dataset_toml("scanned", "table", table, key="id", time="_c", index=False)
    with installation(toml) as installed:
        installed.build_index()
        with installed.serving() as server:

            def side(dataset: str, **query: str) -> Side:
                return Side(partial(server.curl, stream_path(dataset, latest="true", **query)))

            medians = compare(side("scanned"), Side(partial(polars_keeps_last, table)), bench.runs)
            yield speedup("`latest` on the table", "Polars", medians, target=3)
            since = str(FEED_START + FEED_LINES // LINES_PER_SECOND - 10)
            sides = side("indexed", since=since), side("scanned", since=since)
            yield speedup(
                "The same, of its last 10 s", "No index", compare(*sides, bench.runs), None
            )


def many_keys(_: Bench) -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        feed, output = Path(folder, "keys.tsv"), Path(folder, "latest.ndjson")
        with feed.open("w") as file:
            file.writelines(
                f"id\tUAL{n % KEYS}-1700000000-airline\tn\t{n}\n" for n in range(2 * KEYS)
            )
        with serving(dataset_toml("keys", "feed", feed, key="id", index=False)) as server:
            seconds = timed(server.curl, stream_path("keys", latest="true"), output)()
            peak = server.peak_mib()
        if [int(record["n"]) for record in json_records(output)] != [*range(KEYS, 2 * KEYS)]:
            raise click.ClickException("These are not each key's last record.")
    yield Figure("`latest` of a million keys", f"{seconds:.3g} s")
    yield under("Its peak memory", peak, 150, "MiB")


def _page(server: Server, path: str) -> list[dict[str, str]]:
    """It connects by itself, since starting curl takes longer than what is measured."""
    with closing(HTTPConnection(HOST, server.port)) as connection:
        connection.request("GET", path)
        records: list[dict[str, str]] = orjson.loads(connection.getresponse().read())["records"]
    return records


def last(bench: Bench) -> Iterator[Figure]:
    feed, path = bench.data["long-feed.tsv"], "/v1/datasets/flights/records?page_size=100"
    with serving(feed_toml(feed, index=False)) as server:
        ours, first = (partial(_page, server, path + query) for query in ("&last=100", ""))
        with feed.open("rb") as file:
            file.seek(-1 << 20, 2)
            expected = [line.decode().split("\t") for line in file.read().splitlines()[-100:]]
        if [record["id"] for record in ours()] != [row[row.index("id") + 1] for row in expected]:
            raise click.ClickException("These are not the last 100 records.")
        medians = race(timed(ours), timed(first), 30 * bench.runs)
    yield speedup("`last=100` on the long feed", "A first page", medians, target=0.5)


def _delays(seconds: int) -> Delays:
    records = (make_record(number, 1) | {"_c": "%"} for number in range(RATE * SECONDS))
    lines = ["\t".join(f"{k}\t{v}" for k, v in record.items()) + "\n" for record in records]
    path = stream_path("flights", cursor="now", follow="true", key="trial")
    with TemporaryDirectory() as name:
        folder = Path(name)
        (feed := folder / "live.tsv").write_text(lines[0].replace("%", str(FEED_START)))
        (folder / "records").write_text("".join(f"{line}\0" for line in lines))
        (folder / "requests").write_text(
            f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n\0" * FOLLOWERS
        )
        toml = f"[server.limits]\nmax_streams = {FOLLOWERS + 10}\n" + feed_toml(feed, live=True)
        toml += f'[users.trial]\nkey_sha256 = "{hash_key("trial")}"\n[users.trial.grants.flights]\n'
        with serving(toml + (f'delay = "{seconds}s"' if seconds else "")) as server:
            arguments = ("streamapi", server.port, "plain", RATE, 1, folder, 1000 * seconds)
            with running(
                [client_program(), *map(str, arguments)], stdout=subprocess.PIPE
            ) as client:
                output = client.communicate()[0]
    if client.returncode:
        raise click.ClickException("The followers failed.")
    return Delays(*map(float, output.split()[-2:]))


def delayed(_: Bench) -> Iterator[Figure]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    ours, prompt = _delays(DELAY_SECONDS), _delays(0)
    ratio, target = f"{prompt.p99 / ours.p99:.2g}", verdict("p99 < 100 ms", ours.p99 < 100)
    yield Figure("1,000 delayed followers", str(ours), f"No delay, {prompt}", ratio, target)


main = benchmark(__doc__, {"latest": latest, "keys": many_keys, "last": last, "delay": delayed})

if __name__ == "__main__":
    main()
