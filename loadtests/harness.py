"""What the benchmarks share: paired timing, the check that both sides agree, and the report."""

import os
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import click
import orjson

from loadtests.datasets import Datasets, data_option

CONTROL_PREFIX = b'{"_stream"'
NOWHERE = Path(os.devnull)


@dataclass(frozen=True)
class Figure:
    """A row of the report."""

    what: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""


@dataclass(frozen=True)
class Bench:
    data: Datasets
    runs: int


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def under(what: str, value: float, limit: float, unit: str) -> Figure:
    return Figure(what, f"{value:.3g} {unit}", target=verdict(f"< {limit} {unit}", value < limit))


def speedup(what: str, peer: str, medians: tuple[float, float], target: float | None) -> Figure:
    """From our seconds and the peer's; the ratio is how many times as fast we are."""
    ours, theirs = medians
    goal = "" if target is None else verdict(f"≥ {target:g}", theirs / ours >= target)
    return Figure(what, f"{ours:.3g} s", f"{peer}, {theirs:.3g} s", f"{theirs / ours:.3g}", goal)


def timed(work: Callable[..., object], *arguments: object) -> Callable[[], float]:
    def seconds() -> float:
        began = time.perf_counter()
        work(*arguments)
        return time.perf_counter() - began

    return seconds


def race(ours: Callable[[], float], peer: Callable[[], float], runs: int) -> tuple[float, float]:
    """Median seconds of each. They take turns, so that noise on the machine hits both."""
    pairs = [(ours(), peer()) for _ in range(runs)]
    return median(pair[0] for pair in pairs), median(pair[1] for pair in pairs)


def json_records(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        yield from (orjson.loads(line) for line in file if not line.startswith(CONTROL_PREFIX))


def canonical_json(path: Path) -> Iterator[bytes]:
    return map(orjson.dumps, json_records(path))


def require_same(ours: Iterable[Hashable], theirs: Iterable[Hashable]) -> None:
    """Order is left out, since ClickHouse's threads do not keep it."""
    our_hashes, their_hashes = sorted(map(hash, ours)), sorted(map(hash, theirs))
    if not our_hashes or our_hashes != their_hashes:
        raise click.ClickException(
            f"The two sides disagree: {len(our_hashes):,} records against {len(their_hashes):,}, "
            f"with {len(set(our_hashes) & set(their_hashes)):,} in common."
        )


@dataclass(frozen=True)
class Side:
    """One way to do a job: it writes to a path, and `read` makes that comparable."""

    write: Callable[[Path], object]
    read: Callable[[Path], Iterable[Hashable]] = canonical_json


def check(ours: Side, peer: Side) -> None:
    """Runs each side once, which also warms the caches, and compares their records."""
    with TemporaryDirectory() as folder:
        our_output, their_output = Path(folder, "ours"), Path(folder, "theirs")
        ours.write(our_output)
        peer.write(their_output)
        require_same(ours.read(our_output), peer.read(their_output))


def compare(ours: Side, peer: Side, runs: int) -> tuple[float, float]:
    check(ours, peer)
    return race(timed(ours.write, NOWHERE), timed(peer.write, NOWHERE), runs)


def report(figures: Iterable[Figure]) -> None:
    click.echo("| Job | streamapi | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for figure in figures:
        click.echo(f"| {' | '.join(astuple(figure))} |")


def benchmark(summary: str, jobs: dict[str, Callable[[Bench], Iterable[Figure]]]) -> click.Command:
    @click.command(help=f"{summary} Runs the jobs named, or all.")
    @click.argument("names", nargs=-1, type=click.Choice(list(jobs)))
    @click.option("--runs", default=3, type=click.IntRange(1), help="Timings of each slow side.")
    @data_option
    def command(names: tuple[str, ...], runs: int, data: Datasets) -> None:
        report(figure for name in names or jobs for figure in jobs[name](Bench(data, runs)))

    return command
