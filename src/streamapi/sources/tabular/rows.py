"""Reads rows from decoded lines with Python's csv module, and packs them for the core.

What a row is depends only on the lines from its start on, never on where a block was cut. A quote
that turns out not to open a cell costs its own line, and reading goes on at the next.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from streamapi.sources.tabular.spelling import BOM, Lines

# The module has one limit for the process, by default 128 KiB. Rows are bounded by line_bytes.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))

_ESCAPES = {ord(byte): "\x1b" + chr(ord(byte) ^ 0x40) for byte in "\t\n\r\x1b"}
_NEEDS_ESCAPE = re.compile("[\n\r\x1b]")
_DOUBT_MARK = "\x1b?"
# As the core drops them from the start of a line.
_LINE_MARKS = BOM + "\0"
# So many lines that each look like a row are no address or note.
_MANY_LINES = 4


class Fault(Enum):
    """As packed lines; native/formats/table.cpp has the words."""

    QUOTE = "\x1b0"
    AMBIGUOUS = "\x1b1"
    ENCODING = "\x1b2"


class DoubtfulRow(list[str]):
    """It may be several rows that stray quotes have joined. Each user's plan decides."""


Row = list[str] | Fault


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    line_bytes: int
    quoted: bool | None = None
    is_padded: bool = False  # a space follows each delimiter
    width: int | None = None  # None while the header is being looked for


class _NeedsMoreLines(Exception):
    pass


class RowReader:
    def __init__(self, lines: Lines, dialect: Dialect) -> None:
        self._texts, self._offsets = lines
        self._dialect = dialect
        self._opening = '"' if dialect.is_padded else dialect.delimiter + '"'
        self._one_line: list[str] = []
        self._one_line_reader = self._csv(iter(self._one_line.pop, None))

    def rows(self, *, is_last: bool) -> Iterator[tuple[Row, int]]:
        """Each row, and the index of the line after it.

        Stops before a quoted cell that is still open at the end, unless these lines are the last.
        """
        at = 0
        while at < len(self._texts):
            try:
                row, at = self._row(at)
            except _NeedsMoreLines:
                if not is_last:
                    return
                row, at = self._without_quoting(at)
            yield row, at

    def _csv(self, lines: Iterator[str]) -> Iterator[list[str]]:
        delimiter, is_padded = self._dialect.delimiter, self._dialect.is_padded
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=is_padded, strict=True)

    def _row(self, at: int) -> tuple[Row, int]:
        line = self._texts[at].lstrip(_LINE_MARKS)
        if not line:
            return Fault.ENCODING, at + 1
        if self._dialect.quoted is False or not (line[0] == '"' or self._opening in line):
            return self._split(at), at + 1
        self._one_line.append(line)
        try:
            return next(self._one_line_reader), at + 1
        except csv.Error:
            return self._without_quoting(at)
        except IndexError:
            return self._row_of_several_lines(at)

    def _split(self, at: int) -> list[str]:
        cells = self._texts[at].lstrip(_LINE_MARKS).rstrip("\r\n").split(self._dialect.delimiter)
        return [cell.lstrip(" ") for cell in cells] if self._dialect.is_padded else cells

    @property
    def _may_be_unquoted(self) -> bool:
        return self._dialect.delimiter == "\t" and self._dialect.quoted is None

    def _without_quoting(self, at: int) -> tuple[Row, int]:
        return self._split(at) if self._may_be_unquoted else Fault.QUOTE, at + 1

    def _row_of_several_lines(self, at: int) -> tuple[Row, int]:
        dialect = self._dialect
        reader = self._csv(self._lines_from(at))
        try:
            cells = next(reader)
        except csv.Error:
            return self._without_quoting(at)
        end = at + reader.line_num  # type: ignore[attr-defined]
        width = dialect.width
        if not width or min(len(self._split(at)), len(self._split(end - 1))) < width:
            return cells, end
        # It starts and ends with lines that are whole rows, so two stray quotes may have paired up.
        if len(cells) != width:
            return self._without_quoting(at)
        if dialect.quoted or width == 1:
            return cells, end
        are_rows = all(len(self._split(line)) == width for line in range(at, end))
        if are_rows and (self._may_be_unquoted or end - at >= _MANY_LINES):
            return Fault.AMBIGUOUS, end
        return DoubtfulRow(cells), end

    def _lines_from(self, first: int) -> Iterator[str]:
        """Ends where they can no longer be one row, which keeps the work linear."""
        cells_left = 2 * (self._dialect.width or 1000)
        yield self._texts[first].lstrip(_LINE_MARKS)
        for at in range(first + 1, len(self._texts)):
            line = self._texts[at]
            size = self._offsets[at + 1] - self._offsets[first]
            if not line or cells_left == 0 or size > self._dialect.line_bytes:
                return
            yield line
            cells_left -= '"' in line.replace('""', "")
        raise _NeedsMoreLines


def pack(row: Row) -> str:
    if isinstance(row, Fault):
        return row.value
    line = "\t".join(row)
    if line.count("\t") >= len(row) or _NEEDS_ESCAPE.search(line):
        line = "\t".join([cell.translate(_ESCAPES) for cell in row])
    return _DOUBT_MARK + line if isinstance(row, DoubtfulRow) else line
