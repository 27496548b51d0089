"""A delayed user gets each record once it is due, and learns nothing of one that is not."""

import json
import random
import time

import pytest

from streamapi.config import make_config
from streamapi.engine.feed_fields import sample_fields
from streamapi.engine.stream import Stream
from streamapi.errors import ConfigError, StreamError
from streamapi.query.params import Query
from streamapi.server.scheduler import Scheduler
from tests.reference import feed as reference
from tests.server.site import append
from tests.server.test_scheduler import Feed
from tests.support.engine import Engine
from tests.support.server import wait_until

DATASET = {"time": "t", "key": "k", "live": True}
TRIAL = {"delay": "15m"}
OWN = TRIAL | {"where": "who = us"}
# Seconds from now.
OLD, RECENT, AHEAD, ABSURD = -2000, -100, 1800, 7200


def row(number, offset, who="us", **more):
    moment = "soon" if offset is None else f"{time.time() + offset:.3f}"
    return {"n": number, "t": moment, "k": f"k{number % 5}", "who": who, **more}


def rows(count, offset, first=0, **more):
    return [row(first + number, offset, **more) for number in range(count)]


def numbers(records):
    return [int(record["n"]) for record in records]


def tear(path):
    with path.open("a") as file:
        file.write("torn\n")


@pytest.mark.parametrize("seed", range(5))
def test_replays_and_pages_give_the_reference_records(tmp_path, seed):
    rng = random.Random(seed)
    for number in range(300):
        offsets = [OLD] * 6 + [None, ABSURD] + ([RECENT] * 3 if number > 250 else [])
        hidden = rng.random() < 0.4
        offset = rng.choice(offsets + [RECENT, AHEAD] * hidden)
        append(tmp_path / f"{number // 70}.tsv", [row(number, offset, "them" if hidden else "us")])
    contents = [path.read_bytes() for path in sorted(tmp_path.glob("*.tsv"))]
    engine = Engine(tmp_path, DATASET, block_bytes=rng.choice([1, 500, 1 << 20]))
    for query in ({}, {"where": ["k = k1"]}, {"latest": True}, {"last": 9}, {"every": 3600}):
        for grant in (OWN, TRIAL):
            expected = reference.records(contents, DATASET, grant, query)
            reply = engine.read(grant, **query)
            assert reply.records == expected, (grant, query)
            pages = engine.pages(grant, page_size=40, **query)
            assert [record for page in pages for record in page] == expected
            if not query:
                rest = numbers(engine.records(cursor=reply.cursor, where="who = us"))
                assert all(number > max(numbers(expected), default=-1) for number in rest)


def all_that_is_told(engine, grant):
    queries = [{}, {"cursor": "now"}, {"last": 3}, {"latest": True}, {"on_error": "abort"}]
    queries += [{"where": "k = new"}, {"fields": "n,secret"}, {"since": 4e9}, {"until": 1}]
    told = []
    for query in queries:
        lines = engine.read(grant, **query).lines
        told.append([line for line in lines if line.get("_stream") != "checkpoint"])
    dataset, granted = engine.service.find(engine.caller(grant), "feed")
    plan = dataset.plan(granted, Query())
    return told, sample_fields(engine.service, engine.caller(grant), dataset, plan)


@pytest.mark.parametrize("grant", [TRIAL, OWN])
@pytest.mark.parametrize("block_bytes", [1, 1 << 20])
@pytest.mark.parametrize("due", [0, 20])
def test_nothing_tells_of_what_is_newer(tmp_path, grant, block_bytes, due):
    append(first := tmp_path / "a.tsv", rows(due, OLD))
    engine = Engine(tmp_path, DATASET, block_bytes=block_bytes)
    before = all_that_is_told(engine, grant)
    assert numbers(before[0][0][1:-1]) == [*range(due)]
    news = [
        lambda: append(first, [row(100, None, secret=1), row(101, ABSURD, secret=1)]),
        lambda: tear(first),
        lambda: append(first, [row(102, RECENT, "them", secret=1)]),
        lambda: append(tmp_path / "b.tsv", [row(103, RECENT, "them", k="new")]),
        lambda: tear(tmp_path / "b.tsv"),
        lambda: append(tmp_path / "b.tsv", rows(9000, RECENT, 200, k="new", secret=1)),
    ]
    for write in news:
        write()
        assert all_that_is_told(engine, grant) == before


