"""Checks that a topic still continues from a position.

An unclean election gives a partition a leader that lacks its last messages, and their offsets are
then used again. Kafka stamps each message with the epoch of the leader that took it (KIP-320), and
a position holds an epoch that no message before it exceeds. So a later epoch just before a
position shows that the log was rewritten there.
"""

import time
from collections.abc import Sequence

from confluent_kafka import KafkaError

from streamapi.errors import StreamError
from streamapi.sources.kafka.cursor import Offsets
from streamapi.sources.kafka.topic import Extent, Topic

# One would do, but for transaction markers, which take offsets and are never delivered.
_PROBED_OFFSETS = 16
_WAIT_SECONDS = 0.1


def padded(numbers: Sequence[int], count: int) -> list[int]:
    """A partition that was added later is read from its very start."""
    return [*numbers, *[0] * (count - len(numbers))]


def check_identity(identity: bytes, extent: Extent) -> None:
    if identity != extent.identity:
        detail = "the cursor is from another topic, or from one since deleted"
        raise StreamError("data_gone", detail)


def continued(topic: Topic, given: Offsets, extent: Extent) -> Offsets:
    """Returns the same place under the present partitions and leaders, or raises if it has gone."""
    check_identity(given.identity, extent)
    count = len(extent.end)
    offsets = padded(given.next, count)
    if len(offsets) > count or any(map(int.__gt__, offsets, extent.end)):
        raise StreamError("data_changed", "the cursor lies past the end of the topic")
    if any(map(int.__lt__, offsets, extent.first)):
        raise StreamError("data_gone", "Kafka no longer holds the messages that follow the cursor")
    in_doubt = {
        partition: max(extent.first[partition], offsets[partition] - _PROBED_OFFSETS)
        for partition, epoch in enumerate(given.epochs)
        if epoch < extent.epochs[partition] and offsets[partition] > extent.first[partition]
    }
    if in_doubt:
        _probe(topic, given, in_doubt)
    epochs = list(map(max, padded(given.epochs, count), extent.epochs))
    return Offsets(extent.identity, offsets, epochs=epochs)


def _probe(topic: Topic, given: Offsets, starts: dict[int, int]) -> None:
    # An aborted message tells as much as any other, and none of these is sent.
    fetcher = topic.fetcher({"isolation.level": "read_uncommitted"})
    fetcher.add(starts)
    waiting, deadline = set(starts), time.monotonic() + topic.patience
    while waiting:
        if time.monotonic() > deadline:
            raise topic.unavailable("its new leader does not deliver messages")
        for message in fetcher.take(_PROBED_OFFSETS * len(waiting), _WAIT_SECONDS):
            partition, error = message.partition(), message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                if fault := topic.fault_of(message):
                    raise fault
            elif partition in waiting:
                left = 0 if error else given.next[partition] - message.offset()
                if left > 0 and (message.leader_epoch() or 0) > given.epochs[partition]:
                    detail = f"partition {partition} was rewritten after an unclean leader election"
                    raise StreamError("data_changed", f"{topic.name}, {detail}")
                if left <= 1:
                    waiting.remove(partition)
                    fetcher.remove(partition)
