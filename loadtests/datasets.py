"""The benchmarks' input files, made on first use and then kept.

`python -m loadtests.datasets [NAME...]` makes them ahead of time. They take 4.1 GB in all.
"""

import gzip
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import click

from streamapi.demo.feed import feed_seconds
from streamapi.demo.variants import vcf_lines, write_indexed_vcf

FEED_START = 1_700_000_000
LINES_PER_SECOND = 1000
FEED_LINES = 500_000
LONG_FEED_LINES = 10 * FEED_LINES
COHORT_VARIANTS = 6109
COHORT_SAMPLES = 2504
REPEATED_VARIANTS = 320_977

REAL_COHORT = Path(__file__).parents[2] / "shared/data/vcf/1kg_phase3_chr22_2504.vcf.gz"


@dataclass(frozen=True)
class Datasets:
    folder: Path

    def __getitem__(self, name: str) -> Path:
        path = self.folder / name
        if not path.exists():
            click.echo(f"Making {path}", err=True)
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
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


def _table(data: Datasets) -> Iterator[str]:
    columns = list(next(row for row in feed_records(data["feed.tsv"]) if "lat" in row))
    yield "\t".join(columns) + "\n"
    for record in feed_records(data["feed.tsv"]):
        yield "\t".join([record.get(column, "") for column in columns]) + "\n"


def _text_lines(path: Path) -> Iterator[str]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        yield from file


def _cohort(_: Datasets) -> Iterator[str]:
    if REAL_COHORT.exists():
        return _text_lines(REAL_COHORT)
    return vcf_lines(COHORT_VARIANTS, COHORT_SAMPLES)


def _repeated(data: Datasets) -> Iterator[str]:
    """The cohort's variants, over and over along their contig."""
    lines = list(_text_lines(data["cohort.vcf.gz"]))
    yield from (line for line in lines if line.startswith("#"))
    rows = [line.split("\t", 8) for line in lines if not line.startswith("#")]
    span = int(rows[-1][1]) - int(rows[0][1]) + 1
    moved = (_moved(row, shift) for shift in count(0, span) for row in rows)
    yield from islice(moved, REPEATED_VARIANTS)


def _moved(row: list[str], shift: int) -> str:
    chrom, position, *middle, info, calls = row
    info = re.sub(r"\bEND=(\d+)", lambda end: f"END={int(end[1]) + shift}", info)
    return "\t".join([chrom, str(int(position) + shift), *middle, info, calls])


def _sites(data: Datasets) -> Iterator[str]:
    for line in _repeated(data):
        yield line if line.startswith("##") else "\t".join(line.split("\t", 8)[:8]) + "\n"


_CONTENTS: dict[str, Callable[[Datasets], Iterator[str]]] = {
    "feed.tsv": lambda _: feed_lines(FEED_LINES),
    "table.tsv": _table,
    "cohort.vcf.gz": _cohort,
    "sites.vcf.gz": _sites,
    "repeated.vcf.gz": _repeated,
    "long-feed.tsv": lambda _: feed_lines(LONG_FEED_LINES),
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(_CONTENTS)))
@data_option
def main(names: tuple[str, ...], data: Datasets) -> None:
    for name in names or _CONTENTS:
        click.echo(f"{data[name].stat().st_size:>15,} {data[name]}")


if __name__ == "__main__":
    main()
