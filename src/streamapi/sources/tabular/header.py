"""Finds a table's delimiter, header and column names in its first lines."""

import functools
import itertools
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from streamapi.config import DatasetSettings
from streamapi.errors import StreamError
from streamapi.sources.tabular.column_names import name_columns
from streamapi.sources.tabular.delimiters import DELIMITERS, aligned_width, choose_delimiter
from streamapi.sources.tabular.dialect import WHITESPACE, Dialect
from streamapi.sources.tabular.encoding import BOM, Lines, unreadable
from streamapi.sources.tabular.headless import Verdict, judge
from streamapi.sources.tabular.known_columns import is_known_record
from streamapi.sources.tabular.rows import RowReader
from streamapi.sources.tabular.samples import SAMPLE_ROWS, SampleRow, row_at, sample_rows

log = logging.getLogger("streamapi")

PLAIN_COMMENTS = ("##", "# ")  # No header or row starts so.
_LONGEST_TITLE = 20
_EXCEL_DELIMITER = re.compile(r'"?sep=([\t !#-/:-@\[\]-`{-~])"?[\r\n]*')
_LOG_FIELDS = re.compile(r"#(?:fields\t|Fields: )(.*)")  # of Zeek, and of W3C's logs


class NoHeader(StreamError):
    """The row that stands where the header should is a record, or is too short."""

    def __init__(self, name: str, cause: str, dialect: Dialect, short: SampleRow | None) -> None:
        advice = "set header_row (--header-row) to the header's line, or to 0 with columns"
        super().__init__("bad_file", f"{name}: {cause}; {advice} (--columns)")
        self.dialect, self.short = dialect, short


@dataclass(frozen=True)
class Header:
    columns: list[str]
    dialect: Dialect
    line: int
    next_line: int

    def records(self, lines: Lines) -> Iterator[list[str]]:
        """Yields the well-formed rows beneath it."""
        rest = Lines(lines.texts[self.next_line :], lines.offsets[self.next_line :])
        for cells, _ in RowReader(rest, self.dialect).rows(is_last=True):
            if not isinstance(cells, list):
                continue
            if self.dialect.is_ragged or len(cells) in (len(self.columns), self.dialect.width):
                yield (cells + [""] * len(self.columns))[: len(self.columns)]


def find_header(
    name: str, lines: Lines, settings: DatasetSettings, line_bytes: int
) -> Header | None:
    """Returns None while the file has none. Raises where only a setting can tell."""
    if settings.header_row is None and (named := _log_header(name, lines, settings, line_bytes)):
        return named
    start, stated = _skip_preamble(lines, settings)
    delimiters = [stated] if stated else list(DELIMITERS)
    dialects = [Dialect.of(settings, delimiter, line_bytes) for delimiter in delimiters]
    samples = {dialect: _top_rows(lines, dialect, start, settings) for dialect in dialects}
    dialect, width = choose_delimiter(name, samples, is_live=settings.live)
    rows = samples[dialect]
    if width == 1 and not stated:
        aligned = Dialect.of(settings, WHITESPACE, line_bytes)
        words = _top_rows(lines, aligned, start, settings)
        if count := aligned_width(name, words, lines, settings):
            dialect, rows, width = aligned, words, count
    if not rows:
        texts = (text.lstrip(BOM) for text in lines.texts[start:])
        if any(t.strip(' \t\r\n\ufeff",;|') for t in texts if not t.startswith(dialect.comments)):
            raise unreadable(name, "no line reads as a header; set quoted = false (--no-quoted)?")
        if not (dialect.comments and lines.offsets[-1] > line_bytes):
            return None
        raise unreadable(name, "the comments at its start are longer than the line limit")
    if settings.header_row == 0:
        assert settings.columns
        width = _with_spare_cells(len(settings.columns), rows)
        return Header(settings.columns, replace(dialect, width=width), 0, 0)

    dialect = replace(dialect, width=width)
    at = 0 if settings.header_row else _skip_titles(name, rows, lines, dialect, settings)
    dialect, header, records = replace(dialect, width=None), rows[at], rows[at + 1 :]
    if _has_broken_line(lines, dialect, start, header.line):
        cause = "a quote in the header is not closed; if it is plain text, set quoted = false"
        raise unreadable(name, f"{cause} (--no-quoted), or set header_row (--header-row)")
    if dialect.delimiter != "\t" and all(cell[:1] == " " for cell in header.cells[1:] or [""]):
        dialect = replace(dialect, is_padded=True)
        header = row_at(lines, dialect, header.line) or header
        records = sample_rows(lines, dialect, SAMPLE_ROWS, header.next_line)
    if _lacks_row_names(header, records, lines, settings):
        header = header._replace(cells=["", *header.cells])
    elif settings.header_row is None:
        verdict = judge(header.cells, [row.cells for row in records], _named_columns(settings))
        verdict = Verdict.RECORD if is_known_record(name, header.cells) else verdict
        if verdict is Verdict.RECORD and settings.live and not records:
            return None
        if verdict is Verdict.RECORD:
            cause = f"line {header.line + 1} looks like a record, and not like names"
            raise NoHeader(name, cause, replace(dialect, width=width), None)
        if verdict is Verdict.UNSURE:
            _warn_once(name, header.line + 1)
    width = _with_spare_cells(len(header.cells), records)
    columns = name_columns(name, header, records, settings)
    return Header(columns, replace(dialect, width=width), header.line, header.next_line)


