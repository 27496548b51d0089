"""A reply that is cut at any byte, of its head too, is asked for again."""

import pytest

from streamapi import StreamError
from streamapi.client import backoff
from tests.client.scripted import Scripted, reply
from tests.server.site import FEED, append, flights
from tests.support.proxy import CuttingProxy

CALLS = {
    "datasets": lambda client: client.datasets(),
    "dataset": lambda client: client.dataset("still"),
    "summary": lambda client: client.summary("still"),
    "stream": lambda client: list(client.stream("still")),
}
# Past the longest head, and into the body.
CUTS = range(0, 360, 7)


@pytest.fixture(scope="module")
def server(serve_for_module):
    append(serve_for_module.folder / "still.tsv", flights(3))
    (serve_for_module.folder / "f.tsv").touch()
    return serve_for_module(FEED + '[datasets.still]\nkind = "feed"\npath = "still.tsv"\n')


@pytest.fixture(autouse=True)
def _no_delay(monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_DELAY", 0)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_call_gives_what_it_gives_uncut(Client, server, call):
    with CuttingProxy(server.url, CUTS) as proxy, Client(proxy.url, retry_for=60) as client:
        with Client(server.url) as direct:
            assert call(client) == call(direct)
        assert proxy.cuts > 30


def test_a_table_is_asked_for_again(Client, server):
    budgets = [float("inf"), *CUTS]
    with CuttingProxy(server.url, budgets) as proxy, Client(proxy.url, retry_for=60) as client:
        assert client.stream("still", fields=["n"]).to_arrow()["n"].to_pylist() == ["0", "1", "2"]


def test_a_batch_is_sent_again_and_stored_once(Client, server):
    before = server.records("f")
    with CuttingProxy(server.url, CUTS) as proxy, Client(proxy.url, retry_for=60) as client:
        assert client.publish("f", flights(2)) == {"records": 2, "repeated": True}
    assert server.records("f") == before + flights(2)


def test_a_refusal_keeps_its_code(Client, server):
    with CuttingProxy(server.url, CUTS) as proxy, Client(proxy.url, retry_for=60) as client:
        with pytest.raises(StreamError) as raised:
            client.stream("still", limt=1)
        assert raised.value.code == "bad_query"


def test_a_body_that_only_a_close_ends_may_be_cut_too(Client):
    replies = reply(), reply(b'{"records":'), reply({"records": 1, "repeated": True})
    with Scripted(*replies) as server, Client(server.url) as client:
        assert client.publish("f", [{"n": 1}])["records"] == 1
    assert len({request.headers["Idempotency-Key"] for request in server.requests}) == 1
