"""The benchmarks' input files, made on first use and then kept.

`python -m loadtests.datasets [NAME...]` makes them ahead of time. They take 4.5 GB in all.
"""

import gzip
import os
import random
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice, repeat
from pathlib import Path

import click
import orjson

from streamapi.demo.feed import feed_seconds
from streamapi.demo.variants import vcf_lines, write_indexed_vcf

FEED_START = 1_700_000_000
LINES_PER_SECOND = 1000
FEED_LINES = 500_000
LONG_FEED_LINES = 10 * FEED_LINES
COHORT_VARIANTS = 6109
COHORT_SAMPLES = 2504
REPEATED_VARIANTS = 320_977

_REAL_DATA = Path(__file__).parents[2] / "shared/data"
REAL_COHORT = _REAL_DATA / "vcf/1kg_phase3_chr22_2504.vcf.gz"
REAL_VARIED_FEED = _REAL_DATA / "feed/piaware.tsv"


@dataclass(frozen=True)
class Datasets:
    folder: Path

    def __getitem__(self, name: str) -> Path:
        path = self.folder / name
        if not path.exists():
            click.echo(f"Making {path}", err=True)
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                if name in _PARQUET:
                    _write_parquet(Path(scratch, name), self, *_PARQUET[name])
                else:
                    write = write_indexed_vcf if name.endswith(".vcf.gz") else _write_text
                    write(Path(scratch, name), _CONTENTS[name](self))
                # The data goes last, so an interrupted run leaves nothing that looks finished.
                for made in sorted(Path(scratch).iterdir(), reverse=True):
                    made.replace(self.folder / made.name)
        return path


data_option = click.option(
    "--data",
    envvar="STREAMAPI_BENCH_DATA",
    show_envvar=True,
    default=Path(tempfile.gettempdir(), f"streamapi-bench-{os.getuid()}"),
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    callback=lambda _context, _option, folder: Datasets(folder),
    help="The folder that keeps the generated files.",
)


def feed_records(path: Path) -> Iterator[dict[str, str]]:
    """The plain Python way to read a feed."""
    with path.open(encoding="utf-8") as file:
        for line in file:
            cells = iter(line.rstrip("\n").split("\t"))
            yield dict(zip(cells, cells, strict=False))


def feed_lines(lines: int) -> Iterator[str]:
    return islice(chain.from_iterable(feed_seconds(FEED_START, LINES_PER_SECOND)), lines)


