"""Finds the times of a file's records."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

from streamapi import _native
from streamapi.errors import StreamError
from streamapi.sources.base import Chunk, Hints
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle

_FIRST_BYTES = 1 << 10
_BLOCK_BYTES = 1 << 20


class TimeSpan(NamedTuple):
    """A file that gives a warning or a fault spans all time, so that no stream passes over it."""

    earliest: float = -math.inf
    latest: float = math.inf
    end: int | None = None  # the address after its last record
    is_damaged: bool = False  # It is sound up to a fault.


def time_plan(file: DataFile) -> _native.Plan:
    assert file.settings.time
    plan = _native.Plan()
    plan.longest_line = file.limits.line_bytes
    plan.time = plan.add_field(file.settings.time, raw=True)
    return plan


def _chunks(
    file: DataFile, handle: Handle, address: int, size: int, *, is_final: bool
) -> Iterator[Chunk]:
    """Ends with a chunk that holds the fault, if the file is bad."""
    try:
        needs = functools.partial(_native.needed_columns, time_plan(file), sends=False)
        scanner = file.scan(handle, address, Hints(needs=needs))
        while pending := scanner.next(size, is_final=is_final):
            yield pending()
            size = min(4 * size, _BLOCK_BYTES)
    except StreamError as error:
        if error.code != "bad_file":
            raise
        yield Chunk(file.name, fault=error)


def first_time(file: DataFile, handle: Handle) -> float | None:
    """Returns the time of the first record that has one, within about the first megabyte."""
    if not file.settings.time:
        return None
    plan = time_plan(file)
    is_final = not file.settings.live
    for chunk in _chunks(file, handle, file.first_address, _FIRST_BYTES, is_final=is_final):
        if block := chunk.block:
            begin = block.begin
            while begin < block.end:
                sink = _native.OutlineSink(plan, None)
                begin = _native.select(plan, block, sink, begin, limit=1).consumed
                if math.isfinite(time := sink.times()[0]):
                    return time
        if chunk.fault or (chunk.end and chunk.end.address > file.first_address + _BLOCK_BYTES):
            break
    return None


def measure(file: DataFile, handle: Handle, known: TimeSpan | None = None) -> TimeSpan:
    """Reads on from the end of what is `known`."""
    plan, (earliest, latest, end, _) = time_plan(file), known or TimeSpan(math.inf, -math.inf)
    for chunk in _chunks(file, handle, end or file.first_address, _BLOCK_BYTES, is_final=True):
        if chunk.warnings or chunk.fault:
            return TimeSpan(is_damaged=not chunk.warnings)
        end = chunk.end.address if chunk.end else end
        if chunk.block:
            sink = _native.OutlineSink(plan, None)
            outcome = _native.select(plan, chunk.block, sink, stop_at_malformed=True)
            if outcome.stop != "block_end" or sink.has_unparsed:
                return TimeSpan()
            least, most = sink.times()
            earliest, latest = min(earliest, least), max(latest, most)
    return TimeSpan(earliest, latest, end)
