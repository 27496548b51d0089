"""Short requests run one after another, on the thread that waits for them.

Threads that run Python side by side only pass the GIL to and fro, at each system call. So one
thread, the leader, takes each request as it comes and answers it. A request that steps aside, or
that overruns its turn, keeps that thread for itself, and another thread becomes the leader.
"""

import functools
import logging
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from streamapi.engine.turns import turn
from streamapi.server.threads import GrowingPool

log = logging.getLogger("streamapi")
T = TypeVar("T")
TURN_SECONDS = 0.005


class Turns(Generic[T]):
    """`poll` waits a moment for items. `refuse` gets those past `most`, and must not wait."""

    def __init__(
        self,
        poll: Callable[[], Iterable[T]],
        handle: Callable[[T], None],
        refuse: Callable[[T], None],
    ) -> None:
        self.most = 1
        self._poll, self._handle, self._refuse = poll, handle, refuse
        self._ready: deque[T] = deque()
        self._lock = threading.Lock()
        self._active: dict[int, T] = {}  # by the number of its turn
        self._count = 0
        self._current: int | None = None  # the turn that the leader is in
        self._has_work = threading.Event()
        self._is_stopped = False
        self._threads = GrowingPool(self._lead)
        self._threads.most = sys.maxsize

    def active(self) -> list[T]:
        with self._lock:
            return list(self._active.values())

    def run(self) -> None:
        """Starts a leader, and replaces any that overruns its turn. Returns after `stop`."""
        self._threads.put(0)
        while not self._is_stopped:
            self._has_work.clear()
            count, current = self._count, self._current
            if current is None:
                self._has_work.wait()
                count, current = self._count, self._current
            time.sleep(TURN_SECONDS)
            if self._count == count and current is not None:
                self._pass_on(current)

    def stop(self) -> None:
        """What has already arrived is still handled."""
        self._is_stopped = True
        self._has_work.set()

    def _lead(self, succeeded: int) -> None:
        self._threads.retire(succeeded)
        ready = self._ready
        while ready or not self._is_stopped:
            try:
                if not ready:
                    ready.extend(self._poll())
                elif len(self._active) >= self.most:
                    self._refuse(ready.popleft())
                elif not self._take_turn():
                    return
            except Exception:
                log.exception("waiting for requests failed")

    def _take_turn(self) -> bool:
        """Returns whether this thread is still the leader."""
        with self._lock:
            item = self._ready.popleft()
            number = self._current = self._count = self._count + 1
            self._active[number] = item
        if not self._has_work.is_set():
            self._has_work.set()
        turn.give_up = functools.partial(self._pass_on, number)
        try:
            self._handle(item)
        except Exception:
            log.exception("a connection failed")
        turn.give_up = None
        with self._lock:
            del self._active[number]
            is_leader = self._current == number
            if is_leader:
                self._current = None
        return is_leader

    def _pass_on(self, number: int) -> None:
        with self._lock:
            if self._current == number:
                try:
                    self._threads.put(number)
                except queue.Full:
                    return  # No thread is to be had. `run` tries again.
                self._current = None
