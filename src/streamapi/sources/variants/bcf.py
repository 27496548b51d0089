"""Reads BCF files, which pysam turns into lines of VCF.

    'BCF' 02 02 | length: 4 | header text | each record: two lengths: 4 each, and that many bytes

Records are cut here and only formatted by pysam, so that cursors and faults are as exact as in
text. An address is one more than the offset of a record's last byte. No byte shows where a record
starts, so a cursor is checked by walking to it from a known start.
"""

import contextlib
import functools
import os
import struct
from collections import deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from streamapi import _native
from streamapi.errors import StreamError
from streamapi.sources.base import Chunk, PendingChunk, buffer_of, describe_byte
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.variants import bgzf
from streamapi.sources.variants.tabix import Span

if TYPE_CHECKING:
    import pysam

_MAGIC = b"BCF\x02"
_LENGTHS = struct.Struct("<II")
_FIXED_BYTES = 24  # of a record's first part
_STEP = 1 << 16


class _Record(NamedTuple):
    begin: int
    address: int
    data: bytes | None  # None where it is over the line limit


def is_bcf(handle: Handle) -> bool:
    return _read_start(handle, len(_MAGIC)) == _MAGIC


def _read_start(handle: Handle, size: int) -> bytes:
    if bgzf.is_bgzf(handle):
        return bgzf.content(handle).read(size)
    content, raw = handle.content()
    with handle.naming_faults(raw):
        return content.read(size)


