"""Judges a history.

Writers race, so only the feed knows their exact order. A *witness* therefore follows every line of
it, and retention waits for that one reader. Its reading must be an order that the writes allow:
each acknowledged write once, each batch in one piece or absent, and no write ahead of one that was
acknowledged before it began. Every other reading must be an unbroken run of that same order, as its
terms leave it. Under `latest`, it may lack a record that a later one of its key replaces.
"""

import functools
import itertools
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator

from loadtests.faults.history import History, Reading, Violation
from loadtests.faults.terms import Record, Terms

Finding = tuple[str, str]


def inspect(history: History, reading: Reading, record: Record) -> bool:
    """Judges a record's content as it arrives, so that only its name need be kept."""
    written = history.records.get(record.get("n", ""))
    if written is None:
        kind = "garbled"
    elif not reading.terms.admits(written):
        kind = "leak"
    elif time.time() < int(written["_c"]) + reading.terms.delay:
        kind = "early"
    elif record == (shown := reading.terms.show(written)):
        return True
    else:
        kind = "leak" if record.keys() - shown.keys() else "garbled"
    history.report(kind, reading.reader, f"got {record!s:.400}, written as {written!s:.400}")
    return False


def judge(history: History, witness: Reading) -> list[Violation]:
    model = _Model(history, witness)
    found = [Violation(kind, witness.reader, detail) for kind, detail in model.judge_order()]
    for reading in history.readings:
        findings = model.judge_reading(reading)
        found += [Violation(kind, reading.reader, detail) for kind, detail in findings]
    return list(dict.fromkeys(history.violations + found))


