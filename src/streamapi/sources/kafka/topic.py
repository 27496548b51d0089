"""Asks Kafka's brokers about one topic. Nothing connects until a stream needs it."""

import hashlib
import logging
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, NamedTuple

import confluent_kafka as kafka
from confluent_kafka.admin import AdminClient, OffsetSpec

from streamapi.config import KafkaSettings
from streamapi.errors import ConfigError, StreamError, copy_of
from streamapi.sources.kafka.admin import Admin, Request, Unanswered
from streamapi.sources.kafka.cursor import IDENTITY_BYTES, Offsets

log = logging.getLogger("streamapi")

_DEFAULTS = {
    # Brokers hand over their segments unread, so nobody else would notice a damaged one.
    "check.crcs": True,
    "client.id": "streamapi",
    # The library wants a group, though none is joined and nothing is committed.
    "group.id": "streamapi",
    # It would write each failed connection to stderr. The cause is logged once for each outage.
    "log_level": 0,
    "queued.max.messages.kbytes": 4096,
    "fetch.queue.backoff.ms": 5,
    "fetch.wait.max.ms": 100,
    "reconnect.backoff.max.ms": 1000,
    "socket.nagle.disable": True,
}
# With any other value, records could be lost, repeated or made up.
_FIXED = {
    "allow.auto.create.topics": False,
    "auto.offset.reset": "error",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
}
_CORRUPT = (
    kafka.KafkaError._BAD_MSG,
    kafka.KafkaError._BAD_COMPRESSION,
    kafka.KafkaError.INVALID_MSG,
)


class Extent(NamedTuple):
    """Says which offsets each partition holds now."""

    identity: bytes
    first: Sequence[int]
    end: Sequence[int]
    epochs: Sequence[int]  # of the leaders

    def at(self, offsets: Sequence[int]) -> Offsets:
        return Offsets(self.identity, offsets, epochs=self.epochs)


class Fetcher:
    """Consumes chosen partitions, and is closed when it is dropped."""

    def __init__(self, options: dict[str, Any], topic: str) -> None:
        self._topic = topic
        self._consumer = consumer = kafka.Consumer(options)
        # Closing waits for the library's threads, and the scheduler may be what drops this.
        closer = threading.Thread(target=consumer.close, name="kafka-close")
        weakref.finalize(self, closer.start).atexit = False

    def add(self, offsets: Mapping[int, int]) -> None:
        self._consumer.incremental_assign(
            [kafka.TopicPartition(self._topic, *start) for start in offsets.items()]
        )

    def remove(self, partition: int) -> None:
        self._consumer.incremental_unassign([kafka.TopicPartition(self._topic, partition)])

    def take(self, most: int, seconds: float) -> list[Any]:
        """Returns what has arrived, and waits only if nothing has."""
        messages: list[Any] = self._consumer.consume(most, 0)
        if messages or not seconds:
            return messages
        first = self._consumer.poll(seconds)
        return [] if first is None else [first, *self._consumer.consume(most, 0)]


