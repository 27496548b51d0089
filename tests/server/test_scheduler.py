"""The scheduler and its audiences, in process, with pairs of sockets for clients."""

import random
import socket
import threading
import zlib
from types import SimpleNamespace

import pytest

from streamapi import _native
from streamapi.engine import passes, tail
from streamapi.engine.formats import make_framing
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError
from streamapi.server.channel import Channel
from streamapi.server.compression import choose_coding
from streamapi.server.delivery import Delivery
from streamapi.server.scheduler import Scheduler
from tests.support.engine import Engine, Reply
from tests.support.server import wait_until


class Client:
    def __init__(self, feed, grant, query, coding, stalled_seconds):
        ours, self.socket = socket.socketpair()
        self.socket.settimeout(10)
        asked = {"follow": True, "cursor": "now"} | query
        caller = feed.engine.caller(grant)
        framing, self.stream = feed.engine.service.open_stream(caller, "feed", asked, make_framing)
        compressor = choose_coding(coding)(is_small=True) if coding else None
        self._decode = zlib.decompressobj(31).decompress if coding else bytes
        self.reply, self._rest = Reply(), b""
        arguments = (
            Delivery(self.stream, framing, compressor),
            Channel(ours, False, stalled_seconds),
        )
        threading.Thread(target=feed.scheduler.start, args=arguments, daemon=True).start()
        self.read_until(lambda: any(line.get("live") for line in self.reply.lines))

    def read_until(self, is_done=lambda: False):
        while not is_done() and (data := self.socket.recv(1 << 20)):
            lines, newline, self._rest = (self._rest + self._decode(data)).rpartition(b"\n")
            self.reply.add([lines, newline])
        return self.reply

    def numbers(self, last):
        """Of all its records, once it has this one and the checkpoint after it."""
        lines, mark = self.reply.lines, f'"n":"{last}"'.encode()
        self.read_until(lambda: mark in self.reply.body and "_stream" in lines[-1])
        return [int(record["n"]) for record in self.reply.records]

    @property
    def is_seated(self):
        return self.stream.counts._tally is not None


class Feed:
    def __init__(self, folder, scheduler, **dataset):
        folder.mkdir()
        self.path = folder / "a.tsv"
        self.path.write_bytes(b"n\t0\tk\ta\n")
        declared = {"time": "n", "key": "k", "types": {"pad": "string"}}
        self.engine = Engine(folder, {"live": True, "topic": "{k}", **declared, **dataset})
        self.scheduler = scheduler
        self.clients = []

    def follow(self, grant=None, coding=None, stalled_seconds=60, is_seated=True, **query):
        self.clients.append(client := Client(self, grant, query, coding, stalled_seconds))
        if is_seated:
            wait_until(lambda: client.is_seated)
        return client

    def append(self, *numbers, k="a", pad=""):
        with self.path.open("a") as file:
            file.write("".join(f"n\t{n}\tk\t{k}\tpad\t{pad}\n" for n in numbers))


@pytest.fixture
def make_feed(tmp_path):
    scheduler, feeds = Scheduler(), []

    def make(**dataset):
        feeds.append(Feed(tmp_path / str(len(feeds)), scheduler, **dataset))
        return feeds[-1]

    yield make
    for feed in feeds:
        for client in feed.clients:
            client.socket.close()
        wait_until(lambda feed=feed: not feed.engine.service.open_stream_count())
    wait_until(lambda: not scheduler._is_running)


@pytest.fixture
def feed(make_feed):
    return make_feed()


def test_seated_followers_take_no_step_and_are_counted_all_the_same(feed, monkeypatch):
    restricted = {"where": "k = b"}
    plain = [feed.follow() for _ in range(30)] + [feed.follow(coding="gzip")]
    narrow = [feed.follow(restricted), feed.follow(where="k = b"), feed.follow(topics="b")]
    steps = []
    step = Stream.step
    monkeypatch.setattr(Stream, "step", lambda stream: steps.append(stream) or step(stream))
    for n in range(1, 7):
        feed.append(n, k="ba"[n % 2])
        plain[0].numbers(n)
    assert all(client.numbers(6) == [1, 2, 3, 4, 5, 6] for client in plain)
    assert all(client.numbers(6) == [2, 4, 6] for client in narrow)
    assert steps == []
    size = len(b'{"n":"2","k":"b","pad":""}\n')
    totals = {"records": 3, "bytes": 3 * size, "denied": 3, "skipped": 0}
    assert narrow[0].stream.counts.totals() == totals
    assert feed.follow().stream.counts.totals()["records"] == 0


