"""Gives a file's decompressed bytes by address, to readers that look ahead and step back."""

import zlib
from collections.abc import Generator, Iterator

from streamapi import _native
from streamapi.errors import StreamError
from streamapi.sources.base import buffer_of
from streamapi.sources.files.decompressor import Decompressor
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.plain import line_start_before
from streamapi.sources.files.text_file import TextFile

# A read that meets a fault loses what it had decompressed.
_STEP = 128 << 10
_WITNESS_BYTES = 256


class PlainContent:
    fault = None

    def __init__(self, file: TextFile, handle: Handle) -> None:
        self._file = file
        self._handle = handle

    def seek(self, address: int) -> Iterator[None]:
        return iter(())

    def line_start_before(self, address: int, floor: int) -> Generator[None, None, int]:
        yield
        return line_start_before(self._handle, min(address, self._handle.size()), floor)

    def read(self, address: int, size: int) -> _native.Buffer:
        buffer = _native.Buffer(max(0, min(size, self._handle.size() - address)))
        with memoryview(buffer) as view:
            if self._handle.read_into(address, view) != len(view):
                raise self._file.changed()
        return buffer

    def witness(self, address: int) -> int:
        before = self._handle.read(max(0, address - _WITNESS_BYTES), min(address, _WITNESS_BYTES))
        return zlib.crc32(before)

    def is_rewritten(self) -> bool:
        return self._handle.read(0, len(self._file.opening)) != self._file.opening

    def progress(self, address: int) -> float:
        return address / max(1, self._handle.size())


class CompressedContent:
    """Keeps what it has read from the last address on."""

    def __init__(self, file: TextFile, handle: Handle) -> None:
        self._size = file.size
        self._stream = Decompressor(handle)
        self._kept = bytearray()
        self.fault: StreamError | None = None  # what a short read ran into

    def seek(self, address: int) -> Iterator[None]:
        """Does the long part of reading at an address."""
        start = self._stream.address - len(self._kept)
        if start <= address <= self._stream.address:
            del self._kept[: address - start]
        else:
            self._forget()
            yield from self._stream.seek(address)

    def line_start_before(self, address: int, floor: int) -> Generator[None, None, int]:
        self._forget()
        return max(floor, (yield from self._stream.line_start_before(address)))

    def read(self, address: int, size: int) -> _native.Buffer:
        try:
            for _ in self.seek(address):
                pass
            while len(self._kept) < size and not self.fault and (more := self._stream.read(_STEP)):
                self._kept += more
        except StreamError as fault:
            self.fault = fault
        with memoryview(self._kept) as kept:
            return buffer_of(kept[:size])

    def _forget(self) -> None:
        self._kept.clear()
        self.fault = None

    def witness(self, address: int) -> int:
        return self._size

    def is_rewritten(self) -> bool:
        return False

    def progress(self, address: int) -> float:
        return self._stream.offset / max(1, self._size)
