"""The client against a real server."""

import itertools
import threading
import time
import warnings
from datetime import UTC, datetime
from pathlib import Path

import pytest

from streamapi import StreamError, StreamWarning
from tests.client.feeds import CONFIG, COUNT, RECORDS, append, budgets, record, take
from tests.support.proxy import CuttingProxy, SlowSearchProxy
from tests.support.server import user


@pytest.fixture(scope="module")
def server(serve_for_module):
    append(serve_for_module.folder, RECORDS)
    return serve_for_module(CONFIG)


@pytest.fixture
def client(Client, server):
    with Client(server.url) as client:
        yield client


def test_datasets_are_listed_and_described(client):
    assert [dataset["name"] for dataset in client.datasets()] == ["feed"]
    assert client.dataset("feed")["kind"] == "feed"


def test_python_values_are_taken_as_parameters(client):
    stream = client.stream(
        "feed",
        where=["type = position", "n != 12"],
        fields=("n",),
        since=datetime.fromtimestamp(1009, UTC),
        until=1019,
        cursor=None,
    )
    assert stream.start["dataset"] == "feed"
    assert list(stream) == [{"n": "9"}, {"n": "15"}, {"n": "18"}]
    assert list(client.stream("feed", limit=0)) == []


@pytest.mark.parametrize(
    ("name", "query", "code"),
    [
        ("other", {}, "not_found"),
        ("feed", {"where": "n >"}, "bad_query"),
        ("feed", {"cursor": "x"}, "bad_cursor"),
    ],
)
def test_a_refusal_is_raised_by_the_call(client, name, query, code):
    with pytest.raises(StreamError) as caught:
        client.stream(name, **query)
    assert (caught.value.code, caught.value.retry) == (code, False)


@pytest.mark.parametrize("taken", [0, 1, 5000, COUNT])
def test_the_cursor_resumes_after_the_last_record_handed_out(client, taken):
    with client.stream("feed") as stream:
        head = take(stream, taken)
    assert list(stream) == []
    assert head + take(client.stream("feed", cursor=stream.cursor)) == RECORDS


def test_records_keep_their_cursors_on_request(client):
    (first,) = client.stream("feed", cursors=True, limit=1)
    assert list(client.stream("feed", cursor=first["_cursor"], limit=1)) == RECORDS[1:2]


@pytest.mark.parametrize(("word", "is_kept"), [("true", True), ("false", False)])
def test_cursors_may_be_a_word_as_in_a_url(client, word, is_kept):
    (first,) = client.stream("feed", cursors=word, limit=1)
    assert ("_cursor" in first) == is_kept


@pytest.mark.parametrize("limit", [None, 7001])
def test_resumable_through_cuts(Client, server, limit):
    with CuttingProxy(server.url, budgets(1, 600_000)) as proxy, Client(proxy.url) as client:
        assert take(client.stream("feed", limit=limit)) == RECORDS[:limit]
    assert proxy.cuts > 4


@pytest.mark.parametrize("limit", [None, 70])
def test_resumable_through_connections_shorter_than_a_compressed_block(Client, server, limit):
    with CuttingProxy(server.url, itertools.repeat(4000)) as proxy, Client(proxy.url) as client:
        stream = client.stream("feed", until=1100, limit=limit)
        assert list(stream) == RECORDS[: limit or 100]
    assert proxy.cuts > 2


@pytest.mark.parametrize("limit", [None, 2])
def test_a_search_for_the_last_records_may_outlast_the_timeout(Client, server, limit):
    with SlowSearchProxy(server.url, 0.6) as proxy, Client(proxy.url, timeout=0.3) as client:
        stream = client.stream("feed", last=5, limit=limit, heartbeat=0.1)
        assert list(stream) == RECORDS[-5:][:limit]


def test_a_silent_connection_is_noticed(Client, server):
    with CuttingProxy(server.url, [500_000], stall=True) as proxy:
        assert take(Client(proxy.url, timeout=0.5).stream("feed", heartbeat=0.1)) == RECORDS
    assert proxy.cuts == 1


