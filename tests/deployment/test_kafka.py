import contextlib
import itertools
import json
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from streamapi.config import Grant
from streamapi.errors import StreamError
from streamapi.sources.cursor import Position, Space, make_prefix
from streamapi.sources.seal import is_sealed
from tests.deployment.kafka_site import (
    EPOCH,
    Follower,
    Site,
    by_partition,
    in_partition_order,
    lines,
    numbers_of,
    spread,
)
from tests.support.ports import free_ports
from tests.support.server import COMMAND, user, wait_until


def test_each_partition_keeps_its_order_and_any_cursor_resumes(broker):
    spread(topic := broker.topic(3), range(3000))
    site = Site(broker, topic)
    records = site.read(cursors=True)
    assert by_partition(records) == in_partition_order(range(3000))
    assert site.read(cursor=site.cursor) == []
    for count in (1, 64, 999, 1000, 1001, 2500, 2999):
        rest = site.read(cursor=records[count - 1]["_cursor"])
        assert by_partition(records[:count] + rest) == in_partition_order(range(3000))
    first = site.read(limit=1234)
    assert by_partition(first + site.read(cursor=site.cursor)) == in_partition_order(range(3000))


def test_a_message_is_one_record_or_none(broker):
    values = ["n\t0\n", None, "", "n\t3\r\n", "n\t4\nn\t44", "\n", "odd", "n\t7", None]
    (topic := broker.topic()).send(values)
    site = Site(broker, topic)
    records = site.read(cursors=True)
    assert numbers_of(records) == [0, 3, 7]
    assert site.warnings == [
        f"{topic.name}, partition 0, offset 4: more than one line in a message",
        f"{topic.name}, partition 0, offset 6: odd number of fields",
    ]
    rests = [numbers_of(site.read(cursor=record["_cursor"])) for record in records]
    assert rests == [[3, 7], [7], []]
    assert site.refusal(on_error="abort").code == "malformed_line"


def test_fields_that_are_hidden_as_one_name_are_refused_at_a_request(broker):
    spread(topic := broker.topic(3), range(30))
    assert Site(broker, topic, Grant(hide="t id")).refusal().code == "forbidden"
    assert len(Site(broker, topic, Grant(hide="tail id")).read()) == 30


def test_messages_may_be_json(broker):
    (topic := broker.topic()).send(['{"n":0,"a":{"b":1}}', "[1]", '{"n":2,"a":{"b":2}}\n'])
    site = Site(broker, topic, kind="jsonl")
    assert site.read(where="a.b > 1", fields="n") == [{"n": 2}]
    assert [" offset 1: a JSON array" in warning for warning in site.warnings] == [True]


def test_only_committed_transactions_are_sent(broker):
    topic, producer = broker.topic(), broker.producer(**{"transactional.id": "writer"})
    producer.init_transactions(60)
    site = Site(broker, topic)
    follower = Follower(site).caught_up(0)
    for numbers, finish in [
        ([0, 1], producer.commit_transaction),
        ([2, 3], producer.abort_transaction),
        ([4], producer.commit_transaction),
        ([5], lambda: None),
    ]:
        producer.begin_transaction()
        topic.send(lines(numbers), producer=producer)
        finish()
    assert numbers_of(follower.caught_up(3).records) == [0, 1, 4]
    assert numbers_of(site.read()) == [0, 1, 4]
    late = Follower(site, cursor="now").caught_up(0)
    producer.commit_transaction()
    assert numbers_of(late.caught_up(1).records) == [5]


def test_followers_of_a_busy_topic_come_to_share_one_consumer(broker):
    spread(topic := broker.topic(3), range(300))
    site, sent, stop = Site(broker, topic), [300], threading.Event()

    def keep_sending():
        while not stop.wait(0.002):
            spread(topic, range(sent[0], sent[0] + 7))
            sent[0] += 7

    (sender := threading.Thread(target=keep_sending)).start()
    try:
        followers = [Follower(site).caught_up(300) for _ in range(4)]
        recent = Follower(site, cursor="now").caught_up(20)
    finally:
        stop.set()
        sender.join()
    for follower in followers:
        assert by_partition(follower.caught_up(sent[0]).records) == in_partition_order(
            range(sent[0])
        )
    recent.until(lambda: {sent[0] - 3, sent[0] - 2, sent[0] - 1} <= set(numbers_of(recent.records)))
    for partition in range(3):
        got = [n for n in numbers_of(recent.records) if n % 3 == partition]
        assert got == list(range(got[0], sent[0], 3))
        assert got[0] >= 300


def test_a_partition_added_later_is_read_from_its_start(broker):
    (topic := broker.topic()).send(lines([0]))
    site = Site(broker, topic)
    site.read()
    follower, thinned = Follower(site).caught_up(1), Follower(site, every=10).caught_up(1)
    topic.grow(2)
    topic.send(lines([1]), partition=1)
    assert numbers_of(follower.caught_up(2).records) == [0, 1]
    assert thinned.fault().code == "bad_query"
    assert numbers_of(thinned.records) == [0]
    assert site.refusal(cursor=site.cursor, every=10).code == "bad_query"
    assert numbers_of(site.read(cursor=site.cursor)) == [1]


