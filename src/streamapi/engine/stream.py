"""A stream takes one request through a source. It is a state machine, and never waits to send."""

import functools
import math
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TypeVar

from streamapi import _native
from streamapi.engine.batching import Batcher, LineRegrouper, SinkRegrouper
from streamapi.engine.counts import Counts
from streamapi.engine.embargo import Embargo
from streamapi.engine.events import Batch, End, Event, Idle
from streamapi.engine.faults import reading_fault
from streamapi.engine.memory import MemoryBudget
from streamapi.engine.options import StreamOptions
from streamapi.engine.passes import Pass, Passes
from streamapi.engine.prefetch import LIGHT_BYTES, Prefetch, Workers, first_sizes, load
from streamapi.engine.sharing import PlanKey, Sharing
from streamapi.engine.start import Start, require_order
from streamapi.engine.stretches import position_after
from streamapi.engine.tail import POLL_SECONDS, Mark, Subscription, Tail, Window
from streamapi.errors import StreamError, StreamWarning
from streamapi.query.plan import Plan
from streamapi.sources.base import Chunk, Reader, RemoteReader, Source
from streamapi.sources.cursor import Position
from streamapi.sources.unnamed import UnnamingSource

T = TypeVar("T")
_SLOWEST_POLL_SECONDS = 0.05
_RETRY_SECONDS = 0.25
_FIRST_STALL_SECONDS = 0.3
_SKIPPING = ("malformed_line", "torn_line")
# For a stream that is to end rather than go on with a loss.
_ERROR_OF_WARNING = {
    **dict.fromkeys((*_SKIPPING, "lost_value"), "malformed_line"),
    **dict.fromkeys(("late_file", "late_data"), "data_changed"),
    "bad_file": "bad_file",
}


class _Limit(Exception):
    """The stream has sent as many records as were asked for."""


class _Embargoed(Exception):
    """A replay has come to the end of what a delayed user may have for now."""


