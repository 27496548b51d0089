"""Turns many small reads of remote files into a few large requests that run in parallel.

Readers ask for what they need, down to a few bytes. What is fetched is a run of whole pages, and
it goes into one cache that all of a process's readers share, so memory does not grow with their
number. A reader that keeps going forward has runs fetched ahead of it, ever larger.
"""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field

from streamapi.errors import StreamError
from streamapi.sources.storage.base import Stamp, StorageError
from streamapi.sources.storage.forks import will_fork

PAGE_BYTES = 256 << 10
CACHE_BYTES = 80 << 20
_LARGEST_REQUEST = 8 << 20
# Readers share this. The rest of the cache keeps what they have just passed, and may come back to.
_AHEAD_BYTES = 32 << 20
_AHEAD_PER_BYTE_READ = 8
_LONGEST_STRIDE = 4 << 20  # a scanner looks for its next cut this far ahead of what it has read
_ACTIVE_SECONDS = 2
_ENTRY_BYTES = 2048  # about what it costs to keep a run, however short

Fetch = Callable[[int, int], memoryview | bytes]


@dataclass(eq=False)
class _Run:
    file: Hashable
    start: int
    end: int
    data: Future[memoryview] = field(default_factory=Future)

    @property
    def cost(self) -> int:
        return self.end - self.start + _ENTRY_BYTES


class _Cache:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._by_page: dict[tuple[Hashable, int], _Run] = {}
        self._by_last_use: OrderedDict[_Run, None] = OrderedDict()
        self._size = 0
        self._readers_ahead: OrderedDict[int, float] = OrderedDict()

    def cover(self, file: Hashable, start: int, end: int) -> tuple[list[_Run], list[_Run]]:
        """Returns the runs that hold these whole pages, and which of them are to be fetched."""
        runs, new = [], []
        with self._lock:
            while start < end:
                if run := self._by_page.get((file, start)):
                    self._by_last_use.move_to_end(run)
                else:
                    new.append(run := self._add(file, start, min(end, start + _LARGEST_REQUEST)))
                runs.append(run)
                start = run.end
            while self._size > CACHE_BYTES:
                self._remove(next(iter(self._by_last_use)))
        return runs, new

    def discard(self, run: _Run) -> None:
        with self._lock:
            if run in self._by_last_use:
                self._remove(run)

    def share_ahead(self, reader: int) -> int:
        """Returns how far this reader may fetch ahead, given the others that do so now."""
        with self._lock:
            readers, now = self._readers_ahead, time.monotonic()
            readers[reader] = now
            readers.move_to_end(reader)
            while next(iter(readers.values())) < now - _ACTIVE_SECONDS:
                readers.popitem(last=False)
            return _AHEAD_BYTES // len(readers)

    def stop_sharing(self, reader: int) -> None:
        with self._lock:
            self._readers_ahead.pop(reader, None)

    def _add(self, file: Hashable, start: int, limit: int) -> _Run:
        run = _Run(file, start, start)
        while run.end < limit and self._by_page.setdefault((file, run.end), run) is run:
            run.end = min(limit, run.end + PAGE_BYTES)
        self._by_last_use[run] = None
        self._size += run.cost
        return run

    def _remove(self, run: _Run) -> None:
        del self._by_last_use[run]
        for page in range(run.start, run.end, PAGE_BYTES):
            del self._by_page[run.file, page]
        self._size -= run.cost


cache = _Cache()
os.register_at_fork(after_in_child=cache.clear)


class RemoteFile:
    """This Blob's bytes never change. `identity` names them in the cache."""

    def __init__(self, identity: Hashable, stamp: Stamp, fetch: Fetch) -> None:
        self._identity = identity
        self._stamp = stamp
        self._fetch = fetch
        # These describe the stretch that is being read in order. A race costs only speed.
        self._first = self._furthest = self._bytes_read = self._requested = 0

    def stamp(self) -> Stamp:
        return self._stamp

    def read(self, offset: int, size: int) -> bytes:
        return b"".join(self._parts(offset, size))

    def read_into(self, offset: int, view: memoryview) -> int:
        count = 0
        for part in self._parts(offset, len(view)):
            view[count : count + len(part)] = part
            count += len(part)
        return count

    def _parts(self, offset: int, size: int) -> Iterator[memoryview]:
        if (end := min(offset + size, self._stamp.size)) <= offset:
            return
        runs, new = self._cover(offset, end)
        for run in new[1:]:
            self._start_filling(run)
        try:
            self._read_ahead(offset, end, is_miss=bool(new))
        finally:
            if new:
                self._fill(new[0])
        for run in runs:
            # Streams write their cursors into the faults that they meet, so each gets its own.
            if isinstance(fault := run.data.exception(), StreamError):
                raise type(fault)(fault.code, fault.detail)
            yield run.data.result()[max(0, offset - run.start) : end - run.start]

    def _cover(self, start: int, end: int) -> tuple[list[_Run], list[_Run]]:
        end = min(end + -end % PAGE_BYTES, self._stamp.size)
        return cache.cover(self._identity, start - start % PAGE_BYTES, end)

    def _read_ahead(self, offset: int, end: int, *, is_miss: bool) -> None:
        floor = max(self._first - PAGE_BYTES, self._furthest - CACHE_BYTES)
        if not floor <= offset <= self._furthest + _LONGEST_STRIDE:
            if not is_miss:
                return
            self._first, self._furthest, self._bytes_read, self._requested = offset, 0, 0, 0
        self._bytes_read += end - offset
        if end <= self._furthest:
            return
        self._furthest, self._requested = end, max(end, self._requested)
        if self._requested >= self._stamp.size:
            cache.stop_sharing(id(self))
        elif self._bytes_read > PAGE_BYTES and not will_fork():
            distance = min(_AHEAD_PER_BYTE_READ * self._bytes_read, cache.share_ahead(id(self)))
            length = min(
                max(distance // 4, min(distance, 4 * PAGE_BYTES), PAGE_BYTES), _LARGEST_REQUEST
            )
            while (
                start := self._requested
            ) + length <= end + distance and start < self._stamp.size:
                self._requested = start + length - (start + length) % PAGE_BYTES
                for run in self._cover(start, self._requested)[1]:
                    self._start_filling(run)

    def _start_filling(self, run: _Run) -> None:
        try:
            threading.Thread(target=self._fill, args=(run,), name="range", daemon=True).start()
        except RuntimeError:  # Others may be waiting for the run.
            self._fill(run)

    def _fill(self, run: _Run) -> None:
        try:
            run.data.set_result(memoryview(self._fetch(run.start, run.end)))
        except StorageError as fault:
            cache.discard(run)
            run.data.set_exception(fault.with_traceback(None))
        except BaseException:
            cache.discard(run)
            run.data.set_exception(StorageError("unavailable", "a request was interrupted"))
            raise
