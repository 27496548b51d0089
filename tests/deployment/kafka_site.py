"""A dataset on a Kafka topic, and readers of it."""

import json
import time
from pathlib import Path

import pytest

from streamapi.config import User, make_config
from streamapi.engine.events import Batch, Idle
from streamapi.engine.local import open_local
from streamapi.engine.service import Caller, Service
from streamapi.errors import StreamError
from tests.support.leftovers import AFTER_TEST

EPOCH = 1_700_000_000


def lines(numbers):
    return [f"n\t{n}\tt\t{EPOCH + n}\tid\tf{n % 4}" for n in numbers]


def spread(topic, numbers, partitions=3):
    topic.send_each((n % partitions, *lines([n])) for n in numbers)


def numbers_of(records):
    return [int(record["n"]) for record in records]


def by_partition(records, partitions=3):
    """A stable sort, so it shows any disorder within a partition."""
    return sorted(numbers_of(records), key=lambda n: n % partitions)


def in_partition_order(numbers):
    return sorted(numbers, key=lambda n: n % 3)


class Site:
    """A dataset on a topic, read in this process."""

    def __init__(self, broker, topic, grant=None, kind="feed", **kafka):
        kafka = {"brokers": broker.address, "topic": topic.name} | kafka
        types = {"n": "integer"}
        dataset = {"kind": kind, "kafka": kafka, "time": "t", "key": "id", "types": types}
        self.service = Service(make_config({"datasets": {"d": dataset}}, Path()))
        self.caller = Caller("user", User(grants={"d": grant})) if grant else self.service.owner()

    def open(self, **query):
        return open_local(self.service, self.caller, "d", query)[1]

    def read(self, **query):
        stream = self.open(**query)
        batches = [event for event in stream if isinstance(event, Batch)]
        self.cursor = stream.position.cursor
        self.warnings = [str(warning) for batch in batches for warning in batch.warnings]
        return [json.loads(line) for batch in batches for line in bytes(batch.data).splitlines()]

    def refusal(self, **query):
        with pytest.raises(StreamError) as raised:
            self.read(**query)
        return raised.value


class Follower:
    def __init__(self, site, **query):
        self.stream = site.open(follow=True, **query)
        AFTER_TEST.callback(self.stream.close)
        self.records = []

    def step(self):
        event = self.stream.step()
        if isinstance(event, Idle):
            self.stream.wait(event, 0.005)
        else:
            self.records += map(json.loads, bytes(event.data).splitlines())

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            self.step()
        return self

    def caught_up(self, count):
        return self.until(lambda: self.stream.is_on_tail and len(self.records) >= count)

    def fault(self):
        with pytest.raises(StreamError) as raised:
            self.until(lambda: False)
        return raised.value
