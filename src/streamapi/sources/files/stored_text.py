"""Reads a file's text as it is stored, with nothing hidden and nothing covered."""

import contextlib
import io
from collections.abc import Callable
from typing import Literal, cast

from zlib_ng import gzip_ng, zlib_ng

from streamapi.sources.storage import Blob, Stamp
from streamapi.sources.zstd import zstd

DECODING_FAULTS = cast(
    tuple[type[Exception], ...], (OSError, EOFError, zlib_ng.error, zstd.ZstdError)
)

Compression = Literal["gzip", "zstd"] | None
_STEP = 64 << 10
_KEPT_BEHIND = 1024


def compression_of(blob: Blob) -> Compression:
    magic = blob.read(0, 4)
    if magic.startswith(b"\x1f\x8b"):
        return "gzip"
    # pzstd and others start with a skippable frame, which has any of sixteen marks.
    is_skippable = magic[1:] == b"\x2a\x4d\x18" and magic[0] >> 4 == 5
    return "zstd" if is_skippable or magic == b"\x28\xb5\x2f\xfd" else None


def open_content(blob: Blob, size: Callable[[], int]) -> tuple[io.BufferedIOBase, io.RawIOBase]:
    """Returns the decompressed bytes from the start, and the raw stream beneath them."""
    raw = _RawReader(blob, size)
    buffered = io.BufferedReader(raw, 1 << 16)
    opener = {"gzip": gzip_ng.open, "zstd": zstd.open}.get(compression_of(blob) or "")
    return cast(io.BufferedIOBase, opener(buffered) if opener else buffered), raw  # type: ignore[operator]


class _RawReader(io.RawIOBase):
    """Reads a blob as a stream with a position of its own."""

    def __init__(self, blob: Blob, size: Callable[[], int]) -> None:
        self._blob = blob
        self._size = size
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        count = self._blob.read_into(self._offset, buffer)
        self._offset += count
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size())[whence]
        return self._offset


class StoredText:
    """A plain file ends where its stamp says, and an unfinished archive where its data does."""

    def __init__(self, blob: Blob, stamp: Stamp | None = None) -> None:
        self.blob = blob
        self.stamp = stamp or blob.stamp()
        self.is_compressed = compression_of(blob) is not None
        self._stream: io.BufferedIOBase | None = None
        self._start = 0  # the address of what is kept
        self._kept = bytearray()

    def read(self, address: int, size: int) -> bytes:
        if not self.is_compressed:
            return self.blob.read(address, max(0, min(size, self.stamp.size - address)))
        if self._stream is None or address < self._start:
            self._stream, _ = open_content(self.blob, lambda: self.blob.stamp().size)
            self._start, self._kept = 0, bytearray()
        with contextlib.suppress(*DECODING_FAULTS):
            while self._start + len(self._kept) < address + size:
                if not (more := self._stream.read1(_STEP)):
                    break
                self._kept += more
                passed = min(len(self._kept), max(0, address - _KEPT_BEHIND - self._start))
                del self._kept[:passed]
                self._start += passed
        return bytes(self._kept[address - self._start : address - self._start + size])
