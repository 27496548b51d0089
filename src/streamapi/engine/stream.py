"""A stream takes one request through a source. It is a state machine, and never waits to send.

It chooses between the file and the tail, and answers its driver. Its `Sender` makes the batches.
"""

import functools
import math
import threading
import time
from collections.abc import Callable, Generator, Iterator

from streamapi import _native
from streamapi.engine.counts import Counts
from streamapi.engine.embargo import Embargo
from streamapi.engine.events import Batch, End, Event, Idle
from streamapi.engine.faults import reading_fault
from streamapi.engine.memory import MemoryBudget
from streamapi.engine.options import StreamOptions
from streamapi.engine.passes import Passes
from streamapi.engine.prefetch import Prefetch, Workers, first_sizes, load
from streamapi.engine.sender import Embargoed, LimitReached, Sender
from streamapi.engine.sharing import PlanKey, Sharing
from streamapi.engine.start import Start
from streamapi.engine.tail import POLL_SECONDS, Mark, Subscription, Tail, Window
from streamapi.errors import StreamError
from streamapi.query.plan import Plan
from streamapi.sources.base import Reader, RemoteReader, Source
from streamapi.sources.cursor import Position
from streamapi.sources.unnamed import UnnamingSource

_SLOWEST_POLL_SECONDS = 0.05
_RETRY_SECONDS = 0.25
_FIRST_STALL_SECONDS = 0.3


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
        self.plan = plan
        self.counts = Counts()
        self.behind_since: float | None = None  # when a follower last had something waiting
        self.interruption: StreamError | None = None
        self.on_interruption: Callable[[], None] | None = None  # called on any thread
        self.ending = "client_left"  # until it ends otherwise
        self._on_close: Callable[[Stream], None] | None = on_close
        source = UnnamingSource(source) if plan.hints.needless_files else source
        self._source, self._options, self._workers = source, options, workers
        self._tail = tail
        self._subscription: Subscription | None = None
        self._plan_key: PlanKey | None = None
        self._woken = threading.Event()
        self._watcher: Callable[[], None] | None = None
        self._passes = Passes(plan, options)
        self._holding = memory.admit(owner, self.interrupt)
        self._prefetch: Prefetch | None = None
        self._stall_seconds = _FIRST_STALL_SECONDS

        delay = plan.grant.delay
        embargo = Embargo(source, plan, delay, self._check_interrupt) if delay else None
        start = Start(
            source, plan, options, self._passes, workers, self._holding, self._check_interrupt
        )
        try:
            start.open(tail, check_awaited)
        except BaseException:
            self._holding.close()
            raise
        self._sender = Sender(
            start.position,
            plan,
            options,
            self._passes,
            embargo,
            self.counts,
            workers,
            self._holding,
            self._check_interrupt,
            on_batch and functools.partial(on_batch, self),
        )
        self.first_cursor = start.cursor
        self._events = self._run(start)

    @property
    def position(self) -> Position:
        """Returns where a client would resume."""
        return self._sender.position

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
        return self._passes.cursor(self._sender.position)

    def step(self) -> Event:
        if self._sender.next_heartbeat == math.inf:
            self._sender.next_heartbeat = time.monotonic() + self._options.heartbeat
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
        heartbeat = max(
            self._sender.next_heartbeat, self.counts.shared_at() + self._options.heartbeat
        )
        return min(heartbeat, self._sender.due_at)

    def sharing(self) -> Sharing | None:
        """Returns what its audience has in common, or None while it must be stepped alone."""
        if self._plan_key is None or self._sender.due_at < math.inf:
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
        self._sender.next_heartbeat = self.heartbeat_due()
        self.counts.stop_sharing()
        self._passes.unknown.stop_sharing()
        self._sender.move_to(mark.position)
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
        self._sender.close()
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
        sender = self._sender
        try:
            if self._options.limit == 0:
                raise LimitReached
            reader = yield from start.prepare(lambda: sender.pause(0), sender.in_turn)
            prefetch = self._read_ahead(reader, start.stop)
            del reader  # A stalled stream changes it for another.
            yield from self._replay(prefetch)
            while self._options.follow:
                self._passes.stages.end_replay()
                self._passes.stages.charge(self._holding)
                if sender.embargo:
                    sender.move_to(sender.embargo.caught_up(sender.position))
                if subscription := (yield from self._join()):
                    del prefetch  # Thousands of followers need not hold a descriptor each.
                    try:
                        yield from self._follow(subscription)
                    finally:
                        self._subscription = None
                        subscription.window.unsubscribe(subscription)
                    yield Idle(0)
                    prefetch = self._read_on()
                elif sender.embargo:
                    # Its tail is past a record that holds it up, or is far short of its cursor.
                    is_held = sender.due_at < math.inf
                    retry_at = sender.due_at if is_held else time.monotonic() + _RETRY_SECONDS
                    yield from sender.wait_until(retry_at)
                    prefetch = self._read_on()
                elif isinstance(prefetch.reader, RemoteReader):
                    prefetch.reader.head_for(self._tail.position)
                yield from self._replay(prefetch)
            self.ending = "complete"
        except LimitReached:
            self.ending = "limit"
        yield End(
            self.ending, self.counts.records, self.counts.skipped, sender.position, self.cursor()
        )

    def _read_on(self) -> Prefetch:
        return self._read_ahead(
            self._source.open(self._sender.position, self.plan.hints, follow=True)
        )

    def _read_ahead(self, reader: Reader, stop: Position | None = None) -> Prefetch:
        work = functools.partial(load, self._source, self._passes, stop)
        sizes = first_sizes(self._options.limit, is_filtered=bool(self.plan.query.where))
        return Prefetch(reader, work, self._workers, self._holding, self._check_interrupt, sizes)

    def _replay(self, prefetch: Prefetch) -> Iterator[Event]:
        sender = self._sender
        self._prefetch = prefetch
        if sender.embargo:
            sender.embargo.read_to = prefetch.reader.start
        try:
            for chunk, done in prefetch:
                yield from sender.send(chunk, done=done)
                if chunk.fault:
                    raise chunk.fault
                if chunk.is_last:
                    break
        except Embargoed:
            pass
        except Exception as ending:
            if isinstance(ending, LimitReached):
                sender.warn_of_unknown_fields()
            if ending is not self.interruption:
                yield from sender.flush()  # What lies before a limit or a fault is sent first.
            raise
        finally:
            self._prefetch = None
        sender.warn_of_unknown_fields()
        yield from sender.flush()

    def _join(self) -> Generator[Event, None, Subscription | None]:
        """A stream that has just read to the end is often ahead of the tail, so it waits for it."""
        asked_at = time.monotonic()
        is_too_new = self._sender.embargo.is_too_new if self._sender.embargo else None
        join = functools.partial(
            self._tail.join, self._sender.position, self.plan.waking_topics, self._wake, is_too_new
        )
        if subscription := join():
            return subscription
        while True:
            now = time.monotonic()
            pause = min(3 * POLL_SECONDS + (now - asked_at) / 8, _SLOWEST_POLL_SECONDS)
            yield self._sender.pause(now + pause)
            if not self._tail.is_worth_awaiting(self._sender.position, asked_at):
                return join()

    def _follow(self, subscription: Subscription) -> Iterator[Event]:
        """Sends what the tail reads, until the stream falls behind what the tail keeps."""
        sender = self._sender
        sender.due_at = math.inf
        if not self._passes.stages.is_ordered and self._options.limit is None:
            self._plan_key = PlanKey.of(self.plan)
        self._subscription = subscription
        yield from sender.go_live()
        is_first = True
        while taken := subscription.window.take(subscription):
            if isinstance(taken, Position):
                sender.move_to(taken)
                self.behind_since = None
                yield sender.pause(math.inf)
            elif (
                taken.block
                and is_first
                and taken.end
                and taken.end.prefix == sender.position.prefix
            ):
                yield from sender.send(taken, taken.block.offset_after(sender.position.address))
            else:
                yield from sender.send(taken)
            is_first = False
        sender.fall_behind()