@pytest.mark.parametrize(
    ("grant", "query"),
    [
        ({"hide": ["k"]}, {}),
        ({"fields": ["n"]}, {}),
        ({"topics": ["b"]}, {}),
        ({"where": "n > 1"}, {}),
        (None, {"fields": "n"}),
        (None, {"cursors": True}),
        (None, {"shard": "0/2"}),
    ],
)
@pytest.mark.parametrize("secret", [{}, {"cursor_secret": "s" * 32}], ids=["plain", "sealed"])
def test_each_follower_gets_what_its_own_replay_would(make_feed, grant, query, secret):
    feed = make_feed(**secret)
    clients = {0: feed.follow(), 1: feed.follow(grant, **query), 2: feed.follow()}
    for n, k in enumerate("adbd", 1):
        feed.append(n, k=k)
    clients[2].numbers(4)
    expected = feed.engine.records(grant, cursor=clients[1].reply.lines[0]["cursor"], **query)
    reply = clients[1].read_until(lambda: len(clients[1].reply.records) >= len(expected))
    assert reply.records == expected != clients[2].reply.records

    feed.append(5, 6, k="b")
    assert clients[0].numbers(6) == [1, 2, 3, 4, 5, 6]
    for at, line in enumerate(lines := clients[0].reply.lines):
        if "cursor" in line:
            later = [record for record in lines[at:] if "_stream" not in record]
            assert feed.engine.records(cursor=line["cursor"]) == later


def test_hidden_records_cause_no_write_until_the_heartbeat(feed):
    witness, client = feed.follow(), feed.follow({"where": "k = b"})
    beating = feed.follow({"where": "k = b"}, heartbeat=0.05)
    for n in range(1, 5):
        feed.append(n)
        witness.numbers(n)
    end = witness.reply.cursor
    assert beating.read_until(lambda: beating.reply.cursor == end).records == []
    feed.append(5, k="b")
    client.numbers(5)
    kinds = [line.get("_stream") for line in client.reply.lines]
    assert kinds == ["start", "checkpoint", None, "checkpoint"]


def test_a_warning_reaches_each_member_and_one_given_once_keeps_nobody_unseated(feed, monkeypatch):
    clients = [feed.follow(where="k > 1") for _ in range(3)]
    with feed.path.open("a") as file:
        file.write("n\t1\tk\t2\nn\tcut\tk\nn\t2\tk\ttext\nn\t3\tk\t2\n")
    for client in clients:
        assert client.numbers(3) == [1, 3]
        assert [code for code, _ in client.reply.warnings] == ["malformed_line", "not_a_number"]
        wait_until(lambda client=client: client.is_seated)
    newcomer = feed.follow(where="k > 1")
    taken_back = []
    take_back = Stream.take_back
    monkeypatch.setattr(Stream, "take_back", lambda s, m: taken_back.append(s) or take_back(s, m))
    feed.append(4, k="text")
    feed.append(5, k="2")
    assert (newcomer.numbers(5), clients[0].numbers(5)) == ([5], [1, 3, 5])
    assert (len(newcomer.reply.warnings), len(clients[0].reply.warnings)) == (1, 2)
    assert set(taken_back) == {newcomer.stream}


@pytest.mark.parametrize("coding", [None, "gzip"])
def test_a_slow_follower_falls_back_to_the_file_and_returns(feed, monkeypatch, coding):
    monkeypatch.setattr(tail, "_KEPT_CHUNKS", 2)
    quick, slow = feed.follow(), feed.follow(coding=coding)
    for n in range(1, 21):
        feed.append(n, pad=random.Random(n).randbytes(50_000).hex())
        quick.numbers(n)
    assert not slow.is_seated
    assert slow.numbers(20) == list(range(1, 21))
    assert not all(line.get("live") for line in slow.reply.control("checkpoint"))
    wait_until(lambda: slow.is_seated)
    feed.append(21)
    assert slow.numbers(21) == list(range(1, 22))
    assert slow.stream.counts.totals() == quick.stream.counts.totals()


def test_a_stalled_follower_is_dropped_and_an_interrupted_one_sooner(feed):
    quick, impatient, revoked = feed.follow(), feed.follow(stalled_seconds=0.1), feed.follow()
    feed.append(*range(1, 21), pad="x" * 100_000)
    quick.numbers(20)
    service = feed.engine.service
    wait_until(lambda: impatient.stream not in [each.stream for each in service.sessions()])
    assert service.open_stream_count() >= 2
    revoked.stream.interrupt(StreamError("unauthorized", "revoked"))
    wait_until(lambda: service.open_stream_count() == 1, 10)


def test_an_interrupted_member_gets_its_error_with_the_cursor_that_the_rounds_reached(feed):
    revoked, other = feed.follow(), feed.follow()
    feed.append(1, 2)
    revoked.numbers(2)
    revoked.stream.interrupt(StreamError("unauthorized", "revoked"))
    feed.append(3)
    assert other.numbers(3) == [1, 2, 3]
    error = revoked.read_until().lines[-1]
    assert (error["code"], revoked.numbers(2)) == ("unauthorized", [1, 2])
    assert [record["n"] for record in feed.engine.records(cursor=error["cursor"])] == ["3"]
    assert revoked.stream.counts.records == 2


