"""Samples a table's first rows, as one dialect would read them."""

from dataclasses import replace
from typing import NamedTuple

from streamapi.sources.tabular.dialect import Dialect
from streamapi.sources.tabular.encoding import Lines
from streamapi.sources.tabular.headless import is_value
from streamapi.sources.tabular.rows import RowReader

SAMPLE_ROWS = 50


class SampleRow(NamedTuple):
    cells: list[str]
    line: int
    next_line: int

    @property
    def extent(self) -> int:
        """Counts the cells up to the last that holds something."""
        return max((at + 1 for at, cell in enumerate(self.cells) if cell.strip()), default=0)

    @property
    def has_values(self) -> bool:
        return any(map(is_value, self.cells))


def sample_rows(lines: Lines, dialect: Dialect, count: int, start: int = 0) -> list[SampleRow]:
    """Returns the first rows from a line on that are neither empty nor malformed."""
    rows: list[SampleRow] = []
    line, faults = start, 0
    rest = Lines(lines.texts[start:], lines.offsets[start:])
    for cells, end in RowReader(rest, dialect).rows(is_last=True):
        if not isinstance(cells, list):
            faults += 1
        elif any(map(str.strip, cells)):
            rows.append(SampleRow(cells, line, start + end))
        if count in (len(rows), faults):
            break
        line = start + end
    return rows


def row_at(lines: Lines, dialect: Dialect, line: int) -> SampleRow | None:
    """Reads the row even if the line is a comment."""
    return next(iter(sample_rows(lines, replace(dialect, comments=()), 1, line)), None)
