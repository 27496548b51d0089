"""A snapshot is a dataset's files at one moment, in order."""

import bisect
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from streamapi.errors import StreamError
from streamapi.sources.base import Layout
from streamapi.sources.cursor import Position, Space, make_prefix
from streamapi.sources.files.stored import StoredFile, reach

_PAGE_ENTRIES = 256
_key = attrgetter("key")
_NO_LAYOUT = Layout((), is_exhaustive=False)


class Entry(NamedTuple):
    """Stands for a file that has records, or else a fault."""

    key: str
    stored: StoredFile
    identity: bytes | None
    fault: StreamError | None = None

    def position(self, address: int | None = None) -> Position:
        """The address is by default that of the first record."""
        facts = self.stored.facts
        assert self.identity
        prefix = make_prefix(Space(facts.space), self.identity)
        return Position(prefix, facts.first_address if address is None else address)


def overlaps(times: tuple[float, float], period: tuple[float, float]) -> bool:
    return times[1] >= period[0] and times[0] <= period[1]


class _Page:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.key = entries[0].key
        self.ends = list(itertools.accumulate(entry.stored.stamp.size for entry in entries))

    @functools.cached_property
    def times(self) -> tuple[float, float]:
        earliest, latest = zip(*map(entry_reach, self.entries), strict=True)
        return min(earliest), max(latest)


def entry_reach(entry: Entry) -> tuple[float, float]:
    return (-math.inf, math.inf) if entry.fault else reach(entry.stored)


class Entries:
    """This sorted sequence is immutable. It is kept in pages, which its next version shares."""

    def __init__(self, pages: Sequence[_Page] = ()) -> None:
        self._pages = pages
        self._starts = [0, *itertools.accumulate(page.ends[-1] for page in pages)]

    def changed(self, removed: Iterable[str], added: Iterable[Entry]) -> "Entries":
        edits: dict[int, dict[str, Entry | None]] = {}
        for key, entry in [*((key, None) for key in removed), *((e.key, e) for e in added)]:
            edits.setdefault(self._page_of(key), {})[key] = entry
        pages = list(self._pages)
        for number in sorted(edits, reverse=True):
            old = self._pages[number].entries if self._pages else ()
            merged = {entry.key: entry for entry in old} | edits[number]
            entries = sorted(filter(None, merged.values()), key=_key)
            size = _PAGE_ENTRIES if len(entries) > 2 * _PAGE_ENTRIES else 2 * _PAGE_ENTRIES
            cuts = range(0, len(entries), size)
            pages[number : number + 1] = [_Page(entries[cut : cut + size]) for cut in cuts]
        return Entries(pages)

    def _page_of(self, key: str) -> int:
        return max(0, bisect.bisect(self._pages, key, key=_key) - 1)

    def _place(self, key: str) -> tuple[int, int]:
        """Returns a page's number, and how many of its entries come no later than the key."""
        number = self._page_of(key)
        return number, bisect.bisect(self._pages[number].entries, key, key=_key)

    def __iter__(self) -> Iterator[Entry]:
        return itertools.chain.from_iterable(page.entries for page in self._pages)

    def get(self, key: str) -> Entry | None:
        if not self._pages:
            return None
        number, count = self._place(key)
        entry = self._pages[number].entries[count - 1]
        return entry if entry.key == key else None

    def after(self, key: str, period: tuple[float, float] | None = None) -> Iterator[Entry]:
        """With a period, it leaves out the files that are known to have nothing in it."""
        first, count = self._place(key) if self._pages else (0, 0)
        for number in range(first, len(self._pages)):
            page = self._pages[number]
            if period is None or overlaps(page.times, period):
                for at in range(count, len(page.entries)):
                    if period is None or overlaps(entry_reach(page.entries[at]), period):
                        yield page.entries[at]
            count = 0

    def before(self, key: str | None = None) -> Iterator[Entry]:
        """Goes backwards, by default from the end."""
        last = len(self._pages) - 1 if key is None or not self._pages else self._page_of(key)
        for number in range(last, -1, -1):
            for entry in reversed(self._pages[number].entries):
                if key is None or entry.key < key:
                    yield entry

    def share(self, entry: Entry) -> tuple[float, float]:
        """Returns the progress at which a file starts, and how much of the whole it spans."""
        number, count = self._place(entry.key)
        size, total = entry.stored.stamp.size, max(1, self._starts[-1])
        end = self._starts[number] + self._pages[number].ends[count - 1]
        return (end - size) / total, size / total


@dataclass(slots=True, eq=False)
class Diff:
    """Says what changed from one snapshot to the next. A reader holds the last that it has seen."""

    # Each file as it was and as it is; one that has come or gone has None for either.
    changes: Sequence[tuple[Entry | None, Entry | None]] = ()
    # By the key of each file that went after its writer had left it, the entry that followed it.
    successors: Mapping[str, Entry] = field(default_factory=dict)
    next: "Diff | None" = None


class Departure(NamedTuple):
    """Says where a file ended and which came next, if it was removed after its writer left."""

    end: int | None  # That of a compressed file may be unknown.
    successor: bytes


@dataclass(frozen=True)
class Snapshot:
    entries: Entries = field(default_factory=Entries)
    keys: Mapping[bytes, str] = field(default_factory=dict)  # by identity
    heirs: Mapping[bytes, bytes] = field(default_factory=dict)
    layout: Layout = _NO_LAYOUT
    fault: StreamError | None = None  # of the whole dataset
    missing: str | None = None  # a pattern that should match something and does not
    diff: Diff = field(default_factory=Diff)

    def find(self, identity: bytes | None) -> Entry | None:
        while identity is not None and identity not in self.keys:
            identity = self.heirs.get(identity)
        return None if identity is None else self.entries.get(self.keys[identity])

    @property
    def last(self) -> Entry | None:
        """This is the newest file that can be read."""
        return next((entry for entry in self.entries.before() if not entry.fault), None)


def has_grown(old: Entry, new: Entry) -> bool:
    was, now = old.stored, new.stored
    is_comparable = was.stamp.inode == now.stamp.inode or not (
        was.facts.is_compressed or now.facts.is_compressed
    )
    return is_comparable and now.stamp.size > was.stamp.size
