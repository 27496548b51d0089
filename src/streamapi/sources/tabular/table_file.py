"""Reads files with a header row."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from streamapi import _native
from streamapi.config import DatasetSettings, Limits
from streamapi.sources.base import Layout
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.parsers import apply_settings
from streamapi.sources.tabular.dates import find_date_order
from streamapi.sources.tabular.dialect import Dialect
from streamapi.sources.tabular.encoding import (
    BOM,
    Encoding,
    Head,
    Lines,
    is_blank,
    not_utf8,
    read_head,
    unreadable,
)
from streamapi.sources.tabular.header import PLAIN_COMMENTS, Header, find_header
from streamapi.sources.tabular.recoded_file import RecodedFile
from streamapi.sources.tabular.rows import RowReader, pack

_HEAD_LINES = 10


@dataclass(frozen=True)
class _TableRecoder:
    encoding: Encoding
    dialect: Dialect
    parser: _native.Parser = field(compare=False)
    quoting: _native.Quoting | None = field(compare=False)

    def recode(self, lines: Lines, *, is_last: bool) -> Iterator[tuple[str, int]]:
        for row, after in RowReader(lines, self.dialect).rows(is_last=is_last):
            yield pack(row), after


def read_table_head(handle: Handle, settings: DatasetSettings, limits: Limits) -> Head:
    line_count = _HEAD_LINES + (settings.header_row or 0)
    comments = (*PLAIN_COMMENTS, *(settings.comment or ()))
    head = read_head(handle, settings.encoding, line_count, limits.line_bytes, comments=comments)
    if settings.live and not head.is_last_line_whole:
        texts, offsets = head.lines
        return Head(head.encoding, Lines(texts[:-1], offsets[:-1]), is_last_line_whole=True)
    return head


class TableFile(RecodedFile):
    columns: Sequence[str] = ()

    def __init__(self, handle: Handle, settings: DatasetSettings, limits: Limits) -> None:
        super().__init__(handle, settings, limits)
        head = read_table_head(handle, settings, limits)
        if not (header := find_header(self.name, head.lines, settings, limits.line_bytes)):
            return
        texts, offsets = head.lines
        if offsets[header.next_line] - offsets[header.line] > limits.line_bytes + 1:
            raise unreadable(self.name, "the header is longer than the line limit")
        self._check_encoding(head)
        self.columns = header.columns
        self.first_address = offsets[header.next_line]
        self._set_parsers(head, header)
        for line in range(header.next_line, len(texts)):
            is_comment = texts[line].lstrip(BOM).startswith(header.dialect.comments)
            if not (is_comment or is_blank(texts[line].replace(header.dialect.delimiter, " "))):
                self.identify_by_lines(head, [*range(header.line, header.next_line), line])
                return
        if header.dialect.comments and offsets[-1] > limits.line_bytes:
            raise unreadable(self.name, "the comments at its start are longer than the line limit")

    def _check_encoding(self, head: Head) -> None:
        """One bad byte among good UTF-8, or from a live writer, gets only a warning."""
        if self.settings.encoding or self.settings.live or head.encoding.codec != "utf-8":
            return
        text = "".join(head.lines.texts)
        valid = text.encode(errors="ignore")
        if valid.isascii() and len(valid) < len(text):
            raise not_utf8(self.name)

    def _set_parsers(self, head: Head, header: Header) -> None:
        dialect = header.dialect
        assert dialect.width
        order = find_date_order(self.name, self._times(head, header), self.settings)
        plain = _native.TableParser(self.columns, dialect.width, dialect.delimiter, False)
        packed = _native.TableParser(self.columns, dialect.width, "\t", True)
        plain.comments = dialect.comments
        for parser in plain, packed:
            apply_settings(parser, self.settings)
            parser.date_order = order
            parser.is_ragged, parser.nulls = dialect.is_ragged, self.settings.nulls or ()
            parser.set_marks(self.settings.decimal or ".", self.settings.thousands or "")
        self.parser = plain
        is_native = head.encoding.is_native and not dialect.is_padded
        if dialect.quoted is not False or dialect.is_unusual or not is_native:
            quoting = dialect.native_quoting() if is_native else None
            self.recoder = _TableRecoder(head.encoding, dialect, packed, quoting)

    def _times(self, head: Head, header: Header) -> Iterator[str]:
        if self.settings.time in header.columns:
            place = header.columns.index(self.settings.time)
            yield from (cells[place] for cells in header.records(head.lines))

    @classmethod
    def layout_of(cls, files: Sequence[DataFile]) -> Layout:
        tables = [file for file in files if isinstance(file, cls) and file.columns]
        for earlier, table in itertools.pairwise(tables):
            # Were a record taken for the header, its values would go out as names, past any grant.
            if 2 * len(set(table.columns) & set(earlier.columns)) < min(
                len(table.columns), len(earlier.columns)
            ):
                cause = f"most of its columns are not those of {earlier.name}; has each a header?"
                raise unreadable(table.name, cause)
        names = dict.fromkeys(name for table in tables for name in table.columns)
        return Layout(list(names), is_exhaustive=bool(names))