@pytest.mark.parametrize("block_bytes", [1, 1 << 20])
def test_a_malformed_line_is_reported_once_a_due_record_follows(tmp_path, block_bytes):
    append(path := tmp_path / "a.tsv", rows(2, OLD))
    tear(path)
    engine = Engine(tmp_path, DATASET, block_bytes=block_bytes)
    first = engine.read(TRIAL)
    assert first.warnings == []
    assert len(Engine(tmp_path, DATASET | {"live": False}).read(TRIAL).warnings) == 1
    append(path, rows(1, OLD, 2))
    second = engine.read(TRIAL, cursor=first.cursor)
    assert (numbers(second.records), len(second.warnings)) == ([2], 1)
    assert engine.read(TRIAL, cursor=second.cursor).warnings == []
    aborted = engine.read(TRIAL, on_error="abort")
    assert (numbers(aborted.records), aborted.error.code) == ([0, 1], "malformed_line")


@pytest.mark.parametrize("kind", ["jsonl", "table"])
def test_other_kinds(tmp_path, kind):
    written = [*rows(7, OLD), row(7, None), row(8, RECENT), row(9, OLD)]
    table = (",".join(map(str, cells)) for cells in [written[0], *map(dict.values, written)])
    lines = map(json.dumps, written) if kind == "jsonl" else table
    (tmp_path / "a.txt").write_text("".join(f"{line}\n" for line in lines))
    engine = Engine(tmp_path, DATASET | {"kind": kind, "path": "a.txt"})
    assert numbers(engine.records(TRIAL)) == [*range(7)]
    assert numbers(engine.records(TRIAL, latest=True)) == [*range(2, 7)]


def test_now_is_the_delayed_present_of_a_long_feed(tmp_path):
    append(tmp_path / "a.tsv", rows(40_000, OLD))
    append(tmp_path / "b.tsv", rows(40_000, OLD, 40_000) + rows(40_000, RECENT, 80_000))
    append(tmp_path / "c.tsv", rows(40_000, RECENT, 120_000))
    engine = Engine(tmp_path, DATASET)
    cursor = engine.read(TRIAL, cursor="now").cursor
    assert numbers(engine.records(cursor=cursor, limit=1)) == [80_000]
    assert numbers(engine.records(TRIAL, last=2)) == [79_998, 79_999]


@pytest.mark.parametrize("query", [{}, {"cursor": "now"}, {"latest": True}, {"every": 0.001}])
def test_a_follower_gets_each_record_when_due_across_cuts_and_rotation(tmp_path, query):
    grant, written = {"delay": "0.3s", "where": "who = us"}, []
    for number in range(60):
        written.append(row(number, 0.1 + number / 100 + 0.03 * (number % 3 == 0), k=number))
        noise = [row(900, AHEAD, "them"), row(901, ABSURD), row(902, None)][: number % 4]
        append(tmp_path / f"{number // 25}.tsv", [*noise, written[-1]])
    engine, got = Engine(tmp_path, DATASET), []
    first, end = query.get("cursor"), engine.source.end()
    for goal in (0, 20, 59):
        reading = engine.open(grant, follow=True, **query)

        def has_enough(reading=reading, goal=goal):
            reply = reading.reply
            assert all(float(each["t"]) + 0.3 <= time.time() for each in reply.records)
            return reading.stream.position == end or max(numbers(reply.records), default=-1) >= goal

        got += numbers(reading.run_until(has_enough).records)
        reading.stream.close()
        query = query | {"cursor": reading.reply.cursor}
    # On a slow machine, some are due before `now` is asked for.
    assert got == [*range(60 - len(got) if first else 0, 60)]