def _named_columns(settings: DatasetSettings) -> set[str]:
    names = (settings.time, settings.key, *settings.types, *settings.required)
    return {name for name in names if name and name not in settings.extract}


@functools.lru_cache(maxsize=1024)
def _warn_once(name: str, line: int) -> None:
    advice = f"set header_row (--header-row) to {line}, or to 0 with columns (--columns)"
    log.warning(
        "warning: %s: line %d is read as names, but may be a record; %s", name, line, advice
    )


def _log_header(
    name: str, lines: Lines, settings: DatasetSettings, line_bytes: int
) -> Header | None:
    """Finds the header of a log that names its fields in one of the comments at its start."""
    texts = [text.lstrip(BOM).rstrip("\r\n") for text in lines.texts]
    above = list(itertools.takewhile(lambda text: text[:1] in "#", texts))
    line, match = next(
        ((n, m) for n, t in enumerate(above) if (m := _LOG_FIELDS.match(t))), (0, None)
    )
    if not match or not match[1].strip():
        return None
    has_tabs = "\t" in "".join([match[0], *texts[len(above) :][:1]])
    dialect = Dialect.of(settings, settings.delimiter or ("\t" if has_tabs else " "), line_bytes)
    dialect = replace(dialect, comments=("#", *dialect.comments))
    if has_tabs and dialect.quoted is None:
        dialect = replace(dialect, quoted=False)
    header = SampleRow(match[1].split("\t" if "\t" in match[1] else None), line, line + 1)
    records = sample_rows(lines, dialect, SAMPLE_ROWS, line + 1)
    # With a cell for the mark too, it is an ordinary header whose first column is named so.
    if records and all(row.extent == len(header.cells) + 1 for row in records):
        return None
    columns = name_columns(name, header, records, settings)
    return Header(columns, replace(dialect, width=len(header.cells)), line, line + 1)


def _skip_preamble(lines: Lines, settings: DatasetSettings) -> tuple[int, str | None]:
    """Returns the line at which to start looking, and the delimiter if it is stated."""
    excel = _EXCEL_DELIMITER.fullmatch(lines.texts[0].lstrip(BOM)) if lines.texts else None
    stated = settings.delimiter or (excel[1] if excel else None)
    if settings.header_row is not None:
        return max(0, settings.header_row - 1), stated
    remarks = itertools.takewhile(lambda text: text.lstrip(BOM).startswith("#"), lines.texts)
    count = sum(1 for _ in remarks)
    # So many would fill the sample. The last may be the header.
    if count > _LONGEST_TITLE and any(t.startswith(PLAIN_COMMENTS) for t in lines.texts[:count]):
        return count - 1, stated
    return int(bool(excel)), stated


