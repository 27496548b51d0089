"""web/client.js, in Node and in a page of another origin in each browser."""

import gzip
import time
from random import Random

import pytest

from tests.client.scripted import Scripted, control, reply, with_samples
from tests.support.needs import needs_program
from tests.support.proxy import CuttingProxy, SlowSearchProxy
from tests.support.server import user
from tests.web.runtimes import Site

COUNT = 20_000
RUNTIMES = [
    pytest.param(name, marks=needs_program(name)) for name in ("node", "chromium", "firefox-esr")
]


@pytest.fixture(scope="module")
def elsewhere():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def server(serve_for_module, elsewhere):
    folder, random = serve_for_module.folder, Random(1)
    lines = [f"n\t{n}\tt\t{int(time.time())}\tv\té{random.random()}\n" for n in range(COUNT)]
    (folder / "feed.tsv").write_text("".join([*lines[:5], "odd\n", *lines[5:]]))
    (folder / "paced.tsv").write_text("".join(f"t\t{n}\n" for n in range(20)))
    packed = gzip.compress("".join(lines).encode(), 1)
    (folder / "cut.tsv.gz").write_bytes(packed[: len(packed) // 2])
    return serve_for_module(
        f'[server]\ncors_origins = ["{elsewhere.url}"]\ntoken_secret = "sixteen characters"\n'
        '[datasets.paced]\nkind = "feed"\npath = "paced.tsv"\ntime = "t"\n'
        '[datasets.feed]\nkind = "feed"\npath = "feed.tsv"\ntime = "t"\nlive = true\n'
        '[datasets.cut]\nkind = "feed"\npath = "cut.tsv.gz"\n'
        + user("ann", "grants = { feed = {}, cut = {}, paced = {} }")
        + user("thrifty", "monthly_bytes = 1\ngrants.feed = {}")
    )


@pytest.fixture(scope="module", params=RUNTIMES)
def call(request, server, elsewhere, tmp_path_factory):
    """Calls a function of jobs.mjs."""
    with elsewhere.running(request.param, server, tmp_path_factory.mktemp("runtime")) as call:
        yield call


@pytest.fixture
def read(call, server):
    def read(name="feed", url=server.url, options=None, **query):
        return call("read", url=url, name=name, query=query, options=options)

    return read


@pytest.mark.parametrize("limit", [None, 15_000])
def test_cut_connections_leave_no_gap_or_repeat(read, server, limit):
    budgets = [2_000, 9_000, 110_000, 5_000, 70_000, 20_000]
    with CuttingProxy(server.url, budgets) as proxy:
        seen = read(url=proxy.url, limit=limit, since="-1h")
    assert proxy.cuts >= 3
    assert seen["records"] == list(range(limit or COUNT))
    assert seen["warnings"] == ["malformed_line"]
    assert seen["end"] == ("limit" if limit else "complete")


def test_a_search_for_the_last_records_may_outlast_the_timeout(read, server):
    with SlowSearchProxy(server.url, 0.6) as proxy:
        seen = read(url=proxy.url, options={"timeout": 0.3}, heartbeat=0.1, last=5)
    assert seen["records"] == list(range(COUNT))[-5:]


def test_a_silent_connection_is_replaced(read, server):
    with CuttingProxy(server.url, [60_000], stall=True) as proxy:
        seen = read(url=proxy.url, options={"timeout": 0.5}, heartbeat=0.1)
    assert seen["retries"]
    assert seen["records"] == list(range(COUNT))


def test_a_body_that_closes_without_end_is_resumed_on_its_first_terms(read):
    with Scripted(
        reply(control("start", "A", since=77.5), {"n": 0}),
        reply(control("start", "A", since=77.5), {"n": 0}, control("checkpoint", "B"), {"n": 1}),
        reply(control("start", "B", since=77.5), {"n": 1}, control("end", "C", reason="limit")),
    ) as scripted:
        seen = read(url=scripted.url, cursor="now", since="-5m", limit=2, last=9)
    assert seen["records"] == [0, 1]
    asked = [request.query for request in scripted.requests]
    assert [query.get("last") for query in asked] == [9, None, None]
    terms = [(query["cursor"], query["since"], query["limit"]) for query in asked]
    assert terms == [("now", "-5m", 2), ("A", 77.5, 2), ("B", 77.5, 1)]


def test_retries_back_off_and_honour_retry_after(read):
    busy = {"code": "user_stream_limit", "detail": "full"}
    stopping = control("error", "A", code="shutting_down", detail="", retry=True)
    with Scripted(
        reply(b"<h1>A proxy's page</h1>", status=502),
        reply(control("start", "A"), stopping),
        reply(busy, status=429),
        reply(busy, status=429, headers={"Retry-After": "3600"}),
    ) as scripted:
        seen = read(url=scripted.url)
    codes, delays = zip(*seen["retries"], strict=True)
    assert codes == ("unavailable", "shutting_down", "user_stream_limit")
    assert delays[0] <= 0.05 <= delays[1] <= 0.1 <= delays[2]
    assert seen["error"] == [True, "user_stream_limit", True]


def test_final_faults_are_not_retried(read, elsewhere):
    for arguments, code in [
        ({"where": "n =="}, "bad_query"),
        ({"cursor": "nonsense"}, "bad_cursor"),
        ({"name": "other"}, "not_found"),
        ({"options": {"key": "wrong"}}, "unauthorized"),
        ({"options": {"key": "clé"}}, "unauthorized"),
        ({"format": "sse"}, "bad_query"),
        ({"url": elsewhere.url}, "unavailable"),
        # fetch() drops the unread part of an aborted body, and the error record is its last line.
        ({"name": "cut"}, "bad_file"),
    ]:
        seen = read(**arguments)
        assert (seen["error"], seen["retries"]) == ([True, code, False], [])
        assert seen["records"] == list(range(len(seen["records"])))


def test_it_gives_up_after_retry_for(read, server):
    with CuttingProxy(server.url, [0] * 100) as proxy:
        seen = read(url=proxy.url, options={"retryFor": 0.2})
    assert seen["retries"]
    assert seen["error"] == [True, "unavailable", True]


def test_a_new_loop_goes_on_where_the_last_was_left(call, server):
    loops, numbers = call("readInLoops", url=server.url)
    assert loops > 2
    assert numbers == list(range(COUNT))


def test_it_reads_documents(call, server):
    seen = call("documents", url=server.url)
    assert seen == {"names": ["paced", "feed", "cut"], "time": "t", "count": COUNT, "user": "ann"}


def test_a_redirect_is_not_followed(read, server):
    with Scripted(reply(status=307, headers={"Location": server.url})) as scripted:
        seen = read(url=scripted.url)
    assert seen["error"] == [True, "unavailable", False]
    assert "redirects elsewhere" in seen["message"]


def test_a_stream_whose_samples_change_stops(read):
    with Scripted(with_samples("AB", 1), with_samples("AB", 2), with_samples("BC", 3)) as scripted:
        seen = read(url=scripted.url)
    assert (seen["records"], seen["error"]) == ([1, 2], [True, "terms_changed", False])


def test_a_function_renews_a_token_that_ends_during_a_stream(call, server):
    assert call("renew", url=server.url) == [2, list(range(20))]


def test_a_function_that_gives_no_token_does_not_pass_for_anonymous(call, server):
    assert "must return a token" in call("withoutToken", url=server.url)


def test_a_spent_quota_is_not_waited_out(read):
    options = {"key": "thrifty"}
    read(options=options, limit=1)
    seen = read(options=options)
    assert (seen["error"], seen["retries"]) == ([True, "quota", False], [])