def test_every_resumes_exactly_on_a_single_partition(broker):
    (topic := broker.topic()).send(lines(range(2000)))
    site = Site(broker, topic)
    records = site.read(every=100, cursors=True)
    assert numbers_of(records) == [n for n in range(2000) if n % 100 < 4]
    for at in (1, 41, 78):
        assert (
            site.read(every=100, cursors=True, cursor=records[at]["_cursor"]) == records[at + 1 :]
        )


def test_latest_and_last_need_a_single_partition(broker):
    (topic := broker.topic()).send(lines(range(2000)))
    site = Site(broker, topic)
    records = site.read(latest=True, cursors=True)
    assert numbers_of(records) == [1996, 1997, 1998, 1999]
    assert numbers_of(site.read(latest=True, cursor=records[1]["_cursor"])) == [1998, 1999]
    assert numbers_of(site.read(last=700)) == [*range(1300, 2000)]
    assert numbers_of(site.read(last=2, where="n < 5")) == [3, 4]
    follower = Follower(site, last=1).caught_up(1)
    topic.send(lines([2000]))
    assert numbers_of(follower.caught_up(2).records) == [1999, 2000]
    follower.stream.close()

    spread(several := broker.topic(3), range(9))
    for rule, value in (("latest", True), ("last", 1)):
        refusal = Site(broker, several).refusal(**{rule: value})
        assert refusal.detail.startswith(f"{rule} needs a topic with a single partition")


def test_a_delay_holds_on_a_single_partition(broker):
    def send(number, moment):
        topic.send([f"n\t{number}\tt\t{moment}\tid\tf"])

    grant = Grant(delay="15m")
    (topic := broker.topic()).send(lines(range(500)))
    site = Site(broker, topic, grant)
    followers = [Follower(site, cursor="now").caught_up(0) for _ in range(2)]
    send(500, (due := time.time() + 0.5) - 900)
    send(501, due)
    for follower in followers:
        assert numbers_of(follower.caught_up(1).records) == [500]
        assert time.time() >= due
        follower.stream.close()
    assert numbers_of(site.read()) == [*range(501)]
    assert numbers_of(site.read(last=1)) == [500]
    assert numbers_of(Site(broker, topic).read(cursor=site.cursor)) == [501]

    spread(several := broker.topic(3), range(9))
    for query in ({}, {"cursor": "now"}):
        assert "delay needs a topic with" in Site(broker, several, grant).refusal(**query).detail


@pytest.mark.parametrize(
    ("stamp_of", "skips"),
    [
        pytest.param(lambda time: time * 1000, True, id="alike"),
        pytest.param(lambda time: (time - 50) * 1000, True, id="a slow clock"),
        pytest.param(lambda time: (time + 9999) * 1000, False, id="written later"),
        pytest.param(lambda time: time, False, id="seconds for milliseconds"),
    ],
)
def test_since_is_exact_whatever_kafka_s_timestamps_are(broker, stamp_of, skips):
    topic = broker.topic(3)
    topic.send(["odd"], timestamp=stamp_of(EPOCH))
    for first in range(0, 1200, 10):
        messages = [(n % 3, *lines([n])) for n in range(first, first + 10)]
        topic.send_each(messages, timestamp=stamp_of(EPOCH + first))
    site = Site(broker, topic, max_time_lead=60)
    assert by_partition(site.read(since=EPOCH + 905)) == in_partition_order(range(905, 1200))
    assert len(site.warnings) == (0 if skips else 1)
    assert site.read(since=EPOCH + 99_999) == site.read(cursor=site.cursor) == []


def test_a_cursor_that_retention_has_passed_is_gone(broker):
    spread(topic := broker.topic(3), range(30))
    site = Site(broker, topic)
    opened = site.open()
    topic.expire(1, 4)
    assert site.refusal(cursor=opened.position.cursor).status == 410
    with pytest.raises(StreamError) as raised:
        list(opened)
    assert (raised.value.code, raised.value.retry) == ("data_gone", False)
    assert set(range(30)) - set(numbers_of(site.read())) == {1, 4, 7, 10}


def test_a_topic_made_again_does_not_take_the_old_one_s_cursors(broker):
    (topic := broker.topic()).send(lines(range(3)))
    site = Site(broker, topic)
    site.read()
    follower = Follower(site).caught_up(3)
    topic.delete()
    topic.create(1)
    topic.send(lines(range(10, 20)))
    assert site.refusal(cursor=site.cursor).status == 410
    assert follower.fault().code in ("data_gone", "unavailable")
    assert numbers_of(follower.records) == [0, 1, 2]
    assert numbers_of(site.read()) == list(range(10, 20))


def test_foreign_and_future_cursors_are_refused(broker):
    site = Site(broker, broker.topic())
    prefix = site.open().position.prefix
    assert site.refusal(cursor=Position(prefix, 1).cursor).status == 409
    of_a_file = Position(make_prefix(Space.BYTES, b"identity"), 0)
    assert site.refusal(cursor=of_a_file.cursor).status == 400