def _write_text(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(lines)


def _write_parquet(path: Path, data: Datasets, repeats: int, group_rows: int) -> None:
    """The time is an integer and the rest is text. Each repeat is later, with other flights."""
    import polars
    import pyarrow.parquet

    feed = polars.read_ndjson(data["feed.jsonl"], infer_schema_length=None)
    feed = feed.cast({"_c": polars.Int64})
    with pyarrow.parquet.ParquetWriter(path, feed.to_arrow().schema, store_schema=False) as writer:
        for turn in range(repeats):
            later = polars.col("_c") + turn * FEED_LINES // LINES_PER_SECOND
            moved = feed.with_columns(later, polars.col("id") + str(turn or ""))
            writer.write_table(moved.to_arrow(), group_rows)


def _table(data: Datasets, lines: int = FEED_LINES) -> Iterator[str]:
    columns = list(next(row for row in feed_records(data["feed.tsv"]) if "lat" in row))
    yield "\t".join(columns) + "\n"
    for record in islice(feed_records(data["feed.tsv"]), lines):
        yield "\t".join([record.get(column, "") for column in columns]) + "\n"


def _json_lines(data: Datasets, lines: int = FEED_LINES) -> Iterator[str]:
    for record in islice(feed_records(data["feed.tsv"]), lines):
        yield orjson.dumps(record).decode() + "\n"


def _varied(data: Datasets) -> Iterator[str]:
    """A feed of about the same size whose keys vary from line to line."""
    if REAL_VARIED_FEED.exists():
        lines = REAL_VARIED_FEED.read_text(encoding="utf-8").splitlines(keepends=True)
    else:
        chance = random.Random(0)
        lines = [
            "\t".join(f"{key}\t{text}" for key, text in record.items() if chance.random() < 0.5)
            + "\n"
            for record in islice(feed_records(data["feed.tsv"]), 2000)
        ]
    return chain.from_iterable(
        repeat(lines, data["feed.tsv"].stat().st_size // len("".join(lines)))
    )


def _text_lines(path: Path) -> Iterator[str]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        yield from file


def _cohort(_: Datasets) -> Iterator[str]:
    if REAL_COHORT.exists():
        return _text_lines(REAL_COHORT)
    return vcf_lines(COHORT_VARIANTS, COHORT_SAMPLES)


def _repeated(data: Datasets, variants: int = REPEATED_VARIANTS) -> Iterator[str]:
    """The cohort's variants, over and over along their contig."""
    lines = list(_text_lines(data["cohort.vcf.gz"]))
    yield from (line for line in lines if line.startswith("#"))
    rows = [line.split("\t", 8) for line in lines if not line.startswith("#")]
    span = int(rows[-1][1]) - int(rows[0][1]) + 1
    moved = (_moved(row, shift) for shift in count(0, span) for row in rows)
    yield from islice(moved, variants)


def _scored(data: Datasets) -> Iterator[str]:
    """The cohort with a made-up depth and quality for each call."""
    chance = random.Random(0)
    depths = [max(0, round(chance.gauss(30, 8))) for _ in range(4096)]
    scores = [f":{depth}:{min(99, round(depth * chance.uniform(1.5, 4)))}" for depth in depths]
    for line in _text_lines(data["cohort.vcf.gz"]):
        if line.startswith("#CHROM"):
            for key in "DP", "GQ":
                yield f'##FORMAT=<ID={key},Number=1,Type=Integer,Description="Made up">\n'
        if line.startswith("#"):
            yield line
            continue
        cells = line.rstrip("\n").split("\t")
        calls = map(str.__add__, cells[9:], chance.choices(scores, k=len(cells) - 9))
        yield "\t".join([*cells[:8], "GT:DP:GQ", *calls]) + "\n"


def _moved(row: list[str], shift: int) -> str:
    chrom, position, *middle, info, calls = row
    info = re.sub(r"\bEND=(\d+)", lambda end: f"END={int(end[1]) + shift}", info)
    return "\t".join([chrom, str(int(position) + shift), *middle, info, calls])


def _sites(data: Datasets, variants: int = REPEATED_VARIANTS) -> Iterator[str]:
    for line in _repeated(data, variants):
        yield line if line.startswith("##") else "\t".join(line.split("\t", 8)[:8]) + "\n"


_CONTENTS: dict[str, Callable[[Datasets], Iterator[str]]] = {
    "feed.tsv": lambda _: feed_lines(FEED_LINES),
    "varied-feed.tsv": _varied,
    "table.tsv": _table,
    "feed.jsonl": _json_lines,
    "tenth-feed.jsonl": partial(_json_lines, lines=FEED_LINES // 10),
    "cohort.vcf.gz": _cohort,
    "scored-cohort.vcf.gz": _scored,
    "sites.vcf.gz": _sites,
    "repeated.vcf.gz": _repeated,
    "tenth-table.tsv": partial(_table, lines=FEED_LINES // 10),
    "tenth-sites.vcf.gz": partial(_sites, variants=REPEATED_VARIANTS // 10),
    "tenth-repeated.vcf.gz": partial(_repeated, variants=REPEATED_VARIANTS // 10),
    "tenfold-cohort.vcf.gz": partial(_repeated, variants=10 * COHORT_VARIANTS),
    "long-feed.tsv": lambda _: feed_lines(LONG_FEED_LINES),
}
# How often the feed is repeated, and the rows in a group.
_PARQUET = {
    "feed.parquet": (1, 125_000),
    "tenfold-feed.parquet": (10, 125_000),
    "one-group-feed.parquet": (1, FEED_LINES),
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*_CONTENTS, *_PARQUET]))
@data_option
def main(names: tuple[str, ...], data: Datasets) -> None:
    for name in names or [*_CONTENTS, *_PARQUET]:
        click.echo(f"{data[name].stat().st_size:>15,} {data[name]}")


if __name__ == "__main__":
    main()
