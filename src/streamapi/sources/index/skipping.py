"""Reads a file with its index at hand, stepping over blocks that a stream cannot use."""

import bisect
import math
from collections.abc import Sequence

import orjson

from streamapi import _native
from streamapi.sources.base import Chunk, Hints, PendingChunk
from streamapi.sources.cursor import Space
from streamapi.sources.files.datafile import DataFile, Scanner
from streamapi.sources.files.handle import Handle
from streamapi.sources.index import sites
from streamapi.sources.index.build import is_outlined
from streamapi.sources.index.file_index import ROW, FileIndex
from streamapi.sources.variants.seeking import indexes_beside

_NO_HINTS = Hints()


def scan(file: DataFile, handle: Handle, address: int, hints: Hints) -> Scanner:
    """Does as DataFile.scan, with the help of the block index or the sites cache."""
    scanner = file.scan(handle, address, hints)
    index = FileIndex.load(file) if hints != _NO_HINTS and is_outlined(file.settings) else None
    if not index or not index.describes(handle, may_grow=_may_grow(file)):
        return sites.scan(file, handle, address, hints, scanner)
    if file.space == Space.VIRTUAL and indexes_beside(handle):
        return scanner  # It seeks by that index, or warns that it cannot.
    index.mark_used()
    return _SkippingScanner(file, handle, hints, index, scanner)


def _may_grow(file: DataFile) -> bool:
    return file.settings.live and not file.compression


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
        self, file: DataFile, handle: Handle, hints: Hints, index: FileIndex, scanner: Scanner
    ) -> None:
        self._file = file
        self._handle = handle
        self._hints = hints
        self._index = index
        self._scanner = scanner
        self.skip_to = scanner.skip_to
        self._probe: _native.KeyProbe | _Regions | None = None
        if hints.regions is not None:
            self._probe = _Regions(hints.regions)
        elif hints.keys is not None:
            self._probe = _native.KeyProbe(list(hints.keys))
        self._wanted_until = scanner.address  # no need to ask the index before here
        self._is_spent = False

    @property
    def address(self) -> int:
        return self._scanner.address

    def next(self, size: int, *, is_final: bool) -> PendingChunk | None:
        if not self._is_spent and self.address >= self._wanted_until and (move := self._skip()):
            return lambda: move
        if self.address < self._wanted_until:
            size = min(size, self._wanted_until - self.address)
        elif self._is_at_known_end():
            return None
        return self._scanner.next(size, is_final=is_final)

    def _is_at_known_end(self) -> bool:
        """A compressed file need not be sought through, only to find that it ends there."""
        index = self._index
        return (
            self._file.compression is not None
            and index.coverage.ends_cleanly
            and self.address == index[len(index) - 1].end
            and index.describes(self._handle, may_grow=False)
        )

    def _skip(self) -> Chunk | None:
        """Returns the move to the next block worth reading, unless this is one."""
        index = self._index
        here = bisect.bisect(range(len(index)), self.address, key=lambda at: index[at].end)
        wanted = self._first_wanted(here)
        if wanted < len(index):
            self._wanted_until = index[wanted].end
        else:
            self._is_spent = True
        if wanted == here:
            return None
        if not index.describes(self._handle, may_grow=_may_grow(self._file)):
            self._is_spent = True
            return None
        last_skipped = index[wanted - 1]
        self._scanner.skip_to(last_skipped.end)
        progress = min(1, last_skipped.stored_end / max(1, self._handle.size()))
        return Chunk(self._file.name, self._file.position(last_skipped.end), progress=progress)

    def _first_wanted(self, start: int) -> int:
        index, probe, since, until = self._index, self._probe, self._hints.since, self._hints.until
        is_timed = since is not None or until is not None
        since, until = -math.inf if since is None else since, math.inf if until is None else until
        rows = ROW.iter_unpack(memoryview(index.rows)[start * ROW.size :])
        for number, (_, _, earliest, latest, may_warn, offset, size, crc) in enumerate(rows, start):
            if may_warn:
                return number
            if is_timed and (latest < since or earliest > until):
                continue
            if not probe or not (detail := index.detail(offset, size, crc)):
                return number
            if probe.may_be_in(detail):
                return number
        return len(index)