def test_an_audience_looks_for_its_fields_and_is_warned_of_those_it_never_meets(feed, monkeypatch):
    sound = feed.follow(where="has(extra)")
    misspelt = feed.follow(where="has(extar) or n > 0")
    stepped = set()
    step = Stream.step
    monkeypatch.setattr(Stream, "step", lambda stream: stepped.add(stream) or step(stream))
    feed.append(*range(1, 600))
    misspelt.numbers(599)
    feed.append(*range(600, 1000), pad="\textra\t1")
    assert (len(misspelt.numbers(999)), misspelt.reply.warnings, stepped) == (999, [], set())

    late = feed.follow(where="has(extar) or n > 0")
    feed.append(1000, pad="\textra\t1")
    assert misspelt.numbers(1000) == list(range(1, 1001))
    [(code, detail)] = misspelt.reply.warnings
    assert code == "unknown_field" and "'extar'" in detail and "extra" in detail
    assert (late.numbers(1000), late.reply.warnings) == ([1000], [])
    assert sound.stream not in stepped

    # Its own stream takes over at a malformed line, and must know what the rounds have met.
    with feed.path.open("a") as file:
        file.write("n\tcut\tk\n")
    feed.append(*range(1001, 2100))
    feed.append(2100, pad="\textra\t1")
    for client, codes in (sound, set()), (late, {"unknown_field"}):
        client.numbers(2100)
        assert sorted(code for code, _ in client.reply.warnings) == ["malformed_line", *codes]


def test_rules_with_state_are_stepped_beside_the_audiences(feed):
    seated = feed.follow()
    thinned, limited = feed.follow(every=10, is_seated=False), feed.follow(limit=2, is_seated=False)
    for n in (10, 11, 12, 20):
        feed.append(n)
        seated.numbers(n)
    assert thinned.numbers(20) == [10, 20]
    assert limited.read_until().lines[-1]["reason"] == "limit"
    assert limited.numbers(11) == [10, 11]


@pytest.mark.parametrize("query", [{}, {"limit": 1000}], ids=["seated", "stepped"])
def test_a_filter_that_proves_costly_moves_to_a_thread_of_its_own(feed, query):
    where = " or ".join(f"pad ~ *{'?' * 30}{n}?*" for n in range(40)) + " or k = a"
    assert len(where) <= passes.LONGEST_SHARING_FILTER
    cheap = feed.follow(fields="n")
    costly = feed.follow(where=where, fields="n", is_seated=not query, **query)
    for n in range(1, 11):
        feed.append(n, pad="x" * 20_000)
        assert costly.numbers(n) == cheap.numbers(n) == list(range(1, n + 1))
    assert costly.stream.is_costly and not costly.is_seated
    assert cheap.is_seated and not cheap.stream.is_costly


def test_a_stuck_source_stalls_only_its_own_followers_and_they_can_be_revoked(make_feed):
    stuck, sound = make_feed(), make_feed()
    is_stuck, is_freed, is_reading = threading.Event(), threading.Event(), threading.Event()
    open_reader = stuck.engine.source.open

    def open_slowly(*arguments, **options):
        reader = open_reader(*arguments, **options)

        def next_chunk(size):
            if is_stuck.is_set():
                is_reading.set()
                is_freed.wait()
            return reader.next(size)

        return SimpleNamespace(start=reader.start, next=next_chunk)

    stuck.engine.source.open = open_slowly
    waiting, revoked, other = stuck.follow(), stuck.follow(), sound.follow()
    is_stuck.set()
    try:
        assert is_reading.wait(30)
        stuck.append(1)
        sound.append(1)
        assert other.numbers(1) == [1]
        revoked.stream.interrupt(StreamError("unauthorized", "revoked"))
        assert revoked.read_until().lines[-1]["code"] == "unauthorized"
    finally:
        is_freed.set()
    assert waiting.numbers(1) == [1]


def test_a_fault_of_the_source_reaches_the_seated_after_their_records(feed):
    clients = [feed.follow(), feed.follow(topics="b")]
    feed.append(1)
    clients[0].numbers(1)
    feed.path.write_bytes(b"n\tanother\n")
    assert [client.read_until().lines[-1]["code"] for client in clients] == ["data_changed"] * 2
    newcomer = feed.follow()
    feed.append(2)
    assert newcomer.numbers(2) == [2]


def test_a_round_that_fails_cuts_its_followers_and_the_scheduler_goes_on(feed, monkeypatch, caplog):
    client = feed.follow()
    with monkeypatch.context() as patch:
        patch.setattr(_native.Fanout, "run", lambda *_: 1 / 0)
        feed.append(1)
        assert client.read_until().records == []
    assert "a round failed" in caplog.text
    resumed = feed.follow(cursor=client.reply.cursor)
    feed.append(2)
    assert resumed.numbers(2) == [1, 2]
