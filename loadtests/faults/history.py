"""What the writers did and what the readers got. Moments are those of one monotonic clock."""

import math
from dataclasses import dataclass, field
from time import monotonic
from typing import Literal, NamedTuple

from loadtests.faults.terms import Record, Terms


class Violation(NamedTuple):
    kind: str
    who: str
    detail: str


@dataclass
class Write:
    """A publisher's batch, or the lines of one append by the outside writer."""

    names: list[str]
    began: float
    acknowledged: float = math.inf
    # The outside writer's first line landed on a torn one, so it may be skipped with a warning.
    is_glued: bool = False


class Completion(NamedTuple):
    """The server said that nothing more was there, once `count` records had come."""

    asked: float
    count: int


@dataclass
class Reading:
    """One stream, over however many connections. `start` may also be a Firehose `pitr`."""

    reader: str
    terms: Terms
    start: Literal["beginning", "now", "last"] | int = "beginning"
    asked: float = field(default_factory=monotonic)
    answered: float = math.inf
    names: list[str] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)
    completions: list[Completion] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    told_of_loss: float | None = None

    def take(self, name: str, moment: float) -> None:
        self.arrivals.append(moment)
        self.names.append(name)


@dataclass
class History:
    """Threads only add to it, and it is judged once they have ended."""

    records: dict[str, Record] = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)
    removals: dict[str, float] = field(default_factory=dict)  # when retention took each record
    readings: list[Reading] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)  # those that were plain at once

    def begin_write(self, records: list[Record]) -> Write:
        self.records.update((record["n"], record) for record in records)
        self.writes.append(write := Write([record["n"] for record in records], monotonic()))
        return write

    def report(self, kind: str, who: str, detail: str) -> None:
        self.violations.append(Violation(kind, who, detail))
