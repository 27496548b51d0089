"""Seamless, end to end: a real server, clients and files, with faults injected at random."""

import itertools
import json
import random
import threading
import time
from collections import Counter

import pytest

import streamapi
from streamapi.client import backoff
from tests.reference import feed as reference
from tests.support.proxy import CuttingProxy
from tests.support.scenarios import DATASET, SOURCES, random_lines
from tests.support.server import user, wait_until
from tests.support.writer import FeedWriter

SETTINGS = DATASET | {"live": True, "sources": SOURCES, "throttle": "type = position"}
GRANTS = {
    "whole": {"sources": SOURCES},
    "all": {"sources": SOURCES, "hide": ["pad"]},
    "public": {"sources": ["public"], "hide": ["pad", "reg"], "where": "not ident ~ DAL*"},
    "thinned": {"sources": SOURCES[:2], "hide": ["pad"], "every": 10, "topics": ["position.#"]},
}
REQUESTS = [
    ("all", {}),
    ("all", {"shard": "0/2"}),
    ("all", {"shard": "1/2", "every": "5"}),
    ("all", {"topics": "arrival.KJFK.*,*.EGLL.KLGA"}),
    ("public", {"topics": "position.#", "fields": "n,lat"}),
    ("public", {"where": ["alt > 1000"], "every": "30"}),
    ("thinned", {}),
    ("thinned", {"topics": "*.KJFK.#", "every": "20"}),
]
# More than the tail keeps and the sockets hold together.
BURST = [b"n\tburst%d\tpedigree\tpublic\tpad\t%b\n" % (n, b"x" * 100_000) for n in range(160)]


def faults_in(received, expected):
    """What is wrong with one follower's records, each of which has its own `n`."""
    got, wanted = (Counter(record["n"] for record in records) for records in (received, expected))
    faults = [f"gap: {n}" for n in wanted - got]
    faults += [f"{'repeat' if n in wanted else 'extra'}: {n}" for n in got - wanted]
    return faults or ([] if received == expected else ["wrong order or content"])


def as_toml(table):
    def spell(value):
        if isinstance(value, dict):
            return "{" + ", ".join(as_toml(value).splitlines()) + "}"
        return json.dumps(value)

    return "".join(f"{name} = {spell(value)}\n" for name, value in table.items())


class Follower(threading.Thread):
    def __init__(self, url, key, query, cursor=None, records=()):
        super().__init__(daemon=True)
        self.key, self.query, self.records, self.error = key, query, list(records), None
        self.client = streamapi.Client(url, key, retry_for=120)
        self.stream = self.client.stream("feed", follow=True, heartbeat=0.1, cursor=cursor, **query)
        self.start()

    def run(self):
        try:
            for record in self.stream:
                self.records.append(record)
        except streamapi.Error as error:
            self.error = error

    def wait_for(self, cursor):
        wait_until(lambda: self.error or self.stream.cursor == cursor, 60)
        assert self.error is None


def end_of_feed(server):
    return server.lines("feed", key="all", cursor="now")[-1]["cursor"]


def lag_behind_a_burst(server, writer, quick):
    """Stalls a live follower until the tail has moved on. Returns its cursor and records."""
    response = server.request("/v1/datasets/feed/stream", key="whole", follow="true", lazy=True)
    lines = map(json.loads, response)
    before = list(itertools.takewhile(lambda line: not line.get("live"), lines))
    writer.append(b"".join(BURST))
    quick.wait_for(end := end_of_feed(server))
    after = list(itertools.takewhile(lambda line: line.get("cursor") != end, lines))
    response.close()
    checkpoints = [line for line in after if line.get("_stream") == "checkpoint"]
    assert not all(line.get("live") for line in checkpoints), "it never fell back to the file"
    return end, [line for line in before + after if "_stream" not in line]


@pytest.mark.filterwarnings("ignore::streamapi.StreamWarning")
@pytest.mark.parametrize("renames", [False, True], ids=["new_files", "logrotate"])
def test_every_follower_gets_exactly_the_reference_records(serve, tmp_path, monkeypatch, renames):
    monkeypatch.setattr(backoff, "LONGEST_DELAY", 0.1)
    rng = random.Random(int(renames))
    budgets = [rng.randrange(rng.choice([600, 2000, 6000])) for _ in range(80)]
    config = "[datasets.feed]\n" + as_toml(SETTINGS | {"kind": "feed", "path": "feed*.tsv*"})
    for name, grant in GRANTS.items():
        config += user(name, f"[users.{name}.grants.feed]\n{as_toml(grant)}")
    server = serve(config)
    writer, lines = FeedWriter(tmp_path, rng, renames=renames), random_lines(rng, 1200)

    with CuttingProxy(server.url, budgets) as proxy:
        followers = [Follower(proxy.url, key, query) for key, query in REQUESTS]
        try:
            for _ in writer.write(lines[:300], rotations=2):
                time.sleep(rng.random() / 200)
            slow = lag_behind_a_burst(server, writer, followers[0])
            followers.append(Follower(server.url, "whole", {}, *slow))

            kills = {rng.randrange(20, 110), rng.randrange(130, 220)}
            changes = writer.write(lines[300:], rotations=6)
            for step, _ in enumerate(changes):
                time.sleep(rng.random() / 200)
                if step in kills:
                    kills.remove(step)
                    server.kill()
                    list(itertools.islice(changes, 15))
                    server.start()
                # However slow the machine, some follower is live for part of the time.
                if step % 25 == 0:
                    rng.choice(followers).wait_for(end_of_feed(server))
            end = end_of_feed(server)
            for follower in followers:
                follower.wait_for(end)
        finally:
            for follower in followers:
                follower.client.close()
                follower.join()

    assert not kills and proxy.cuts > 20
    for follower in followers:
        key, query = follower.key, follower.query
        expected = reference.records(writer.contents, SETTINGS, GRANTS[key], query)
        assert expected
        assert faults_in(follower.records, expected) == [], (key, query)


@pytest.mark.parametrize(
    ("received", "faults"),
    [
        ("abc", []),
        ("ac", ["gap: b"]),
        ("ab", ["gap: c"]),
        ("abbc", ["repeat: b"]),
        ("abcd", ["extra: d"]),
        ("acb", ["wrong order or content"]),
    ],
)
def test_the_check_catches_each_kind_of_fault(received, faults):
    assert faults_in([{"n": n} for n in received], [{"n": n} for n in "abc"]) == faults
