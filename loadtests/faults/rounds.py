"""A round: a fresh feed and server, so many faults, and the verdict."""

import random
import time
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from loadtests.faults.feed import SCHEMES
from loadtests.faults.history import History, Violation
from loadtests.faults.kinds import WEIGHTS
from loadtests.faults.model import judge
from loadtests.faults.stage import Halted, Stage
from streamapi import StreamWarning
from streamapi.client import backoff

Weights = Mapping[Callable[[Stage], None], float]

_STEP_SECONDS = 0.015
_LONGEST_BACKOFF_SECONDS = 0.2  # With its usual 5, the Python client sleeps through most faults.
_WITNESS_SLACK = 100  # lines, so that on a slow machine the faults slow down too


@dataclass(frozen=True)
class Outcome:
    faults: Counter[str]
    traffic: Counter[str]
    violations: list[Violation]


def play(
    folder: Path,
    seed: int,
    fault_count: int,
    weights: Weights = WEIGHTS,
    workers: int = 2,
    planted_bug: str | None = None,
) -> Outcome:
    """Every kind comes at least once. The seed also picks the rotation scheme."""
    chance = random.Random(seed)
    stage = Stage(folder, SCHEMES[scheme_of(seed)], chance, workers)
    stage.server.planted_bug = planted_bug
    history = stage.history
    is_finished = False
    ignoring_warnings = warnings.catch_warnings(action="ignore", category=StreamWarning)
    hurrying = patch.object(backoff, "LONGEST_DELAY", _LONGEST_BACKOFF_SECONDS)
    with ignoring_warnings, hurrying, suppress(Halted), stage.running():
        _inject(stage, fault_count, weights)
        stage.drain()
        is_finished = True
    stage.feed.verify()
    _write_trace(folder / "trace.log", stage)
    # After a halt the witness has not had the rest, so the order cannot be judged.
    violations = judge(history, stage.testimony) if is_finished else history.violations
    return Outcome(Counter(kind for _, kind in stage.injected), _traffic(history), violations)


def _inject(stage: Stage, count: int, weights: Weights) -> None:
    chance = stage.chance
    # A kind that chance leaves out is forced. They fall due in turn, over the whole round.
    due = chance.sample(list(weights), len(weights))
    while (left := count - len(stage.injected)) > 0 or (due and left > -count):
        stage.feed.append(chance.randint(1, 3))
        stage.catch_up(_WITNESS_SLACK)
        [kind] = chance.choices(list(weights), list(weights.values()))
        if due and left <= count * len(due) / (len(weights) + 1) and chance.random() < 0.5:
            kind = due[0]
        kind(stage)
        done = {name for _, name in stage.injected}
        due = [kind for kind in due if kind.__name__ not in done]
        time.sleep(_STEP_SECONDS)


def scheme_of(seed: int) -> str:
    return list(SCHEMES)[seed % len(SCHEMES)]


def _traffic(history: History) -> Counter[str]:
    readings = history.readings
    return Counter(
        {
            "records written": len(history.records),
            "records received": sum(len(reading.names) for reading in readings),
            "claims of complete": sum(len(reading.completions) for reading in readings),
            "losses reported": sum(bool(reading.told_of_loss) for reading in readings),
            "lines glued to a torn one": sum(write.is_glued for write in history.writes),
        }
    )


def _write_trace(path: Path, stage: Stage) -> None:
    events = [(moment, f"fault: {kind}") for moment, kind in stage.injected]
    for write in stage.history.writes:
        what = f"{write.names[0]} to {write.names[-1]}, acknowledged at {write.acknowledged:.3f}"
        events.append((write.began, f"write: {what}{', glued' * write.is_glued}"))
    for reading in stage.history.readings:
        what = f"from {reading.start}: {reading.names[:1]} to {reading.names[-1:]}"
        events.append((reading.asked, f"{reading.reader}: {what}, warned of {reading.warnings}"))
    path.write_text("".join(f"{moment:.3f} {what}\n" for moment, what in sorted(events)))