def _top_rows(
    lines: Lines, dialect: Dialect, start: int, settings: DatasetSettings
) -> list[SampleRow]:
    """The rows include a comment that is the header, as #chrom is."""
    rows = sample_rows(lines, dialect, SAMPLE_ROWS, start)
    if not dialect.comments or settings.header_row == 0:
        return rows
    after = rows[0].line if rows else len(lines.texts)
    above = row_at(lines, dialect, start if settings.header_row else max(start, after - 1))
    if above is None or above.line >= after:
        return rows
    if settings.header_row:
        return [above, *rows]
    cells = [row.cells for row in rows]
    fits = bool(rows) and len(above.cells) == len(cells[0]) > 1
    is_marked_name = not lines.texts[above.line].startswith(PLAIN_COMMENTS)
    if fits and (verdict := judge(cells[0], cells[1:])) is not Verdict.NAMES:
        return [above, *rows] if is_marked_name or verdict is Verdict.RECORD else rows
    # Words beneath words tell nothing, but no remark has its words parted just as the rows are.
    if fits and is_marked_name and not any(row.has_values for row in rows):
        return [above, *rows]
    return rows


def _lacks_row_names(
    header: SampleRow, records: list[SampleRow], lines: Lines, settings: DatasetSettings
) -> bool:
    """R gives each row a name, and that column none. It quotes both, unless told not to."""
    width = len(header.cells) + 1
    count, records = len(records), [row for row in records if len(row.cells) == width]
    if 2 * len(records) <= count:
        return False
    if settings.columns:
        return len(settings.columns) == width
    is_quoted = all(lines.texts[row.line].lstrip(BOM)[:1] == '"' for row in (header, *records))
    is_distinct = len({row.cells[0] for row in records}) == len(records)
    return is_quoted and is_distinct and any(row.extent == width for row in records)


def _with_spare_cells(width: int, records: list[SampleRow]) -> int:
    """Returns more than `width` where every row ends in as many further delimiters."""
    widths = {len(row.cells) for row in records}
    is_spare = len(records) > 1 and all(row.extent <= width for row in records)
    return max(width, *widths) if is_spare and len(widths) == 1 else width


def _has_broken_line(lines: Lines, dialect: Dialect, start: int, end: int) -> bool:
    """Says whether a line that could not be read, and may be the true header, was stepped over."""
    above = Lines(lines.texts[start:end], lines.offsets[start : end + 1])
    return any(
        not isinstance(row, list) and dialect.delimiter in above.texts[after - 1]
        for row, after in RowReader(above, dialect).rows(is_last=True)
    )


def _skip_titles(
    name: str, rows: list[SampleRow], lines: Lines, dialect: Dialect, settings: DatasetSettings
) -> int:
    """Returns the header's place among rows that mostly have the dialect's width."""
    width = dialect.width or 1
    at = next((at for at, row in enumerate(rows) if not _is_plainly_title(row, width)), 0)
    first, later = rows[at], rows[at + 1 :]
    fits = 4 * sum(len(row.cells) == len(first.cells) for row in later) > len(later)
    fits = fits or len(first.cells) >= width
    if fits and first.extent == len(first.cells):
        return at + (not dialect.comments and _stands_above_a_table(first, later, width))
    # It is narrower than the table: a title such as "Exported, 3 March", or a header with gaps.
    for place, row in enumerate(later[:_LONGEST_TITLE], at + 1):
        if len(row.cells) == width and row.extent > first.extent:
            is_set_apart = row.line > rows[place - 1].next_line or row.extent >= 2 * first.extent
            is_over_values = place + 1 < len(rows) and rows[place + 1].has_values
            if not row.has_values and (is_set_apart or is_over_values):
                return place
            break
    is_open = settings.live or settings.ragged or len(later) < 2
    if fits or is_open or all(row.extent <= len(first.cells) for row in later):
        return at
    if _lacks_row_names(first, later, lines, settings):
        return at
    cause = f"line {first.line + 1} has {len(first.cells)} cells but most rows have {width}"
    raise NoHeader(name, cause, dialect, first)


def _stands_above_a_table(row: SampleRow, later: list[SampleRow], width: int) -> bool:
    """Says whether it is a remark, or set apart, above names that have values right beneath."""
    if len(later) < 2:
        return False
    names, values = later[:2]
    is_remark = row.cells[0].startswith(PLAIN_COMMENTS)
    is_set_apart = (is_remark or names.line > row.next_line) and values.line == names.next_line
    return is_set_apart and names.extent == width and not names.has_values and values.has_values


def _is_plainly_title(row: SampleRow, width: int) -> bool:
    is_comment = row.cells[0].startswith("#") and len(row.cells) != width
    return width > 1 and (row.extent == 1 or is_comment)
