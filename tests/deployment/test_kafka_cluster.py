"""Three brokers, read over TLS, any of which may stop."""

import contextlib
import signal

import pytest

from streamapi.errors import StreamError
from tests.deployment.kafka_site import (
    Follower,
    Site,
    by_partition,
    in_partition_order,
    lines,
    numbers_of,
    spread,
)
from tests.support.kafka import POLL_SECONDS, running_cluster
from tests.support.server import wait_until

pytestmark = [pytest.mark.xdist_group("cluster"), pytest.mark.timeout(400)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), 3) as started:
        yield started


def site_of(cluster, topic, timeout=30):
    options = {"security.protocol": "SSL", "ssl.ca.location": str(cluster.certificate)}
    return Site(cluster, topic, brokers=cluster.tls_addresses, options=options, timeout=timeout)


def await_leaders(topic, ids):
    wait_until(lambda: all(each.leader in ids for each in topic.partitions()), 60, POLL_SECONDS)


@contextlib.contextmanager
def absent(cluster, node, how):
    if how == "hung":
        node.process.send_signal(signal.SIGSTOP)
    else:
        node.kill() if how == "killed" else node.stop()
    try:
        yield
    finally:
        node.process.send_signal(signal.SIGCONT) if how == "hung" else node.start()
        cluster.await_nodes()


@pytest.mark.parametrize(("number", "how"), [(0, "killed"), (1, "stopped"), (2, "hung")])
def test_streams_outlast_any_one_broker(cluster, number, how):
    others = [node.id for node in cluster.nodes if node.id != number]
    (elsewhere := cluster.topic(replica_assignment=[others])).send(lines([0]))
    spread(topic := cluster.topic(3, replication_factor=3), range(30))
    # Each remembers a broker, drawn at random, as the controller.
    bystanders = [site_of(cluster, elsewhere, timeout=12) for _ in range(6)]
    for bystander in bystanders:
        bystander.read()
    site = site_of(cluster, topic)
    site.read()
    cursor, follower = site.cursor, Follower(site).caught_up(30)
    with absent(cluster, cluster.nodes[number], how):
        assert [numbers_of(each.read()) for each in bystanders] == [[0]] * 6
        await_leaders(topic, others)
        topic.send_each(((n % 3, *lines([n])) for n in range(30, 60)), cluster.producer())
        assert by_partition(follower.caught_up(60).records) == in_partition_order(range(60))
        assert by_partition(site.read(cursor=cursor)) == in_partition_order(range(30, 60))
    follower.stream.close()


def test_offsets_that_an_unclean_election_reuses_are_noticed(cluster):
    leader, laggard, _ = cluster.nodes
    config = {"unclean.leader.election.enable": "true"}
    topic = cluster.topic(replica_assignment=[[leader.id, laggard.id]], config=config)
    topic.send(lines(range(5)))
    site = site_of(cluster, topic, timeout=120)
    site.read()
    kept = site.cursor
    laggard.stop()
    topic.send(lines(range(5, 10)), producer=cluster.producer())
    site.read()
    undone, follower = site.cursor, Follower(site).caught_up(10)
    idle = Follower(site_of(cluster, topic, timeout=120), cursor="now").caught_up(0)
    # It is killed last, since librdkafka retries a refused connection without a pause.
    leader.process.send_signal(signal.SIGSTOP)
    laggard.start()
    wait_until(laggard.is_up, 120, POLL_SECONDS)
    leader.kill()
    cluster.await_nodes()
    await_leaders(topic, [laggard.id])
    topic.send(lines(range(100, 110)), producer=cluster.producer())

    assert site.refusal(cursor=undone).code == "data_changed"
    assert numbers_of(site.read(cursor=kept)) == list(range(100, 110))
    for each, count in (follower, 10), (idle, 0):
        fault = each.fault()
        assert (fault.code, len(each.records)) == ("data_changed", count)
        with pytest.raises(StreamError, match="unclean"):
            site.read(cursor=fault.cursor)
