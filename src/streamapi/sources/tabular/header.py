"""Finds a table's delimiter, header and column names in its first lines."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple
from unicodedata import category

from streamapi.config import DatasetSettings
from streamapi.sources.tabular.rows import Dialect, RowReader
from streamapi.sources.tabular.spelling import Lines, unreadable

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
SAMPLE_ROWS = 50
_LONGEST_TITLE = 20
_VALUE = re.compile(r"\s*[-+$]?\.?\d[-+\d.,:/ TZeE%]*")
_UNDECODED = re.compile("[\udc80-\udcff]")


class SampleRow(NamedTuple):
    cells: list[str]
    line: int
    next_line: int

    @property
    def extent(self) -> int:
        """The cells up to the last that holds something."""
        return max((at + 1 for at, cell in enumerate(self.cells) if cell.strip()), default=0)

    @property
    def has_values(self) -> bool:
        return any(map(is_value, self.cells))


@dataclass(frozen=True)
class Header:
    columns: list[str]
    dialect: Dialect
    line: int
    next_line: int

    def records(self, lines: Lines) -> Iterator[list[str]]:
        """The well-formed rows beneath it."""
        rest = Lines(lines.texts[self.next_line :], lines.offsets[self.next_line :])
        for cells, _ in RowReader(rest, self.dialect).rows(is_last=True):
            if isinstance(cells, list) and len(cells) in (len(self.columns), self.dialect.width):
                yield cells[: len(self.columns)]


def is_value(text: str) -> bool:
    """Whether it is a number or a date, which few columns are named."""
    return bool(_VALUE.fullmatch(text))


def sample_rows(lines: Lines, dialect: Dialect, count: int, start: int = 0) -> list[SampleRow]:
    """The first rows from a line on that are neither empty nor malformed."""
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


def find_header(
    name: str, lines: Lines, settings: DatasetSettings, line_bytes: int
) -> Header | None:
    """None while the file has none. Raises where only a setting can tell."""
    start = max(0, (settings.header_row or 0) - 1)
    samples = {}
    for delimiter in [settings.delimiter] if settings.delimiter else DELIMITERS:
        dialect = Dialect(delimiter, line_bytes, settings.quoted)
        samples[dialect] = sample_rows(lines, dialect, SAMPLE_ROWS, start)
    dialect, width = _choose_delimiter(name, samples, is_live=settings.live)
    if not (rows := samples[dialect]):
        if any(text.strip(' \t\r\n\ufeff",;|') for text in lines.texts[start:]):
            raise unreadable(name, "no line reads as a header; set quoted = false (--no-quoted)?")
        return None
    if settings.header_row == 0:
        assert settings.columns
        return Header(settings.columns, replace(dialect, width=len(settings.columns)), 0, 0)

    at = 0 if settings.header_row else _skip_titles(name, rows, width, is_live=settings.live)
    header, records = rows[at], rows[at + 1 :]
    if _has_broken_line(lines, dialect, start, header.line):
        cause = "a quote in the header is not closed; if it is plain text, set quoted = false"
        raise unreadable(name, f"{cause} (--no-quoted), or set header_row (--header-row)")
    if dialect.delimiter != "\t" and all(cell[:1] == " " for cell in header.cells[1:] or [""]):
        dialect = replace(dialect, is_padded=True)
        header, *records = sample_rows(lines, dialect, SAMPLE_ROWS, header.line)
    if _UNDECODED.search("".join(header.cells)):
        raise unreadable(name, "not UTF-8; set encoding (--encoding), such as cp1252")
    width = len(header.cells)
    if len(records) > 1 and all(row.extent < len(row.cells) == width + 1 for row in records):
        width += 1  # Each row ends in a delimiter.
    columns = _name_columns(name, header, records, settings)
    return Header(columns, replace(dialect, width=width), header.line, header.next_line)


def _has_broken_line(lines: Lines, dialect: Dialect, start: int, end: int) -> bool:
    """Whether a line that could not be read, and may be the true header, was stepped over."""
    above = Lines(lines.texts[start:end], lines.offsets[start : end + 1])
    return any(
        not isinstance(row, list) and dialect.delimiter in above.texts[after - 1]
        for row, after in RowReader(above, dialect).rows(is_last=True)
    )


def _choose_delimiter(
    name: str, samples: dict[Dialect, list[SampleRow]], *, is_live: bool
) -> tuple[Dialect, int]:
    """The one that cuts the most rows alike, and into how many cells."""
    scores = {}
    for dialect, rows in samples.items():
        body = list(itertools.dropwhile(lambda row: len(row.cells) == 1, rows))
        widths = Counter(len(row.cells) for row in body)
        single = widths.pop(1, 0)
        if not widths:
            continue
        count, width = max((count, width) for width, count in widths.items())
        is_tab = dialect.delimiter == "\t"
        starts_table = len(body) == len(rows) and len(body[0].cells) == width and count >= single
        is_bare_header = len(body) == 1 and not body[0].has_values and (is_live or width > 2)
        is_common = widths.total() > max(single, 1) or starts_table or is_bare_header
        is_tsv = is_tab and len(body) == len(rows)
        if is_tsv or (is_common and (is_tab or "\t" not in "".join(body[0].cells).strip())):
            scores[dialect] = (count, is_tab, width)
    if not scores:
        default = "," if ".csv" in name.lower() else "\t"
        return next((d for d in samples if d.delimiter == default), next(iter(samples))), 1
    best, *others = sorted(scores, key=scores.__getitem__, reverse=True)
    if others and scores[others[0]] == scores[best]:
        either = f"{DELIMITERS[best.delimiter]} or {DELIMITERS[others[0].delimiter]}"
        raise unreadable(name, f"{either} could part its cells; set delimiter (--delimiter)")
    return best, scores[best][-1]


def _skip_titles(name: str, rows: list[SampleRow], width: int, *, is_live: bool) -> int:
    """The header's place among rows that mostly have `width` cells."""
    at = next((at for at, row in enumerate(rows) if not _is_plainly_title(row, width)), 0)
    first, later = rows[at], rows[at + 1 :]
    fits = 4 * sum(len(row.cells) == len(first.cells) for row in later) > len(later)
    fits = fits or len(first.cells) >= width
    if fits and first.extent == len(first.cells):
        return at + _stands_above_a_table(first, later, width)
    # It is narrower than the table: a title such as "Exported, 3 March", or a header with gaps.
    for place, row in enumerate(later[:_LONGEST_TITLE], at + 1):
        if len(row.cells) == width and row.extent > first.extent:
            is_set_apart = row.line > rows[place - 1].next_line or row.extent >= 2 * first.extent
            is_over_values = place + 1 < len(rows) and rows[place + 1].has_values
            if not row.has_values and (is_set_apart or is_over_values):
                return place
            break
    if fits or is_live or len(later) < 2 or all(row.extent <= len(first.cells) for row in later):
        return at
    raise unreadable(
        name,
        f"line {first.line + 1} has {len(first.cells)} cells but most rows have {width}; set"
        " header_row (--header-row) to the header's line, or to 0 with columns (--columns)",
    )


