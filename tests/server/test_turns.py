"""Short requests share one thread, and a long one holds nobody up."""

import contextlib
import json
import queue
import threading
import time

import pytest

from streamapi.engine.turns import step_aside
from streamapi.server import turns as turns_module
from streamapi.server.turns import Turns
from tests.server.site import FEED, STREAM, append, connect, flights, read_to_end, write_large_feed
from tests.support.server import user, wait_until


@pytest.fixture
def turns():
    waiting = queue.SimpleQueue()

    def poll():
        with contextlib.suppress(queue.Empty):
            return [waiting.get(timeout=0.02)]
        return []

    started = Turns(poll, lambda task: task(), lambda task: started.refused.append(task))
    started.most, started.refused, started.put = 100, [], waiting.put
    threading.Thread(target=started.run, daemon=True).start()
    yield started
    started.stop()


def test_short_requests_run_in_order_on_one_thread(turns, monkeypatch):
    monkeypatch.setattr(turns_module, "TURN_SECONDS", 5)
    ran = []
    for number in range(200):
        turns.put(lambda number=number: ran.append((number, threading.get_ident())))
    wait_until(lambda: len(ran) == 200)
    assert ran == [(number, ran[0][1]) for number in range(200)]


@pytest.mark.parametrize("warn", [step_aside, time.time])
def test_requests_that_wait_hold_nobody_up_until_there_are_too_many(turns, warn):
    turns.most, release, ran = 4, threading.Event(), threading.Event()
    for _ in range(3):
        turns.put(lambda: (warn(), release.wait(30)))
    turns.put(ran.set)
    assert ran.wait(20)
    wait_until(lambda: len(turns.active()) == 3)
    turns.put(lambda: release.wait(30))
    turns.put(print)
    wait_until(lambda: turns.refused == [print])
    release.set()
    wait_until(lambda: not turns.active())


def test_a_request_that_fails_does_not_stop_the_next(turns):
    ran = threading.Event()
    turns.put(lambda: 1 / 0)
    turns.put(ran.set)
    assert ran.wait(20)


def page_request(key, size, connection="keep-alive"):
    target = f"/v1/datasets/f/records?page_size={size}&key={key}"
    return f"GET {target} HTTP/1.1\r\nHost: localhost\r\nConnection: {connection}\r\n\r\n".encode()


def test_pipelined_requests_are_all_answered(serve, tmp_path):
    append(tmp_path / "f.tsv", flights(5))
    server = serve(FEED + user("ann", "max_streams = 1\ngrants.f = {}"))
    asked = page_request("ann", 2) * 300 + page_request("ann", 2, "close")
    assert read_to_end(connect(server, asked)).count(b"HTTP/1.1 200 OK") == 301


def test_a_page_holds_its_slot_until_it_is_sent(serve, tmp_path):
    write_large_feed(tmp_path / "f.tsv")
    server = serve(FEED + user("ann", "max_streams = 1\ngrants.f = {}"))
    stalled = connect(server, page_request("ann", 10_000, "close"))
    assert stalled.recv(12) == b"HTTP/1.1 200"
    assert server.request("/v1/datasets/f/records", key="ann").status == 429
    assert len(json.loads(read_to_end(stalled).partition(b"\r\n\r\n")[2])["records"]) == 10_000
    assert server.request("/v1/datasets/f/records", key="ann").status == 200


def test_a_crowd_of_stalled_readers_shuts_out_only_its_own_user(serve, tmp_path):
    write_large_feed(tmp_path / "f.tsv")
    users = user("ann", "grants.f = {}") + user("bob", "grants.f = {}")
    server = serve("[server.limits]\nbuffer_bytes = 1048576\n" + FEED + users)
    with contextlib.ExitStack() as readers:

        def is_refused():
            asked = f"GET {STREAM}?key=ann HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
            return readers.enter_context(connect(server, asked)).recv(12) == b"HTTP/1.1 503"

        wait_until(is_refused)
        assert len(server.records("f", key="bob", fields="n")) == 15_000
    wait_until(lambda: server.request("/v1/datasets/f/records", key="ann").status == 200)
