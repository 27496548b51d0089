"""Replay turns into live, across rotation, with no gap, repeat or torn line."""

import random
import time

import pytest

from streamapi.engine import tail
from streamapi.engine.events import Idle
from tests.reference import feed as reference
from tests.support.engine import Engine
from tests.support.scenarios import random_dataset, random_grant, random_lines, random_query
from tests.support.server import wait_until
from tests.support.writer import FeedWriter


class Follower:
    """Steps at its own pace, and reconnects from its last cursor when told to."""

    def __init__(self, rng, engine, dataset):
        self.grant = random_grant(rng, dataset)
        self.query = random_query(rng, dataset, self.grant, 100)
        self.query.pop("until", None)
        self.eagerness = rng.choice([1, 1, 0.3, 0.03])
        self.records = []
        self.reading = engine.open(self.grant, follow=True, **self.query)

    def step(self, times):
        for _ in range(times):
            if isinstance(event := self.reading.step(), Idle):
                self.reading.stream.wait(event, longest=0.0002)
            assert self.reading.reply.error is None

    def reconnect(self, engine):
        self.reading.stream.close()
        self.records += self.reading.reply.records
        cursor = self.reading.reply.cursor
        self.reading = engine.open(self.grant, follow=True, cursor=cursor, **self.query)


@pytest.mark.parametrize("seed", range(8))
def test_followers_get_the_reference_records_whatever_happens(tmp_path, seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(tail, "_KEPT_CHUNKS", rng.choice([1, 4, 512]))
    dataset = random_dataset(rng) | {"live": True}
    writer = FeedWriter(tmp_path, rng, renames=seed % 2)
    engine = Engine(tmp_path, dataset, block_bytes=rng.choice([200, 1 << 20]))
    followers = [Follower(rng, engine, dataset) for _ in range(6)]
    for _ in writer.write(random_lines(rng, 200), rotations=5):
        for follower in followers:
            if rng.random() < follower.eagerness:
                follower.step(rng.randrange(6))
            if rng.random() < 0.01:
                follower.reconnect(engine)
    for follower in followers:
        reply = engine.catch_up(follower.reading)
        expected = reference.records(writer.contents, dataset, follower.grant, follower.query)
        assert reply.error is None
        assert follower.records + reply.records == expected, (follower.grant, follower.query)


def test_a_half_written_line_waits_until_it_is_whole(tmp_path):
    engine = Engine(tmp_path, {"live": True, "sources": ["public", "acars"]})
    reading = engine.open({"sources": ["public"]}, follow=True)
    feed_tail = engine.service.datasets["feed"].tail
    with (tmp_path / "a.tsv").open("wb", buffering=0) as file:
        for (
            byte
        ) in b"n\t1\tpedigree\tpublic+acars\nn\t2\tpedigree\tpublic+acars\nn\t3\tpedigree\tpublic":
            file.write(bytes([byte]))
            assert engine.catch_up(reading).records == []
            reading.step()
            looked_at = time.monotonic()
            wait_until(lambda since=looked_at: not feed_tail.is_behind(since))
        file.write(b"\n")
    assert engine.catch_up(reading).records == [{"n": "3", "pedigree": "public"}]
    assert reading.reply.warnings == []


def test_now_starts_after_the_last_whole_line(tmp_path):
    (path := tmp_path / "a.tsv").write_bytes(b"n\t1\nn\t2\nn\t")
    engine = Engine(tmp_path, {"live": True})
    reading = engine.open(cursor="now", follow=True)
    with path.open("ab") as file:
        file.write(b"3\nn\t4\n")
    assert engine.catch_up(reading).records == [{"n": "3"}, {"n": "4"}]


def test_a_lagging_follower_leaves_the_tail_and_comes_back(tmp_path):
    (path := tmp_path / "a.tsv").write_bytes(b"n\tfirst\n")
    engine = Engine(tmp_path, {"live": True})
    quick, slow = (engine.open(follow=True, fields="n") for _ in range(2))
    for reading in (quick, slow):
        reading.run_until(lambda reading=reading: reading.stream.is_on_tail)
    with path.open("ab") as file:
        file.writelines(b"n\t%d\tpad\t%b\n" % (n, b"x" * 10_000) for n in range(600))
    assert len(engine.catch_up(quick).records) == 601
    slow.run_until(lambda: not slow.stream.is_on_tail)
    assert slow.run_until(lambda: slow.stream.is_on_tail).records == quick.reply.records


def test_a_follower_is_warned_of_a_malformed_line_outside_its_topics(tmp_path):
    (path := tmp_path / "a.tsv").write_bytes(b"type\ta\n")
    engine = Engine(tmp_path, {"live": True, "topic": "{type}"})
    reading = engine.open(follow=True, topics="b")
    reading.run_until(lambda: reading.stream.is_on_tail)
    with path.open("ab") as file:
        file.write(b"type\tb\tcut\n")
    assert [code for code, _ in engine.catch_up(reading).warnings] == ["malformed_line"]


def test_a_follower_that_joins_between_a_torn_line_and_the_next_file_is_warned(tmp_path):
    (tmp_path / "1.tsv").write_bytes(b"n\t1\nn\tto")
    engine = Engine(tmp_path, {"live": True})
    early, late = (engine.open(follow=True) for _ in range(2))
    early.run_until(lambda: early.stream.is_on_tail)
    late.run_until(lambda: late.reply.records)
    join = engine.service.datasets["feed"].tail.join

    def join_after_rotation(*arguments):
        (tmp_path / "2.tsv").write_bytes(b"n\t2\n")
        engine.catch_up(early)
        return join(*arguments)

    engine.service.datasets["feed"].tail.join = join_after_rotation
    late.run_until(lambda: late.stream.is_on_tail)
    for reading in (late, early):
        assert engine.catch_up(reading).records == [{"n": "1"}, {"n": "2"}]
        assert [code for code, _ in reading.reply.warnings] == ["torn_line"]
