"""Each connection that has a request gets a thread, so that open streams starve nobody."""

import queue
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
THREADS_BEYOND_STREAMS = 2048
_IDLE_SECONDS = 2


class GrowingPool(Generic[T]):
    def __init__(self, handle: Callable[[T], None]) -> None:
        self._handle = handle
        self.most = 1
        self._lock = threading.Lock()
        self._handed: queue.SimpleQueue[T] = queue.SimpleQueue()
        self._idle = 0
        self._active: set[T] = set()

    def put(self, item: T) -> None:
        """Raises queue.Full when there can be no more threads."""
        with self._lock:
            if self._idle:
                self._idle -= 1
            elif len(self._active) >= self.most:
                raise queue.Full
            else:
                try:
                    threading.Thread(target=self._work, name="request", daemon=True).start()
                except RuntimeError:
                    raise queue.Full from None
            self._active.add(item)
            self._handed.put(item)

    def retire(self, item: T) -> None:
        """`handle` calls this once it is done with the item, before the item can be put again."""
        with self._lock:
            self._active.discard(item)

    def _work(self) -> None:
        while True:
            try:
                self._handle(self._handed.get(timeout=_IDLE_SECONDS))
                with self._lock:
                    self._idle += 1
            except queue.Empty:
                with self._lock:
                    # With none counted idle, an item is on its way to this thread.
                    if self._idle:
                        self._idle -= 1
                        return
