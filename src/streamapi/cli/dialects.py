"""Works out the settings with which a table gives all of its rows."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import click

from streamapi.checks.cells import CellChecker
from streamapi.cli.scan import Scan, settings_of
from streamapi.config import Limits
from streamapi.sources.sniff import list_files
from streamapi.sources.tabular.dialect import Dialect
from streamapi.sources.tabular.encoding import BOM, Lines, is_blank
from streamapi.sources.tabular.header import Header, NoHeader, find_header
from streamapi.sources.tabular.known_columns import GFF, known_columns
from streamapi.sources.tabular.rows import DoubtfulRow, RowFault, RowReader
from streamapi.sources.tabular.table_file import read_table_head

Table = dict[str, Any]

_MOST_WINDOWS = 8
_WINDOW_BYTES = 32 << 10
_ROUNDS = 3
_COMMENTS = ("#", "%", "//", "track ", "browser ")


class _Sample(NamedTuple):
    """A sample holds stretches of rows from beneath a header."""

    header: Header
    windows: list[Lines]

    def rows(self, dialect: Dialect) -> Iterator[tuple[list[str] | RowFault, list[str]]]:
        """Yields each row that is not blank, with its lines, unless a window cuts it."""
        for lines in self.windows:
            at = 0
            is_last = lines.offsets[-1] - lines.offsets[0] < _WINDOW_BYTES // 2
            for row, after in RowReader(lines, dialect).rows(is_last=is_last):
                if isinstance(row, RowFault) or any(map(str.strip, row)):
                    yield row, lines.texts[at:after]
                at = after

    def fits(self, row: list[str] | RowFault) -> bool:
        widths = len(self.header.columns), self.header.dialect.width
        return not isinstance(row, RowFault) and len(row) in widths


def infer_dialect(table: Table) -> Table:
    """Returns the settings to add. Those that the table has stay as they are."""
    heading: Table = {}
    try:
        sample = _sample_head(table)
    except NoHeader as missing:
        heading = _without_header(table, missing)
        sample = _sample_head(heading | table)
    if sample is None:
        return heading
    if sample.header.dialect.is_aligned:
        heading["delimiter"] = sample.header.dialect.setting
    heading |= _stated_nulls(table)
    found = heading | _choose(sample, heading | table)
    for _ in range(_ROUNDS):
        sample.windows.extend(itertools.islice(_troubled_windows(found | table), _MOST_WINDOWS))
        before, found = found, heading | _choose(sample, heading | table)
        if found == before:
            break
    return {name: value for name, value in found.items() if name not in table}


def delimiter_of(table: Table) -> str | None:
    sample = _sample_head(table)
    return sample.header.dialect.delimiter if sample else None


def _head_lines(table: Table) -> tuple[str, Lines]:
    """Returns the name and the first lines of the first file that is not empty."""
    settings = settings_of(table)
    for found in list_files(settings):
        if (lines := read_table_head(found.open(), settings, Limits()).lines).texts:
            break
    return found.name, lines


def _sample_head(table: Table) -> _Sample | None:
    name, lines = _head_lines(table)
    if not (header := find_header(name, lines, settings_of(table), Limits().line_bytes)):
        return None
    return _Sample(header, [Lines(*(each[header.next_line :] for each in lines))])  # type: ignore[arg-type]


def _without_header(table: Table, missing: NoHeader) -> Table:
    name, lines = _head_lines(table)
    width, short = missing.dialect.width or 1, missing.short
    if short and (len(short.cells) != width - 1 or short.has_values):
        raise missing
    if short:
        advice = "its header is one name short, so the first column is taken for R's row names"
        click.echo(f"warning: {name}: {advice}", err=True)
        return {"header_row": short.line + 1, "columns": ["column_1", *short.cells]}
    known = GFF if lines.texts[0].startswith("##gff-version") else known_columns(name)
    columns = [*known[:width], *(f"column_{n + 1}" for n in range(len(known), width))]
    found = {"header_row": 0, "columns": columns, "delimiter": missing.dialect.setting}
    if not known:
        click.echo(f"warning: {name} has no header, so give its columns their names", err=True)
        return found
    return found | {"quoted": False} | ({"comment": "#", "nulls": ["."]} if known is GFF else {})


def _stated_nulls(table: Table) -> Table:
    """Zeek's logs say in their header which text means null."""
    stated = (re.match(r"#unset_field\t(\S+)", text) for text in _head_lines(table)[1].texts[:9])
    return next(({"nulls": [match[1]]} for match in stated if match), {})


