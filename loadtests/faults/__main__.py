"""Injects faults into a server while it is written to and read, and checks what everyone got."""

import itertools
import logging
import shutil
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from loadtests.faults.kinds import WEIGHTS
from loadtests.faults.planted import BUGS
from loadtests.faults.rounds import play, scheme_of

_FAULTS_PER_ROUND = 1000
_SHOWN_OF_A_KIND = 2
_KINDS = [kind.__name__ for kind in WEIGHTS]


@click.command(help=__doc__)
@click.option("--seed", default=0, show_default=True, help="The first round's; each adds one.")
@click.option("--faults", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--workers", type=click.IntRange(2, 16), default=2, show_default=True)
@click.option("--without", type=click.Choice(_KINDS), multiple=True, help="A kind to leave out.")
@click.option("--plant", type=click.Choice(list(BUGS)), help="A bug that the run must find.")
def main(seed: int, faults: int, workers: int, without: tuple[str, ...], plant: str | None) -> None:
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # It warns of each reply that is cut.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    weights = {kind: weight for kind, weight in WEIGHTS.items() if kind.__name__ not in without}
    injected, traffic, began = Counter[str](), Counter[str](), time.monotonic()
    for round_seed in itertools.count(seed):
        folder = Path(tempfile.mkdtemp(prefix="streamapi-faults-"))
        count = min(_FAULTS_PER_ROUND, faults - injected.total())
        outcome = play(folder, round_seed, count, weights, workers, plant)
        injected.update(outcome.faults)
        traffic.update(outcome.traffic)
        click.echo(f"seed {round_seed}, {scheme_of(round_seed)}: {outcome.faults.total()} faults")
        if outcome.violations:
            break
        shutil.rmtree(folder)
        if injected.total() >= faults:
            break
    click.echo("\n| Fault | Count |\n|---|--:|")
    for kind, count in [*injected.most_common(), ("All", injected.total())]:
        click.echo(f"| {kind} | {count:,} |")
    click.echo("\n" + ", ".join(f"{count:,} {what}" for what, count in traffic.items()))
    click.echo(f"{time.monotonic() - began:.0f} s")
    if outcome.violations:
        for _, alike in itertools.groupby(sorted(outcome.violations), lambda each: each[:2]):
            for violation in itertools.islice(alike, _SHOWN_OF_A_KIND):
                click.echo(": ".join(violation), err=True)
        kinds = dict(Counter(violation.kind for violation in outcome.violations))
        raise click.ClickException(f"Violations: {kinds}. The feed and the logs are in {folder}.")
    click.echo("No violation.")


if __name__ == "__main__":
    main()
