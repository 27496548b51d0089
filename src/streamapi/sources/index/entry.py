"""One data file's index, as a file in the user's cache folder.

    each block's detail | a row for each block | head, as JSON | sizes of rows and head | CRC-32

A detail is the block's key filter or its contigs' ranges. The last CRC covers the rows and the
head, and a row holds the CRC of its detail. An entry is written beside its place and renamed in,
so a reader sees all of one version.
"""

import contextlib
import fcntl
import hashlib
import os
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import orjson
import platformdirs
from zlib_ng import zlib_ng

from streamapi.errors import StreamError
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.index.fingerprint import Fingerprint
from streamapi.sources.storage import Stamp
from streamapi.sources.storage.disk import DiskFile

# Raise it when this layout changes, or what the core makes of a line, a time or a key.
_VERSION = 2
# Any other setting, also a future one, may shape an index.
_IRRELEVANT = {"path", "live", "index", "sources", "topic", "throttle", "max_lateness", "types"}
_IRRELEVANT |= {"required", "validate_level", "roll_bytes"}
_UNUSED_SECONDS = 30 * 86400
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


class Head(NamedTuple):
    stamp: Stamp  # of the data file, before it was read
    fingerprint: Fingerprint
    is_finished: bool  # there is no more to index until the file changes
    ends_cleanly: bool  # and no warning or fault follows the last block


def cache_folder() -> Path:
    return platformdirs.user_cache_path("streamapi") / "index"


def entry_path(file: DataFile) -> Path:
    """The name survives a rename of the file, and gives away nothing of its content."""
    shape = [
        _VERSION,
        file.inode[1],
        file.position(file.first_address).cursor,
        file.settings.model_dump(mode="json", exclude=_IRRELEVANT),
        file.settings.trusts_last_line,
        file.settings.is_guarded,
        file.limits.line_bytes,
        int(file.format.date_order),
    ]
    return cache_folder() / hashlib.blake2b(orjson.dumps(shape), digest_size=16).hexdigest()


class Entry:
    def __init__(self, handle: DiskFile, rows: bytes, head: Head) -> None:
        self.head = head
        self.rows = rows
        self._handle = handle
        self._window_offset, self._window = 0, b""

    @classmethod
    def load(cls, file: DataFile) -> "Entry | None":
        """None if there is none, or it is damaged or somebody else's."""
        try:
            handle = DiskFile(str(path := entry_path(file)))
            status = os.fstat(handle.descriptor)
            end = status.st_size - _TRAILER.size
            if status.st_uid != os.geteuid() or end < 0:
                return None
            rows_size, head_size, crc = _TRAILER.unpack(handle.read(end, _TRAILER.size))
            if rows_size + head_size > end:
                return None
            body = handle.read(end - rows_size - head_size, rows_size + head_size)
            if _checksum(path.name, body) != crc:
                return None
            (inode, *stamp), fingerprint, *ending = orjson.loads(body[rows_size:])
        except (OSError, RuntimeError, StreamError, ValueError, struct.error):
            return None  # RuntimeError: the user has no home folder.
        head = Head(Stamp(tuple(inode), *stamp), Fingerprint(*fingerprint), *ending)
        return cls(handle, body[:rows_size], head)

    def __len__(self) -> int:
        return len(self.rows) // ROW.size

    def __getitem__(self, number: int) -> Row:
        return Row(*ROW.unpack_from(self.rows, number * ROW.size))

    def detail(self, offset: int, size: int, crc: int) -> bytes | None:
        """None if it is damaged."""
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
        """Whether the data is as it was, as far as the entry reaches."""
        stamp = handle.stamp()
        # A device's number may change when the machine restarts.
        if stamp[1:] == self.head.stamp[1:]:
            return True
        has_grown = may_grow and stamp.size > self.head.stamp.size
        return has_grown and self.head.fingerprint.samples_match(handle)

    def mark_used(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._handle.descriptor)


def _checksum(name: str, body: bytes) -> int:
    """Covers the name, so that one entry cannot stand in for another."""
    return zlib_ng.crc32(body, zlib_ng.crc32(name.encode()))


class Draft:
    """An entry being written."""

    def __init__(self, path: Path, output: BinaryIO) -> None:
        self._path = path
        self._output = output
        self._rows = bytearray()

    def add(self, row: Row, detail: bytes) -> None:
        place = (self._output.tell(), len(detail), zlib_ng.crc32(detail))
        self._rows += ROW.pack(*row[:-3], *place)
        self._output.write(detail)

    def publish(self, head: Head) -> None:
        text = orjson.dumps(head, default=tuple)
        body = bytes(self._rows) + text
        crc = _checksum(self._path.name, body)
        self._output.write(body + _TRAILER.pack(len(self._rows), len(text), crc))
        self._output.flush()
        self._path.with_suffix(".part").replace(self._path)


@contextlib.contextmanager
def drafting(file: DataFile) -> Iterator[Draft | None]:
    """None while another process is at it."""
    path = entry_path(file)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    part = path.with_suffix(".part")
    with os.fdopen(os.open(part, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb") as output:
        try:
            fcntl.flock(output, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder of the lock may have renamed what was opened here.
            is_ours = os.path.samestat(os.fstat(output.fileno()), part.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if is_ours:
            output.truncate()
        yield Draft(path, output) if is_ours else None


def remove_unused() -> None:
    """Entries outlive their files and settings, and nothing else would clear them away."""
    with contextlib.suppress(OSError):
        for path in cache_folder().iterdir():
            if path.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                path.unlink()