class Topic:
    def __init__(self, settings: KafkaSettings, folder: Path) -> None:
        self.name = settings.topic
        self.patience = settings.timeout
        options = _client_options(settings, folder)
        try:
            kafka.Consumer(options).close()
        except kafka.KafkaException as error:
            raise ConfigError(f"kafka.options: {error.args[0].str()}") from None
        self._options = options | {"bootstrap.servers": ",".join(settings.brokers)}
        self._admin = Admin(self._options, self.patience)
        self._is_failing = False

    def fetcher(self, options: Mapping[str, Any] = {}) -> Fetcher:
        return Fetcher({**self._options, **options}, self.name)

    def extent(self) -> Extent:
        deadline = time.monotonic() + self.patience
        (description,) = self._ask(self._describe, deadline)
        # A topic that is made again under its old name has a new id.
        unique = f"{self.name} {description.topic_id}".encode()
        identity = hashlib.blake2b(unique, digest_size=IDENTITY_BYTES).digest()
        count = len(description.partitions)
        ends = OffsetSpec.earliest(), OffsetSpec.latest()
        found = self._ask(self._list_offsets(count, *ends), deadline)
        offsets = [each.offset for each in found]
        epochs = [each.leader_epoch or 0 for each in found[count:]]
        if self._is_failing:
            self._is_failing = False
            log.info("Kafka topic %s can be read again", self.name)
        return Extent(identity, offsets[:count], offsets[count:], epochs)

    def offsets_at(self, seconds: float, extent: Extent) -> list[int]:
        """Returns for each partition an offset before which every timestamp is earlier."""
        spec = OffsetSpec.for_timestamp(int(min(max(0, seconds * 1000), 2**62)))
        deadline = time.monotonic() + self.patience
        answers = self._ask(self._list_offsets(len(extent.end), spec), deadline)
        return [
            end if found.offset < 0 else min(found.offset, end)
            for found, end in zip(answers, extent.end, strict=True)
        ]

    def unavailable(self, cause: str) -> StreamError:
        """The cause may name brokers, so it goes to the log alone."""
        if not self._is_failing:
            self._is_failing = True
            log.warning("Kafka topic %s cannot be read: %s", self.name, cause)
        return StreamError("unavailable", "Kafka cannot be read now; the server's log says why")

    def fault_of(self, message: Any) -> StreamError | None:
        """The library would go on past a consumer's error, but a stream must not."""
        error = message.error()
        if error.code() == kafka.KafkaError.GROUP_AUTHORIZATION_FAILED:
            return None  # No group is joined.
        if error.code() in _CORRUPT:
            log.error(
                "Kafka topic %s, partition %s: %s", self.name, message.partition(), error.str()
            )
            detail = f"{self.name}, partition {message.partition()}: a batch of messages is corrupt"
            return StreamError("bad_file", detail)
        return self.unavailable(error.str())

    def _ask(self, request: Request, deadline: float) -> list[Any]:
        try:
            return self._admin.ask(request, deadline)
        except Unanswered as error:
            raise self.unavailable(str(error)) from None

    def _describe(self, client: AdminClient) -> list[Future[Any]]:
        topics = kafka.TopicCollection([self.name])
        return list(client.describe_topics(topics, request_timeout=self.patience).values())

    def _list_offsets(self, count: int, *specs: OffsetSpec) -> Request:
        partitions = [kafka.TopicPartition(self.name, number) for number in range(count)]

        def request(client: AdminClient) -> list[Future[Any]]:
            asked = [
                client.list_offsets(
                    dict.fromkeys(partitions, spec),
                    isolation_level=kafka.IsolationLevel.READ_COMMITTED,
                    request_timeout=self.patience,
                )
                for spec in specs
            ]
            return [futures[partition] for futures in asked for partition in partitions]

        return request


class ExtentPoller:
    """Asks for a topic's extent on another thread."""

    def __init__(self, topic: Topic) -> None:
        self.as_of = self._asked_at = time.monotonic()  # when the last answer was asked for
        self._topic = topic
        self._answer: Future[Extent] | None = None

    def poll(self, needed: float, seconds: float) -> Extent | None:
        """Returns an answer if one has come. It asks anew if the last is from before `needed`."""
        if self._answer is None:
            if self.as_of >= needed:
                return None
            self._answer, self._asked_at = Future(), time.monotonic()
            threading.Thread(target=_ask, args=(self._topic, self._answer), daemon=True).start()
        if not wait([self._answer], seconds).done:
            return None
        answer, self._answer = self._answer, None
        if isinstance(error := answer.exception(), StreamError):
            raise copy_of(error)
        self.as_of = self._asked_at
        return answer.result()


def _ask(topic: Topic, answer: Future[Extent]) -> None:
    try:
        answer.set_result(topic.extent())
    except Exception as error:
        answer.set_exception(error)


def _client_options(settings: KafkaSettings, folder: Path) -> dict[str, Any]:
    options = dict(settings.options)
    for name, value in options.items():
        if name.removeprefix("topic.") in _FIXED or name in (
            "bootstrap.servers",
            "metadata.broker.list",
        ):
            raise ConfigError(f"kafka.options: {name} is set by streamapi")
        if name.startswith("ssl.") and name.endswith(".location") and value != "probe":
            options[name] = str(folder / str(value))
    # A client waits for the first broker that it tries, so leave time to try another.
    connecting = {"socket.connection.setup.timeout.ms": max(1000, int(settings.timeout * 500))}
    return _DEFAULTS | connecting | options | _FIXED
