"""Turns a topic's messages into blocks, each of one partition."""

import functools
import itertools
import math
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from confluent_kafka import KafkaError

from streamapi import _native
from streamapi.errors import StreamError, StreamWarning, copy_of
from streamapi.sources.base import Chunk, PendingChunk, buffer_of
from streamapi.sources.cursor import Position
from streamapi.sources.kafka.continuity import check_identity, continued, padded
from streamapi.sources.kafka.cursor import Offsets, read_offsets
from streamapi.sources.kafka.topic import ExtentPoller, Fetcher, Topic

# After waiting this long it gives an empty chunk, so that its stream can be interrupted.
_WAIT_SECONDS = 0.1
_REVIEW_SECONDS = 1
# A consumer reads on in a topic that was deleted and made again, though not this quickly. So
# messages are held until the topic is known to have been the same this shortly before they came.
_TRUST_SECONDS = 0.1
_OUT_OF_RANGE = (KafkaError.OFFSET_OUT_OF_RANGE, KafkaError._AUTO_OFFSET_RESET)


class KafkaReader:
    """Reads as far as its goal, and holds a consumer only on the way there.

    Once shared, it has no goal and never waits.
    """

    def __init__(
        self, topic: Topic, parser: _native.Parser, start: Position, first: Offsets, goal: Offsets
    ) -> None:
        """`first` is `start`, or lies past it by messages that the stream cannot use."""
        self.start = self._position = start
        self._topic = topic
        self._parser = parser
        self._identity = first.identity
        self._first = sum(first.next)
        self._next = list(first.next)
        self._epochs = list(first.epochs)
        self._goal = goal
        self._is_shared = False
        self._fetcher: Fetcher | None = None
        self._assigned: set[int] = set()
        self._ready: deque[Chunk] = deque()
        self._fault: StreamError | None = None
        self._is_in_doubt = False  # whether the topic still continues from here
        self._message_bytes = 1024
        self._starved_since: float | None = None
        self._poller = ExtentPoller(topic)
        self._held: list[Any] = []
        self._held_since = 0.0
        given = read_offsets(start)
        if self._next != padded(given.next, len(self._next)) or self._epochs != given.epochs:
            self._add_chunk(0)

    def share(self) -> None:
        self._is_shared = True

    def head_for(self, position: Position) -> None:
        goal = read_offsets(position)
        if goal.identity != self._identity:
            check_identity(self._identity, self._topic.extent())
            return
        if self._is_later(goal.epochs):
            self._confirm()
        mine = padded(self._next, len(goal.next))
        if len(mine) == len(goal.next) and all(map(int.__le__, mine, goal.next)):
            self._next, self._goal, self._epochs = mine, goal, list(goal.epochs)
            if mine == goal.next and self._position != position:
                self._add_chunk(goal.leading)

    def next(self, size: int) -> PendingChunk | None:
        if not self._ready:
            if self._fault:
                raise copy_of(self._fault)
            if self._is_in_doubt:
                self._confirm()
            if self._is_shared or self._is_behind():
                self._fetch(size)
        if not self._ready and (self._is_shared or not self._is_behind()):
            return None
        chunk = self._ready.popleft() if self._ready else Chunk(self._topic.name)
        return lambda: chunk

    def _is_behind(self) -> bool:
        return any(map(int.__lt__, self._next, self._goal.next))

    def _is_later(self, epochs: Sequence[int]) -> bool:
        return any(map(int.__lt__, self._epochs, epochs))

    def _offsets(self, leading: int = 0) -> Offsets:
        return Offsets(self._identity, self._next, leading, self._epochs)

    def _confirm(self) -> None:
        """Checks its place, and starts again from there: what was read ahead may be undone."""
        extent = self._topic.extent()
        here = continued(self._topic, self._offsets(), extent)
        self._epochs = list(here.epochs[: len(self._next)])
        # An election may have taken the goal away.
        self._goal = self._goal._replace(next=list(map(min, self._goal.next, extent.end)))
        self._is_in_doubt, self._fetcher, self._held = False, None, []
        self._assigned.clear()
        self._add_chunk(0)

    def _stop_of(self, partition: int) -> float:
        return math.inf if self._is_shared else self._goal.next[partition]

    def _fetch(self, size: int) -> None:
        fetcher = self._fetcher = self._fetcher or self._topic.fetcher()
        if len(self._assigned) < len(self._next):
            fresh = {n: at for n, at in enumerate(self._next) if n not in self._assigned}
            fetcher.add({n: at for n, at in fresh.items() if at < self._stop_of(n)})
            self._assigned.update(fresh)
        messages = self._take(fetcher, max(1, size // self._message_bytes))
        for partition, its_messages in self._sort(messages).items():
            if self._next[partition] < self._stop_of(partition):
                self._add_messages(partition, its_messages)
                if self._next[partition] == self._stop_of(partition):
                    fetcher.remove(partition)
        if self._ready or not self._is_behind():
            self._starved_since = None
        elif self._starved_since is None:
            self._starved_since = time.monotonic()
        elif time.monotonic() - self._starved_since > self._topic.patience:
            raise self._topic.unavailable("it has messages that no broker delivers")
        if not self._is_shared and not self._is_behind():
            self._fetcher = None
            self._assigned.clear()
            if self._position != self._goal.position:
                self._add_chunk(self._goal.leading)

    def _take(self, fetcher: Fetcher, most: int) -> list[Any]:
        """It also learns of an outage, a new partition, or a topic made again."""
        seconds = 0 if self._is_shared else _WAIT_SECONDS
        if not self._held:
            self._held, self._held_since = fetcher.take(most, seconds), time.monotonic()
        needed = self._held_since - (_TRUST_SECONDS if self._held else _REVIEW_SECONDS)
        if extent := self._poller.poll(needed, seconds):
            check_identity(self._identity, extent)
            self._is_in_doubt = self._is_later(extent.epochs)
            if self._is_shared and len(extent.end) >= len(self._next):
                self._next = padded(self._next, len(extent.end))
                self._epochs += extent.epochs[len(self._epochs) :]
                self._goal = extent.at(extent.end)
        if self._poller.as_of < needed or self._is_in_doubt:
            return []
        messages, self._held = self._held, []
        return messages

    def _sort(self, messages: list[Any]) -> dict[int, list[tuple[int, bytes | None]]]:
        """Returns each partition's offsets and values, as far as the first fault."""
        partitions: dict[int, list[tuple[int, bytes | None]]] = defaultdict(list)
        for message in messages:
            if (error := message.error()) is None:
                partition = message.partition()
                if (message.leader_epoch() or 0) > self._epochs[partition]:
                    self._is_in_doubt = True
                    break
                partitions[partition].append((message.offset(), message.value()))
            elif error.code() == KafkaError._PARTITION_EOF:
                # The offsets before the end may belong to transaction markers or aborted messages.
                partitions[message.partition()].append((message.offset() - 1, None))
            elif error.code() in _OUT_OF_RANGE:
                self._is_in_doubt = True
                break
            elif fault := self._topic.fault_of(message):
                self._fault = fault
                break
        return partitions

    def _add_messages(self, partition: int, messages: list[tuple[int, bytes | None]]) -> None:
        stop, reached = self._stop_of(partition), self._next[partition]
        offsets: list[int] = []
        lines: list[bytes] = []
        for offset, value in messages:
            if offset >= stop:
                reached = int(stop)
                break
            if offset < reached:
                continue
            reached = offset + 1
            if not value:
                continue
            if b"\n" not in value or b"\n" not in (value := value.rstrip(b"\r\n")):
                offsets.append(offset)
                lines.append(value)
                continue
            # A cursor cannot point inside a message, so one message cannot be two records.
            if lines:
                self._next[partition] = offset
                self._add_chunk(partition, offsets, lines)
                offsets, lines = [], []
            self._next[partition] = reached
            place = f"{self._topic.name}, {_describe(partition, offset)}"
            warning = StreamWarning("malformed_line", f"{place}: more than one line in a message")
            self._add_chunk(partition).warnings = [warning]
        if reached > self._next[partition]:
            self._next[partition] = reached
            self._add_chunk(partition, offsets, lines)

    def _add_chunk(
        self, partition: int, offsets: Sequence[int] = (), lines: Sequence[bytes] = ()
    ) -> Chunk:
        end = self._position = self._offsets(partition).position
        chunk = Chunk(self._topic.name, end, describe=functools.partial(_describe, partition))
        if lines:
            chunk.block = make_block(offsets, lines, self._parser, end.prefix)
            self._message_bytes = chunk.block.end // len(lines)
        if (total := sum(self._goal.next) - self._first) > 0:
            chunk.progress = min(1, (sum(self._next) - self._first) / total)
        self._ready.append(chunk)
        return chunk


def _describe(partition: int, offset: int) -> str:
    return f"partition {partition}, offset {offset}"


def make_block(
    offsets: Sequence[int], lines: Sequence[bytes], parser: _native.Parser, prefix: bytes
) -> _native.Block:
    """A line's first byte and its newline both have the message's offset as their address."""
    text = b"\n".join(itertools.chain(lines, [b""]))
    segments = []
    start, expected = 0, -1
    for offset, line in zip(offsets, lines, strict=True):
        if offset != expected:
            segments.append((start, offset))
        start += len(line) + 1
        segments.append((start - 1, offset))
        expected = offset + 1
    return _native.Block(buffer_of(text), 0, len(text), parser, prefix, segments)
