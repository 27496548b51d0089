"""Records come in source order, whatever the thread count, block size and kernel."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamapi import _native
from tests.reference import feed as reference
from tests.support.engine import Engine
from tests.support.scenarios import DATASET, START, Scenario, random_lines


def in_field_order(records):
    return [list(record.items()) for record in records]


@pytest.mark.parametrize("seed", range(16))
def test_any_request_gives_the_reference_records(tmp_path, seed, kernels):
    scenario = Scenario(tmp_path, seed)
    for grant, query in [(None, {}), *(scenario.request() for _ in range(6))]:
        if scenario.rng.random() < 0.3:
            query["limit"] = scenario.rng.randrange(60)
        _native.use_kernel(scenario.rng.choice(kernels))
        records = scenario.engine().records(grant, **query)
        expected = scenario.expected(grant, query)
        assert in_field_order(records) == in_field_order(expected), (grant, query)


@pytest.mark.parametrize("seed", range(6))
def test_every_kernel_reads_random_bytes_as_the_reference_does(tmp_path, seed, kernels):
    rng = random.Random(seed)
    atoms = [b"\t"] * 8 + [b"\n", b"\n", b"\r", b'"', b"\\", b"\0", b" ", b"a", b"b", b"\x7f"]
    atoms += [b"\xef\xbb\xbf", b"\xe2\x80\xa8", b"\xc3\xa9", b"\xff", b"x" * 31, b"y" * 63]
    content = b"first\tline\n" + b"".join(rng.choices(atoms, k=12_000))
    (tmp_path / "a.tsv").write_bytes(content)
    bodies = set()
    for kernel in kernels:
        _native.use_kernel(kernel)
        reply = Engine(tmp_path, block_bytes=700 + 9000 * seed).read(cursors=True)
        bodies.add(reply.body)
        for record in (records := reply.records):
            del record["_cursor"]
        assert records == reference.records([content], {})
    assert len(bodies) == 1


def test_streams_that_share_a_pool_keep_their_own_order(tmp_path):
    (tmp_path / "a.tsv").write_text("".join(f"id\t{n}\n" for n in range(20_000)))
    engine = Engine(tmp_path, threads=5, block_bytes=40_000)
    with ThreadPoolExecutor(4) as clients:
        replies = clients.map(lambda first: engine.records(where=f"id >= {first}"), range(4))
    for first, records in enumerate(replies):
        assert [int(record["id"]) for record in records] == list(range(first, 20_000))


def test_shards_split_the_stream_and_keep_each_keys_order(tmp_path):
    (tmp_path / "a.tsv").write_bytes(b"".join(random_lines(random.Random(0), 300)))
    engine = Engine(tmp_path, DATASET)
    shards = [engine.records(shard=f"{index}/3") for index in range(3)]
    merged = sorted((record for shard in shards for record in shard), key=lambda r: int(r["n"]))
    assert merged == engine.records()
    keys = [{record.get("id", "") for record in shard} for shard in shards]
    assert sum(map(len, keys)) == len(set.union(*keys))


@pytest.mark.parametrize("seed", range(6))
def test_speed_changes_no_record(tmp_path, seed):
    scenario = Scenario(tmp_path, seed)
    grant = {"sources": scenario.dataset.get("sources"), "every": [None, 3][seed % 2]}
    query = {"where": ["not type = arrival"]} | ({"every": "5"} if seed % 3 else {})
    assert scenario.engine().records(grant, speed=2000, **query) == scenario.expected(grant, query)


def test_speed_sends_no_record_before_it_is_due(tmp_path):
    offsets = [0, 1, 5, 2, 10, 20]
    (tmp_path / "a.tsv").write_text("".join(f"_c\t{START + offset}\n" for offset in offsets))
    reading = Engine(tmp_path, {"time": "_c"}).open(speed=100)
    began = time.monotonic()
    for count, offset in enumerate(offsets, 1):
        reading.run_until(lambda count=count: len(reading.reply.records) >= count)
        assert time.monotonic() - began >= offset / 100
    assert [int(record["_c"]) - START for record in reading.run_until().records] == offsets


@pytest.mark.parametrize("block_bytes", [1, 1 << 20])
@pytest.mark.parametrize(
    "offsets",
    [[0, 10**9, 10**9, 1, 20], [-(10**9), *[0] * 12, 20], [0, 10**9, 20, 10**9]],
    ids=["far ahead", "first far behind", "last far ahead"],
)
def test_a_wrong_time_neither_stalls_a_replay_nor_ends_its_pace(tmp_path, offsets, block_bytes):
    (tmp_path / "a.tsv").write_text("".join(f"_c\t{START + offset}\n" for offset in offsets))
    engine = Engine(tmp_path, {"time": "_c"}, block_bytes=block_bytes)
    began = time.monotonic()
    records = engine.records(speed=200)
    assert time.monotonic() - began >= 20 / 200
    assert [int(record["_c"]) - START for record in records] == offsets
    assert engine.records(speed=200, limit=2) == records[:2]
