"""A stretch is the part of a source between two positions."""

import dataclasses
from collections.abc import Callable, Iterator

from streamapi import _native
from streamapi.sources.base import Chunk, DataGone, Hints, Source
from streamapi.sources.cursor import BEGINNING, Position

SAMPLE_BYTES = 64 << 10
_BLOCK_BYTES = 256 << 10
_NEAR_ENOUGH_BYTES = 1 << 20


def precedes(source: Source, first: Position, second: Position) -> bool:
    if first.file == second.file:
        return first.address < second.address
    return source.order_of(first) < source.order_of(second)


def position_after(block: _native.Block, line_end: int, block_end: Position) -> Position:
    return Position(block_end.prefix, block.address_after(line_end))


def clip(source: Source, chunk: Chunk, stop: Position | None) -> Chunk:
    """Returns what of the chunk lies before `stop`."""
    if stop is None or chunk.end is None:
        return chunk
    try:
        if not precedes(source, stop, chunk.end):
            return chunk
    except DataGone:  # A reader holds its file through a rotation, which takes the oldest first.
        return chunk
    block = chunk.block if chunk.end.file == stop.file else None
    if block is None or (end := block.offset_after(stop.address)) == block.begin:
        return Chunk(chunk.name, stop, is_last=True)
    part = block.slice(block.begin, end)
    return dataclasses.replace(chunk, end=stop, block=part, fault=None, is_last=True)


def blocks_between(
    source: Source, start: Position, stop: Position | None
) -> Iterator[tuple[_native.Block, Position]]:
    """Yields each block with the position after it. With no `stop`, it reads to the present end."""
    reader = source.open(start, Hints())
    if start == BEGINNING and stop:
        source.order_of(stop)  # It raises if the stop has gone, and the data now begins past it.
    size = SAMPLE_BYTES
    while start != stop and (pending := reader.next(size)):
        chunk = clip(source, pending(), stop)
        start, size = chunk.end or start, _BLOCK_BYTES
        if chunk.block:
            yield chunk.block, start


def typical_time(
    source: Source, plan: _native.Plan, start: Position, stop: Position
) -> float | None:
    """A median stands for the time at `start`, so that one absurd time does no harm.

    The first blocks are weighed by size, since one that ends a file may hold a single record.
    """
    medians, sampled = [], 0
    for block, _ in blocks_between(source, start, stop):
        if (median := _native.median_time(plan, block, block.end)) is not None:
            medians.append((median, block.end - block.begin))
        sampled += block.end - block.begin
        if sampled >= SAMPLE_BYTES // 2:
            break
    left = sum(size for _, size in medians) / 2
    for median, size in sorted(medians):
        if (left := left - size) <= 0:
            return median
    return None


def older_than(
    moment: float,
    source: Source,
    plan: _native.Plan,
    stop: Position,
    check_interrupt: Callable[[], None] = lambda: None,
) -> Position:
    """Returns a position before `stop` at which the typical record is older than the moment."""

    def if_old_enough(distance: int) -> Position | None:
        check_interrupt()
        if (start := source.before(stop, distance)) == BEGINNING:
            return start
        typical = typical_time(source, plan, start, stop)
        return start if typical is not None and typical < moment else None

    near, far = 0, SAMPLE_BYTES
    while (found := if_old_enough(far)) is None:
        near, far = far, 4 * far
    while far - near > _NEAR_ENOUGH_BYTES:
        if nearer := if_old_enough(middle := (near + far) // 2):
            found, far = nearer, middle
        else:
            near = middle
    return found