class _Selection:
    """The order, as some terms leave it."""

    def __init__(self, records: Iterable[Record], terms: Terms) -> None:
        self.names: list[str] = []
        self.thinned: dict[str, str] = {}  # what `every` drops, to the one before it in its window
        self.replaced: dict[str, str] = {}  # under `latest`, to the next of its key
        lasts: dict[str, str] = {}
        windows: dict[tuple[str, int], str] = {}
        for record in filter(terms.admits, records):
            if terms.every:
                window = (record["id"], int(record["_c"]) // terms.every)
                earlier, windows[window] = windows.get(window), record["n"]
                if earlier:
                    self.thinned[record["n"]] = earlier
                    continue
            self.names.append(record["n"])
            if terms.query.get("latest") and record["id"] in lasts:
                self.replaced[lasts[record["id"]]] = record["n"]
            lasts[record["id"]] = record["n"]


class _Model:
    def __init__(self, history: History, witness: Reading) -> None:
        self._history, self._witness = history, witness
        self._places = {name: place for place, name in enumerate(dict.fromkeys(witness.names))}
        self._writes = {name: write for write in history.writes for name in write.names}
        self._selections: dict[str, _Selection] = {}

    def judge_order(self) -> Iterator[Finding]:
        skipped = []
        for write in self._history.writes:
            names = write.names
            if write.is_glued and names[0] not in self._places:
                skipped.append(names[0])
                names = names[1:]
            places = [self._places[name] for name in names if name in self._places]
            if names and not places and write.acknowledged < math.inf:
                yield "lost", f"{_some(names)} were acknowledged, and never served"
            elif places and places != [*range(places[0], places[0] + len(names))]:
                yield "torn batch", f"{_some(names)} came at {places!s:.200}"
        if len(skipped) > len(self._witness.warnings):
            yield "lost", f"{_some(skipped)} were skipped, with {self._witness.warnings}"
        latest = None
        for name in self._places:
            write = self._writes[name]
            if latest and write.acknowledged < latest.began:
                yield "order", f"{write.names[0]} came after the later {latest.names[0]}"
            elif not latest or write.began > latest.began:
                latest = write

    def judge_reading(self, reading: Reading) -> Iterator[Finding]:
        if reading.reader not in self._selections:
            records = map(self._history.records.__getitem__, self._places)
            self._selections[reading.reader] = _Selection(records, reading.terms)
        selection = self._selections[reading.reader]
        yield from self._judge_sequence(reading, selection)

        if reading.start == "last":
            yield from self._judge_last(reading, selection.names)

        owed = self._owed(reading, selection.names)
        owed = [name for name in owed if name not in selection.replaced]
        reached = self._reached(reading.names)
        if missing := self._missing(owed, reading.names, reached):
            yield "lost", f"{_some(missing)} were left out of a stream from {reading.start}"
        for asked, count in reading.completions:
            reached_then = self._reached(reading.names[max(0, count - 1) : count])
            unsent = itertools.takewhile(functools.partial(self._is_past, reached_then), owed[::-1])
            latest = asked - reading.terms.delay
            if due := [name for name in unsent if self._writes[name].acknowledged < latest]:
                yield "false complete", f"asked at {asked:.3f}, it ended without {_some(due[::-1])}"
        if (told := reading.told_of_loss) and not self._was_overtaken(reached, told):
            yield "false alarm", f"told of a loss at {told:.3f}, after {reading.names[-1:]}"

    def _judge_sequence(self, reading: Reading, selection: _Selection) -> Iterator[Finding]:
        names = reading.names
        if repeats := [name for name, count in Counter(names).items() if count > 1]:
            yield "repeat", f"{_some(repeats)} came more than once"
        if strays := [name for name in names if name not in self._places]:
            yield "disagreement", f"{_some(strays)} came, which the witness never got"
        known = [name for name in dict.fromkeys(names) if name in self._places]
        for one, other in itertools.pairwise(known):
            if self._places[one] > self._places[other]:
                yield "order", f"{one} came before {other}"
        floor = reading.asked if reading.start == "now" else -math.inf
        if old := [name for name in known if self._writes[name].acknowledged < floor]:
            yield "repeat", f"{_some(old)} came from before `now`"
        nexts = ((name, selection.replaced.get(name)) for name in known)
        if stale := [n for n, by in nexts if by and self._writes[by].acknowledged < reading.asked]:
            yield "stale", f"{_some(stale)} came, though replaced before the request"
        # Once retention has taken the first of a window, the next is the first.
        for name, arrival in zip(names, reading.arrivals, strict=True):
            if (earlier := selection.thinned.get(name)) and not self._is_gone(earlier, arrival):
                yield "leak", f"{name} came, though {earlier} is in its window"

    def _judge_last(self, reading: Reading, names: list[str]) -> Iterator[Finding]:
        if not reading.names or reading.names[0] not in names:
            return
        count, at = reading.terms.query["last"], names.index(reading.names[0])
        writes = [self._writes[name] for name in names[at:]]
        if sum(write.acknowledged < reading.asked for write in writes) > count:
            yield "repeat", f"{names[at]} came, which was not among the last {count}"
        is_short = sum(write.began < reading.answered for write in writes) < count
        if is_short and at and not self._is_gone(names[at - 1], reading.answered):
            yield "lost", f"{names[at - 1]} was among the last {count}"

    def _owed(self, reading: Reading, names: list[str]) -> list[str]:
        """All from the first record that the stream had to send, or did."""
        first = reading.names[0] if reading.names else None

        # Until a record is due, a delayed stream's cursor is tied to no file.
        pinned = min(reading.arrivals, default=math.inf) if reading.terms.delay else 0

        def opens(name: str) -> bool:
            if first in self._places and self._places[name] >= self._places[first]:
                return True
            if reading.start in ("now", "last"):
                return self._writes[name].began > reading.answered
            if self._is_gone(name, max(pinned, reading.answered)):
                return False
            moment = int(self._history.records[name]["_c"])
            return reading.start == "beginning" or moment >= reading.start

        return list(itertools.dropwhile(lambda name: not opens(name), names))

    def _missing(self, owed: list[str], names: list[str], reached: int) -> list[str]:
        got = set(names)
        return [name for name in owed if name not in got and not self._is_past(reached, name)]

    def _reached(self, names: list[str]) -> int:
        return max((self._places.get(name, -1) for name in names), default=-1)

    def _is_past(self, place: int, name: str) -> bool:
        return self._places[name] > place

    def _is_gone(self, name: str, moment: float) -> bool:
        return self._history.removals.get(name, math.inf) < moment

    def _was_overtaken(self, reached: int, moment: float) -> bool:
        """Whether retention had taken the reader's last record, or a later one."""
        gone = [name for name in self._history.removals if self._is_gone(name, moment)]
        return bool(gone) and self._reached(gone) >= reached


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) < 4 else f"{names[0]} to {names[-1]} ({len(names)})"
