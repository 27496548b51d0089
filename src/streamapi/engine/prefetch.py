"""A few of a reader's blocks are kept in work ahead of the one being sent."""

import functools
import operator
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from streamapi.engine.memory import Holding
from streamapi.engine.passes import Pass, Passes
from streamapi.engine.pool import FairPool
from streamapi.engine.stretches import clip
from streamapi.errors import StreamError
from streamapi.sources.base import Chunk, PendingChunk, Reader, RemoteReader, Source
from streamapi.sources.cursor import Position

# A chunk, and its pass if that could run ahead.
Loaded = tuple[Chunk, Pass | None]

_FIRST_BLOCK_BYTES = 64 << 10
LIGHT_BYTES = 256 << 10  # A pass over so little is not worth handing to the pool.
_SMALLEST_BLOCK_BYTES = 16 << 10
_MOST_IN_FLIGHT = 16
_MOST_CHUNKS_AS_ONE = 16
_SPARSE_SCALE = 3
# A block and its output take about this many times the block's size.
_SWELL = 3


@dataclass(frozen=True)
class Workers:
    pool: FairPool
    block_bytes: int = 1 << 20

    @property
    def depth(self) -> int:
        """Returns how many blocks one stream needs in work, to keep the pool busy."""
        return min(self.pool.threads + 2, _MOST_IN_FLIGHT)

    def fitting_bytes(self, allowance: int, scale: int = 1) -> int:
        """Returns the block size at which a stream at full depth keeps within the allowance."""
        fitting = max(allowance // (_SWELL * (self.depth + 2)), _SMALLEST_BLOCK_BYTES)
        # Buffers come in powers of two.
        return min(1 << (fitting.bit_length() - 1), self.block_bytes * scale)


@dataclass(slots=True)
class _Job:
    pending: PendingChunk
    weight: int  # a guess, until it has run
    future: "Future[Loaded | None] | None" = None
    is_awaited: bool = False


_weight_of = operator.attrgetter("weight")


def first_sizes(limit: int | None, is_filtered: bool) -> Sequence[int]:
    """A stream that may end soon reads on by itself for longer, and a filter needs more to read."""
    if limit is None:
        return (_FIRST_BLOCK_BYTES,)
    return (LIGHT_BYTES if is_filtered else _FIRST_BLOCK_BYTES, LIGHT_BYTES, LIGHT_BYTES)


def load(
    source: Source, passes: Passes, stop: Position | None, pending: PendingChunk, is_ahead: bool
) -> Loaded:
    chunk = clip(source, pending(), stop)
    return chunk, passes.run_ahead(chunk.block) if is_ahead and chunk.block else None


def _sizes(loaded: Loaded) -> tuple[int, int]:
    chunk, done = loaded
    read = chunk.block.end - chunk.block.begin if chunk.block else 0
    return chunk.value_bytes or read, len(done[1]) if done else 0


class Prefetch:
    """Gives `work`'s result for each chunk up to the reader's present end, in order.

    It starts with small blocks on the caller's thread, so that a first record or a short page costs
    little; `work` is told which blocks are read ahead instead. While results are sparse, blocks are
    larger, to have fewer to hand round.
    """

    def __init__(
        self,
        reader: Reader,
        work: Callable[[PendingChunk, bool], Loaded],
        workers: Workers,
        holding: Holding,
        check_interrupt: Callable[[], None] = lambda: None,
        first_sizes: Sequence[int] = (_FIRST_BLOCK_BYTES,),
    ) -> None:
        self.reader = reader
        self._check_interrupt = check_interrupt
        self._first_sizes = first_sizes
        self._work, self._workers, self._holding = work, workers, holding
        self._jobs: deque[_Job] = deque()
        self._size = self._depth = self._weight_in_hand = 0
        self._scale = 1
        self._has_long_lines = False
        self._is_at_end = False
        self._fault: Exception | None = None
        self._end_in_hand: Position | None = None

    def __iter__(self) -> Iterator[Loaded]:
        self._depth, self._is_at_end = 0, False
        try:
            for size in self._first_sizes:
                self._size = min(size, self._workers.fitting_bytes(self._holding.allowance))
                # Small files count as one block, or a page would have files read ahead for nothing.
                wanted = self._size // 2
                for _ in range(_MOST_CHUNKS_AS_ONE):
                    if (pending := self.reader.next(self._size)) is None:
                        return
                    loaded = self._work(pending, False)
                    wanted -= _sizes(loaded)[0] or wanted
                    yield self._hand_over(loaded)
                    del pending, loaded
                    if wanted <= 0:
                        break
            while self._read_on():
                yield self._hand_over(self._take())
        finally:
            self._drop_jobs()
            self._holding.carry("blocks", 0)
        if self._fault:
            raise self._fault

    def give_back(self, reopen: Callable[[Position], Reader]) -> bool:
        """Drops what was read ahead, if that can be read again. Returns whether it did.

        The new reader is opened at once, so that it holds the file through a rotation.
        """
        is_given = False
        is_droppable = self._jobs and not self._fault and all(map(_is_plain, self._jobs))
        if is_droppable and self._end_in_hand and not isinstance(self.reader, RemoteReader):
            try:
                self.reader = reopen(self._end_in_hand)
            except (StreamError, OSError):
                pass  # The old reader may well get further.
            else:
                self._drop_jobs()
                self._size, self._depth = min(self._size, _FIRST_BLOCK_BYTES), 0
                self._is_at_end, is_given = False, True
        self._report()
        return is_given

    def _read_on(self) -> bool:
        """Returns whether any job is in flight."""
        workers, allowance = self._workers, self._holding.allowance
        largest = workers.fitting_bytes(allowance, self._scale)
        affordable = 1 if self._has_long_lines else allowance // (_SWELL * largest) - 1
        depth, self._depth = self._depth, max(1, min(self._depth + 1, workers.depth, affordable))
        size = self._size
        while not self._is_at_end and len(self._jobs) < self._depth:
            self._size = min(2 * self._size, largest)
            try:
                pending = self.reader.next(self._size)
            except Exception as error:
                # What lies before a fault is sent first.
                pending, self._fault = None, error
            if pending:
                self._jobs.append(job := _Job(pending, _SWELL * self._size))
                self._submit(job)
            else:
                self._is_at_end = True
        # Otherwise one job has replaced the block that was in hand, and the total stands.
        if self._depth > depth or self._size > size:
            self._report()
        return bool(self._jobs)

    def _submit(self, job: _Job) -> None:
        job.future = self._workers.pool.submit(
            self._holding.owner, functools.partial(self._run, job)
        )

    def _run(self, job: _Job) -> Loaded | None:
        """Runs on the pool. Once a block is far larger than was asked for, the rest wait."""
        if self._has_long_lines and not job.is_awaited:
            return None
        loaded = self._work(job.pending, True)
        sizes = _sizes(loaded)
        self._has_long_lines = sizes[0] > max(2 * job.weight, self._workers.block_bytes)
        job.weight = sum(sizes)
        return loaded

    def _take(self) -> Loaded:
        job = self._jobs.popleft()
        job.is_awaited = True
        pool, owner = self._workers.pool, self._holding.owner
        while not (job.future and (loaded := pool.wait(owner, job.future, self._check_interrupt))):
            self._submit(job)
        job.future = None
        return loaded

    def _hand_over(self, loaded: Loaded) -> Loaded:
        read, made = _sizes(loaded)
        self._scale = _SPARSE_SCALE if loaded[1] and 3 * made < read else 1
        self._weight_in_hand = read + made + loaded[0].decoder_bytes
        self._end_in_hand = loaded[0].end
        self._report()
        return loaded

    def _report(self) -> None:
        self._holding.carry("blocks", self._weight_in_hand + sum(map(_weight_of, self._jobs)))

    def _drop_jobs(self) -> None:
        while self._jobs:
            job = self._jobs.pop()
            if future := job.future:
                future.cancel()
            job.future = None


def _is_plain(job: _Job) -> bool:
    """A reader tells of some things only once, so a chunk that does must not be dropped."""
    future = job.future
    if not (future and future.done()) or future.exception():
        return False
    loaded = future.result()
    return not (loaded and (loaded[0].warnings or loaded[0].fault))
