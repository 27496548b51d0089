"""Reads a Parquet file onward from a row, decoding as little as it can.

A row group is passed over if its statistics rule it out. In the others, the time and key columns
are read first where the stream asks for a period or for keys, and the remaining columns follow only
as far as those find something. pyarrow cannot start inside a row group, so whatever precedes a
wanted row there is decoded and dropped.
"""

import bisect
import functools
import math
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

from streamapi import _native
from streamapi._native import ROW_BYTES
from streamapi.errors import StreamError
from streamapi.sources.base import Chunk, Hints, PendingChunk
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.times import time_plan
from streamapi.sources.parquet.footer import Footer
from streamapi.sources.parquet.schema import kinds_by_path
from streamapi.sources.parquet.statistics import Statistics
from streamapi.sources.parsers import apply_settings

_SEARCH_SECONDS = 0.05  # between the chunks that let a stream send heartbeats


def describe_row(address: int) -> str:
    return f"row {address // ROW_BYTES + 1}"


class ParquetScanner:
    def __init__(
        self, file: DataFile, columns: Mapping[str, Any], footer: Footer, address: int, hints: Hints
    ) -> None:
        self._file, self._footer, self._hints = file, footer, hints
        settings = file.settings
        self._statistics = Statistics(footer, columns, settings)
        self._names = list(columns)
        origins = [origin for origin, _ in settings.extracts.values()]
        needed = {*(hints.needs(self._names) if hints.needs else columns), *self._holding(origins)}
        self._needed = [name for name in columns if name in needed]
        self._name_bytes = sum(len(name) + len(',"":""') for name in needed)
        # As a number, the text NaN is not text. The core needs to be told so only of floats.
        kinds = dict(kinds_by_path(columns))
        self._types = {name: kinds[name] for name in needed if kinds[name] in ("number", "json")}
        self._types = {n: kind for n, kind in self._types.items() if not columns[n].num_fields}
        self._since = -math.inf if hints.since is None else hints.since
        self._until = math.inf if hints.until is None else hints.until
        self._keys = self._textual_keys()
        self._key_set = None if self._keys is None else _native.WantedTexts(self._keys)
        self._size = self._row_bytes = self._decoder_bytes = 0
        self.skip_to(address)

    @property
    def address(self) -> int:
        return self._row * ROW_BYTES

    def skip_to(self, address: int) -> None:
        self._row = self._reported = address // ROW_BYTES
        self._steps = self._read()

    def next(self, size: int, *, is_final: bool) -> PendingChunk | None:
        self._size, deadline, block = size, time.monotonic() + _SEARCH_SECONDS, None
        try:
            for block in self._steps:
                if block or time.monotonic() > deadline:
                    break
            else:
                if self._row == self._reported:
                    return None
        except StreamError:
            self._steps = self._read()  # A follower may try again.
            raise
        self._reported = self._row
        end, progress = self._file.position(self.address), self._row / self._footer.starts[-1]
        chunk = Chunk(
            self._file.name,
            end,
            block,
            progress=progress,
            describe=describe_row,
            value_bytes=self._row_bytes * (block.end - block.begin) // ROW_BYTES if block else 0,
            decoder_bytes=self._decoder_bytes,
        )
        return lambda: chunk

    def _read(self) -> Iterator[_native.Block | None]:
        """Yields after each bit of work, with `_row` past what has been given or ruled out."""
        starts = self._footer.starts
        for group in range(bisect.bisect(starts, self._row) - 1, len(starts) - 1):
            if starts[group] < starts[group + 1] and self._may_match(group):
                yield from self._read_group(group)
            self._row, self._decoder_bytes = starts[group + 1], 0
            yield None

    def _read_group(self, group: int) -> Iterator[_native.Block | None]:
        batches = self._footer.batches(group, self._needed)
        first = end = 0
        page_bytes = self._footer.page_bytes(group, len(self._needed))
        rows: _Rows | None = None
        for stop, is_wanted in self._stretches(group):
            while is_wanted and self._row < stop:
                if end <= self._row:
                    first, batch = next(batches)
                    end = first + batch.num_rows
                    rows = self._rows(first, batch) if end > self._row else None
                    self._decoder_bytes = page_bytes + 2 * batch.get_total_buffer_size()
                    yield None
                elif rows and rows.kept:
                    self._row_bytes = rows.value_bytes
                    cost = self._name_bytes + rows.value_bytes
                    count = max(1, self._size * (end - first) // (rows.kept * max(1, cost)))
                    begin, self._row = self._row, min(self._row + count, end, stop)
                    yield rows.block(begin, self._row)
                else:
                    self._row = min(end, stop)
            self._row = max(self._row, stop)
            yield None

    def _may_match(self, group: int) -> bool:
        period = self._statistics.period(group)
        if period and (period[1] < self._since or period[0] > self._until):
            return False
        bounds = functools.partial(self._statistics.bounds, group)
        return self._hints.admits is None or self._hints.admits(bounds)

    def _stretches(self, group: int) -> Iterator[tuple[int, bool]]:
        """Yields the row at which each stretch of a group ends, and whether any of it is wanted."""
        settings = self._file.settings
        earliest, latest = self._statistics.period(group) or (-math.inf, math.inf)
        tests_time = not self._since <= earliest <= latest <= self._until
        tests_time &= settings.time not in settings.extract
        fields = [settings.time if tests_time else None, settings.key if self._key_set else None]
        probed = self._holding(list(filter(None, fields)))
        if set(probed) in (set(), set(self._needed)):
            yield self._footer.starts[group + 1], True
            return
        for first, batch in self._footer.batches(group, probed):
            end = first + batch.num_rows
            is_wanted = end > self._row and (rows := self._rows(first, batch)).kept > 0
            yield end, is_wanted and (not tests_time or self._meets_period(rows.block(first, end)))

    def _meets_period(self, block: _native.Block) -> bool:
        sink = _native.OutlineSink(plan := time_plan(self._file), None)
        outcome = _native.select(plan, block, sink, stop_at_malformed=True)
        earliest, latest = sink.times()
        may_warn = sink.has_unparsed or outcome.stop != "block_end"
        return may_warn or (latest >= self._since and earliest <= self._until)

    def _holding(self, fields: list[str]) -> list[str]:
        """Returns the columns that these fields are, or lie in."""
        return [n for n in self._names if any(f"{each}.".startswith(f"{n}.") for each in fields)]

    def _textual_keys(self) -> frozenset[str] | None:
        """Returns None unless a key equals one of the stream's just where its text does."""
        key, keys = self._file.settings.key, self._hints.keys
        if key not in self._names or keys is None:
            return None
        kind = self._statistics.kind(key)
        is_integers = all(re.fullmatch("0|-?[1-9][0-9]*", each) for each in keys)
        return keys if kind in ("string", "uuid") or (kind == "integer" and is_integers) else None

    def _rows(self, first: int, batch: Any) -> "_Rows":
        settings = self._file.settings
        with self._footer.naming_faults():
            parser = _native.ColumnarParser(batch)
        for name, kind in self._types.items():
            parser.set_type(name, _native.Type.__members__[kind])
        apply_settings(parser, settings)
        kept = batch.num_rows
        if self._key_set and (place := batch.schema.get_field_index(settings.key)) >= 0:
            kept = parser.keep_only(place, self._key_set)
        return _Rows(
            self._file, parser, first, kept, batch.get_total_buffer_size() // batch.num_rows
        )


class _Rows:
    """Holds a decoded batch, from which blocks are cut."""

    def __init__(
        self,
        file: DataFile,
        parser: _native.ColumnarParser,
        first: int,
        kept: int,
        value_bytes: int,
    ) -> None:
        self._parser, self._first = parser, first
        self._start = file.position(first * ROW_BYTES)
        self.kept = kept  # the rows that have a wanted key
        self.value_bytes = value_bytes  # for each row

    def block(self, begin: int, end: int) -> _native.Block:
        begin, end = ((row - self._first) * ROW_BYTES for row in (begin, end))
        prefix, address = self._start
        return _native.Block(_native.row_filler(), begin, end, self._parser, prefix, [(0, address)])
