"""Cuts a gzip or zstd file into blocks."""

from collections.abc import Iterator

from streamapi import _native
from streamapi.errors import StreamError
from streamapi.sources.base import Chunk, PendingChunk
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.decompressor import END, Decompressor, advance, finish
from streamapi.sources.files.handle import Handle


def compressed_boundary_before(file: DataFile, handle: Handle, address: int | None) -> int:
    """This is DataFile.boundary_before for lines in gzip or zstd."""
    content = Decompressor(handle)
    boundary = finish(content.line_start_before(END if address is None else address))
    if address is None and boundary < content.address and file.settings.trusts_last_line:
        return content.address + 1
    return max(boundary, file.first_address)


class CompressedScanner:
    def __init__(self, file: DataFile, handle: Handle, address: int) -> None:
        self._file = file
        self._content = Decompressor(handle)
        self._fault: StreamError | None = None
        self._address = address
        self._rest = b""  # read, but not yet part of a whole line
        self._seek: Iterator[None] | None = self._check_start(address)
        self._arrive()

    @property
    def address(self) -> int:
        return self._address

    def skip_to(self, address: int) -> None:
        self._rest = self._rest[address - self._address :]
        self._address = address
        self._seek = None if self._rest else self._content.seek(address)

    def next(self, size: int, *, is_final: bool) -> PendingChunk | None:
        if not self._arrive():
            return self._file.empty_chunk
        chunk = self._read_lines(size)
        if chunk is None:
            return None
        chunk.progress = self._content.offset / max(1, self._file.size)
        return lambda: chunk

    def _arrive(self) -> bool:
        if self._seek and self._fault:
            raise self._fault
        try:
            if self._seek and advance(self._seek):
                self._seek = None
        except StreamError as fault:
            self._fault = fault
            raise
        return self._seek is None

    def _check_start(self, address: int) -> Iterator[None]:
        if address == self._file.first_address:
            yield from self._content.seek(address)
            return
        yield from self._content.seek(max(0, address - 2))
        # The last two bytes tell a newline from a last record that has none.
        last = self._content.read(1) if address > 1 else b""
        newline = self._content.read(1)
        is_past_newline = self._content.address == address and newline == b"\n"
        is_past_last_record = self._content.address + 1 == address and last not in (b"", b"\n")
        if not (is_past_newline or (is_past_last_record and self._file.settings.trusts_last_line)):
            raise self._file.not_a_record_start()

    def _read(self, size: int) -> bytes:
        """Returns what precedes a fault, and raises the fault the next time."""
        parts: list[bytes] = []
        try:
            while size and not self._fault and (text := self._content.read(size)):
                parts.append(text)
                size -= len(text)
        except StreamError as fault:
            self._fault = fault
        if self._fault and not parts:
            raise self._fault
        return b"".join(parts)

    def _read_lines(self, size: int) -> Chunk | None:
        begin, limit = self._address, self._file.limits.line_bytes
        parts: list[bytes] = []
        length = 0
        text, self._rest = self._rest, b""
        while not (cut := (text.find if length > limit else text.rfind)(b"\n") + 1):
            length += len(text)
            parts = [] if length > limit else parts
            parts.append(text)
            if not (text := self._read(size)):
                if not length:
                    return None
                if not self._file.settings.trusts_last_line:
                    return self._file.skipped("torn_line", begin)
                text = b"\n"
        self._rest = text[cut:]
        self._address += length + cut
        if length > limit:
            return self._file.skipped("malformed_line", begin, self._address)
        buffer = _native.Buffer(length + cut)
        with memoryview(buffer) as view:
            view[:length] = b"".join(parts)
            view[length:] = memoryview(text)[:cut]
        return self._file.chunk(buffer, begin)