class Bcf:
    """Holds what one file's header says, and where records are known to start."""

    def __init__(self, handle: Handle, longest: int) -> None:
        self.is_bgzf = bgzf.is_bgzf(handle)
        if handle.compression() and not self.is_bgzf:
            cure = "`bcftools view -Ob` rewrites it"
            raise StreamError("bad_file", f"{handle.name} is BCF but not BGZF; {cure}")
        self.describe = bgzf.describe if self.is_bgzf else describe_byte
        self._name = handle.name
        self._longest = longest
        length = int.from_bytes(_read_start(handle, 9)[5:], "little")
        self._head = _read_start(handle, 9 + min(length, longest))
        if len(self._head) < 9 + length:
            raise bgzf.corrupt(handle, 0, "the header is cut short, or over the line limit")
        last = len(self._head) - 1
        self.first_address = 1 + (bgzf.virtual_offset_of(handle, last) if self.is_bgzf else last)
        self._marks: dict[int, int] = {}
        try:
            with self._open(b"") as variants:
                self.header = _encode(str(variants.header))
                numbered = {contig.id: contig.name for contig in variants.header.contigs.values()}
        except (OSError, ValueError):
            raise bgzf.corrupt(handle, 0, "the BCF header is not valid") from None
        self.contigs = [numbered.get(at, "") for at in range(max(numbered, default=-1) + 1)]

    def first_line(self, handle: Handle) -> bytes | None:
        first = next(self.records(handle, self.offset_after(handle, self.first_address)), None)
        return first and b"".join(self.as_vcf_lines([first.data] if first.data else [])).rstrip(
            b"\n"
        )

    def offset_after(self, handle: Handle, address: int) -> int:
        return bgzf.offset_after(handle, address) if self.is_bgzf else address

    def is_record_start(self, handle: Handle, address: int, known_start: int) -> bool:
        """`known_start` is the offset of a record before the address, or 0."""
        mark = max((at for at in self._marks.copy().values() if at <= address), default=0)
        mark = max(mark, self.first_address)
        if mark >= address:
            return mark == address
        for record in self.records(handle, max(known_start, self.offset_after(handle, mark))):
            self.mark(record.address)
            if record.address >= address:
                return record.address == address
        return False

    def mark(self, address: int) -> None:
        """Keeps one address for each MiB of the file."""
        self._marks.setdefault(address >> (36 if self.is_bgzf else 20), address)

    def records(self, handle: Handle, begin: int, end: int = bgzf.END_OF_FILE) -> Iterator[_Record]:
        data, have, need = bytearray(), 0, _LENGTHS.size
        for offset, content in self._content(handle, begin):
            at = 0
            while at < len(content):
                if not have and (begin := offset + at) >= end:
                    return
                part = content[at : at + need - have]
                at, have = at + len(part), have + len(part)
                if need <= self._longest:
                    data += part
                if have == need == _LENGTHS.size:
                    shared, individual = _LENGTHS.unpack(data)
                    if shared < _FIXED_BYTES:
                        raise self.bad_record(begin)
                    need += shared + individual
                elif have == need:
                    yield _Record(begin, offset + at, bytes(data) if len(data) == need else None)
                    data, have, need = bytearray(), 0, _LENGTHS.size
        if have:
            raise bgzf.corrupt(handle, handle.size(), "the file ends inside a record")

    def as_vcf_lines(self, records: Sequence[bytes]) -> list[bytes]:
        """Returns a line for each record, up to the first that is not valid."""
        lines = []
        with contextlib.suppress(OSError, ValueError), self._open(b"".join(records)) as variants:
            for variant in variants:
                # BCF's strings may hold what would end a line.
                lines.append(_encode(str(variant))[:-1].replace(b"\n", b"%0A") + b"\n")
        return lines

    def bad_record(self, offset: int) -> StreamError:
        detail = f"{self._name} is corrupt at {self.describe(offset)}: no valid BCF record is here"
        return StreamError("bad_file", detail)

    def _content(self, handle: Handle, offset: int) -> Iterator[tuple[int, bytes]]:
        if self.is_bgzf:
            skip = offset & 0xFFFF
            for member in bgzf.members(handle, offset >> 16):
                yield (member.offset << 16) + skip, bgzf.inflate(handle, member)[skip:]
                skip = 0
        else:
            while content := handle.read(offset, _STEP):
                yield offset, content
                offset += len(content)

    @contextlib.contextmanager
    def _open(self, records: bytes) -> Iterator["pysam.VariantFile"]:
        import pysam  # Only BCF needs it, and it takes a while to load.
        from pysam.libcutils import set_encoding_error_handler

        pysam.set_verbosity(0)
        set_encoding_error_handler("surrogateescape")
        with os.fdopen(os.memfd_create("bcf"), "wb") as memory:
            memory.writelines([self._head, records])
            memory.flush()
            with pysam.VariantFile(f"/proc/self/fd/{memory.fileno()}") as variants:
                yield variants


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class BcfScanner:
    """Reads the records of `spans`, which are in order and apart, that come after `address`."""

    def __init__(
        self, file: DataFile, bcf: Bcf, handle: Handle, address: int, spans: Sequence[Span]
    ) -> None:
        self._file = file
        self._bcf = bcf
        self._handle = handle
        self._spans = spans
        self.skip_to(address)

    @property
    def address(self) -> int:
        return self._address

    def skip_to(self, address: int) -> None:
        self._address = address
        begin = self._bcf.offset_after(self._handle, address)
        self._records = _records_in(self._bcf, self._handle, begin, self._spans)
        self._ahead: deque[_Record] = deque()
        self._fault: StreamError | None = None

    def next(self, size: int, *, is_final: bool) -> PendingChunk | None:
        records: list[_Record] = []
        while size > 0 and (record := self._take()):
            if record.data is None and records:
                self._ahead.append(record)
                break
            self._address = record.address
            if record.data is None:
                return functools.partial(_skipped, self._file, self._bcf, record)
            records.append(record)
            size -= len(record.data)
        if records:
            self._bcf.mark(records[-1].address)
            return functools.partial(_load, self._file, self._bcf, records)
        if self._fault:
            raise self._fault
        return None

    def _take(self) -> _Record | None:
        try:
            return self._ahead.pop() if self._ahead else next(self._records, None)
        except StreamError as fault:
            self._fault = fault
            return None


def _records_in(bcf: Bcf, handle: Handle, begin: int, spans: Sequence[Span]) -> Iterator[_Record]:
    for span in spans:
        if span.end > begin:
            yield from bcf.records(handle, max(span.begin, begin), span.end)
    if bcf.is_bgzf:
        bgzf.end_of_content(handle)


def _skipped(file: DataFile, bcf: Bcf, record: _Record) -> Chunk:
    return file.skipped("malformed_line", record.begin, record.address, bcf.describe)


def _load(file: DataFile, bcf: Bcf, records: Sequence[_Record]) -> Chunk:
    lines = bcf.as_vcf_lines([record.data or b"" for record in records])
    fault = bcf.bad_record(records[len(lines)].begin) if len(lines) < len(records) else None
    if not lines:
        return Chunk(file.name, fault=fault)
    segments, size = [], 0
    for record, line in zip(records, lines, strict=False):
        segments += [(size, record.begin), (size + len(line) - 1, record.address - 1)]
        size += len(line)
    buffer = buffer_of(b"".join(lines))
    position = file.position(records[len(lines) - 1].address)
    block = _native.Block(buffer, 0, size, file.parser, position.prefix, segments)
    progress = (position.address >> (16 if bcf.is_bgzf else 0)) / file.size
    return Chunk(file.name, position, block, (), progress, bcf.describe, fault)