def test_a_flipped_byte_in_a_segment_is_an_error(broker):
    topic = broker.topic()
    for n in range(3):
        topic.send([f"n\t{n}\talt\t3700{n}"])
    (segment,) = broker.nodes[0].data.glob(f"{topic.name}-0/*.log")
    with segment.open("r+b") as stored:
        stored.seek(stored.read().index(b"37001"))
        stored.write(b"9")
    follower = Follower(Site(broker, topic))
    fault = follower.fault()
    assert (fault.code, fault.retry) == ("bad_file", False)
    assert follower.records == [{"n": 0, "alt": "37000"}]


def test_an_outage_is_a_retryable_error_with_a_cursor(broker, caplog):
    (topic := broker.topic()).send(lines([0]))
    site = Site(broker, topic, timeout=1.5)
    follower = Follower(site).caught_up(1)
    broker.nodes[0].process.send_signal(signal.SIGSTOP)
    try:
        fault = follower.fault()
    finally:
        broker.nodes[0].process.send_signal(signal.SIGCONT)
    assert (fault.code, fault.retry) == ("unavailable", True)
    assert f"Kafka topic {topic.name} cannot be read" in caplog.text
    topic.send(lines([1]))
    assert numbers_of(site.read(cursor=fault.cursor)) == [1]


def test_sasl_options_reach_the_broker_and_not_the_log(broker, caplog):
    (topic := broker.topic()).send(lines([0]))

    def site(password, seconds):
        sasl = {"mechanism": "PLAIN", "username": "reader", "password": password}
        options = {"security.protocol": "SASL_PLAINTEXT", "sasl": sasl}
        return Site(broker, topic, brokers=broker.sasl_address, options=options, timeout=seconds)

    assert numbers_of(site("open-sesame", 10).read()) == [0]
    assert site("open-barley", 1.5).refusal().code == "unavailable"
    assert "Authentication failed" in caplog.text
    assert "barley" not in caplog.text


def test_a_server_applies_grants_and_closes_its_consumers(broker, serve):
    spread(topic := broker.topic(3), range(40))
    server = serve(f"""
        [datasets.d]
        kind = "feed"
        kafka = {{ brokers = "{broker.address}", topic = "{topic.name}" }}
        time = "t"
        key = "id"
        cursor_secret = "secret"
        {user("narrow", 'grants.d = { where = "id = f1", hide = ["t"] }')}
        {user("thinned", "grants.d = { every = 10 }")}
    """)
    records = sorted(server.records("d", key="narrow"), key=lambda record: int(record["n"]))
    assert records == [{"n": str(n), "id": "f1"} for n in range(1, 40, 4)]
    *first, last = server.records("d", key="narrow", cursors="true", limit=4)
    rest = server.records("d", key="narrow", cursor=last["_cursor"])
    assert is_sealed(last["_cursor"])
    assert sorted(numbers_of([*first, last, *rest])) == numbers_of(records)
    assert server.request("/v1/datasets/d/stream", key="thinned").status == 400
    assert server.request("/v1/datasets/d/stream", key="narrow", every=1).status == 403
    assert server.request("/v1/datasets/d/publish", method="POST", key="narrow").status == 403

    def clients():
        names = []
        for path in Path(f"/proc/{server.process.pid}/task").glob("*/comm"):
            with contextlib.suppress(OSError):
                names.append(path.read_text())
        return names.count("rdk:main\n")

    options = {"key": "narrow", "lazy": True, "follow": "true", "cursor": "now"}
    responses = [server.request("/v1/datasets/d/stream", **options) for _ in range(5)]
    spread(topic, [41])
    for response in responses:
        heard = map(
            json.loads, itertools.chain.from_iterable(map(bytes.splitlines, response.stream()))
        )
        assert next(line for line in heard if "n" in line)["n"] == "41"
        response.heard = heard
    wait_until(lambda: clients() == 2)
    for response in responses:
        response.close()
    wait_until(lambda: clients() == 1)


def test_a_server_starts_while_its_brokers_are_down(serve):
    pytest.importorskip("confluent_kafka")
    (port,) = free_ports(1)
    server = serve(f"""
        [datasets.d]
        kind = "feed"
        kafka = {{ brokers = "127.0.0.1:{port}", topic = "t", timeout = 0.3 }}
    """)
    assert server.request("/v1/datasets").status == 200
    for _ in range(3):
        response = server.request("/v1/datasets/d/stream")
        assert (response.status, response.json()["code"]) == (503, "unavailable")
        assert "Retry-After" in response.headers
        assert str(port) not in response.data.decode()
    assert sum("Connection refused" in line for line in server.log.read_text().splitlines()) == 1


def test_cat_reads_a_topic_and_exits(broker, tmp_path):
    (topic := broker.topic()).send(["a\t1"])
    config = tmp_path / "config.toml"
    kafka = f'{{ brokers = "{broker.address}", topic = "{topic.name}" }}'
    config.write_text(f'[datasets.d]\nkind = "feed"\nkafka = {kafka}')
    done = subprocess.run([*COMMAND, "cat", "d", "--config", config], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b'{"a":"1"}\n', b"")