def _stands_above_a_table(row: SampleRow, later: list[SampleRow], width: int) -> bool:
    """Whether an empty line parts it from a row of names that has values right beneath."""
    if len(later) < 2:
        return False
    names, values = later[:2]
    is_set_apart = names.line > row.next_line and values.line == names.next_line
    return is_set_apart and names.extent == width and not names.has_values and values.has_values


def _is_plainly_title(row: SampleRow, width: int) -> bool:
    is_comment = row.cells[0].startswith("#") and len(row.cells) != width
    return width > 1 and (row.extent == 1 or is_comment)


def _trimmed(name: str) -> str:
    """Other controls stay, as one may start an escape sequence; the core hides such a name."""
    return name.strip(
        "".join(c for c in set(name) if c.isspace() or c == "\0" or category(c) == "Cf")
    )


def _name_columns(
    name: str, header: SampleRow, records: list[SampleRow], settings: DatasetSettings
) -> list[str]:
    width = len(header.cells)
    count = max(row.extent for row in (header, *records) if len(row.cells) == width)
    if settings.columns and not count <= len(settings.columns) <= width:
        raise unreadable(name, f"it has {count} columns, but columns names {len(settings.columns)}")
    columns = settings.columns or [
        _trimmed(cell) or f"column_{place}" for place, cell in enumerate(header.cells[:count], 1)
    ]
    places: dict[str, int] = {}
    for place, column in enumerate(columns, 1):
        if places.setdefault(column, place) != place:
            # The message may reach a user from whom the column is hidden, so it gives no name.
            raise unreadable(
                name,
                f"columns {places[column]} and {place} repeat a name;"
                " set columns (--columns) to a name for each column",
            )
    return columns
