"""Reads a file with its index at hand, stepping over blocks that a stream cannot use."""

import bisect
import math
from collections.abc import Sequence

import orjson

from streamapi import _native
from streamapi.sources.base import Chunk, Hints, Piece
from streamapi.sources.cursor import Space
from streamapi.sources.files.datafile import DataFile, Scanner
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.plain import PlainScanner
from streamapi.sources.index.build import is_indexed
from streamapi.sources.index.entry import ROW, Entry
from streamapi.sources.tabular.row_scanner import RowScanner
from streamapi.sources.variants.seeking import lying_beside


def scan(file: DataFile, handle: Handle, address: int, hints: Hints) -> Scanner:
    """As DataFile.scan."""
    scanner = file.scan(handle, address, hints)
    if hints == Hints() or not is_indexed(file.settings):
        return scanner
    if file.space == Space.VIRTUAL and lying_beside(handle):
        return scanner  # It seeks by that index, or warns that it cannot.
    entry = Entry.load(file)
    if not entry or not entry.describes(handle, may_grow=file.settings.live):
        return scanner
    entry.mark_used()
    return _SkippingScanner(file, handle, hints, entry, scanner, address)


class _Regions:
    def __init__(self, regions: Sequence[tuple[str, int, int]]) -> None:
        # For each contig its regions' starts, ascending, and the furthest end up to each.
        self._by_contig: dict[str, tuple[list[int], list[int]]] = {}
        for contig, first, last in sorted(regions):
            name = contig.encode(errors="surrogateescape").hex()
            starts, reaches = self._by_contig.setdefault(name, ([], []))
            starts.append(first)
            reaches.append(max([last, *reaches[-1:]]))

    def may_be_in(self, detail: bytes) -> bool:
        for contig, (least, most) in orjson.loads(detail).items():
            starts, reaches = self._by_contig.get(contig, ([], []))
            # A variant at position 0, a telomere, counts as at 1.
            if (count := bisect.bisect(starts, max(most, 1))) and reaches[count - 1] >= least:
                return True
        return False


class _SkippingScanner:
    def __init__(
        self,
        file: DataFile,
        handle: Handle,
        hints: Hints,
        entry: Entry,
        scanner: Scanner,
        address: int,
    ) -> None:
        self._file = file
        self._handle = handle
        self._hints = hints
        self._entry = entry
        self._scanner: Scanner | None = scanner  # None after leaving a file that cannot seek
        self._address = address
        self._can_seek = file.can_seek
        self._probe: _native.KeyProbe | _Regions | None = None
        if hints.regions is not None:
            self._probe = _Regions(hints.regions)
        elif hints.keys is not None:
            self._probe = _native.KeyProbe(list(hints.keys))
        self._wanted_until = address  # no need to ask the index before here
        self._is_spent = not (self._can_seek or entry.head.ends_cleanly)

    def next(self, size: int, *, is_final: bool) -> Piece | None:
        if self._scanner is None:
            if self._handle.stamp() == self._entry.head.stamp:
                return None
            self._scanner = self._file.scan(self._handle, self._address, self._hints)
        if not self._is_spent and self._address >= self._wanted_until and (move := self._skip()):
            return lambda: move
        if self._skipper() and self._address < self._wanted_until:
            size = min(size, self._wanted_until - self._address)
        piece = self._scanner.next(size, is_final=is_final)
        if piece is None or self._is_spent:
            return piece
        if isinstance(self._scanner, PlainScanner):
            self._address = self._scanner.address
            return piece
        # Others say how far they have come only through what they give.
        chunk = piece()
        self._address = chunk.end.address if chunk.end else self._address
        return lambda: chunk

    def _skipper(self) -> PlainScanner | RowScanner | None:
        """The scanner, if it can be moved without checking the address again."""
        scanner = self._scanner
        if self._can_seek and isinstance(scanner, PlainScanner | RowScanner):
            return scanner
        return None

    def _skip(self) -> Chunk | None:
        """The move to the next block worth reading, unless this is one."""
        entry = self._entry
        here = bisect.bisect(range(len(entry)), self._address, key=lambda at: entry[at].end)
        wanted = self._first_wanted(here)
        if wanted < len(entry):
            self._wanted_until = entry[wanted].end
            if wanted == here or not self._can_seek:
                return None
        else:
            self._is_spent = True
        may_grow = self._file.settings.live and self._can_seek
        if wanted == here or not entry.describes(self._handle, may_grow=may_grow):
            self._is_spent = True
            return None
        last_skipped = entry[wanted - 1]
        self._address = last_skipped.end
        if skipper := self._skipper():
            skipper.skip_to(self._address)
        elif self._can_seek:
            self._scanner = self._file.scan(self._handle, self._address, self._hints)
        else:
            self._scanner = None
        progress = min(1, last_skipped.stored_end / max(1, self._handle.size()))
        return Chunk(self._file.name, self._file.position(self._address), progress=progress)

    def _first_wanted(self, start: int) -> int:
        entry, probe, since, until = self._entry, self._probe, self._hints.since, self._hints.until
        is_timed = since is not None or until is not None
        since, until = -math.inf if since is None else since, math.inf if until is None else until
        rows = ROW.iter_unpack(memoryview(entry.rows)[start * ROW.size :])
        for number, (_, _, earliest, latest, may_warn, offset, size, crc) in enumerate(rows, start):
            if may_warn:
                return number
            if is_timed and (latest < since or earliest > until):
                continue
            if not probe or not (detail := entry.detail(offset, size, crc)):
                return number
            if probe.may_be_in(detail):
                return number
        return len(entry)
