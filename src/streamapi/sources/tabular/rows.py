"""Reads rows from decoded lines with Python's csv module, and packs them for the core.

What a row is depends only on the lines from its start on, never on where a block was cut. A quote
that turns out not to open a cell costs its own line, and reading goes on at the next.
"""

import csv
import re
from collections.abc import Iterator
from enum import Enum

from streamapi.sources.tabular.dialect import CellReader, Dialect
from streamapi.sources.tabular.encoding import BOM, Lines

# The module has one limit for the process, by default 128 KiB. Rows are bounded by line_bytes.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))

_ESCAPES = {ord(byte): "\x1b" + chr(ord(byte) ^ 0x40) for byte in "\t\n\r\x1b"}
_NEEDS_ESCAPE = re.compile("[\n\r\x1b]")
_ALIGNED_CELL = re.compile("[^ \t]+")
_DOUBT_MARK = "\x1b?"
# As the core drops them from the start of a line.
_LINE_MARKS = BOM + "\0"
# So many lines that each look like a row are no address or note.
_MANY_LINES = 4


class RowFault(Enum):
    """Each value is the packed line for a fault. native/parsers/table.cpp has the words."""

    QUOTE = "\x1b0"
    AMBIGUOUS = "\x1b1"
    ENCODING = "\x1b2"
    BACKSLASH = "\x1b3"
    ESCAPED_END = "\x1b4"


class DoubtfulRow(list[str]):
    """It may be several rows that stray quotes have joined. Each user's plan decides."""


Row = list[str] | RowFault


class _NeedsMoreLines(Exception):
    pass


class RowReader:
    def __init__(self, lines: Lines, dialect: Dialect) -> None:
        self._texts, self._offsets = lines
        self._dialect = dialect
        is_spaced = dialect.is_padded or dialect.is_aligned
        self._opening = '"' if is_spaced else dialect.delimiter + '"'
        self._one_line: list[str] = []
        self._one_line_reader = self._reader(iter(self._one_line.pop, None))
        self._is_last = False

    def rows(self, *, is_last: bool) -> Iterator[tuple[Row, int]]:
        """Yields each row, and the index of the line after it. A comment is an empty row.

        Stops before a row that is still open at the end, unless these lines are the last.
        """
        self._is_last, at = is_last, 0
        while at < len(self._texts):
            try:
                row, at = self._row(at)
            except _NeedsMoreLines:
                return
            yield row, at

    def _reader(self, lines: Iterator[str]) -> Iterator[list[str]]:
        dialect = self._dialect
        if dialect.is_unusual:
            return CellReader(lines, dialect, has_quotes=True)
        delimiter, is_padded = dialect.delimiter, dialect.is_padded
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=is_padded, strict=True)

    def _row(self, at: int) -> tuple[Row, int]:
        dialect, line = self._dialect, self._texts[at].lstrip(_LINE_MARKS)
        if not line:
            return RowFault.ENCODING, at + 1
        if line.startswith(dialect.comments):
            return [""], at + 1
        if dialect.quoted is False:
            return self._bare_row(at)
        is_plain = line[0] != '"' and self._opening not in line
        if is_plain and not (dialect.escape and dialect.escape in line):
            return self._split(at), at + 1
        self._one_line.append(line)
        try:
            return next(self._one_line_reader), at + 1
        except csv.Error:
            return self._without_quoting(at)
        except IndexError:
            return self._row_of_several_lines(at)

    def _split(self, at: int) -> list[str]:
        line = self._texts[at].lstrip(_LINE_MARKS).rstrip("\r\n")
        if self._dialect.is_aligned:
            return _ALIGNED_CELL.findall(line) or [""]
        cells = line.split(self._dialect.delimiter)
        return [cell.lstrip(" ") for cell in cells] if self._dialect.is_padded else cells

    def _bare_row(self, at: int) -> tuple[Row, int]:
        if not (self._dialect.escape and self._dialect.escape in self._texts[at]):
            return self._split(at), at + 1
        reader = CellReader(self._lines_from(at, counts=False), self._dialect, has_quotes=False)
        try:
            return next(reader), at + reader.line_num
        except csv.Error:
            return RowFault.ESCAPED_END, at + reader.line_num

    @property
    def _may_be_unquoted(self) -> bool:
        is_spaced = self._dialect.delimiter == "\t" or self._dialect.is_aligned
        return is_spaced and self._dialect.quoted is None

    def _without_quoting(self, at: int) -> tuple[Row, int]:
        if self._may_be_unquoted:
            return self._bare_row(at)
        may_be_escaped = self._dialect.escape is None and '\\"' in self._texts[at]
        return RowFault.BACKSLASH if may_be_escaped else RowFault.QUOTE, at + 1

    def _row_of_several_lines(self, at: int) -> tuple[Row, int]:
        dialect = self._dialect
        reader = self._reader(self._lines_from(at, counts=True))
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        end = at + reader.line_num  # type: ignore[attr-defined]
        # Read again from each of its lines, a long run of escaped line ends would take for ever.
        is_escaped = isinstance(reader, CellReader) and reader.has_escaped_line_end
        if cells is None:
            return (RowFault.ESCAPED_END, end) if is_escaped else self._without_quoting(at)
        width = dialect.width
        if not width:
            return cells, end
        if min(len(self._split(at)), len(self._split(end - 1))) < width or is_escaped:
            # Where rows may be short, their width no longer shows that this is one.
            has_quote = any('"' in text for text in self._texts[at:end])
            is_unsure = has_quote and not dialect.quoted and (dialect.is_ragged or is_escaped)
            return DoubtfulRow(cells) if is_unsure else cells, end
        # It starts and ends with lines that are whole rows, so two stray quotes may have paired up.
        if len(cells) != width:
            return self._without_quoting(at)
        if dialect.quoted or width == 1:
            return cells, end
        are_rows = all(len(self._split(line)) == width for line in range(at, end))
        if are_rows and (self._may_be_unquoted or end - at >= _MANY_LINES):
            return RowFault.AMBIGUOUS, end
        return DoubtfulRow(cells), end

    def _lines_from(self, first: int, *, counts: bool) -> Iterator[str]:
        """Ends where they can no longer be one row, which keeps the work linear.

        With `counts`, that is also once their quotes have ended too many cells.
        """
        cells_left, escape = 2 * (self._dialect.width or 1000), self._dialect.escape
        yield self._texts[first].lstrip(_LINE_MARKS)
        for at in range(first + 1, len(self._texts)):
            line = self._texts[at]
            size = self._offsets[at + 1] - self._offsets[first]
            if not line or cells_left == 0 or size > self._dialect.line_bytes:
                return
            yield line
            if escape:
                line = line.replace(2 * escape, " ").replace(escape + '"', " ")
            cells_left -= counts and '"' in line.replace('""', "")
        if not self._is_last:
            raise _NeedsMoreLines


def pack(row: Row) -> str:
    if isinstance(row, RowFault):
        return row.value
    line = "\t".join(row)
    if line.count("\t") >= len(row) or _NEEDS_ESCAPE.search(line):
        line = "\t".join([cell.translate(_ESCAPES) for cell in row])
    return _DOUBT_MARK + line if isinstance(row, DoubtfulRow) else line
