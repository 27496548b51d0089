"""The threads that run blocks through the core."""

import os
import threading
from collections import OrderedDict, deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from streamapi.engine.turns import step_aside

T = TypeVar("T")
_IDLE_SECONDS = 5


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


class FairPool:
    """Serves owners in turn, so that a user with many replays gets no more than one with few.

    Threads start when there is work, and end when there has been none for a while.
    """

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._running = 0
        self._changed = threading.Condition(threading.Lock())
        self._queues: OrderedDict[str, deque[tuple[Future[Any], Callable[[], Any]]]] = OrderedDict()

    def submit(self, owner: str, task: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            self._queues.setdefault(owner, deque()).append((future, task))
            if self._running < self.threads:
                threading.Thread(target=self._work, name="block", daemon=True).start()
                self._running += 1
            self._changed.notify()
        return future

    @staticmethod
    def wait(future: Future[T]) -> T:
        step_aside()
        return future.result()

    def _work(self) -> None:
        while self._run_one():
            pass

    def _run_one(self) -> bool:
        with self._changed:
            if not self._changed.wait_for(lambda: self._queues, _IDLE_SECONDS):
                self._running -= 1
                return False
            owner, queue = self._queues.popitem(last=False)
            future, task = queue.popleft()
            if queue:
                self._queues[owner] = queue
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(task())
            except Exception as error:
                future.set_exception(error)
        return True
