"""What needs no broker. tests/deployment has the rest."""

import sys
import time
import weakref
from concurrent.futures import Future
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamapi import _native
from streamapi.config import make_config
from streamapi.engine.service import Service
from streamapi.errors import ConfigError, StreamError
from streamapi.sources.cursor import Position, Space, make_prefix, parse_cursor
from streamapi.sources.kafka.cursor import Offsets, read_offsets

pytest.importorskip("confluent_kafka", reason="the kafka extra is not installed")
KAFKA = {"brokers": "127.0.0.1:1", "topic": "t"}


def start(dataset, **tables):
    dataset = {"kind": "feed", "kafka": KAFKA} | dataset
    return Service(make_config({"datasets": {"d": dataset}, **tables}, Path()))


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(0, 2**62 - 1), min_size=1, max_size=200), st.integers(0), st.booleans())
def test_offsets_survive_a_cursor(numbers, leading, has_epochs):
    epochs = [number % 2**31 for number in reversed(numbers)] if has_epochs else ()
    offsets = Offsets(b"identity", numbers, leading % len(numbers), epochs)
    assert read_offsets(parse_cursor(offsets.position.cursor)) == offsets
    assert offsets.position.is_interleaved == (len(numbers) > 1)


@pytest.mark.parametrize(
    "packed",
    [
        b"",
        b"\0",
        b"\2\5",
        b"\0\x80",
        b"\0\x85\0",
        b"\0\5\x80\0",
        b"\0\5\x80\0\1",
        b"\0" + b"\xff" * 9 + b"\1",
    ],
)
def test_ill_formed_offsets_are_a_bad_cursor(packed):
    with pytest.raises(StreamError) as raised:
        read_offsets(Position(make_prefix(Space.PARTITIONS, b"identity" + packed), 0))
    assert raised.value.code == "bad_cursor"


def test_an_offset_in_a_gap_stands_for_the_next_message():
    from streamapi.sources.kafka.reader import make_block

    block = make_block([5, 6, 20], [b"a\t1", b"b\t2", b"c\t3"], _native.FeedParser(), b"")
    assert [block.offset_after(at) for at in (0, 5, 6, 7, 9, 20, 21, 30)] == [
        0,
        0,
        4,
        8,
        8,
        8,
        12,
        12,
    ]
    assert [block.address_of(start) for start in (0, 4, 8)] == [5, 6, 20]
    assert [block.address_after(end) for end in (4, 8, 12)] == [6, 7, 21]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"path": "a.tsv"}, "either path or kafka"),
        ({"kafka": None}, "either path or kafka"),
        ({"kind": "table"}, "kafka is for kind feed"),
        ({"encoding": "cp1252"}, "in UTF-8"),
        ({"kafka": KAFKA | {"topic": "a b"}}, "kafka.topic: must be"),
        ({"kafka": KAFKA | {"options": {"sasl.usrname": "x"}}}, "kafka.options: .*sasl.usrname"),
        ({"kafka": KAFKA | {"options": {"auto.offset.reset": "latest"}}}, "is set by streamapi"),
        ({"kafka": KAFKA | {"options": {"topic.auto.offset.reset": "end"}}}, "is set by streamapi"),
    ],
)
def test_settings_that_cannot_work_are_named(dataset, message):
    with pytest.raises(ConfigError, match=message):
        start(dataset)


def test_nobody_may_be_granted_publishing():
    with pytest.raises(ConfigError, match="publish needs"):
        start({}, users={"anonymous": {"grants": {"d": {"publish": True}}}})


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(ConfigError, match=r"streamapi\[kafka\]"):
        start({})


def test_a_long_outage_does_not_pile_up_clients():
    from streamapi.sources.kafka.admin import Admin, Unanswered

    alive, counts = weakref.WeakSet(), []

    def unanswered(client):
        alive.add(client)
        counts.append(len(alive))
        return [Future()]

    with pytest.raises(Unanswered):
        Admin({"log_level": 0}, patience=0.004).ask(unanswered, time.monotonic() + 1)
    assert len(counts) > max(counts) == 6
