"""Usage is kept in the store or, without one, in memory."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Protocol

COUNTS = ("requests", "records", "bytes")


class UsageRow(NamedTuple):
    user: str
    dataset: str
    day: str
    requests: int
    records: int
    bytes: int


class UsageUpdate(NamedTuple):
    """This is usage to add. Its writer repeats it, under one number, until it is surely saved."""

    writer: str
    number: int
    rows: Sequence[UsageRow]


class Totals(NamedTuple):
    revision: int
    bytes: dict[str, int]  # of each user whose month has changed


class Ledger(Protocol):
    def save(self, update: UsageUpdate | None, month: str, since: int) -> Totals:
        """Adds the update once, and returns the month's totals that changed after a revision."""

    def usage(self, month: str, user: str | None) -> list[UsageRow]:
        """Returns one user's rows, or all."""


class MemoryLedger:
    """It keeps the last two months that had any use, until the process ends."""

    def __init__(self) -> None:
        self._days: dict[str, dict[tuple[str, str, str], list[int]]] = {}
        self._bytes: dict[str, Counter[str]] = {}

    def save(self, update: UsageUpdate | None, month: str, since: int) -> Totals:
        rows = update.rows if update else ()
        for row in rows:
            counts = self._days.setdefault(row.day[:7], {}).setdefault(row[:3], [0, 0, 0])
            counts[:] = map(sum, zip(counts, row[3:], strict=True))
            self._bytes.setdefault(row.day[:7], Counter())[row.user] += row.bytes
        for old in sorted(self._days)[:-2]:
            del self._days[old], self._bytes[old]
        totals = self._bytes.get(month, Counter())
        return Totals(0, {row.user: totals[row.user] for row in rows})

    def usage(self, month: str, user: str | None) -> list[UsageRow]:
        days = list(self._days.get(month, {}).items())
        return sorted(
            UsageRow._make((*at, *counts)) for at, counts in days if user in (None, at[0])
        )
