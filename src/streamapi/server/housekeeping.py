"""Gives memory back, so that a burst of load does not set the process's size for good."""

import gc
import time
from collections.abc import Callable

from streamapi import _native

_REVIEW_SECONDS = 5


class Housekeeping:
    def __init__(self, is_busy: Callable[[], bool], drop_caches: Callable[[], None]) -> None:
        self._is_busy, self._drop_caches = is_busy, drop_caches
        self._next_review = 0.0
        self._is_tidy = True

    def tick(self) -> None:
        is_busy = self._is_busy()
        self._is_tidy &= not is_busy
        if self._is_tidy or time.monotonic() < self._next_review:
            return
        self._next_review = time.monotonic() + _REVIEW_SECONDS
        # A full collection would stall followers.
        if not is_busy:
            self._drop_caches()
            gc.collect()
            self._is_tidy = True
        _native.release_unused_memory()
