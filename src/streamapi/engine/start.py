"""A stream finds where it starts before it reads anything to send.

That takes two steps. `Start.open` runs before the response begins, so a bad cursor gets an HTTP
status, and the first cursor already reflects `now` and `last`. `Start.prepare` may take long, so it
runs within the stream, which can send heartbeats meanwhile.
"""

import contextlib
import time
from collections.abc import Callable, Generator
from typing import TypeVar

from streamapi.engine.embargo import present_end
from streamapi.engine.faults import reading_fault
from streamapi.engine.field_search import refuse_unknown_columns
from streamapi.engine.looking_back import look_back
from streamapi.engine.memory import Holding
from streamapi.engine.options import StreamOptions
from streamapi.engine.passes import Passes
from streamapi.engine.prefetch import Workers
from streamapi.engine.survey import Extent, Survey
from streamapi.engine.tail import Tail
from streamapi.engine.thinning import Runner, rebuild
from streamapi.engine.turns import step_aside
from streamapi.errors import StreamError
from streamapi.query.plan import Plan
from streamapi.sources.base import DataGone, Reader, Source
from streamapi.sources.cursor import BEGINNING, Position, interleaved
from streamapi.sources.seal import is_sealed, read_cursor

T = TypeVar("T")
_SHORT_SEARCH_SECONDS = 0.02


def require_order(plan: Plan, position: Position) -> None:
    """Refuses a rule that depends on the order of records, where they have none."""
    if position.is_interleaved:
        grant, query = plan.grant, plan.query
        rules = {
            "every, in a query or a grant,": grant.every or query.every,
            "your grant's delay": grant.delay,
            "latest": query.latest,
            "last": query.last is not None,
        }
        for rule in filter(rules.get, rules):
            raise interleaved(rule)


class Start:
    position: Position  # where the client stands until the first batch
    cursor: str  # the same, as the client may see it
    _origin: Position  # as it was given or found, and so perhaps BEGINNING
    _reader: Reader

    def __init__(
        self,
        source: Source,
        plan: Plan,
        options: StreamOptions,
        passes: Passes,
        workers: Workers,
        holding: Holding,
        check_interrupt: Callable[[], None],
    ) -> None:
        self.stop: Position | None = None  # how far a survey read, unless the stream is to follow
        self._source, self._plan, self._options, self._passes = source, plan, options, passes
        self._holding, self._check_interrupt = holding, check_interrupt
        self._survey = Survey(source, plan, workers, holding, check_interrupt)

    def open(self, tail: Tail, check_awaited: Callable[[], None]) -> None:
        """`check_awaited` raises to end a long search that nobody is waiting for any more."""
        source, plan, cursor = self._source, self._plan, self._plan.query.cursor or ""
        patient_until = time.monotonic() + _SHORT_SEARCH_SECONDS

        def check_interrupt() -> None:
            self._check_interrupt()
            if time.monotonic() > patient_until:
                step_aside()
                check_awaited()

        if self._options.refuses_unknown_columns:
            refuse_unknown_columns(source, plan, check_interrupt)
        is_given = cursor not in ("", "now")
        origin = given = read_cursor(cursor, self._passes.seal) if is_given else BEGINNING

        def search() -> tuple[Position, Reader]:
            found = present_end(source, tail, plan, check_interrupt) if cursor == "now" else given
            if plan.query.last is not None:
                found = self._find_last(found, plan.query.last, tail, check_interrupt)
            return found, self._open_at(found)

        is_searched = cursor == "now" or plan.query.last is not None
        try:
            if is_given or not is_searched:  # Only the client's own cursor can tell of a loss.
                reader = self._open_at(given)
        except DataGone as gone:
            if self._passes.seal and not is_sealed(cursor):  # A secret changes files' identities.
                gone.detail += " (or the cursor is older than the dataset's cursor_secret)"
            raise self._saying_where_data_starts(gone) from None
        if is_searched:
            origin, reader = look_back(search)
        require_order(plan, reader.start)
        self._origin, self._reader = origin, reader
        # A file is known by its first record, which a delay may yet withhold.
        self.position = origin if plan.grant.delay and origin == BEGINNING else reader.start
        is_as_given = is_sealed(cursor) and given == self.position
        self.cursor = cursor if is_as_given else self._passes.cursor(self.position)

    def prepare(self, pause: Callable[[], T], run: Runner) -> Generator[T, None, Reader]:
        """Gives the stages their state, yielding what `pause` gives. Returns the first reader."""
        query, reader = self._plan.query, self._reader
        del self._reader  # It holds a file open.
        if query.latest and query.last is None:
            # Retention may move the beginning, and both readings must meet the same files.
            origin = self.position if self._origin == BEGINNING else self._origin
            extent = yield from self._survey.find_latest(origin, self._passes.unknown, pause)
            if (first := self._keep_to(extent)) != origin or first == BEGINNING:
                reader = self._open_at(first)
        stages = self._passes.stages
        for _ in rebuild(stages.throttles, self._source, self._plan, self._origin, run):
            stages.charge(self._holding)
            yield pause()
        return reader

    def _open_at(self, position: Position) -> Reader:
        return self._source.open(position, self._plan.hints, follow=self._options.follow)

    def _find_last(
        self, start: Position, count: int, tail: Tail, check_interrupt: Callable[[], None]
    ) -> Position:
        require_order(
            self._plan, end := present_end(self._source, tail, self._plan, check_interrupt)
        )
        if self._plan.query.latest:
            search = self._survey.find_last_of_latest(start, count, self._passes.unknown)
        else:
            search = self._survey.find_last(start, end, count)
        try:
            with contextlib.closing(search):
                while True:
                    next(search)
                    check_interrupt()
        except StopIteration as done:
            return self._keep_to(done.value)
        except OSError as error:
            raise reading_fault(error, "a search") from None

    def _keep_to(self, extent: Extent) -> Position:
        if extent.latest:
            self._passes.stages.keep_only(extent.latest)
        self._passes.stages.charge(self._holding)
        self.stop = None if self._options.follow else extent.end
        return extent.start

    def _saying_where_data_starts(self, gone: DataGone) -> StreamError:
        if gone.start == BEGINNING:
            return StreamError(gone.code, f"{gone.detail}, which is now empty")
        is_delayed = bool(self._plan.grant.delay)

        def at(position: Position, place: str) -> str:
            cursor = self._passes.cursor(BEGINNING if is_delayed else position)
            return (
                "" if self._passes.is_restricted else f"in {place}, "
            ) + f"at the cursor {cursor}"

        detail = f"{gone.detail}; the data now starts {at(gone.start, gone.place)}"
        if gone.past_gap and not is_delayed:
            detail += f" with earlier files, and goes on after the loss {at(*gone.past_gap)}"
        return StreamError(gone.code, detail)
