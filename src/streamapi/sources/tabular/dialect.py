"""Describes how a table parts its cells, and reads the dialects that the csv module lacks."""

import csv
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from streamapi import _native
from streamapi.config import DatasetSettings

WHITESPACE = "whitespace"
# As MySQL and PostgreSQL write TSV. In CSV, C:\temp is likelier to be a path.
_CONTROLS = dict(zip("tnr0bfv", "\t\n\r\0\b\f\v", strict=True))


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    line_bytes: int
    quoted: bool | None = None
    is_padded: bool = False  # a space follows each delimiter
    width: int | None = None  # None while the header is being looked for
    is_aligned: bool = False  # runs of spaces and tabs part the cells
    is_ragged: bool = False
    escape: str | None = None
    comments: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: DatasetSettings, delimiter: str, line_bytes: int) -> Self:
        return cls(
            " " if delimiter == WHITESPACE else delimiter,
            line_bytes,
            settings.quoted,
            is_aligned=delimiter == WHITESPACE,
            is_ragged=bool(settings.ragged),
            escape=settings.escape,
            comments=tuple(settings.comment or ()),
        )

    @property
    def setting(self) -> str:
        """This is the value of `delimiter` that gives it."""
        return WHITESPACE if self.is_aligned else self.delimiter

    @property
    def escapes_bare_cells(self) -> bool:
        """Spark escapes only inside quotes, and MySQL everywhere."""
        return self.escape is not None and (not self.quoted or self.delimiter == "\t")

    @property
    def is_unusual(self) -> bool:
        return self.is_aligned or self.escape is not None

    def native_quoting(self) -> _native.Quoting:
        return _native.Quoting(
            delimiter=self.delimiter,
            width=self.width or 0,
            line_bytes=self.line_bytes,
            has_quotes=self.quoted is not False,
            is_aligned=self.is_aligned,
            is_ragged=self.is_ragged,
            escape=self.escape or "\0",
            escapes_bare_cells=self.escapes_bare_cells,
            comments=self.comments,
        )


class _Syntax(NamedTuple):
    padding: re.Pattern[str]
    bare: re.Pattern[str]
    quoted: re.Pattern[str]
    escapes: re.Pattern[str]
    escapes_and_quotes: re.Pattern[str]
    meanings: dict[str, str]


@functools.lru_cache(maxsize=64)
def _syntax(dialect: Dialect) -> _Syntax:
    delimiters = " \t" if dialect.is_aligned else dialect.delimiter
    escape = re.escape(dialect.escape or "")
    pair = rf"{escape}(?:\r\n|.)" if escape else "(?!)"
    bare_escape, bare_pair = (escape, pair) if dialect.escapes_bare_cells else ("", "(?!)")
    meanings = {kept: kept for kept in (*delimiters, *'"\r\n', "\r\n", dialect.escape or "")}
    patterns = (
        "[ \t]*+" if dialect.is_aligned else " *+" if dialect.is_padded else "",
        rf"(?:[^{re.escape(delimiters)}{bare_escape}\r\n]++|{bare_pair}|[\r\n]++(?!\Z))*+",
        rf'(?:[^"{escape}]++|""|{pair})*+',
        bare_pair,
        f'""|{pair}',
    )
    padding, bare, quoted, escapes, both = (re.compile(each, re.DOTALL) for each in patterns)
    controls = _CONTROLS if dialect.delimiter == "\t" else {}
    return _Syntax(padding, bare, quoted, escapes, both, meanings | controls)


class CellReader:
    """Reads a row as csv.reader does, and raises its Error. Every line has its line end."""

    def __init__(self, lines: Iterator[str], dialect: Dialect, *, has_quotes: bool) -> None:
        self._lines, self._dialect, self._has_quotes = lines, dialect, has_quotes
        self._syntax = _syntax(dialect)
        self._line, self._at = "", 0
        self.line_num = 0
        self.has_escaped_line_end = False  # outside quotes

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> list[str]:
        self._next_line()
        self._take(self._syntax.padding)
        cells = [self._cell()]
        while self._skip_delimiter():
            cells.append(self._cell())
        if self._line[self._at :].strip("\r\n"):
            raise csv.Error("text follows a quote")
        return cells

    def _next_line(self) -> None:
        self._line, self._at = next(self._lines, ""), 0
        if not self._line:
            raise csv.Error("the row breaks off")
        self.line_num += 1

    def _take(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._line, self._at)
        assert match
        self._at = match.end()
        return match[0]

    def _skip_delimiter(self) -> bool:
        """Returns whether another cell follows."""
        if self._dialect.is_aligned:
            return bool(self._take(self._syntax.padding)) and self._line[self._at] not in "\r\n"
        if self._line[self._at] != self._dialect.delimiter:
            return False
        self._at += 1
        self._take(self._syntax.padding)
        return True

    def _cell(self) -> str:
        syntax = self._syntax
        is_quoted = self._has_quotes and self._line[self._at] == '"'
        self._at += is_quoted
        pattern = syntax.quoted if is_quoted else syntax.bare
        parts = [self._take(pattern)]
        while self._at == len(self._line):
            self.has_escaped_line_end |= not is_quoted
            self._next_line()
            parts.append(self._take(pattern))
        self._at += is_quoted
        escapes = syntax.escapes_and_quotes if is_quoted else syntax.escapes
        # An unknown escape stays as it is, so that \N can be among the nulls.
        return escapes.sub(lambda pair: syntax.meanings.get(pair[0][1:], pair[0]), "".join(parts))
