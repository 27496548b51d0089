"""Reads a gzip or zstd file's content from any address.

A seek starts at the nearest access point and reads on from there. The points come from the file's
index, or from earlier seeks of this process. With none it is long, so it is a generator.
"""

import functools
import itertools
import threading
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple, TypeVar

from zlib_ng import zlib_ng

from streamapi.sources.files.deflate import aligned_start
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.seek_index import SPACING, AccessPoint, SeekIndex, index_name
from streamapi.sources.files.stored_text import DECODING_FAULTS
from streamapi.sources.zstd import zstd

T = TypeVar("T")
END = 1 << 62  # past every address
_INPUT_BYTES = 64 << 10
_STEP = 1 << 20
_STEPS_AT_ONCE = 16
_GZIP_TRAILER_BYTES = 8
_MOST_CHECKPOINTS = 64


def advance(seek: Iterator[None]) -> bool:
    """Does as much of a seek as takes a moment, and returns whether it has ended."""
    return len(list(itertools.islice(seek, _STEPS_AT_ONCE))) < _STEPS_AT_ONCE


def finish(seek: Generator[None, None, T]) -> T:
    while True:
        try:
            next(seek)
        except StopIteration as stop:
            result: T = stop.value
            return result


class _Checkpoint(NamedTuple):
    address: int
    offset: int
    decoder: Any  # a copy of zlib's state, or None between two members or frames


class _Checkpoints:
    """They are evenly spread over as much of one file as has been sought through."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spacing = SPACING
        self._by_stretch: dict[int, _Checkpoint] = {}

    def wants(self, address: int) -> bool:
        return address // self._spacing not in self._by_stretch

    def add(self, checkpoint: _Checkpoint) -> None:
        with self._lock:
            kept = [checkpoint, *self._by_stretch.values()]
            self._spacing *= 2 if len(kept) > _MOST_CHECKPOINTS else 1
            self._by_stretch = {each.address // self._spacing: each for each in kept}

    def last_up_to(self, address: int) -> _Checkpoint:
        earlier = (each for each in self._by_stretch.values() if each.address <= address)
        return max(earlier, key=lambda each: each.address, default=_Checkpoint(0, 0, None))


@functools.lru_cache(maxsize=8)
def _checkpoints_of(name: str) -> _Checkpoints:
    return _Checkpoints()


class Decompressor:
    def __init__(self, handle: Handle) -> None:
        self.address = 0
        self.frame_start = AccessPoint(0, 0)  # of the zstd frame that was last read from
        self._handle = handle
        self._is_gzip = handle.compression() == "gzip"
        self._offset = 0  # of the next input to fetch
        self._input = b""
        self._decoder: Any = None
        self._is_raw = False  # the decoder began inside a member, and knows nothing of its trailer

    @property
    def offset(self) -> int:
        """This is how much of the stored file has been used."""
        return self._offset - len(self._input)

    def read(self, size: int) -> bytes:
        """Returns at most `size` bytes, and none only at the end."""
        try:
            text = self._handle.cover(self.address, self._decode(size))
        except DECODING_FAULTS as error:
            raise self._handle.decoding_fault(error, self._offset) from None
        self.address += len(text)
        return text

    def seek(self, address: int) -> Generator[None, None, None]:
        """Goes to an address, or to the end if that comes first."""
        checkpoints = self._leap_towards(address)
        for _ in self._read_up_to(address, checkpoints):
            yield

    def line_start_before(self, address: int) -> Generator[None, None, int]:
        """Finds the address after the last newline before this one, or 0. It stops at the end."""
        ceiling = address
        while True:
            checkpoints = self._leap_towards(max(0, ceiling - 1))
            floor, found = self.address, 0
            for text in self._read_up_to(address, checkpoints):
                if after := text.rfind(b"\n") + 1:
                    found = self.address - len(text) + after
                yield
            if found or not floor:
                return found
            ceiling = max(0, floor - 2 * (self.address - floor))

    def _read_up_to(self, address: int, checkpoints: _Checkpoints | None) -> Iterator[bytes]:
        """Yields about a step at a time, however small the members are."""
        parts, since = [], self.address
        while self.address < address and (text := self.read(min(_STEP, address - self.address))):
            can_copy = not self._is_raw and (self._is_gzip or self._decoder is None)
            if checkpoints and can_copy and checkpoints.wants(self.address):
                decoder = self._decoder and self._decoder.copy()
                checkpoints.add(_Checkpoint(self.address, self.offset, decoder))
            parts.append(text)
            if self.address - since >= _STEP:
                yield b"".join(parts)
                parts, since = [], self.address
        if parts:
            yield b"".join(parts)

    def _leap_towards(self, address: int) -> _Checkpoints | None:
        """Returns where to note the way on from there, if it may be long."""
        if address < min(self.address, SPACING):
            self._restore(_Checkpoint(0, 0, None))
        if 0 <= address - self.address < SPACING:
            return None
        checkpoints = _checkpoints_of(name := index_name(self._handle))
        nearest = checkpoints.last_up_to(address)
        if not nearest.address <= self.address <= address:
            self._restore(nearest)
        index = SeekIndex.load(name)
        if index and (point := index.last_between(self.address, address)):
            self._start_at(point)
        return checkpoints

    def _restore(self, checkpoint: _Checkpoint) -> None:
        self.address, self._offset, decoder = checkpoint
        self._decoder, self._input, self._is_raw = decoder and decoder.copy(), b"", False

    def _start_at(self, point: AccessPoint) -> None:
        self._restore(_Checkpoint(point.address, point.offset, None))
        if self._is_gzip:
            self._decoder = zlib_ng.decompressobj(-zlib_ng.MAX_WBITS, point.window)
            self._is_raw = True
            if point.bits:
                shared_byte = int.from_bytes(self._handle.read(point.offset - 1, 1))
                self._input = aligned_start(shared_byte, point.bits)

    def _decode(self, size: int) -> bytes:
        while self._decoder or self._start_frame():
            text: bytes = self._decoder.decompress(self._input, size)
            self._input = self._decoder.unconsumed_tail if self._is_gzip else b""
            if self._decoder.eof:
                self._input, self._decoder = self._decoder.unused_data, None
            if text:
                return text
            if self._decoder and not self._fetch():
                raise EOFError("it ends in the middle of its compressed data")
        return b""

    def _start_frame(self) -> bool:
        if self._is_raw:
            self._offset, self._input = self.offset + _GZIP_TRAILER_BYTES, b""
            self._is_raw = False
        while self._input or self._fetch():
            if not self._is_gzip:
                self.frame_start = AccessPoint(self.address, self.offset)
                self._decoder = zstd.ZstdDecompressor()
                return True
            # A member may be padded with zeros.
            self._input = self._input.lstrip(b"\0")
            if self._input:
                self._decoder = zlib_ng.decompressobj(16 + zlib_ng.MAX_WBITS)
                return True
        return False

    def _fetch(self) -> bool:
        more = self._handle.read(self._offset, _INPUT_BYTES)
        self._offset += len(more)
        self._input += more
        return bool(more)
