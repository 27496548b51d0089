"""These helpers run real Kafka brokers on loopback, and make topics on them."""

import base64
import contextlib
import itertools
import shutil
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from tests.support.ports import free_ports, is_listening
from tests.support.server import wait_until
from tests.support.sockets import make_certificate

JARS = Path(__file__).resolve().parents[2] / "build" / "kafka"
_QUICK_START = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:MetaspaceSize=128m -XX:-UsePerfData "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
_JAVA = ["java", "-Xmx512m", *_QUICK_START.split(), "-cp", f"{JARS}/*"]
_START_SECONDS = 50
POLL_SECONDS = 0.2  # Each look at a cluster makes new connections.
_PROPERTIES = """
process.roles=broker,controller
node.id={node}
controller.quorum.voters={voters}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{port},SASL_PLAINTEXT://127.0.0.1:{sasl},SSL://127.0.0.1:{tls},CONTROLLER://127.0.0.1:{controller}
ssl.keystore.type=PEM
ssl.keystore.location={folder}/keystore.pem
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_reader="open-sesame";
log.dirs={folder}/logs{node}
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
num.network.threads=1
num.io.threads=2
metadata.max.idle.interval.ms=0
log.retention.ms=-1
log.cleaner.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
"""


@contextlib.contextmanager
def running_cluster(folder, size):
    pytest.importorskip("confluent_kafka", reason="the kafka extra is not installed")
    if not (shutil.which("java") and any(JARS.glob("kafka_*.jar"))):
        pytest.skip("Java or Kafka's jars are missing; docs/developing.md says how to get them")
    make_certificate(folder)
    pems = [(folder / name).read_text() for name in ("key.pem", "cert.pem")]
    (folder / "keystore.pem").write_text("".join(pems))
    ports = free_ports(4 * size)
    voters = ",".join(f"{n}@127.0.0.1:{ports[4 * n + 3]}" for n in range(size))
    cluster = base64.b32encode(uuid.uuid4().bytes).decode()[:21] + "A"
    nodes = [Node(folder, cluster, voters, n, *ports[4 * n : 4 * n + 4]) for n in range(size)]
    try:
        for node in nodes:
            node.start()
        started = Cluster(nodes, folder)
        started.await_nodes()
        yield started
    finally:
        for node in nodes:
            node.kill()


class Node:
    def __init__(self, folder, cluster, voters, node, port, sasl, tls, controller):
        self.id, self.port, self.sasl_port, self.tls_port = node, port, sasl, tls
        self.data = folder / f"logs{node}"
        self.log = folder / f"broker{node}.log"
        self.process = None
        self._properties = folder / f"server{node}.properties"
        self._properties.write_text(_PROPERTIES.format_map(locals()))
        formatting = ["kafka.tools.StorageTool", "format", "-t", cluster, "-c", self._properties]
        subprocess.run([*_JAVA, *formatting], capture_output=True, check=True)

    def start(self):
        with self.log.open("ab") as log:
            command = [*_JAVA, "kafka.Kafka", self._properties]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        self._started = time.monotonic()

    def is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        if is_listening(self.port):
            return True
        # A node that comes back while there is no quorum can wait for ever.
        if time.monotonic() > self._started + _START_SECONDS:
            self.kill()
            self.start()
        return False

    def stop(self):
        """Hands its partitions over first."""
        self.process.terminate()
        self.process.wait()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Cluster:
    def __init__(self, nodes, folder):
        self.nodes = nodes
        self.addresses = [f"127.0.0.1:{node.port}" for node in nodes]
        self.tls_addresses = [f"127.0.0.1:{node.tls_port}" for node in nodes]
        self.address = ",".join(self.addresses)
        self.sasl_address = f"127.0.0.1:{nodes[0].sasl_port}"
        self.certificate = folder / "cert.pem"
        self.options = {"bootstrap.servers": self.address, "log_level": 0}
        self.options["socket.connection.setup.timeout.ms"] = 3000
        self._numbers = itertools.count()

    def await_nodes(self):
        from confluent_kafka.admin import AdminClient

        running = [node for node in self.nodes if node.process.poll() is None]
        ids = {node.id for node in running}
        wait_until(lambda: all(node.is_up() for node in running), 120, POLL_SECONDS)
        wait_until(lambda: set(self.metadata().brokers) == ids, 120, POLL_SECONDS)
        self.admin = AdminClient(self.options)

    def metadata(self):
        """Each try has a new client, since an old one may be waiting for a broker that is gone."""
        from confluent_kafka import KafkaException
        from confluent_kafka.admin import AdminClient

        def answer():
            with contextlib.suppress(KafkaException):
                return AdminClient(self.options).list_topics(timeout=1)

        return wait_until(answer, 120)

    def topic(self, partitions=1, **options):
        """`options` are NewTopic's."""
        return Topic(self, f"topic{next(self._numbers)}", partitions, **options)

    def producer(self, **options):
        from confluent_kafka import Producer

        return Producer(self.options | {"enable.idempotence": True, "linger.ms": 1} | options)


class Topic:
    def __init__(self, broker, name, partitions, **options):
        self.name = name
        self._broker = broker
        self._admin = broker.admin
        self.create(partitions, **options)

    def create(self, partitions, **options):
        from confluent_kafka.admin import NewTopic

        self._admin.create_topics([NewTopic(self.name, partitions, **options)])[self.name].result()
        self._await(partitions)

    def grow(self, partitions):
        from confluent_kafka.admin import NewPartitions

        self._admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result()
        self._await(partitions)

    def partitions(self):
        """Returns each one's `leader`, and the `isrs` that are in step with it."""
        return list(self._broker.metadata().topics[self.name].partitions.values())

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
        """Takes (partition, value) pairs."""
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
