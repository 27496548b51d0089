"""buffer_bytes: who gets the room, who is refused, and what a stalled stream gives back."""

import asyncio
import gzip
import random
import time

import pytest

from streamapi.engine.formats import make_framing
from streamapi.engine.memory import MemoryBudget
from streamapi.errors import StreamError
from streamapi.server.delivery import Delivery
from streamapi.server.listeners.grpc.outlet import CallOutlet
from tests.support.engine import Engine
from tests.support.server import wait_until


def holding_of(memory, owner, size, evicted=None):
    holding = memory.admit(owner, lambda error: evicted.append((holding, error.code)))
    holding.carry("blocks", size)
    return holding


def test_only_the_heaviest_user_is_refused():
    memory = MemoryBudget(lambda: 1000)
    heavy = holding_of(memory, "heavy", 800)
    holding_of(memory, "light", 100)
    with pytest.raises(StreamError) as refusal:
        memory.admit("heavy", print)
    assert (refusal.value.code, refusal.value.status) == ("server_stream_limit", 503)
    assert memory.admit("light", print).allowance > 0
    assert memory.admit("new", print).allowance > 0
    heavy.close()
    assert memory.admit("heavy", print).allowance == 450


def test_the_heaviest_users_largest_stream_makes_room_for_another_user():
    memory, evicted = MemoryBudget(lambda: 1000), []
    sizes = (200, 300, 250)
    _, largest, _ = (holding_of(memory, "heavy", size, evicted) for size in sizes)
    holding_of(memory, "light", 400, evicted)
    assert evicted == [(largest, "server_stream_limit")]
    assert memory.total == 850


def test_state_that_outgrows_the_room_is_refused_but_one_long_line_is_not():
    memory, evicted = MemoryBudget(lambda: 1000), []
    holding = holding_of(memory, "user", 5000, evicted)
    assert not evicted
    with pytest.raises(StreamError, match="buffer_bytes"):
        holding.keep("keys", 1001)


def test_a_crowd_of_streams_takes_no_room_from_another_user():
    memory = MemoryBudget(lambda: 10_000)
    crowd = [holding_of(memory, "crowd", 1) for _ in range(1000)]
    assert crowd[0].allowance < 10
    assert memory.admit("other", print).allowance == 4500


def test_the_total_is_kept_and_comes_back_to_nothing():
    chance, memory, holdings = random.Random(1), MemoryBudget(lambda: 1000), []
    for _ in range(3000):
        try:
            if not holdings or chance.random() < 0.2:
                holdings.append(memory.admit(chance.choice("abc"), lambda _: None))
            elif chance.random() < 0.2:
                holdings.pop(chance.randrange(len(holdings))).close()
            else:
                holding = chance.choice(holdings)
                chance.choice([holding.keep, holding.carry])("part", chance.randrange(300))
        except StreamError:
            pass
        assert memory.total == sum(holding.size for holding in holdings) <= 1000
    for holding in holdings:
        holding.close()
    assert memory.total == 0


def write_feed(path, count):
    text = b"".join(b"n\t%d\tpad\t%0200d\n" % (n, n) for n in range(count))
    path.write_bytes(gzip.compress(text, 1) if path.suffix == ".gz" else text)


@pytest.mark.parametrize("grant", [None, {"where": "n >= 0"}])
@pytest.mark.parametrize("name", ["a.tsv", "a.tsv.gz"])
def test_a_stalled_stream_gives_its_read_ahead_back_and_loses_nothing(tmp_path, name, grant):
    write_feed(tmp_path / name, 6000)
    engine = Engine(tmp_path, block_bytes=32 << 10)
    reading, memory = engine.open(grant), engine.service.memory
    reading.run_until(lambda: reading.stream.counts.records > 1500)
    before = memory.total

    def has_given_back():
        reading.stream.note_backlog(0, stalled_seconds=time.monotonic())
        return memory.total < 80 << 10

    assert before > 150 << 10
    wait_until(has_given_back)
    (tmp_path / name).rename(tmp_path / "gone")
    assert [record["n"] for record in reading.run_until().records] == list(map(str, range(6000)))
    assert memory.total == 0


def test_a_stalled_grpc_call_is_counted_and_gives_its_read_ahead_back(tmp_path):
    write_feed(tmp_path / "a.tsv", 6000)
    service = Engine(tmp_path, block_bytes=32 << 10).service
    asked, memory = {"format": "protobuf"}, service.memory
    framing, stream = service.open_stream(service.owner(), "feed", asked, make_framing)
    delivery = Delivery(stream, framing, None)

    async def stall():
        outlet = CallOutlet(stalled_seconds=60)
        outlet.serve(stream)
        while stream.counts.records < 1500:
            outlet.queue(delivery.advance()[0])
        reading = memory.total
        outlet.write_some()
        stalled = memory.total
        assert stalled > reading + (100 << 10)
        wait_until(lambda: outlet.write_some() or memory.total < stalled - (70 << 10))
        while outlet.has_backlog:
            outlet.written()
        outlet.write_some()
        assert memory.total < 80 << 10

    asyncio.run(stall())
    stream.close()


def test_pages_end_early_where_room_is_short_and_lose_nothing(tmp_path):
    write_feed(tmp_path / "a.tsv", 6000)
    pages = list(Engine(tmp_path, limits={"buffer_bytes": 2 << 20}).pages(page_size=10_000))
    assert len(pages) > 2
    assert [record["n"] for page in pages for record in page] == list(map(str, range(6000)))
