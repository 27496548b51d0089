"""Cuts blocks from files in which a newline byte may not end a record: quoted or recoded ones.

Addresses are byte offsets in the content, as for any text file. A stretch that the core can read
as it is goes there untouched; any other is recoded, with segments that map its lines back. The
core recodes quoted UTF-8 rows whose reading is beyond doubt, and the recoder all the rest.

Whether an address starts a record cannot be seen from the bytes around it, so it is reached by
reading on from one that is known to: the first record, or a mark left by an earlier reader.
"""

import itertools
from collections.abc import Generator, Iterable, Iterator
from typing import Protocol

from streamapi import _native
from streamapi.errors import StreamWarning
from streamapi.sources.base import Chunk, PendingChunk, buffer_of
from streamapi.sources.files.decompressor import END, advance, finish
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.text_file import TextFile
from streamapi.sources.tabular.content import CompressedContent, PlainContent
from streamapi.sources.tabular.encoding import Encoding, Lines
from streamapi.sources.tabular.marks import marks_of

_STEP = 1 << 20


class Recoder(Protocol):
    """Turns decoded lines into the core's. It equals another that finds the same records."""

    def __hash__(self) -> int: ...

    @property
    def encoding(self) -> Encoding: ...

    @property
    def parser(self) -> _native.Parser:
        """This parses what `recode` gives."""

    @property
    def quoting(self) -> _native.Quoting | None:
        """Says how the core finds rows by itself, where it can."""

    def recode(self, lines: Lines, *, is_last: bool) -> Iterable[tuple[str, int]]:
        """Yields each whole record as a line for the core, and the index of the line after it."""


