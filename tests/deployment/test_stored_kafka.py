"""The Kafka cursors in tests/compatibility/stored still resume, on a real broker."""

import json
import tomllib
from pathlib import Path

import pytest

from streamapi.config import make_config
from streamapi.engine.events import Batch
from streamapi.engine.local import open_local
from streamapi.engine.service import Service
from tests.support.kafka import Topic

STORED = Path(__file__).parents[1] / "compatibility" / "stored"
CASES = [
    pytest.param(path.parent, case, id=f"{path.parent.name}: {case['name']}")
    for path in sorted(STORED.glob("*/kafka.json"))
    for case in json.loads(path.read_text())
]


def remake_topic(broker, case, monkeypatch):
    """A broker draws a topic's id at random, so the stored id is put into its answers."""
    from confluent_kafka import Uuid
    from confluent_kafka.admin import AdminClient

    describe = AdminClient.describe_topics

    def describe_with_stored_id(*arguments, **options):
        answers = describe(*arguments, **options)
        answers[case["topic"]].result().topic_id = Uuid(*case["topic_id"])
        return answers

    topic = Topic(broker, case["topic"], len(case["partitions"]))
    for partition, messages in enumerate(case["partitions"]):
        topic.send(messages, partition)
    monkeypatch.setattr(AdminClient, "describe_topics", describe_with_stored_id)


def read(broker, folder, case, **query):
    dataset = tomllib.loads((folder / "streamapi.toml").read_text())["datasets"]["kafka"]
    dataset["kafka"] |= {"brokers": broker.address, "topic": case["topic"]}
    service = Service(make_config({"datasets": {"kafka": dataset}}, folder))
    _, stream = open_local(service, service.owner(), "kafka", query)
    body = b"".join(event.data for event in stream if isinstance(event, Batch))
    return [json.loads(line) for line in body.splitlines()]


@pytest.mark.parametrize(("folder", "case"), CASES)
def test_a_stored_cursor_gives_the_stored_records(broker, monkeypatch, folder, case):
    remake_topic(broker, case, monkeypatch)
    records = read(broker, folder, case, cursor=case["cursor"])
    assert sorted(records, key=lambda record: int(record["n"])) == case["records"]