def test_followers_with_one_delay_share_the_reading_and_the_rounds(tmp_path, monkeypatch):
    feed = Feed(tmp_path / "feed", Scheduler(), time="t", topic="{who}")
    append(feed.path, rows(1, OLD))
    grants = [{"delay": "0.2s"}, {"delay": "0.2s", "where": "who = us"}] * 3
    clients, prompt = [feed.follow(grant) for grant in grants], feed.follow()
    assert len({client.stream.window for client in clients} - {prompt.stream.window}) == 1
    steps, step = [], Stream.step
    monkeypatch.setattr(Stream, "step", lambda stream: steps.append(stream) or step(stream))
    written = [row(number, number / 200) for number in range(1, 21)]
    append(feed.path, [row(0, ABSURD), *written])
    for client in clients:
        assert client.numbers(20) == [*range(1, 21)]
        assert time.time() >= float(written[-1]["t"]) + 0.2
    assert steps == []
    for client in feed.clients:
        client.socket.close()


def test_a_wrong_time_holds_up_only_those_who_get_its_record(tmp_path):
    feed = Feed(tmp_path / "feed", Scheduler(), time="t", topic="{who}", max_lateness=0)
    append(feed.path, rows(1, OLD))
    everything, own = feed.follow({"delay": "0.1s"}), feed.follow(OWN | {"delay": "0.1s"})
    append(feed.path, [row(1, -1), early := row(2, 1, "them"), row(3, -1), row(4, -1)])
    assert own.numbers(4) == [1, 3, 4]
    assert everything.numbers(4) == [1, 2, 3, 4]
    assert time.time() >= float(early["t"]) + 0.1
    wait_until(lambda: everything.is_seated)
    for client in feed.clients:
        client.socket.close()


@pytest.mark.parametrize(
    ("dataset", "grant", "cause"),
    [
        ({}, TRIAL, "delay needs the dataset's time setting"),
        (DATASET, TRIAL | {"history": "10m"}, "history must be longer than delay"),
    ],
)
def test_a_delay_that_cannot_work_is_refused(tmp_path, dataset, grant, cause):
    tables = {
        "datasets": {"feed": {"kind": "feed", "path": "a.tsv", **dataset}},
        "users": {"trial": {"key_sha256": "0" * 64, "grants": {"feed": grant}}},
    }
    with pytest.raises(ConfigError, match=cause):
        make_config(tables, tmp_path)


def test_a_downgraded_follower_gets_what_follows_its_cursor_when_due(tmp_path):
    append(path := tmp_path / "a.tsv", [row(0, OLD), row(1, 0)])
    engine = Engine(tmp_path, DATASET)
    reading = engine.open({"delay": "0.3s"}, follow=True, cursor=engine.read().cursor)
    reading.step()
    append(path, [later := row(2, 0)])
    assert numbers(reading.run_until(lambda: reading.stream.is_on_tail).records) == [2]
    assert time.time() >= float(later["t"]) + 0.3
    reading.stream.close()


def test_a_cursor_from_before_a_downgrade_moves_nobody_elses_present(tmp_path):
    append(tmp_path / "a.tsv", rows(3, OLD) + rows(3, RECENT, 3))
    engine = Engine(tmp_path, DATASET)
    present = engine.read(TRIAL, cursor="now").cursor
    downgraded = engine.open(TRIAL, follow=True, cursor=engine.read().cursor)
    until = time.monotonic() + 0.05
    downgraded.run_until(lambda: time.monotonic() > until)
    assert engine.read(TRIAL, cursor="now").cursor == present
    other = engine.open(TRIAL, follow=True)
    assert numbers(other.run_until(lambda: other.stream.is_on_tail).records) == [0, 1, 2]
    for reading in (downgraded, other):
        reading.stream.close()


