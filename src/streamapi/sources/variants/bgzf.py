"""BGZF is gzip cut into members that say how long they are, so that each can be found.

    1f 8b 08 04 | time, flags: 6 | 06 00 'B' 'C' 02 00 | length - 1: 2 | deflate | CRC: 4 | size: 4

A virtual offset is `member's offset in the file << 16 | offset in its content`. An empty member
ends the file; without it, a file cut between two members would look whole.
"""

import io
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zlib_ng import zlib_ng

from streamapi import _native
from streamapi.bgzf import END as END_MEMBER
from streamapi.errors import StreamError
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.stored_text import DECODING_FAULTS

END_OF_FILE = 1 << 62  # past every virtual offset
_HEAD = struct.Struct("<4s6x6sH")
_MAGIC, _EXTRA = b"\x1f\x8b\x08\x04", b"\x06\x00BC\x02\x00"
_LARGEST = 1 << 16
_WINDOW = 3 * _LARGEST


class Member(NamedTuple):
    offset: int
    packed: bytes
    size: int  # once inflated

    @property
    def following(self) -> int:
        return self.offset + len(self.packed)


def is_bgzf(handle: Handle) -> bool:
    head = handle.read(0, _HEAD.size)
    return len(head) == _HEAD.size and _HEAD.unpack(head)[:2] == (_MAGIC, _EXTRA)


def describe(virtual_offset: int) -> str:
    return f"byte {virtual_offset & 0xFFFF} of the block at byte {virtual_offset >> 16}"


def corrupt(handle: Handle, offset: int, cause: str) -> StreamError:
    detail = f"{handle.name} is truncated or corrupt at byte {offset}: {cause}"
    return StreamError("bad_file", detail)


def end_of_content(handle: Handle) -> int:
    """Returns the virtual offset of the end block. Raises if there is none."""
    offset = max(0, handle.size() - len(END_MEMBER))
    if handle.read(offset, len(END_MEMBER)) != END_MEMBER:
        raise corrupt(handle, handle.size(), "the BGZF end block is missing")
    return offset << 16


def members(handle: Handle, offset: int, end: int = END_OF_FILE) -> Iterator[Member]:
    """Yields the members from a file offset on that start before the virtual offset `end`."""
    window, at, has_more = b"", 0, True
    while offset << 16 < end:
        if has_more and len(window) - at < _LARGEST:
            window, at = handle.read(offset, _WINDOW), 0
            has_more = len(window) == _WINDOW
        if at == len(window):
            end_of_content(handle)
            return
        if len(window) - at < _HEAD.size:
            raise corrupt(handle, offset, "the file ends inside a block")
        magic, extra, last = _HEAD.unpack_from(window, at)
        if magic != _MAGIC or extra != _EXTRA or last + 1 < len(END_MEMBER):
            raise corrupt(handle, offset, "no BGZF block starts here")
        packed = window[at : at + last + 1]
        if len(packed) <= last:
            raise corrupt(handle, offset, "the file ends inside a block")
        size = int.from_bytes(packed[-4:], "little")
        if size > _LARGEST:
            raise corrupt(handle, offset, "the block's size is impossible")
        yield Member(offset, packed, size)
        offset += last + 1
        at += last + 1


def inflate(handle: Handle, member: Member) -> bytes:
    inflater = zlib_ng.decompressobj(16 + zlib_ng.MAX_WBITS)
    try:
        text = inflater.decompress(member.packed, _LARGEST + 1)
    except DECODING_FAULTS:
        raise corrupt(handle, member.offset, "the block's data or CRC is wrong") from None
    if not inflater.eof or inflater.unused_data:
        raise corrupt(handle, member.offset, "the block's length is wrong")
    return text


def inflate_run(run: Sequence[Member]) -> _native.Buffer | None:
    """Returns the members' content and one more newline, or None if any of them is corrupt."""
    size = sum(member.size for member in run)
    buffer = _native.Buffer(size + 1)
    # This reader gives up the GIL once for all members, and writes where the core will read.
    reader = zlib_ng._GzipReader(b"".join([member.packed for member in run]))  # type: ignore[arg-type]
    with memoryview(buffer) as view:
        try:
            # The spare byte makes it go on to the last CRC.
            if reader.readinto(view) != size:
                return None
        except DECODING_FAULTS:
            return None
        view[size] = ord("\n")
    return buffer


def virtual_offset_of(handle: Handle, content_offset: int) -> int:
    for member in members(handle, 0):
        if content_offset < member.size:
            return member.offset << 16 | content_offset
        content_offset -= member.size
    return end_of_content(handle)


def offset_after(handle: Handle, address: int) -> int:
    """Returns the virtual offset of the byte after the one that `address` is one more than."""
    if address & 0xFFFF:
        return address
    # That byte was the last of a full member.
    return next(members(handle, (address >> 16) - 1)).following << 16


def content(handle: Handle) -> io.BufferedReader:
    """Reads from the start, and inflates no member early, so that later damage stops nothing."""
    return io.BufferedReader(_Content(handle), _LARGEST)


class _Content(io.RawIOBase):
    def __init__(self, handle: Handle) -> None:
        self._texts = (inflate(handle, member) for member in members(handle, 0) if member.size)
        self._text = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if count := self._text.readinto(buffer):
            return count
        self._text = io.BytesIO(next(self._texts, b""))
        return self._text.readinto(buffer)
