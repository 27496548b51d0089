"""A pool of threads runs blocks through the core."""

import itertools
import os
import threading
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from streamapi.engine.turns import step_aside

T = TypeVar("T")
# A pass stops after this much processor time, and the next goes on from there.
PASS_SECONDS = 0.1
_IDLE_SECONDS = 5
_OVERRUN_SECONDS = 0.025
_MOST_OVERRUNS_PER_THREAD = 4
# Thousands of threads that look up often would keep new requests from the GIL. So each waits the
# longer for its owner's backlog, but still sees an interruption within a second.
_LOOK_SECONDS_PER_TASK = 0.004
_LONGEST_LOOK_SECONDS = 0.8


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


class FairPool:
    """Serves owners in turn, so that a user with many replays gets no more than one with few.

    No owner has more than `threads` tasks running. A task that overruns stops counting against
    other owners, who get a further thread meanwhile. Threads start when there is work, and end when
    there has been none for a while.
    """

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._living = 0
        self._changed = threading.Condition(threading.Lock())
        self._queues: OrderedDict[str, deque[tuple[Future[Any], Callable[[], Any]]]] = OrderedDict()
        self._started: dict[Future[Any], float] = {}  # the running tasks, oldest first
        self._running: Counter[str] = Counter()

    def submit(self, owner: str, task: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            self._queues.setdefault(owner, deque()).append((future, task))
            self._call_thread()
        return future

    def run(
        self, owner: str, task: Callable[[], T], check_interrupt: Callable[[], None] = lambda: None
    ) -> T:
        return self.wait(owner, self.submit(owner, task), check_interrupt)

    def wait(
        self, owner: str, future: Future[T], check_interrupt: Callable[[], None] = lambda: None
    ) -> T:
        """Calls `check_interrupt` now and then. If that raises, the task is given up."""
        step_aside()
        seconds = _OVERRUN_SECONDS + _LOOK_SECONDS_PER_TASK * len(self._queues.get(owner, ()))
        try:
            while not _has_ended(future, seconds := min(seconds, _LONGEST_LOOK_SECONDS)):
                check_interrupt()
                with self._changed:
                    self._call_thread()
                seconds *= 2
        except BaseException:
            future.cancel()
            raise
        return future.result()

    def _call_thread(self) -> None:
        if self._next_owner() is None:
            return
        if self._living <= len(self._started) or self._living < self.threads:
            threading.Thread(target=self._work, name="block", daemon=True).start()
            self._living += 1
        self._changed.notify()

    def _next_owner(self) -> str | None:
        """Returns whose task may start now."""
        if (excess := len(self._started) - self.threads) >= 0:
            # More tasks than the excess must have overrun.
            started = next(itertools.islice(self._started.values(), excess, None))
            is_crowded = excess >= _MOST_OVERRUNS_PER_THREAD * self.threads
            if is_crowded or time.monotonic() < started + _OVERRUN_SECONDS:
                return None
        for owner in self._queues:
            if self._running[owner] < self.threads:
                return owner
        return None

    def _work(self) -> None:
        while self._run_one():
            pass

    def _run_one(self) -> bool:
        with self._changed:
            if (owner := self._next_owner()) is None:
                self._changed.wait_for(lambda: self._next_owner() is not None, _IDLE_SECONDS)
                owner = self._next_owner()
            if owner is None:
                self._living -= 1
                return False
            queue = self._queues.pop(owner)
            future, task = queue.popleft()
            if queue:
                self._queues[owner] = queue
            self._started[future] = time.monotonic()
            self._running[owner] += 1
        try:
            if future.set_running_or_notify_cancel():
                future.set_result(task())
        except Exception as error:
            future.set_exception(error)
        finally:
            with self._changed:
                del self._started[future]
                self._running[owner] -= 1
                if not self._running[owner]:
                    del self._running[owner]
        return True


def _has_ended(future: Future[Any], within_seconds: float) -> bool:
    try:
        future.exception(within_seconds)
    except TimeoutError:
        return False
    return True
