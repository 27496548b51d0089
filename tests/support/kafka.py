"""A real Kafka broker on loopback, and topics on it."""

import base64
import contextlib
import itertools
import shutil
import socket
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.support.server import wait_until

JARS = Path(__file__).resolve().parents[2] / "build" / "kafka"
_JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{JARS}/*"]
_PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{port},SASL_PLAINTEXT://127.0.0.1:{sasl},CONTROLLER://127.0.0.1:{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_reader="open-sesame";
log.dirs={folder}/logs
log.retention.ms=-1
log.cleaner.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running_broker(folder):
    pytest.importorskip("confluent_kafka", reason="the kafka extra is not installed")
    if not (shutil.which("java") and any(JARS.glob("kafka_*.jar"))):
        pytest.skip("Java or Kafka's jars are missing; docs/kafka.md says how to get them")
    port, sasl, controller = free_ports(3)
    properties = folder / "server.properties"
    properties.write_text(
        _PROPERTIES.format(port=port, sasl=sasl, controller=controller, folder=folder)
    )
    cluster = base64.b32encode(uuid.uuid4().bytes).decode()[:21] + "A"
    with (folder / "broker.log").open("wb") as log:
        formatting = ["kafka.tools.StorageTool", "format", "-t", cluster, "-c", properties]
        subprocess.run([*_JAVA, *formatting], stdout=log, stderr=log, check=True)
        process = subprocess.Popen([*_JAVA, "kafka.Kafka", properties], stdout=log, stderr=log)
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port), 120)
        assert process.poll() is None, (folder / "broker.log").read_text()
        yield Broker(process, port, sasl)
    finally:
        process.kill()
        process.wait()


class Broker:
    def __init__(self, process, port, sasl_port):
        from confluent_kafka.admin import AdminClient

        self.process = process
        self.address = f"127.0.0.1:{port}"
        self.sasl_address = f"127.0.0.1:{sasl_port}"
        self.options = {"bootstrap.servers": self.address, "log_level": 0}
        self.admin = AdminClient(self.options)
        self._numbers = itertools.count()

    def topic(self, partitions=1):
        return Topic(self, f"topic{next(self._numbers)}", partitions)

    def producer(self, **options):
        from confluent_kafka import Producer

        return Producer(self.options | {"enable.idempotence": True, "linger.ms": 1} | options)


class Topic:
    def __init__(self, broker, name, partitions):
        self.name = name
        self._broker = broker
        self._admin = broker.admin
        self.create(partitions)

    def create(self, partitions):
        from confluent_kafka.admin import NewTopic

        self._admin.create_topics([NewTopic(self.name, partitions, 1)])[self.name].result()
        self._await(partitions)

    def grow(self, partitions):
        from confluent_kafka.admin import NewPartitions

        self._admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result()
        self._await(partitions)

    def delete(self):
        self._admin.delete_topics([self.name])[self.name].result()

    def expire(self, partition, offset):
        """Removes the messages before an offset, as retention does."""
        from confluent_kafka import TopicPartition

        (done,) = self._admin.delete_records(
            [TopicPartition(self.name, partition, offset)]
        ).values()
        done.result()

    def send(self, values, partition=0, **options):
        self.send_each(((partition, value) for value in values), **options)

    def send_each(self, messages, producer=None, **options):
        """Of (partition, value) pairs."""
        producer = self._producer if producer is None else producer
        errors = []
        for partition, value in messages:
            producer.produce(
                self.name,
                value,
                partition=partition,
                on_delivery=lambda error, _: errors.append(error),
                **options,
            )
        assert producer.flush(60) == 0
        assert not any(errors)

    def _await(self, partitions):
        from confluent_kafka import TopicPartition
        from confluent_kafka.admin import OffsetSpec

        def is_ready():
            self._admin.list_topics(self.name)  # Refreshes what the client remembers.
            asked = {TopicPartition(self.name, n): OffsetSpec.latest() for n in range(partitions)}
            return not any(end.exception() for end in self._admin.list_offsets(asked).values())

        wait_until(is_ready)
        self._producer = self._broker.producer()
        self._producer.list_topics(self.name)
