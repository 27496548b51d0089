"""Keeps one data file's index, as a file in the user's cache folder.

    each block's detail | a row for each block | coverage, as JSON | sizes of those two | CRC-32

A detail is the block's key filter or its contigs' ranges. The last CRC covers the rows and the
coverage, and a row holds the CRC of its detail.
"""

import struct
from typing import BinaryIO, NamedTuple

import orjson
from zlib_ng import zlib_ng

from streamapi.errors import StreamError
from streamapi.sources import cache
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.index.fingerprint import Fingerprint
from streamapi.sources.storage import Stamp
from streamapi.sources.storage.disk import DiskFile

# Raise it when this layout changes, or what the core makes of a line, a time or a key.
_VERSION = 3
# Any other setting, also a future one, may shape an index.
_IRRELEVANT = {"path", "live", "index", "sources", "topic", "throttle", "max_lateness", "types"}
_IRRELEVANT |= {"required", "validate_level", "roll_bytes", "storage", "where", "on_bad_file"}
# Who may be shared shapes none either. These count as unset, so a withdrawal rebuilds nothing.
_UNSET = {"withdrawn": (), "families": None}
_WINDOW_BYTES = 256 << 10
_TRAILER = struct.Struct("<QII")
ROW = struct.Struct("<QQdd?QII")


class Row(NamedTuple):
    end: int  # the address after the block, which begins where the one before ends
    stored_end: int  # about how far that is into the file as stored, for progress
    earliest: float
    latest: float
    may_warn: bool
    detail_offset: int
    detail_size: int
    detail_crc: int


class Coverage(NamedTuple):
    stamp: Stamp  # of the data file, before it was read
    fingerprint: Fingerprint
    is_finished: bool  # there is no more to index until the file changes
    ends_cleanly: bool  # and no warning or fault follows the last block


def index_name(file: DataFile) -> str:
    """The name survives a rename of the file, and gives away nothing of its content."""
    return cache.cache_name(
        _VERSION,
        file.inode[1],
        file.position(file.first_address).cursor,
        file.settings.model_dump(mode="json", exclude=_IRRELEVANT) | _UNSET,
        file.settings.trusts_last_line,
        file.limits.line_bytes,
        int(file.parser.date_order),
    )


class FileIndex:
    def __init__(self, handle: DiskFile, rows: bytes, coverage: Coverage) -> None:
        self.coverage = coverage
        self.rows = rows
        self._handle = handle
        self._window_offset, self._window = 0, b""

    @classmethod
    def load(cls, file: DataFile) -> "FileIndex | None":
        return cls.named(index_name(file))

    @classmethod
    def named(cls, name: str) -> "FileIndex | None":
        """Returns None if there is none, or it is damaged or somebody else's."""
        if (handle := cache.open_cached(name)) is None:
            return None
        try:
            if (end := handle.stamp().size - _TRAILER.size) < 0:
                return None
            rows_size, coverage_size, crc = _TRAILER.unpack(handle.read(end, _TRAILER.size))
            if rows_size + coverage_size > end:
                return None
            body = handle.read(end - rows_size - coverage_size, rows_size + coverage_size)
            if _checksum(name, body) != crc:
                return None
            (inode, *stamp), fingerprint, *ending = orjson.loads(body[rows_size:])
        except (StreamError, ValueError, struct.error):
            return None
        coverage = Coverage(Stamp(tuple(inode), *stamp), Fingerprint(*fingerprint), *ending)
        return cls(handle, body[:rows_size], coverage)

    def __len__(self) -> int:
        return len(self.rows) // ROW.size

    def __getitem__(self, number: int) -> Row:
        return Row(*ROW.unpack_from(self.rows, number * ROW.size))

    def detail(self, offset: int, size: int, crc: int) -> bytes | None:
        """Returns None if it is damaged."""
        start = offset - self._window_offset
        if start < 0 or start + size > len(self._window):
            try:
                self._window = self._handle.read(offset, max(size, _WINDOW_BYTES))
            except StreamError:
                return None
            self._window_offset, start = offset, 0
        detail = self._window[start : start + size]
        return detail if zlib_ng.crc32(detail) == crc else None

    def describes(self, handle: Handle, *, may_grow: bool) -> bool:
        """Says whether the data is as it was, as far as the index reaches."""
        stamp = handle.stamp()
        # A device's number may change when the machine restarts.
        if stamp[1:] == self.coverage.stamp[1:]:
            return True
        has_grown = may_grow and stamp.size > self.coverage.stamp.size
        return has_grown and self.coverage.fingerprint.samples_match(handle)

    def mark_used(self) -> None:
        cache.mark_used(self._handle)


def _checksum(name: str, body: bytes) -> int:
    """Covers the name, so that one index cannot stand in for another."""
    return zlib_ng.crc32(body, zlib_ng.crc32(name.encode()))


class Draft:
    """Writes an index, a row at a time."""

    def __init__(self, name: str, output: BinaryIO) -> None:
        self._name = name
        self._output = output
        self._rows = bytearray()

    def add(self, row: Row, detail: bytes) -> None:
        place = (self._output.tell(), len(detail), zlib_ng.crc32(detail))
        self._rows += ROW.pack(*row[:-3], *place)
        self._output.write(detail)

    def finish(self, coverage: Coverage) -> None:
        text = orjson.dumps(coverage, default=tuple)
        body = bytes(self._rows) + text
        crc = _checksum(self._name, body)
        self._output.write(body + _TRAILER.pack(len(self._rows), len(text), crc))
