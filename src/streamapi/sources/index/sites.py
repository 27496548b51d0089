"""The sites cache keeps a cohort's lines without their calls, and their addresses in the file.

It is an index like the block index's, whose details are the lines and their places, as
native/parsers/vcf/sites.hpp describes them:

    size of the next part: 4 | lines, in zstd | places, in zstd

It ends before the first thing that the file's scanner reports, and that scanner takes over there,
or wherever the cache is found stale or damaged.
"""

import bisect
import functools
from collections.abc import Iterator, Sequence

from streamapi import _native
from streamapi.errors import StreamError
from streamapi.sources import cache
from streamapi.sources.base import Chunk, Hints, PendingChunk
from streamapi.sources.cursor import Space
from streamapi.sources.files.datafile import DataFile, Scanner
from streamapi.sources.files.handle import Handle
from streamapi.sources.index import build
from streamapi.sources.index.access_points import Progress
from streamapi.sources.index.file_index import Coverage, Draft, FileIndex, Row, index_name
from streamapi.sources.index.fingerprint import Fingerprint
from streamapi.sources.storage import StorageError
from streamapi.sources.variants.vcf_file import VcfFile
from streamapi.sources.zstd import zstd

# With fewer, the calls are too little of a line to be worth a copy of the rest.
LEAST_SAMPLES = 32
ROW_BYTES = 128 << 10  # of lines, at least
_LEVEL = 6
# Raise it when the layout changes, or what the core makes of a line.
_VERSION = 1


def is_wanted(file: DataFile) -> bool:
    return (
        isinstance(file, VcfFile)
        and file.settings.index
        and len(file.header.samples) >= LEAST_SAMPLES
    )


def cache_name(file: DataFile) -> str:
    return cache.cache_name("sites", _VERSION, index_name(file))


def update(file: DataFile, handle: Handle, progress: Progress) -> None:
    """Raises OSError if the cache cannot be written, and BlockingIOError if another is at it."""
    index = FileIndex.named(name := cache_name(file))
    if index is not None and build.is_current(index, handle):
        index.mark_used()
        return
    with cache.drafting(name) as output:
        draft, stamp = Draft(name, output), handle.stamp()
        build.let_tick_pass(handle, stamp)
        ends_cleanly = _copy_sites(file, handle, draft, progress)
        draft.finish(Coverage(stamp, Fingerprint(), is_finished=True, ends_cleanly=ends_cleanly))


def _copy_sites(file: DataFile, handle: Handle, draft: Draft, progress: Progress) -> bool:
    """Returns whether it reached the end of the file."""
    address, share, ends_cleanly = file.first_address, 0.0, True
    lines, places = bytearray(), bytearray()

    def add_row() -> None:
        packed = zstd.compress(lines, _LEVEL)
        detail = len(packed).to_bytes(4, "little") + packed + zstd.compress(places, _LEVEL)
        draft.add(Row(address, round(share * file.size), 0, 0, False, 0, 0, 0), detail)
        lines.clear()
        places.clear()

    for chunk in _plain_chunks(file, handle):
        if chunk is None:
            ends_cleanly = False
        elif chunk.block and chunk.end:
            more = _native.abridge(chunk.block, address, file.limits.line_bytes)
            lines += more[0]
            places += more[1]
            address, share = chunk.end.address, chunk.progress or share
        if len(lines) >= ROW_BYTES:
            add_row()
        progress(share)
    if lines:
        add_row()
    return ends_cleanly


def _plain_chunks(file: DataFile, handle: Handle) -> Iterator[Chunk | None]:
    """Ends with None at a warning or a fault, which a stream must meet for itself."""
    try:
        scanner = file.scan(handle, file.first_address, Hints())
        while pending := scanner.next(build.BLOCK_BYTES, is_final=True):
            if (chunk := pending()).fault or chunk.warnings:
                break
            yield chunk
        else:
            return
    except StorageError:
        raise
    except StreamError:
        pass
    yield None


def scan(file: DataFile, handle: Handle, address: int, hints: Hints, rest: Scanner) -> Scanner:
    """Puts the cache, if it will do, before `rest`: the file's own scanner, at `address`."""
    # A region is sought by an index, which also decides what malformed lines it meets.
    if hints.regions is not None or not is_wanted(file):
        return rest
    if hints.needs is None or hints.needs(["calls"]):
        return rest
    index = FileIndex.named(cache_name(file))
    if not index or not index.describes(handle, may_grow=False):
        return rest
    assert isinstance(file, VcfFile)
    index.mark_used()
    return _SitesScanner(file, handle, index, address, rest)


def _unpack(address: int, detail: bytes) -> tuple[int, bytes, bytes]:
    middle = 4 + int.from_bytes(detail[:4], "little")
    return address, zstd.decompress(detail[4:middle]), zstd.decompress(detail[middle:])


class _SitesScanner:
    def __init__(
        self, file: VcfFile, handle: Handle, index: FileIndex, address: int, rest: Scanner
    ) -> None:
        assert isinstance(file.parser, _native.VcfParser)
        self._file, self._handle, self._index, self._rest = file, handle, index, rest
        self._parser = file.parser.abridged()
        self._start = self._address = address
        self._is_spent = False

    @property
    def address(self) -> int:
        return self._rest.address if self._is_spent else self._address

    def skip_to(self, address: int) -> None:
        self._address = address
        if self._is_spent:
            self._rest.skip_to(address)

    def next(self, size: int, *, is_final: bool) -> PendingChunk | None:
        if not self._is_spent:
            if self._index.describes(self._handle, may_grow=False):
                if pending := self._cut(size):
                    return pending
                if self._is_at_known_end():
                    return None
            if self._address != self._start:
                self._rest.skip_to(self._address)
            self._is_spent = True
        return self._rest.next(size, is_final=is_final)

    def _is_at_known_end(self) -> bool:
        """A gzip or zstd file need not be sought through, only to find that it ends there."""
        index, file = self._index, self._file
        is_slow_to_seek = file.compression is not None and file.space == Space.BYTES
        is_at_end = self._address == index[len(index) - 1].end
        return is_slow_to_seek and is_at_end and index.coverage.ends_cleanly

    def _cut(self, size: int) -> PendingChunk | None:
        """Returns None where the cache ends or is damaged, or has no line that starts here."""
        index, begin = self._index, self._address
        first = bisect.bisect(range(len(index)), begin, key=lambda at: index[at].end)
        row_begin = address = index[first - 1].end if first else self._file.first_address
        details: list[tuple[int, bytes]] = []
        for number in range(first, len(index)):
            if (detail := index.detail(*(row := index[number])[-3:])) is None:
                break
            size -= zstd.get_frame_info(detail[4:]).decompressed_size or 0
            if details and size < 0:
                break
            details.append((address, detail))
            address, stored_end = row.end, row.stored_end
        if not details:
            return None
        pending: PendingChunk = functools.partial(self._load, details, address, stored_end)
        if begin != row_begin:
            chunk = pending()
            block = chunk.block
            assert block
            offset = block.offset_after(begin)
            if offset == 0 or block.address_after(offset) != begin:
                return None
            chunk.block = block.slice(offset, block.end)
            pending = lambda: chunk  # noqa: E731
        self._address = address
        return pending

    def _load(self, details: Sequence[tuple[int, bytes]], end: int, stored_end: int) -> Chunk:
        file, position = self._file, self._file.position(end)
        stretches = [_unpack(*each) for each in details]
        block = _native.join_sites(stretches, self._parser, position.prefix)
        return Chunk(file.name, position, block, (), stored_end / file.size, file.describe)
