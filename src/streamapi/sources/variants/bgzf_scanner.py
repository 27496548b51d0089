"""Cuts a BGZF file of lines into chunks that pool threads inflate for themselves.

Whoever cuts sees only the members' sizes, not the newlines. So a chunk owns the lines from the
first newline in its members to the first newline after them, which its successor starts from.

An address is one more than the virtual offset of a newline. A last line that has none is taken
to have it in the end block.
"""

import functools
import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streamapi import _native
from streamapi.errors import StreamError
from streamapi.sources.base import Chunk, PendingChunk, buffer_of
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.storage import StorageError
from streamapi.sources.variants import bgzf
from streamapi.sources.variants.bgzf import Member
from streamapi.sources.variants.tabix import Span


class _Share(NamedTuple):
    """Says what one chunk reads. Offsets count the content of `run`."""

    run: Sequence[Member]
    begin: int
    starts_with_line: bool  # else its lines start after a newline in [begin, end)
    end: int
    last_newline_from: int


def is_past_newline(handle: Handle, address: int) -> bool:
    newline = address - 1
    try:
        member = next(bgzf.members(handle, newline >> 16), None)
        text = bgzf.inflate(handle, member) if member else b""
        return text[newline & 0xFFFF :][:1] == b"\n" or newline == bgzf.end_of_content(handle)
    except StorageError:
        raise
    except StreamError:
        return False


class BgzfScanner:
    """Reads the lines of `spans`, which are in order and apart, that come after `address`."""

    def __init__(self, file: DataFile, handle: Handle, address: int, spans: Sequence[Span]) -> None:
        self._file = file
        self._handle = handle
        self._spans = deque(spans)
        self.skip_to(address)

    @property
    def address(self) -> int:
        if self._ahead:
            return self._ahead[0].offset << 16
        return max(self._newline + 1, self._spans[0].begin) if self._spans else bgzf.END_OF_FILE

    def skip_to(self, address: int) -> None:
        self._newline = address - 1
        self._spans = deque(span for span in self._spans if span.end > address)
        self._members: Iterator[Member] | None = None
        self._ahead: list[Member] = []
        self._fault: StreamError | None = None

    def next(self, size: int, *, is_final: bool) -> PendingChunk | None:
        if self._fault:
            raise self._fault
        if not self._spans:
            # Even a region far from the damage may have had records in the part that is lost.
            bgzf.end_of_content(self._handle)
            return None
        return functools.partial(_load, self._file, self._handle, self._cut(size))

    def _cut(self, size: int) -> _Share:
        span, begin, starts_with_line = self._spans[0], 0, False
        if self._members is None:
            start, starts_with_line = max(span.begin, self._newline), span.begin > self._newline
            self._members = bgzf.members(self._handle, start >> 16, span.end)
            begin = start & 0xFFFF
        run, self._ahead = self._ahead, []
        total = sum(member.size for member in run)
        try:
            for member in self._members:
                run.append(member)
                if total - begin >= size and member.size:
                    self._ahead = [member]
                    return _Share(run, begin, starts_with_line, total, total)
                total += member.size
        except StreamError as fault:
            self._fault = fault
        self._spans.popleft()
        self._members = None
        if run and run[-1].offset == span.end >> 16:
            total -= max(0, run[-1].size - (span.end & 0xFFFF))
        return _Share(run, begin, starts_with_line, total, total - 1)


def _load(file: DataFile, handle: Handle, share: _Share) -> Chunk:
    run = share.run
    if share.end <= share.begin:
        return Chunk(file.name)
    buffer = bgzf.inflate_run(run)
    if buffer is None:
        return _load_until_fault(file, handle, share)
    progress = min(1, run[-1].following / file.size)
    begin = share.begin if share.starts_with_line else buffer.find_newline(share.begin) + 1
    if begin > share.end:
        return Chunk(file.name, progress=progress)
    starts = itertools.accumulate([member.size for member in run], initial=0)
    segments = [(start, member.offset << 16) for start, member in zip(starts, run, strict=False)]
    end, fault = buffer.find_newline(share.last_newline_from) + 1, None
    if end == len(buffer):
        text = bytearray(memoryview(buffer)[:-1])
        try:
            _finish_line(handle, run[-1].following, file.limits.line_bytes, text, segments)
        except StreamError as error:
            fault = error
        end = text.rfind(b"\n") + 1
        buffer = buffer_of(memoryview(text)[:end])
    if end <= begin:
        return Chunk(file.name, progress=progress, fault=fault)
    block = _native.Block(buffer, begin, end, file.parser, file.position(0).prefix, segments)
    position = file.position(block.address_after(end))
    return Chunk(file.name, position, block, (), progress, bgzf.describe, fault)


def _finish_line(
    handle: Handle, offset: int, limit: int, text: bytearray, segments: list[tuple[int, int]]
) -> None:
    """Reads on to a newline. Of a line over the limit it keeps enough for the core to refuse."""
    most = len(text) + limit
    for member in bgzf.members(handle, offset):
        rest, newline, _ = bgzf.inflate(handle, member).partition(b"\n")
        if len(text) <= most:
            segments.append((len(text), member.offset << 16))
            text += rest
        if newline:
            segments.append((len(text), member.offset << 16 | len(rest)))
            break
    else:
        segments.append((len(text), bgzf.end_of_content(handle)))
    text += b"\n"


def _load_until_fault(file: DataFile, handle: Handle, share: _Share) -> Chunk:
    total = 0
    for index, member in enumerate(share.run):
        try:
            total += len(bgzf.inflate(handle, member))
        except StreamError as fault:
            sound = share._replace(run=share.run[:index], end=total, last_newline_from=total - 1)
            chunk = _load(file, handle, sound)
            chunk.fault = fault
            return chunk
    raise bgzf.corrupt(handle, share.run[0].offset, "the blocks from here on do not inflate")