class Stream:
    """Checks its cursor when made. `step` then gives events until an End or a StreamError.

    A step may read and parse, unless `is_on_tail`: then it only takes what the tail has parsed, so
    that one thread can step thousands. Before going back to the file it yields an Idle. While idle
    on the tail it can be handed over to the fan-out, and is then not stepped until taken back.

    Under a grant that withholds anything, no event but an Idle depends on what is withheld.
    """

    def __init__(
        self,
        source: Source,
        tail: Tail,
        plan: Plan,
        options: StreamOptions,
        workers: Workers,
        memory: MemoryBudget,
        owner: str,
        on_close: Callable[["Stream"], None],
        check_awaited: Callable[[], None],
        on_batch: Callable[["Stream"], None] | None = None,
    ) -> None:
        self._on_batch = on_batch
        self.plan = plan
        self.counts = Counts()
        self.behind_since: float | None = None  # when a follower last had something waiting
        self.interruption: StreamError | None = None
        self.on_interruption: Callable[[], None] | None = None  # called on any thread
        self.ending = "client_left"  # until it ends otherwise
        self._on_close: Callable[[Stream], None] | None = on_close
        source = UnnamingSource(source) if plan.hints.needless_files else source
        self._source, self._options, self._workers, self._owner = source, options, workers, owner
        self._tail = tail
        self._subscription: Subscription | None = None
        self._plan_key: PlanKey | None = None
        self._woken = threading.Event()
        self._watcher: Callable[[], None] | None = None
        self._passes = Passes(plan, options)
        self._progress = 0.0
        self._is_live = False
        self._has_said_live = False
        self._next_heartbeat = math.inf  # Each batch leaves it to the next step to set.
        self._holding = memory.admit(owner, self.interrupt)
        self._prefetch: Prefetch | None = None
        self._stall_seconds = _FIRST_STALL_SECONDS
        self._batcher = self._make_batcher()

        delay = plan.grant.delay
        self._embargo = Embargo(source, plan, delay, self._check_interrupt) if delay else None
        self._due_at = math.inf  # when the record that a stage has stopped it at falls due
        start = Start(
            source, plan, options, self._passes, workers, self._holding, self._check_interrupt
        )
        try:
            start.open(tail, check_awaited)
        except BaseException:
            self._holding.close()
            raise
        # A client resumes from `position`. Reading is further on while the batcher holds anything.
        self.position = self._reached = start.position
        self.first_cursor = start.cursor
        self._events = self._run(start)

    @property
    def window(self) -> Window | None:
        return self._subscription.window if self._subscription else None

    @property
    def is_on_tail(self) -> bool:
        return self._subscription is not None

    @property
    def is_costly(self) -> bool:
        return self._passes.is_costly

    def cursor(self) -> str:
        """Returns the position, as a client may see it."""
        return self._passes.cursor(self.position)

    def step(self) -> Event:
        if self._next_heartbeat == math.inf:
            self._next_heartbeat = time.monotonic() + self._options.heartbeat
        try:
            self._check_interrupt()
            return next(self._events)
        except Exception as error:
            fault = reading_fault(error, "a stream")
        fault.cursor, self.ending = self.cursor(), fault.code
        try:
            raise fault
        finally:
            del fault  # It would hold this frame, and through it the open files.

    def wait(self, idle: Idle, longest: float = math.inf) -> None:
        """Blocks until there may be more to do. Only a driver with its own thread may wait."""
        self._woken.wait(min(idle.deadline - time.monotonic(), longest))
        self._woken.clear()

    def watch(self, wake: Callable[[], None] | None) -> None:
        """From now on `wake` is called, on any thread, where `wait` would return."""
        self._watcher = wake

    def heartbeat_due(self) -> float:
        """Returns when a heartbeat falls due, or a record that it waits at, if that is sooner."""
        heartbeat = max(self._next_heartbeat, self.counts.shared_at() + self._options.heartbeat)
        return min(heartbeat, self._due_at)

    def sharing(self) -> Sharing | None:
        """Returns what its audience has in common, or None while it must be stepped alone."""
        if self._plan_key is None or self._due_at < math.inf:
            return None
        passes = self._passes
        warned, notices = frozenset(passes.warned), tuple(passes.warned.values())
        return Sharing(
            self._plan_key,
            warned,
            notices,
            self.plan,
            passes.stages.all,
            passes.seal,
            passes.is_restricted,
            passes.unknown.search,
        )

    def hand_over(self, mark: Mark, tally: _native.Tally) -> bool:
        """Lets the fan-out send what follows the mark. Returns False unless it is idle there."""
        subscription = self._subscription
        if not (subscription and subscription.window.suspend(subscription, mark)):
            return False
        self.counts.share(tally)
        self._passes.unknown.share(tally)
        return True

    def take_back(self, mark: Mark) -> None:
        """The fan-out has sent what lies before the mark."""
        assert self._subscription
        self._next_heartbeat = self.heartbeat_due()
        self.counts.stop_sharing()
        self._passes.unknown.stop_sharing()
        self.position = self._reached = mark.position
        self._subscription.window.resume(self._subscription, mark)
        if self._subscription.pending:
            self.behind_since = time.monotonic()

    @property
    def allowance(self) -> int:
        """Returns how many bytes it may fairly hold."""
        return self._holding.allowance

    def keep(self, purpose: str, size: int) -> None:
        """Counts what its driver holds against buffer_bytes. Raises StreamError if refused."""
        self._holding.keep(purpose, size)

    def afford(self, purpose: str, size: int) -> bool:
        """Counts what its driver can do without, if there is room. Returns whether there was."""
        return self._holding.afford(purpose, size)

    def note_backlog(self, size: int, stalled_seconds: float) -> None:
        """Its driver says how much the client has yet to take, and for how long it took none."""
        self._holding.carry("backlog", size)
        if self._prefetch and stalled_seconds >= self._stall_seconds:
            hints, follow = self.plan.hints, self._options.follow
            if self._prefetch.give_back(lambda at: self._source.open(at, hints, follow=follow)):
                # Reading again may be dear, as deep in gzip, and a slow client stalls often.
                self._stall_seconds *= 2

    def note_costly(self) -> None:
        self._passes.note_costly()

    def finish(self) -> None:
        """Its driver has had all that it wanted, and will close it."""
        self.ending = "complete"

    def halt(self) -> None:
        """Stops reading. It counts against the limits until it is closed."""
        self._events.close()

    def __iter__(self) -> Iterator[Batch | End]:
        try:
            while not isinstance(event := self.step(), End):
                if isinstance(event, Idle):
                    self.wait(event)
                else:
                    yield event
            yield event
        finally:
            self.close()

    def interrupt(self, error: StreamError) -> None:
        """Makes the next step raise `error`. Any thread may call it."""
        self.interruption = self.interruption or error
        if self.ending == "client_left":
            self.ending = error.code
        if notify := self.on_interruption:
            notify()
        self._wake()

    def close(self) -> None:
        self._events.close()
        self._embargo = None  # It refers back to the stream.
        self._holding.close()
        on_close, self._on_close = self._on_close, None
        if on_close:
            on_close(self)

    def _check_interrupt(self) -> None:
        if self.interruption:
            raise self.interruption

    def _wake(self) -> None:
        self.behind_since = self.behind_since or time.monotonic()
        (self._watcher or self._woken.set)()

    def _run(self, start: Start) -> Generator[Event, None, None]:
        try:
            if self._options.limit == 0:
                raise _Limit
            reader = yield from start.prepare(lambda: self._pause(0), self._in_turn)
            prefetch = self._read_ahead(reader, start.stop)
            del reader  # A stalled stream changes it for another.
            yield from self._replay(prefetch)
            while self._options.follow:
                self._passes.stages.end_replay()
                self._passes.stages.charge(self._holding)
                if self._embargo:
                    self.position = self._reached = self._embargo.caught_up(self.position)
                if subscription := (yield from self._join()):
                    del prefetch  # Thousands of followers need not hold a descriptor each.
                    try:
                        yield from self._follow(subscription)
                    finally:
                        self._subscription = None
                        subscription.window.unsubscribe(subscription)
                    yield Idle(0)
                    prefetch = self._read_on()
                elif self._embargo:
                    # Its tail is past a record that holds it up, or is far short of its cursor.
                    is_held = self._due_at < math.inf
                    retry_at = self._due_at if is_held else time.monotonic() + _RETRY_SECONDS
                    yield from self._wait_until(retry_at)
                    prefetch = self._read_on()
                elif isinstance(prefetch.reader, RemoteReader):
                    prefetch.reader.head_for(self._tail.position)
                yield from self._replay(prefetch)
            self.ending = "complete"
        except _Limit:
            self.ending = "limit"
        yield End(
            self.ending, self.counts.records, self.counts.skipped, self.position, self.cursor()
        )

    def _read_on(self) -> Prefetch:
        return self._read_ahead(self._source.open(self.position, self.plan.hints, follow=True))

    def _read_ahead(self, reader: Reader, stop: Position | None = None) -> Prefetch:
        work = functools.partial(load, self._source, self._passes, stop)
        sizes = first_sizes(self._options.limit, is_filtered=bool(self.plan.query.where))
        return Prefetch(reader, work, self._workers, self._holding, self._check_interrupt, sizes)

    def _replay(self, prefetch: Prefetch) -> Iterator[Event]:
        self._prefetch = prefetch
        if self._embargo:
            self._embargo.read_to = prefetch.reader.start
        try:
            for chunk, done in prefetch:
                yield from self._send(chunk, done=done)
                if chunk.fault:
                    raise chunk.fault
                if chunk.is_last:
                    break
        except _Embargoed:
            pass
        except Exception as ending:
            if isinstance(ending, _Limit):
                self._batcher.warnings += self._passes.unknown.conclude()
            if ending is not self.interruption:
                yield from self._flush()  # What lies before a limit or a fault is sent first.
            raise
        finally:
            self._prefetch = None
        self._batcher.warnings += self._passes.unknown.conclude()
        yield from self._flush()

    def _join(self) -> Generator[Event, None, Subscription | None]:
        """A stream that has just read to the end is often ahead of the tail, so it waits for it."""
        asked_at = time.monotonic()
        is_too_new = self._embargo.is_too_new if self._embargo else None
        join = functools.partial(
            self._tail.join, self.position, self.plan.waking_topics, self._wake, is_too_new
        )
        if subscription := join():
            return subscription
        while True:
            now = time.monotonic()
            pause = min(3 * POLL_SECONDS + (now - asked_at) / 8, _SLOWEST_POLL_SECONDS)
            yield self._pause(now + pause)
            if not self._tail.is_worth_awaiting(self.position, asked_at):
                return join()

    def _follow(self, subscription: Subscription) -> Iterator[Event]:
        """Sends what the tail reads, until the stream falls behind what the tail keeps."""
        self._due_at = math.inf
        if not self._passes.stages.is_ordered and self._options.limit is None:
            self._plan_key = PlanKey.of(self.plan)
        self._subscription, self._is_live = subscription, True
        self._passes.set_live(True)
        self._progress = 1
        in_replay, self._batcher = self._batcher, Batcher(not self._passes.is_restricted)
        # It may have been hidden records that made it fall behind.
        if not (self._passes.is_restricted and self._has_said_live):
            yield self._batch()
        is_first = True
        while taken := subscription.window.take(subscription):
            if isinstance(taken, Position):
                self.position = self._reached = taken
                self.behind_since = None
                yield self._pause(math.inf)
            elif (
                taken.block and is_first and taken.end and taken.end.prefix == self.position.prefix
            ):
                yield from self._send(taken, taken.block.offset_after(self.position.address))
            else:
                yield from self._send(taken)
            is_first = False
        self._is_live, self._batcher = False, in_replay
        self._passes.set_live(False)

    def _send(self, chunk: Chunk, begin: int = 0, done: Pass | None = None) -> Iterator[Event]:
        """Sends a chunk from an offset in its block. `done` is its pass, if that ran ahead."""
        batcher, passes = self._batcher, self._passes
        if not (self._is_live or passes.is_restricted):
            self._progress = chunk.progress or self._progress
        # A delayed tail holds nothing that the user may not know of.
        embargo = None if self.is_on_tail else self._embargo
        block, end = chunk.block, chunk.end or (embargo.read_to if embargo else self._reached)
        require_order(self.plan, end)
        if chunk.warnings or not block:
            warnings = passes.source_warnings(chunk)
            if embargo and warnings and not embargo.covers_what_was_read():
                raise _Embargoed
            if embargo and not block:
                embargo.note_move(end)
            self._abort_on_skipped(warnings)
            batcher.warnings += warnings
            stays = block or (embargo and not warnings)
            yield from self._arrive(self._reached if stays else end)
        begin = max(begin, block.begin) if block else 0
        while block:
            sent = self.counts.records + batcher.records
            if not (done and passes.stands(done, sent)):
                run = functools.partial(passes.run, block, begin, sent, batcher.open_sink())
                done = self._in_turn(run, not self.is_on_tail and block.end - begin > LIGHT_BYTES)
            outcome, data = done
            self.counts.denied += outcome.denied
            if passes.stages.throttles:
                passes.stages.charge(self._holding)
            stop, consumed, done = outcome.stop, outcome.consumed, None
            if outcome.records and outcome.losses:
                batcher.losses = passes.loss_warnings(outcome, chunk, block)
            batcher.warnings += passes.unknown.note(outcome)
            placed = passes.warnings(outcome, chunk, block)
            if stop == "malformed" and passes.is_withheld(notice := outcome.notices[-1]):
                stop, consumed = "full", consumed + len(notice.line)
            reached = None
            if consumed > begin or stop == "block_end":
                reached = end if stop == "block_end" else position_after(block, consumed, end)
            if embargo:
                is_known, is_end = embargo.note_pass(reached or embargo.read_to, outcome, placed)
                stop, known = "end" if is_end else stop, min(consumed, outcome.admitted)
                if not is_known and known < block.end:
                    reached = position_after(block, known, end) if known > begin else None
            fault = placed.pop()[1] if stop == "malformed" else None
            for line_end in batcher.add(outcome, data, placed):
                self._reached = position_after(block, line_end, end)
                yield self._batch()
            if reached or embargo:
                yield from self._arrive(reached or self._reached)
            if stop == "block_end":
                return
            if fault:
                self._abort_on_skipped([fault])
            if stop == "limit" and sent + outcome.records == self._options.limit:
                raise _Limit
            if stop == "end" and embargo:
                self._due_at = passes.stages.when_due(outcome)
                raise _Embargoed
            if stop in ("wait", "end"):
                yield from self._flush()
                yield from self._wait_until(passes.stages.when_due(outcome))
            self._check_interrupt()
            begin = consumed

    def _in_turn(self, run: Callable[[], T], is_large: bool = False) -> T:
        """A pass that could not run ahead still waits its turn on the pool, unless it is light."""
        if is_large or self._passes.is_long:
            return self._workers.pool.run(self._owner, run, self._check_interrupt)
        return run()

    def _wait_until(self, moment: float) -> Iterator[Event]:
        self._due_at = moment
        while time.monotonic() < moment:
            yield self._pause(moment)
        self._due_at = math.inf

    def _arrive(self, position: Position) -> Iterator[Event]:
        """Everything before the position has been given to the batcher."""
        self._reached = position
        if not self._batcher:
            self.position = position
        if self._batcher.is_due():
            yield self._batch()
        elif not self.is_on_tail:
            yield self._pause(0)  # so that its driver can look up from a long search

    def _flush(self) -> Iterator[Batch]:
        if self._batcher:
            yield self._batch()

    def _make_batcher(self) -> Batcher:
        options, workers, holding = self._options, self._workers, self._holding

        def size() -> int:
            return workers.fitting_bytes(holding.allowance)

        # A transport reads its own stages, so they must not get ahead of what is sent.
        if not self._passes.is_restricted or options.batches == "unseen" or options.stages:
            return Batcher(sends_empty=True)
        if options.batches == "lines":
            return LineRegrouper(size)
        return SinkRegrouper(size, options.make_sink)

    def _abort_on_skipped(self, warnings: Sequence[StreamWarning]) -> None:
        for warning in warnings if self._options.abort_on_malformed else ():
            if warning.code in _ERROR_OF_WARNING:
                code = _ERROR_OF_WARNING[warning.code]
                raise StreamError(code, f"{warning}; on_error=skip goes on past it")

    def _batch(self) -> Batch:
        losses = self._batcher.losses
        buffers, records, warnings = self._batcher.take()
        self._abort_on_skipped(losses)
        self.position = self._reached
        self.counts.records += records
        self.counts.bytes += sum(map(len, buffers))
        if self._on_batch:
            self._on_batch(self)
        if warnings:
            self.counts.skipped += sum(warning.code in _SKIPPING for warning in warnings)
        self._next_heartbeat = math.inf
        live = self._has_said_live = self._is_live
        return Batch(buffers, records, warnings, self.position, self.cursor(), self._progress, live)

    def _pause(self, deadline: float) -> Event:
        if time.monotonic() >= self._next_heartbeat:
            return self._batch()
        return Idle(min(deadline, self._next_heartbeat))
