"""Keeps the access points of a gzip or zstd file, as a file in the cache folder.

    each point's window, deflated | a row for each point | size of the rows | CRC-32 of the rows

Decompression can start at an access point. In zstd that is the start of a frame. In gzip it is
the start of a deflate block, given the window of 32 KiB of content before it. A seek reads one
window, so it costs the same in a file of any size.
"""

import bisect
import struct
from collections.abc import Iterable
from typing import NamedTuple

from zlib_ng import zlib_ng

from streamapi.errors import StreamError
from streamapi.sources import cache
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.stored_text import DECODING_FAULTS
from streamapi.sources.storage.disk import DiskFile

SPACING = 1 << 20  # the least content between two points
_VERSION = 1
_ROW = struct.Struct("<QQBQI")
_TRAILER = struct.Struct("<QI")
_ENDING_BYTES = 64
_DAMAGE: tuple[type[Exception], ...] = (StreamError, *DECODING_FAULTS)


class AccessPoint(NamedTuple):
    address: int  # in the content
    offset: int  # in the file as it is stored
    bits: int = 0  # how many bits of the byte before the offset belong to the block
    window: bytes = b""


def index_name(handle: Handle) -> str:
    """The name survives a rename of the file. The last bytes hold the content's checksum."""
    stamp = handle.stamp()
    is_pinned = handle.storage.is_remote
    ending = b"" if is_pinned else handle.read(max(0, stamp.size - _ENDING_BYTES), _ENDING_BYTES)
    facts = (stamp.inode[1], stamp.size, stamp.modified_ns, ending.hex())
    return cache.cache_name("access points", _VERSION, *facts)


def write_index(name: str, points: Iterable[AccessPoint]) -> None:
    with cache.drafting(name) as output:
        rows = bytearray()
        for address, offset, bits, window in points:
            packed = zlib_ng.compress(window, 2)
            rows += _ROW.pack(address, offset, bits, output.tell(), len(packed))
            output.write(packed)
        output.write(rows + _TRAILER.pack(len(rows), zlib_ng.crc32(name.encode() + rows)))


class SeekIndex:
    def __init__(self, file: DiskFile, rows: bytes) -> None:
        self._file = file
        self._rows = rows

    @classmethod
    def load(cls, name: str) -> "SeekIndex | None":
        """Returns None if there is none, or it is damaged."""
        if (file := cache.open_cached(name)) is None:
            return None
        try:
            end = file.stamp().size - _TRAILER.size
            size, crc = _TRAILER.unpack(file.read(max(0, end), _TRAILER.size))
            rows = file.read(end - size, size) if size <= end else b""
        except (StreamError, struct.error):
            return None
        if zlib_ng.crc32(name.encode() + rows) != crc:
            return None
        cache.mark_used(file)
        return cls(file, rows)

    def last_between(self, floor: int, address: int) -> AccessPoint | None:
        """Returns the last point that is after `floor` and not after `address`."""
        numbers = range(len(self._rows) // _ROW.size)
        count = bisect.bisect(numbers, address, key=lambda number: self._row(number)[0])
        if not count or (row := self._row(count - 1))[0] <= floor:
            return None
        try:
            return AccessPoint(
                row[0], row[1], row[2], zlib_ng.decompress(self._file.read(*row[3:]))
            )
        except _DAMAGE:
            return None

    def _row(self, number: int) -> tuple[int, ...]:
        return _ROW.unpack_from(self._rows, number * _ROW.size)
