"""Remembers where rows are known to start, so that checking a cursor need not read a whole file."""

import bisect
import functools
import threading

_SPACING = 32 << 10
_MOST_MARKS = 4096


class Marks:
    """Each address comes with a checksum of the bytes before it, which tells of a rewrite."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._marks: list[tuple[int, int]] = []

    def add(self, address: int, witness: int) -> None:
        with self._lock:
            at = bisect.bisect_left(self._marks, (address + 1,))
            if at and address - self._marks[at - 1][0] < _SPACING:
                return
            if len(self._marks) >= _MOST_MARKS:
                self._thin()
            bisect.insort(self._marks, (address, witness))

    def before(self, address: int) -> tuple[int, int] | None:
        """Returns the last mark at or before an address."""
        with self._lock:
            at = bisect.bisect_left(self._marks, (address + 1,))
            return self._marks[at - 1] if at else None

    def clear(self) -> None:
        with self._lock:
            self._marks.clear()

    def _thin(self) -> None:
        """Keeps at most half, evenly spread."""
        stretch = self._marks[-1][0] // (_MOST_MARKS // 2) + 1
        self._marks = list({mark[0] // stretch: mark for mark in self._marks}.values())


@functools.lru_cache(maxsize=128)
def marks_of(file: object) -> Marks:
    """They outlive a DataFile, which is made anew whenever its file grows."""
    return Marks()