def run_for(reading, seconds):
    until = time.monotonic() + seconds
    return reading.run_until(lambda: time.monotonic() > until)


@pytest.mark.parametrize("is_following", [False, True])
def test_a_very_late_record_of_a_narrow_grant_moves_nobody_elses_present(tmp_path, is_following):
    append(path := tmp_path / "a.tsv", rows(3, OLD))
    engine = Engine(tmp_path, DATASET)
    narrow = engine.open(OWN, follow=True)
    if is_following:
        narrow.run_until(lambda: narrow.stream.is_on_tail)
    append(path, [*rows(3, RECENT, 3, who="them"), row(6, OLD)])
    narrow.run_until(lambda: narrow.stream.is_on_tail and len(narrow.reply.records) == 4)
    tail = engine.service.datasets["feed"].tail_for(narrow.stream.plan.grant)
    moment = time.monotonic()
    wait_until(lambda: not tail.is_behind(moment))
    cursor = engine.read(TRIAL, cursor="now").cursor
    assert numbers(engine.records(cursor=cursor)) == [3, 4, 5, 6]
    narrow.stream.close()


@pytest.mark.parametrize("offset", [None, ABSURD, AHEAD, RECENT])
def test_a_long_run_of_withheld_lines_is_passed_just_when_a_due_record_follows(tmp_path, offset):
    append(path := tmp_path / "a.tsv", rows(1, OLD))
    reading = Engine(tmp_path, DATASET).open(OWN, follow=True)
    reading.run_until(lambda: reading.stream.is_on_tail)
    before = reading.stream.position
    tear(path)
    append(path, rows(500, offset, 100, who="them", pad="x" * 1000))
    append(tmp_path / "b.tsv", rows(500, offset, 600, who="them", pad="x" * 1000))
    assert (run_for(reading, 0.15).warnings, reading.stream.position) == ([], before)
    append(tmp_path / "b.tsv", [last := row(1, 0.2 - 900)])
    reading.run_until(lambda: reading.stream.position != before or reading.reply.warnings)
    assert time.time() >= float(last["t"]) + 900
    reply = reading.run_until(lambda: len(reading.reply.records) == 2)
    assert (numbers(reply.records), len(reply.warnings)) == ([0, 1], 1)
    reading.stream.close()


@pytest.mark.parametrize("thinned", ["grant", "query"])
def test_a_withheld_record_takes_no_window_of_every_after_a_resume(tmp_path, thinned):
    now = time.time()
    every = next(span for span in range(3600, 0, -1) if (now - 70) // span == (now + 70) // span)
    append(path := tmp_path / "a.tsv", [row(0, -60, k="b"), row(1, 60, k="a"), row(2, -60, k="c")])
    engine, rule, delay = Engine(tmp_path, DATASET), {"every": every}, {"delay": "1s"}
    cursor = engine.read().cursor  # as a stream's is, if it passed while 1 was over an hour ahead
    append(path, [row(3, -60, k="a"), row(4, -60, k="b"), row(5, -60, k="c")])
    grant, query = (delay | rule, {}) if thinned == "grant" else (delay, rule)
    assert numbers(engine.records(grant, cursor=cursor, **query)) == [3]


@pytest.mark.parametrize("query", [{"cursor": "now"}, {"last": 1}])
def test_the_search_for_the_present_ends_when_the_server_stops(tmp_path, monkeypatch, query):
    append(tmp_path / "a.tsv", rows(1, OLD))
    engine = Engine(tmp_path, DATASET)
    monkeypatch.setattr(engine.source, "open", lambda *_, **__: pytest.fail("it reads on"))
    monkeypatch.setattr("streamapi.engine.start._SHORT_SEARCH_SECONDS", 0)
    engine.service.stop()
    with pytest.raises(StreamError, match="the server is stopping"):
        engine.open(TRIAL, **query)
