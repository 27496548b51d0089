"""`every` is done by throttles, whose state a resumed stream must get back."""

import functools
import math
import time
from collections.abc import Callable, Iterator

from streamapi import _native
from streamapi.engine.looking_back import look_back_in_steps
from streamapi.engine.pool import PASS_SECONDS
from streamapi.engine.stretches import SAMPLE_BYTES, blocks_between, typical_time
from streamapi.query.plan import Plan
from streamapi.sources.base import Source
from streamapi.sources.cursor import BEGINNING, Position

# Runs a pass, on this thread or on the pool.
Runner = Callable[[Callable[[], _native.Outcome]], _native.Outcome]


def make_throttles(plan: Plan) -> list[_native.Throttle]:
    return [
        _native.Throttle(seconds, plan.settings.max_lateness, of_grant)
        for seconds, of_grant in ((plan.grant.every, True), (plan.query.every, False))
        if seconds
    ]


def rebuild(
    throttles: list[_native.Throttle],
    source: Source,
    plan: Plan,
    position: Position,
    run: Runner,
) -> Iterator[None]:
    """Replays what precedes `position` into the throttles, yielding after each pass."""
    if not throttles or position == BEGINNING:
        return

    def blocks() -> Iterator[_native.Block]:
        for whole, _ in blocks_between(source, _far_enough_back(source, plan, position), position):
            yield from _due_parts(plan, whole)

    # A record that a throttle meets twice changes nothing.
    for block in look_back_in_steps(blocks):
        begin = block.begin
        while begin < block.end:
            arguments = plan.native, block, _native.Sink(), begin
            task = functools.partial(
                _native.select, *arguments, stages=throttles, is_costly=True, seconds=PASS_SECONDS
            )
            begin = run(task).consumed
            yield


def _due_parts(plan: Plan, block: _native.Block) -> Iterator[_native.Block]:
    """A record that a delay withholds must take no window, and the stage would stop at it."""
    begin = last_due = block.begin
    if plan.grant.delay:
        newest = time.time() - plan.grant.delay
        for moment, end in _native.line_times(plan.native, block):
            if moment > newest:
                if begin < last_due:
                    yield block.slice(begin, last_due)
                begin = end
            last_due = end
    if begin < block.end:
        yield block if begin == block.begin else block.slice(begin, block.end)


def _far_enough_back(source: Source, plan: Plan, position: Position) -> Position:
    """Returns a position before every record that shares a window with one still to come.

    A record to come is at most max_lateness behind those at `position`. Its window opened up to
    `every` before that, and the window's first record may itself precede records that are
    max_lateness older.
    """
    reach = (plan.grant.every or 0) + (plan.query.every or 0) + 2 * plan.settings.max_lateness
    latest, distance = -math.inf, SAMPLE_BYTES
    while (start := source.before(position, distance)) != BEGINNING:
        here = typical_time(source, plan.native, start, position)
        if here is not None:
            if here < latest - reach:
                break
            latest = here if latest == -math.inf else latest
        distance *= 2
    return start