def test_resumable_through_a_killed_server(Client, serve, tmp_path):
    append(tmp_path, RECORDS[:6000])
    server = serve(CONFIG)
    with Client(server.url) as client:
        stream = client.stream("feed", follow=True, limit=COUNT)
        newcomer = client.stream("feed", follow=True, cursor="now", limit=1)
        head = list(itertools.islice(stream, 100))
        server.kill()
        append(tmp_path, RECORDS[6000:])
        restart = threading.Thread(target=server.start)
        restart.start()
        assert head + take(stream) == RECORDS
        assert list(newcomer) == [RECORDS[6000]]
        restart.join()


def test_a_follower_gets_records_at_once_and_can_be_closed_from_outside(Client, serve, tmp_path):
    append(tmp_path, RECORDS[:1])
    with Client(serve(CONFIG).url, timeout=1000) as client:
        # With no heartbeat to push it through, a record held in a buffer would hang the test.
        stream = client.stream("feed", follow=True, cursor="now", heartbeat=3600)
        for sent in RECORDS[1:4]:
            append(tmp_path, [sent])
            assert next(stream) == sent
        threading.Timer(0.1, client.close).start()
        assert list(stream) == []


def test_a_relative_time_keeps_its_meaning(Client, serve, tmp_path):
    append(tmp_path, RECORDS[:1])
    server = serve(CONFIG)
    with CuttingProxy(server.url, [2000]) as proxy, Client(proxy.url) as client:
        stream = client.stream("feed", follow=True, since="-1s", limit=101)
        # Anything that is asked for later with "-1s" leaves these out.
        edge = [record(n) | {"t": repr(stream.start["since"])} for n in range(100)]
        last = record(100) | {"t": str(time.time() + 1000)}
        append(tmp_path, [*edge, last])
        assert list(itertools.takewhile(last.__ne__, stream)) == edge
    assert proxy.cuts == 1


def test_honest_when_the_reader_stops_just_past_a_malformed_line(Client, serve, tmp_path):
    (tmp_path / "feed.tsv").write_text("n\t1\nodd\nn\t2\nn\t3\n")
    with Client(serve(CONFIG).url) as client:
        with pytest.warns(StreamWarning, match="byte 4") as caught:
            stream = client.stream("feed")
            assert [next(stream), next(stream)] == [{"n": "1"}, {"n": "2"}]
        assert caught[0].message.code == "malformed_line"
        assert Path(caught[0].filename).parent == Path(__file__).parent  # the caller's line
        with warnings.catch_warnings(), pytest.raises(StreamWarning):
            warnings.simplefilter("error")
            list(client.stream("feed"))


def test_a_key_is_sent_and_a_dropped_stream_frees_its_place(Client, serve, tmp_path):
    append(tmp_path, RECORDS[:1])
    server = serve(CONFIG + user("ann", "max_streams = 1\n[users.ann.grants.feed]"))
    with Client(server.url, "ann") as client:
        for _ in range(2):
            assert next(client.stream("feed", follow=True)) == RECORDS[0]
    with pytest.raises(StreamError) as caught:
        Client(server.url, "wrong").datasets()
    assert caught.value.status == 401


def test_a_batch_whose_reply_is_lost_is_published_once(Client, serve, tmp_path):
    append(tmp_path, RECORDS[:1])
    server = serve(CONFIG + user("ann", "[users.ann.grants.feed]\npublish = true"))
    with CuttingProxy(server.url, [0]) as proxy, Client(proxy.url, "ann") as client:
        assert client.publish("feed", RECORDS[1:3]) == {"records": 2, "repeated": True}
        assert client.publish("feed", RECORDS[3:4], "mine") == {"records": 1, "repeated": False}
        with pytest.raises(StreamError) as caught:
            client.publish("feed", [RECORDS[4], {"n": "a\ttab"}])
        assert caught.value.code == "bad_record"
        assert list(client.stream("feed")) == RECORDS[:4]
