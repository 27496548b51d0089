"""What the core promises across blocks, whichever of its callers drives it."""

import json

import pytest

from streamapi import _native


def block_of(text, parser):
    buffer = _native.Buffer(len(text))
    memoryview(buffer)[:] = text
    return _native.Block(buffer, 0, len(text), parser, b"", [(0, 0)])


def from_lines(sink):
    return [json.loads(line) for line in bytes(sink.take()).splitlines()]


@pytest.mark.parametrize(
    ("make_sink", "read"),
    [
        (lambda: _native.NdjsonSink(False), from_lines),
        (lambda: _native.FirehoseSink(_native.FirehoseFeed()), from_lines),
        (lambda: _native.DictSink(False, json.loads), _native.DictSink.next_dicts),
    ],
    ids=["ndjson", "firehose", "dicts"],
)
def test_a_sink_does_not_name_values_by_the_keys_of_its_last_block(make_sink, read):
    sink = make_sink()
    for text in (b"a\t1\tb\t2\n", b"b\t3\ta\t4\n"):
        _native.select(_native.Plan(), block_of(text, _native.FeedParser()), sink)
    assert [(record["a"], record["b"]) for record in read(sink)] == [("1", "2"), ("4", "3")]


def test_a_row_that_may_be_several_is_reported_to_restricted_followers_of_any_topic():
    """The follower's own record may be inside it, and a replay would warn of it."""
    topics, restricted, owner = _native.Plan(), _native.Plan(), _native.Plan()
    topics.topic = [topics.add_field("id", True)]
    restricted.is_restricted = True
    for plan in (restricted, owner):
        plan.topic = [plan.add_field("id", True)]
        plan.query.set_topics(["b"])
    sinks = [_native.NdjsonSink(False), _native.NdjsonSink(False)]
    fanout = _native.Fanout(1)
    fanout.add_audience(0, restricted, sinks[0], ["b"], 0, [], [])
    owners_tally = fanout.add_audience(1, owner, sinks[1], ["b"], 0, [], [])
    # This is the packed form of the two lines `a,"1` and `b,2"`.
    block = block_of(b"\x1b?a\t1\x1bJb,2\n", _native.TableParser(["id", "n"], 2, "\t", True))
    block.parse_once()

    replayed = _native.select(restricted, block, _native.Sink())
    assert [notice.code for notice in replayed.notices] == ["malformed_line"]
    assert fanout.run(topics, [(block, None)], {0: b""}, 0).passed_over == [0]
    assert owners_tally.records == 0
