import re
from collections import defaultdict
from itertools import chain, groupby, islice

import pytest

from streamapi.demo.feed import SOURCES, feed_seconds

START = 1_700_000_000


def lines_of(seconds, rate, seed=0):
    return list(chain.from_iterable(islice(feed_seconds(START, rate, seed), seconds)))


def parse(line):
    cells = line.removesuffix("\n").split("\t")
    return dict(zip(cells[::2], cells[1::2], strict=True))


def test_the_seed_decides_the_feed():
    assert lines_of(5, 20, seed=1) == lines_of(5, 20, seed=1) != lines_of(5, 20, seed=2)


def test_the_feed_has_the_shape_that_the_benchmarks_state():
    lines = lines_of(10, 1000)
    records = [parse(line) for line in lines]
    assert len(lines) == pytest.approx(10_000, abs=2)
    assert {int(record["_c"]) for record in records} == set(range(START, START + 10))
    assert {len(record) for record in records if record["type"] == "position"} == {42}
    assert len("".join(lines).encode()) / len(lines) == pytest.approx(700, rel=0.02)
    views = {record["id"]: record["views"].split() for record in records}
    assert sum(len(each) > 1 for each in views.values()) / len(views) == pytest.approx(
        0.3, abs=0.03
    )
    assert any('"' in line for line in lines)
    assert not all(line.isascii() for line in lines)


def test_each_flight_tells_its_story_in_order_and_once_per_view():
    stories = defaultdict(str)
    records = map(parse, lines_of(7200, 4))
    for (flight, _, kind), message in groupby(records, lambda r: (r["id"], r["_c"], r["type"])):
        message = list(message)
        assert [record["pedigree"] for record in message] == message[0]["views"].split()
        assert set(re.split("[ +]", message[0]["views"])) <= set(SOURCES)
        stories[flight] += kind[0]
    assert all(re.fullmatch("f|(fd)?p*a?", story) for story in stories.values())
    assert any(re.fullmatch("fdp+a", story) for story in stories.values())