class RowScanner:
    def __init__(self, file: TextFile, handle: Handle, recoder: Recoder) -> None:
        self._file = file
        self._handle = handle
        self._recoder = recoder
        self._encoding = recoder.encoding
        self._content = (CompressedContent if file.compression else PlainContent)(file, handle)
        self._marks = marks_of((file.inode, file.identity, file.first_address, recoder))
        self._address = file.first_address
        self._witness = self._content.witness(self._address)
        self._unreached: int | None = None
        self._seek: Iterator[None] | None = None
        self._is_in_open_quote = False
        self._waited_at: tuple[int, int] | None = None  # an address, and the file's size then
        self._warned_at: int | None = None

    @property
    def address(self) -> int:
        return self._address if self._unreached is None else self._unreached

    def start_at(self, address: int) -> "RowScanner":
        self._unreached = address
        self._advance(is_final=not self._file.settings.live)
        return self

    def skip_to(self, address: int) -> None:
        self._unreached = self._seek = None
        self._move_to(address)

    def boundary_before(self, address: int | None) -> int:
        return finish(self._walk(END if address is None else address, not self._file.settings.live))

    def next(self, size: int, *, is_final: bool) -> PendingChunk | None:
        if not self._advance(is_final=is_final):
            return self._file.empty_chunk
        chunk = self._step(size, is_final) if self._unreached is None else None
        if chunk is None and self._is_in_open_quote and self._warned_at != self._address:
            self._warned_at = self._address
            cause = "a quote is still open, and later rows wait for it; if quotes are plain text"
            detail = f"{self._file.name}, byte {self._address}: {cause}, set quoted = false"
            chunk = Chunk(self._file.name, warnings=[StreamWarning("open_quote", detail)])
        return None if chunk is None else lambda: chunk

    def _advance(self, *, is_final: bool) -> bool:
        """Seeks for a moment, and returns whether that was enough."""
        seek, self._seek = self._seek or self._reach(is_final), None
        if not advance(seek):
            self._seek = seek
        return self._seek is None

    def _reach(self, is_final: bool) -> Iterator[None]:
        """Goes to the start, unless that lies past a quote which the writer may yet close."""
        if (start := self._unreached) is None:
            yield from self._content.seek(self._address)
        elif (yield from self._walk(start, is_final)) == start:
            self._unreached = None
            yield from self._content.seek(start)
        elif not (self._is_in_open_quote and self._address < start <= self._handle.size()):
            raise self._file.not_a_record_start()

    def _walk(self, target: int, is_final: bool) -> Generator[None, None, int]:
        """Reads on until `target` or just past it; returns the last boundary not after it."""
        yield from self._leap_towards(target)
        boundary = self._address
        while self._address < target:
            yield from self._content.seek(self._address)
            chunk = self._step(min(_STEP, target - self._address), is_final)
            if chunk is None or chunk.end is None or self._address > target:
                break
            boundary = self._address
            yield
        return boundary

    def _leap_towards(self, target: int) -> Iterator[None]:
        mark = self._marks.before(target)
        if mark and mark[0] > self._address:
            if self._content.witness(mark[0]) == mark[1]:
                self._address, self._witness = mark
            else:
                self._marks.clear()
        # No record is longer than the limit, so a quote further back cannot reach the target.
        reach = self._file.limits.line_bytes + 1
        quoting = self._recoder.quoting
        if quoting is None or target - self._address < 2 * reach:
            return
        line_start = yield from self._content.line_start_before(target, self._address)
        if line_start - self._address < reach:
            return
        yield from self._content.seek(line_start - reach)
        for address in range(line_start - reach, line_start, _STEP):
            stretch = self._content.read(address, min(_STEP, line_start - address))
            if self._content.fault:
                raise self._content.fault
            if _native.has_quoting(stretch, len(stretch), quoting):
                return
            yield
        self._move_to(line_start)

    def _move_to(self, address: int) -> None:
        witness = self._content.witness(address)
        self._verify()
        self._address, self._witness = address, witness
        self._marks.add(address, witness)

    def _verify(self) -> None:
        if self._content.witness(self._address) != self._witness or self._content.is_rewritten():
            raise self._file.changed()

    def _step(self, size: int, is_final: bool) -> Chunk | None:
        """Reads the records that end within `size` or, failing that, the first one."""
        state = (self._address, self._handle.size())
        if state == self._waited_at and not is_final:
            self._verify()
            return None
        self._is_in_open_quote = False
        chunk = self._read(size, is_final)
        if chunk is None:
            self._verify()
            self._waited_at = state
        elif chunk.end:
            self._move_to(chunk.end.address)
            chunk.progress = min(1, self._content.progress(self._address))
        return chunk

    def _read(self, size: int, is_final: bool) -> Chunk | None:
        limit = self._file.limits.line_bytes + len(self._encoding.newline)
        most = None
        while buffer := self._content.read(self._address, size):
            if chunk := self._read_natively(buffer, most):
                return chunk
            data, is_at_end = bytes(buffer), len(buffer) < size
            is_last = is_at_end and is_final and not self._content.fault
            lines = self._encoding.whole_lines(data)
            if chunk := self._recoded(lines, most, is_last=False):
                return chunk
            if is_last and lines.offsets[-1] < len(data):
                if self._file.settings.trusts_last_line:
                    lines = self._encoding.whole_lines(self._encoding.terminated(data))
                elif not lines.texts:
                    return self._torn()
            if is_last or len(data) > limit:
                most = most if is_last else 1
                return self._recoded(lines, most, is_last=True) or self._too_long(is_final)
            if is_at_end:
                self._is_in_open_quote = len(lines.texts) > 1
                break
            size, most = min(max(4 * size, 4096), limit + 1), 1
        if self._content.fault:
            raise self._content.fault
        return None

    def _read_natively(self, buffer: _native.Buffer, most: int | None) -> Chunk | None:
        if (quoting := self._recoder.quoting) is None:
            return None
        end = buffer.find_newline(0) + 1 if most else _after_last_newline(buffer)
        if not end:
            return None
        if not (quoting.is_aligned or _native.has_quoting(buffer, end, quoting)):
            return self._chunk(buffer, end, self._file.parser, [(0, self._address)], end)
        prefix = self._file.position(self._address).prefix
        block, consumed = _native.pack_rows(
            buffer, end, quoting, self._recoder.parser, prefix, self._address
        )
        # Were a short start taken, many rows in doubt would each have a whole buffer read.
        if 2 * consumed < end:
            return None
        return Chunk(self._file.name, self._file.position(self._address + consumed), block)

    def _recoded(self, lines: Lines, most: int | None, *, is_last: bool) -> Chunk | None:
        texts, segments = [], []
        offset = line = 0
        for text, after in itertools.islice(self._recoder.recode(lines, is_last=is_last), most):
            texts.append(recoded := self._encoding.to_utf8(text))
            if recoded:
                segments.append((offset, self._address + lines.offsets[line]))
            offset, line = offset + len(recoded) + 1, after
            segments.append((offset - 1, self._address + lines.offsets[line] - 1))
        if not texts:
            return None
        buffer = buffer_of(b"\n".join([*texts, b""]))
        return self._chunk(buffer, offset, self._recoder.parser, segments, lines.offsets[line])

    def _chunk(
        self,
        buffer: _native.Buffer,
        end: int,
        parser: _native.Parser,
        segments: list[tuple[int, int]],
        consumed: int,
    ) -> Chunk:
        position = self._file.position(self._address + consumed)
        block = _native.Block(buffer, 0, end, parser, position.prefix, segments)
        return Chunk(self._file.name, position, block)

    def _torn(self) -> Chunk | None:
        if self._warned_at == self._address:
            return None
        self._warned_at = self._address
        return self._file.skipped("torn_line", self._address)

    def _too_long(self, is_final: bool) -> Chunk | None:
        address = self._address
        while data := bytes(self._content.read(address, _STEP)):
            if end := self._encoding.first_line_end(data):
                return self._file.skipped("malformed_line", self._address, address + end)
            address += len(data)
        if self._content.fault:
            raise self._content.fault
        if not is_final:
            return None
        if not self._file.settings.trusts_last_line:
            return self._torn()
        end = address + len(self._encoding.newline)
        return self._file.skipped("malformed_line", self._address, end)


def _after_last_newline(buffer: _native.Buffer) -> int:
    with memoryview(buffer) as view:
        for end in range(len(view), 0, -4096):
            start = max(0, end - 4096)
            if (found := bytes(view[start:end]).rfind(b"\n")) >= 0:
                return start + found + 1
    return 0