def _troubled_windows(table: Table) -> Iterator[Lines]:
    """Yields stretches that start at a malformed row. Here every stray quote makes one."""
    strict = {"quoted": True} if table.get("quoted") is None and "escape" not in table else {}
    for file, handle, block in Scan(lambda: table | strict):
        checker = CellChecker(file.settings, file.limits, "required", is_restricted=True)
        if faults := checker.check(block):
            encoding = read_table_head(handle, file.settings, file.limits).encoding
            content, raw = handle.content()
            with handle.naming_faults(raw):
                content.seek(block.address_of(faults[0].at))
                data = content.read(_WINDOW_BYTES)
            is_end = len(data) < _WINDOW_BYTES
            yield encoding.whole_lines(encoding.terminated(data) if is_end else data)


def _choose(sample: _Sample, table: Table) -> Table:
    dialect, found = sample.header.dialect, Table()
    if "comment" not in table and (comments := _comments(sample)):
        found["comment"] = comments if len(comments) > 1 else comments[0]
        dialect = replace(dialect, comments=(*dialect.comments, *comments))
    choices = (each for each in _quotings(sample, dialect) if not each.keys() & table.keys())
    quoting = min(choices, key=lambda each: _cost(sample, replace(dialect, **each)))
    dialect = replace(dialect, **quoting)
    if "ragged" not in table and _is_ragged(sample, dialect):
        found["ragged"] = True
        has_breaks = any(len(lines) > 1 for _, lines in sample.rows(dialect))
        if has_breaks and dialect.quoted is None and not dialect.escape:
            found["quoted"] = True
    return found | quoting


def _comments(sample: _Sample) -> list[str]:
    """Returns the starts of lines that are no rows, unless rows start so too."""
    dialect = replace(sample.header.dialect, quoted=False)
    marks: dict[bool, set[str]] = {False: set(), True: set()}
    for row, lines in sample.rows(dialect):
        text = lines[0].lstrip(BOM)
        for mark in filter(text.startswith, _COMMENTS):
            is_remark = text.startswith((mark + " ", mark + mark))
            marks[sample.fits(row) and not is_remark].add(mark)
    return [mark for mark in _COMMENTS if mark in marks[False] - marks[True]]


def _quotings(sample: _Sample, dialect: Dialect) -> list[Table]:
    """Returns the ways to try, of which the first wins a tie."""
    texts = (text for lines in sample.windows for text in lines.texts if not is_blank(text))
    text = "".join(each for each in texts if not each.startswith(dialect.comments))
    is_tsv = dialect.delimiter == "\t"
    is_unsure = any(row is RowFault.AMBIGUOUS for row, _ in sample.rows(dialect))
    order = (False, True) if is_tsv or is_unsure else (True, False)
    plain = [{}, *({"quoted": each} for each in order)]
    pairs = Counter(re.findall(r"\\(.)", text, re.DOTALL))
    if not pairs:
        return plain
    has_bare_quote = any(
        '\\"' in line and '"' not in line.replace('\\"', "") for line in text.split("\n")
    )
    escaped: list[Table] = [{"escape": "\\", "quoted": each} for each in order]
    escaped.insert(0 if has_bare_quote and not is_tsv else 2, {"escape": "\\"})
    # Databases' dumps have as many cells either way, and are known by what they escape.
    are_escapes = pairs.keys() <= {*'N\\"\r\n', dialect.delimiter, *("tnr0" if is_tsv else "")}
    is_dump = are_escapes and not pairs.keys().isdisjoint(
        'N"\\' if is_tsv or has_bare_quote else "N"
    )
    if is_dump:
        return [*escaped, *plain]
    quoting = [each for each in escaped if each.get("quoted") is not False and '"' in pairs]
    return [{}, *quoting, *plain[1:], *escaped]


def _cost(sample: _Sample, dialect: Dialect) -> float:
    """Counts the lines that a dialect loses or doubts, and a little for needless quotes kept."""
    cost = sum(
        len(lines)
        for row, lines in sample.rows(dialect)
        if not sample.fits(row) or isinstance(row, DoubtfulRow)
    )
    if dialect.quoted or dialect.is_aligned:
        return cost
    strictly = list(sample.rows(replace(dialect, quoted=True)))
    if dialect.quoted is None:
        # TSV keeps a stray quote by itself, but the next may pair up with it.
        return max(cost, sum(isinstance(row, RowFault) for row, _ in strictly))
    sound = (
        len(lines) == 1
        and sample.fits(row)
        and (dialect.delimiter + lines[0]).count(dialect.delimiter + '"')
        for row, lines in strictly
    )
    return cost + sum(map(bool, sound)) / 4


def _is_ragged(sample: _Sample, dialect: Dialect) -> bool:
    """A table is not ragged if cells would be dropped, as those before may be misplaced."""
    count = len(sample.header.columns)
    misfits = [row for row, _ in sample.rows(dialect) if isinstance(row, list)]
    misfits = [row for row in misfits if not sample.fits(row)]
    if any(cell.strip() for row in misfits for cell in row[count:]):
        return False
    # A lone cell is likelier to be a footer.
    return any(len(row) > 1 or count == 2 for row in misfits)
