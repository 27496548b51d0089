"""Repeats the 2016 GA4GH experiment, adds to the results file, and draws the chart from it."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import click
import pysam

from loadtests.datasets import Datasets, data_option
from loadtests.ga4gh.chart import draw
from loadtests.ga4gh.clients import DATASET, METHODS, Record, fingerprint, measure
from loadtests.ga4gh.results import BASELINE, merge, seconds_text, table
from loadtests.network import CONDITIONS, Link, conditions_option, link
from loadtests.processes import CHECKOUT
from loadtests.server import dataset_toml, serving

# A run this long is not repeated: it is thousands of round trips, which average themselves.
_LONG_SECONDS = 60


def pysam_records(path: Path) -> Iterator[Record]:
    with pysam.VariantFile(str(path), drop_samples=True) as file:
        for variant in file:
            yield {
                "chrom": variant.chrom,
                "pos": variant.pos,
                "end": variant.stop,
                "id": variant.id.split(";") if variant.id else [],
                "ref": variant.ref,
                "alt": variant.alts or (),
                "qual": variant.qual,
                "filter": list(variant.filter),
                "info": dict(variant.info),
            }


@contextmanager
def _listeners(wire: Link, path: Path) -> Iterator[dict[str, str]]:
    """The address of each. The namespace is new, so any port is free."""
    ports = {"websocket": 8081, "grpc": 8082}
    # A sites cache would appear in mid-run, and favour the methods that come later.
    toml = dataset_toml(DATASET, "vcf", path, index=False)
    toml += f"[users.anonymous.grants.{DATASET}]\n"
    toml += '[server]\nhost = "0.0.0.0"\n'
    toml += "".join(f"[server.{name}]\nport = {port}\n" for name, port in ports.items())
    with wire.server.entered(), serving(toml) as server:
        yield {
            name: f"{wire.host}:{port}" for name, port in (ports | {"http": server.port}).items()
        }


def _fetch(wire: Link, method: str, address: str, truth: tuple[int, str]) -> dict[str, Any]:
    """In a new process, on a new connection."""
    bytes_before = wire.bytes_sent()
    with (
        wire.client.entered(),
        get_context("fork").Pool(1, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as client,
    ):
        try:
            run = client.apply(measure, (METHODS[method], address))
        except Exception as error:
            raise click.ClickException(f"{method} failed: {error!r}") from None
    if (run["records"], run["digest"]) != truth:
        raise click.ClickException(
            f"{method} gave {run['records']:,} variants that are not pysam's {truth[0]:,}."
        )
    return {
        "seconds": round(run["seconds"], 3),
        "decoding": round(run["decoding"], 3),
        "bytes": wire.bytes_sent() - bytes_before,
        "records": run["records"],
        "rig": wire.rig,
        "round_trip_ms": wire.round_trip_ms,
    }


@click.command(help=__doc__)
@conditions_option
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=[BASELINE, *METHODS],
    type=click.Choice([BASELINE, *METHODS]),
    help="Repeatable. Default: all.",
)
@click.option("--runs", default=3, type=click.IntRange(1), help="Of which the median is kept.")
@click.option(
    "--vcf",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="In place of the benchmarks' file.",
)
@click.option(
    "--results",
    "results_file",
    default=CHECKOUT / "docs/latency.json",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The chart goes beside it.",
)
@data_option
def main(
    conditions: tuple[str, ...],
    methods: tuple[str, ...],
    runs: int,
    vcf: Path | None,
    results_file: Path,
    data: Datasets,
) -> None:
    path = vcf or data["repeated.vcf.gz"]
    truth = fingerprint(pysam_records(path))
    if BASELINE in methods:
        began = time.perf_counter()
        records = sum(1 for _ in pysam_records(path))
        seconds = round(time.perf_counter() - began, 3)
        merge(results_file, {BASELINE: {"seconds": seconds, "records": records}})
    fetchers = [method for method in methods if method != BASELINE]
    for condition in conditions if fetchers else ():
        with link(CONDITIONS[condition]) as wire, _listeners(wire, path) as addresses:
            for method in fetchers:
                done: list[dict[str, Any]] = []
                while len(done) < runs and not (done and done[0]["seconds"] > _LONG_SECONDS):
                    done.append(_fetch(wire, method, addresses[METHODS[method].listener], truth))
                    click.echo(f"  {method}: {seconds_text(done[-1]['seconds'])}", err=True)
                middle = sorted(done, key=lambda run: run["seconds"])[len(done) // 2]
                merge(results_file, {f"{condition}/{method}": middle})
    results = merge(results_file, {})
    click.echo("\n".join(table(results)))
    if results.keys() - {BASELINE}:
        results_file.with_suffix(".svg").write_text(draw(results), encoding="utf-8")


if __name__ == "__main__":
    main()
