"""`latest` and `last` choose among exactly what would be sent, and resume like any stream."""

import gzip
import json
import random
import time

import pytest

import streamapi
from streamapi import _native
from streamapi.config import make_config
from streamapi.demo.variants import vcf_lines, write_indexed_vcf
from streamapi.engine import survey
from streamapi.engine.requester import Requester
from streamapi.engine.service import hash_key
from streamapi.engine.summary import Summary
from streamapi.errors import StreamError
from streamapi.query.summary import SummaryQuery
from tests.guarantees.test_resumable import resume_points
from tests.reference import feed as reference
from tests.server.site import append, flights
from tests.support.engine import Engine, Reading
from tests.support.scenarios import Scenario, random_dataset, random_grant, random_lines
from tests.support.writer import FeedWriter

KEYED = {"time": "_c", "key": "id"}


def numbers(records):
    return [int(record["n"]) for record in records]


def requests(scenario, count):
    for grant, query in (scenario.request() for _ in range(count)):
        options = [{"last": scenario.rng.choice([0, 1, 5, 40, 1000])}]
        if reference.is_visible("id", scenario.dataset, grant):
            options += [{"latest": True}, {"latest": True, "last": scenario.rng.randrange(9)}]
        yield grant, query | scenario.rng.choice(options)


@pytest.mark.parametrize("seed", range(300, 308))
def test_they_give_the_reference_records_from_any_cursor(tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(survey, "_MOST_KEPT_ADDRESSES", 0)
    scenario = Scenario(tmp_path, seed)
    for grant, query in requests(scenario, 3):
        expected = scenario.expected(grant, query)
        reply = scenario.engine().read(grant, cursors=True, **query)
        points = resume_points(reply)
        assert reply.records == expected, (grant, query)
        assert reply.lines[-1]["reason"] == "complete"
        resumed = {name: value for name, value in query.items() if name != "last"}
        for count, cursor in [points[0], points[-1], *scenario.rng.choices(points, k=2)]:
            for rest in (query, resumed):
                got = scenario.engine().records(grant, cursor=cursor, **rest)
                assert got == expected[count:], (grant, rest, count)
        pages = scenario.engine().pages(grant, page_size=max(1, len(expected) // 3), **query)
        assert [record for page in pages for record in page] == expected


@pytest.mark.parametrize("seed", range(6))
def test_a_client_of_latest_ends_with_the_whole_streams_table(tmp_path, seed):
    rng = random.Random(seed)
    dataset = random_dataset(rng) | {"live": True}
    grant = random_grant(rng, dataset)
    grant = {rule: grant[rule] for rule in grant.keys() - {"hide", "fields"}}
    writer = FeedWriter(tmp_path, rng, renames=seed % 2)
    replicas = [Engine(tmp_path, dataset, block_bytes=size) for size in (200, 1 << 20)]
    got, engine = [], replicas[0]
    reading = engine.open(grant, latest=True, follow=True)
    for _ in writer.write(random_lines(rng, 300), rotations=4):
        if rng.random() < 0.3:
            for _ in range(rng.randrange(12)):
                reading.step()
        if rng.random() < 0.1:
            assert reading.reply.error is None
            reading.stream.close()
            got += reading.reply.records
            engine, cursor = rng.choice(replicas), reading.reply.cursor
            reading = engine.open(grant, latest=True, follow=True, cursor=cursor)
    got += engine.catch_up(reading).records
    whole = reference.records(writer.contents, dataset, grant)

    def table(records):
        return {record["id"]: record for record in records if record.get("id")}

    assert table(got) == table(whole)
    assert numbers(got) == sorted(set(numbers(got)) & set(numbers(whole)))


def test_keys_of_any_length(tmp_path):
    keys = ["k" * size for size in (1, 4, 5, 32_751, 32_752, 2, 32_753, 70_000, 3)]
    append(tmp_path / "a.tsv", [{"id": key, "n": n} for n, key in enumerate(keys + keys[::-1])])
    assert numbers(Engine(tmp_path, KEYED).records(latest=True)) == [*range(9, 18)]


def test_a_hidden_record_displaces_none(tmp_path):
    append(tmp_path / "a.tsv", flights(21))
    engine, grant = Engine(tmp_path, KEYED), {"where": "type = arrival"}
    assert numbers(engine.records(grant, latest=True)) == [0, 3, 6, 9, 12, 15, 18]
    assert numbers(engine.records(grant, last=2)) == [15, 18]


@pytest.mark.parametrize(("query", "first"), [({"latest": True}, 93), ({"last": 3}, 97)])
def test_what_is_written_meanwhile_comes_only_to_a_follower(tmp_path, query, first):
    append(tmp_path / "a.tsv", flights(100))
    engine = Engine(tmp_path, KEYED | {"live": True}, block_bytes=1)
    replay, follower = engine.open(**query), engine.open(follow=True, **query)
    for reading in (replay, follower):
        reading.run_until(lambda reading=reading: reading.reply.records)
    append(tmp_path / "a.tsv", flights(20, 100))
    append(tmp_path / "b.tsv", flights(20, 120))
    reply = replay.run_until()
    assert numbers(reply.records) == [*range(first, 100)]
    assert numbers(engine.records(cursor=reply.cursor)) == [*range(100, 140)]
    assert numbers(engine.catch_up(follower).records) == [*range(first, 140)]


def test_a_line_that_may_have_been_the_latest_is_warned_of_once(tmp_path):
    (tmp_path / "a.tsv").write_text("id\tgone\ttorn\n")
    append(tmp_path / "a.tsv", flights(5000))
    engine = Engine(tmp_path, KEYED, block_bytes=4096)
    reply = engine.read(latest=True)
    assert [code for code, _ in reply.warnings] == ["malformed_line"]
    assert numbers(reply.records) == [*range(4993, 5000)]
    assert engine.read(latest=True, on_error="abort").error.code == "malformed_line"
    assert engine.read(last=5).warnings == []


@pytest.mark.parametrize("grant", [None, {"hide": ["type"]}])
def test_last_reads_only_the_end(tmp_path, monkeypatch, grant):
    for number in range(3):
        append(tmp_path / f"{number}.tsv", flights(30_000, 30_000 * number))
    engine, sizes, select = Engine(tmp_path, KEYED), [], _native.select
    engine.records(limit=1)

    def counting(plan, block, *arguments, **options):
        sizes.append(block.end - block.begin)
        return select(plan, block, *arguments, **options)

    monkeypatch.setattr(_native, "select", counting)
    assert numbers(engine.records(grant, last=100)) == [*range(89_900, 90_000)]
    assert sum(sizes) < 100_000
    assert numbers(engine.records(grant, last=31_000)) == [*range(59_000, 90_000)]
    assert numbers(engine.records(grant, last=2, where="n < 10")) == [8, 9]
    assert numbers(engine.records(grant, last=2, until=1010)) == [8, 9]


@pytest.mark.parametrize("latest", [False, True])
def test_a_long_search_ends_when_its_client_leaves_or_the_server_stops(
    tmp_path, monkeypatch, latest
):
    append(tmp_path / "a.tsv", flights(2000))
    engine, passes, select = Engine(tmp_path, KEYED, block_bytes=200), [], _native.select

    def slowly(*arguments, **options):
        passes.append(time.sleep(0.005))
        return select(*arguments, **options)

    monkeypatch.setattr(_native, "select", slowly)
    query = {"last": 1, "latest": latest, "where": "n < 0"}
    gone = engine.service.authenticate(None, Requester("http", None, has_left=lambda: True))
    with pytest.raises(StreamError, match="the client closed"):
        Reading(engine, gone, query)
    engine.service.stop()
    assert engine.refusal(**query).code == "shutting_down"
    assert len(passes) < 100
    assert engine.service.open_stream_count() == engine.service.memory.total == 0


def test_a_long_search_ends_when_its_key_is_revoked(tmp_path, monkeypatch):
    def config(key):
        user = {"key_sha256": hash_key(key), "grants": {"feed": {}}}
        tables = {"datasets": {"feed": {"kind": "feed", "path": "a.tsv"}}, "users": {"ann": user}}
        return make_config(tables, tmp_path)

    append(tmp_path / "a.tsv", flights(2000))
    engine, passes, select = Engine(tmp_path, block_bytes=200), [], _native.select
    engine.service.reload(config("old"))
    caller, changed = engine.service.authenticate("old"), config("new")

    def revoking(*arguments, **options):
        if not passes:
            engine.service.reload(changed)
        passes.append(time.sleep(0.005))
        return select(*arguments, **options)

    monkeypatch.setattr(_native, "select", revoking)
    with pytest.raises(StreamError) as refusal:
        Reading(engine, caller, {"last": 1, "where": "n < 0"})
    assert (refusal.value.status, len(passes) < 100) == (401, True)


def test_a_large_last_takes_no_memory_for_each_record(tmp_path):
    (tmp_path / "a.tsv").write_text("".join(f"n\t{n}\n" for n in range(700_000)))
    engine = Engine(tmp_path, limits={"buffer_bytes": 16 << 20})
    for count, first in ((699_990, 10), (10**12, 0)):
        assert numbers(engine.records(last=count, limit=2)) == [first, first + 1]


def test_last_keeps_after_a_cursor_in_a_file_that_the_period_passes_over(tmp_path):
    for number in range(4):
        append(tmp_path / f"{number}.tsv", flights(10, 10 * number))
    engine = Engine(tmp_path, KEYED)
    cursor = engine.read(limit=15).cursor
    assert engine.records(cursor=cursor, last=5, until=1005) == []
    assert numbers(engine.records(cursor=cursor, last=50, until=1018)) == [15, 16, 17]
    assert engine.records(cursor="now", last=5) == engine.records(cursor="now", latest=True) == []


def test_summaries_count_the_same_records(tmp_path):
    append(tmp_path / "a.tsv", flights(100))
    engine = Engine(tmp_path, KEYED)

    def answer(**query):
        summary = Summary(engine.service, engine.caller(None), "feed", SummaryQuery(**query))
        list(summary.run())
        return summary.answer()

    assert answer(latest=True)["count"] == 7
    assert answer(last=30, where=["type = arrival"])["count"] == 30
    # Were the two chosen together, each would have only some of the keys.
    versus = {"where": ["type = arrival"], "versus": ["type = position"], "overlap": ["id"]}
    assert answer(latest=True, **versus)["overlap"]["id"]["estimate"] == 1


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.jsonl", "a.csv.gz"])
def test_other_kinds(tmp_path, name):
    rows = flights(3000)
    if name == "a.jsonl":
        lines = map(json.dumps, rows)
    else:
        join = "\t".join if name == "a.tsv" else lambda cells: ",".join(f'"{c}"' for c in cells)
        lines = map(join, [rows[0], *map(dict.values, rows)])
    text = "\n".join(lines).encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    options = {"kind": "jsonl" if name == "a.jsonl" else "table", "key": "id"}
    assert list(streamapi.read(tmp_path / name, latest=True, **options)) == rows[-7:]
    for count in (1, 2999, 3001):
        assert list(streamapi.read(tmp_path / name, last=count, **options)) == rows[-count:]


@pytest.mark.parametrize("query", [{}, {"region": "22:16050000-16080000"}])
def test_the_last_variants(tmp_path, query):
    write_indexed_vcf(path := tmp_path / "a.vcf.gz", vcf_lines(variants=2000, samples=20))
    whole = list(streamapi.read(path, calls=False, **query))
    for count in (1, 50, 1500):
        assert list(streamapi.read(path, calls=False, last=count, **query)) == whole[-count:] != []


def test_latest_needs_a_key_that_the_user_may_see(tmp_path):
    append(tmp_path / "a.tsv", flights(1))
    assert "a key setting" in Engine(tmp_path).refusal(latest=True).detail
    assert Engine(tmp_path, KEYED).refusal({"hide": ["id"]}, latest=True).code == "forbidden"
    assert Engine(tmp_path).refusal(last=-1).code == "bad_query"


def test_too_many_keys_give_an_error_and_no_record(tmp_path):
    (tmp_path / "a.tsv").write_text("".join(f"id\t{n:0400}\n" for n in range(60_000)))
    engine = Engine(tmp_path, {"key": "id"}, limits={"buffer_bytes": 16 << 20})
    reply = engine.read(latest=True)
    assert (reply.error.code, reply.error.retry, reply.records) == ("too_large", False, [])
    assert "buffer_bytes" in reply.error.detail
    assert engine.refusal(latest=True, last=1).code == "too_large"
    assert engine.service.memory.total == 0
    assert len(engine.records(latest=True, shard="0/4")) == 15_000
