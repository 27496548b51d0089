"""Cuts an uncompressed file into blocks that pool threads read for themselves."""

import functools

from streamapi import _native
from streamapi.sources.base import Chunk, PendingChunk
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle

_WITNESS_BYTES = 256


def line_start_before(handle: Handle, offset: int, floor: int = 0) -> int:
    """Returns the offset just past the last newline in [floor, offset), or else `floor`."""
    window = 4096
    while offset > floor:
        start = max(floor, offset - window)
        if (found := handle.read(start, offset - start).rfind(b"\n")) >= 0:
            return start + found + 1
        offset, window = start, min(4 * window, 1 << 20)
    return floor


class PlainScanner:
    """Notices a file rewritten beneath it by its opening bytes, and by a witness at each cut.

    A witness is the bytes before the cut as they were when it was chosen. Witnesses stay in
    memory: in a cursor they would give away hidden values.
    """

    def __init__(self, file: DataFile, handle: Handle, address: int) -> None:
        self._file = file
        self._handle = handle
        self._move_to(address)
        self._searched = address  # no newline lies between the address and here
        self._final_size: int | None = None
        if address == file.first_address:
            return
        size = handle.size()
        # An unterminated last record ends where its newline would be.
        is_past_last_record = (
            address == size + 1 and file.settings.trusts_last_line and self._witness[-1:] != b"\n"
        )
        is_past_newline = address <= size and self._witness.endswith(b"\n")
        if not (is_past_newline or is_past_last_record):
            raise file.not_a_record_start()

    @property
    def address(self) -> int:
        return self._address

    def skip_to(self, address: int) -> None:
        """Moves on to a later address at which a record is known to start."""
        self._verify(self._address, self._witness)
        self._move_to(address)

    def next(self, size: int, *, is_final: bool) -> PendingChunk | None:
        begin, witness = self._address, self._witness
        file_size = self._size(is_final=is_final and self._file.settings.live)
        if file_size <= begin:
            self._verify(begin, witness)
            return None
        end = self._next_cut(size, file_size)
        if end is None:
            if not is_final:
                self._verify(begin, witness)
                return None
            end = file_size + 1
        self._move_to(end)
        if end > file_size and not self._file.settings.trusts_last_line:
            return functools.partial(self._file.skipped, "torn_line", begin)
        if end - begin > max(size, self._file.limits.line_bytes + 1):
            return functools.partial(self._file.skipped, "malformed_line", begin, end)
        return functools.partial(self._load, begin, end, file_size, witness, self._witness)

    def _size(self, *, is_final: bool) -> int:
        """No batch begins in a file that has a successor, so the journal is asked only once."""
        if is_final and self._final_size and self._final_size == self._handle.stamp().size:
            return self._final_size
        size = self._handle.size(is_final=is_final)
        self._final_size = size if is_final else None
        return size

    def _next_cut(self, size: int, file_size: int) -> int | None:
        """Cuts after the last line that ends within `size` or, failing that, the first line."""
        floor = max(self._searched, self._address)
        while floor < file_size:
            ceiling = min(file_size, floor + size)
            if floor < self._address + size:
                ceiling = min(ceiling, self._address + size)
                if (cut := line_start_before(self._handle, ceiling, floor)) > floor:
                    return cut
            elif (found := self._handle.read(floor, ceiling - floor).find(b"\n")) >= 0:
                return floor + found + 1
            floor = self._searched = ceiling
        return None

    def _move_to(self, address: int) -> None:
        self._address = address
        self._witness = self._read_witness(address)

    def _read_witness(self, address: int) -> bytes:
        length = min(address, _WITNESS_BYTES)
        return self._handle.read(address - length, length) if length else b""

    def _verify(self, address: int, witness: bytes) -> None:
        if (
            not self._read_witness(address).startswith(witness)
            or self._handle.read(0, len(self._file.opening)) != self._file.opening
        ):
            raise self._file.changed()

    def _load(
        self, begin: int, end: int, file_size: int, witness: bytes, end_witness: bytes
    ) -> Chunk:
        buffer = _native.Buffer(end - begin)
        stored = min(end, file_size) - begin
        with memoryview(buffer) as view:
            count = self._handle.read_into(begin, view[:stored])
            view[stored:] = b"\n" * (len(view) - stored)
            if count != stored or view[-1] != ord("\n"):
                raise self._file.changed()
        self._verify(begin, witness)
        if not self._read_witness(end).startswith(end_witness):
            raise self._file.changed()
        chunk = self._file.chunk(buffer, begin)
        chunk.progress = min(1, end / file_size)
        return chunk
