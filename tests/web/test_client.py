"""web/client.js, imported into a page of another origin."""

import functools
import gzip
import json
import threading
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from random import Random

import pytest

from tests.client.scripted import with_samples
from tests.support.needs import needs_program
from tests.support.proxy import CuttingProxy
from tests.support.server import user

pytestmark = [needs_program("chromium"), pytest.mark.xdist_group("browser")]

COUNT = 20_000
READ = """async ({url, name, query, options}) => {
  const seen = {records: [], warnings: [], retries: [], error: null};
  const onRetry = (error, seconds) => seen.retries.push([error.code, seconds]);
  try {
    const stream = new api.Client(url, {key: "ann", ...options}).stream(name, query, {onRetry});
    for await (const batch of stream) {
      seen.records.push(...batch.records.map((record) => Number(record.n)));
      seen.warnings.push(...batch.warnings.map((warning) => warning.code));
    }
    seen.end = stream.end.reason;
  } catch (error) {
    seen.error = [error instanceof api.StreamError, error.code, error.retry];
  }
  return JSON.stringify(seen);
}"""


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    (folder / "index.html").write_text("<!doctype html><title>A user's page</title>")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.fixture(scope="module")
def server(serve_for_module, elsewhere):
    folder, random = serve_for_module.folder, Random(1)
    lines = [f"n\t{n}\tt\t{int(time.time())}\tv\té{random.random()}\n" for n in range(COUNT)]
    (folder / "feed.tsv").write_text("".join([*lines[:5], "odd\n", *lines[5:]]))
    (folder / "paced.tsv").write_text("".join(f"t\t{n}\n" for n in range(20)))
    packed = gzip.compress("".join(lines).encode(), 1)
    (folder / "cut.tsv.gz").write_bytes(packed[: len(packed) // 2])
    return serve_for_module(
        f'[server]\ncors_origins = ["{elsewhere}"]\ntoken_secret = "sixteen characters"\n'
        '[datasets.paced]\nkind = "feed"\npath = "paced.tsv"\ntime = "t"\n'
        '[datasets.feed]\nkind = "feed"\npath = "feed.tsv"\ntime = "t"\nlive = true\n'
        '[datasets.cut]\nkind = "feed"\npath = "cut.tsv.gz"\n'
        + user("ann", "grants = { feed = {}, cut = {}, paced = {} }")
        + user("thrifty", "monthly_bytes = 1\ngrants.feed = {}")
    )


@pytest.fixture
def read(page, server, elsewhere):
    page.goto(elsewhere)
    page.evaluate(
        "async (url) => { window.api = await import(url) }", f"{server.url}/web/client.js"
    )

    def read(name="feed", url=server.url, options=None, **query):
        given = {"url": url, "name": name, "query": query, "options": options}
        return json.loads(page.evaluate(READ, given))

    return read


def script(page, server, *replies):
    """Answers the next streams in the server's place, and returns the queries as they come."""
    asked, replies = [], iter(replies)

    def answer(route):
        asked.append(route.request.post_data_json)
        reply = next(replies)
        if isinstance(reply, list):
            lines = (json.dumps(line, separators=(",", ":")) + "\n" for line in reply)
            reply = {"body": "".join(lines)}
        headers = {"Access-Control-Allow-Origin": "*", "Access-Control-Expose-Headers": "*"}
        route.fulfill(**reply | {"headers": headers | reply.get("headers", {})})

    page.route(f"{server.url}/v1/**", answer)
    return asked


def control(kind, cursor, **more):
    return {"_stream": kind, "cursor": cursor, **more}


@pytest.mark.parametrize("limit", [None, 15_000])
def test_cut_connections_leave_no_gap_or_repeat(read, server, limit):
    budgets = Random(2).choices(range(2_000, 120_000), k=8)
    with CuttingProxy(server.url, budgets) as proxy:
        seen = read(url=proxy.url, limit=limit, since="-1h")
    assert proxy.cuts >= 3
    assert seen["records"] == list(range(limit or COUNT))
    assert seen["warnings"] == ["malformed_line"]
    assert seen["end"] == ("limit" if limit else "complete")


def test_a_silent_connection_is_replaced(read, server):
    with CuttingProxy(server.url, [60_000], stall=True) as proxy:
        seen = read(url=proxy.url, options={"timeout": 0.5}, heartbeat=0.1)
    assert seen["retries"]
    assert seen["records"] == list(range(COUNT))


def test_a_body_that_closes_without_end_is_resumed_on_its_first_terms(read, page, server):
    asked = script(
        page,
        server,
        [control("start", "A", since=77.5), {"n": 0}],
        [control("start", "A", since=77.5), {"n": 0}, control("checkpoint", "B"), {"n": 1}],
        [control("start", "B", since=77.5), {"n": 1}, control("end", "C", reason="limit")],
    )
    assert read(cursor="now", since="-5m", limit=2, last=9)["records"] == [0, 1]
    assert [query.get("last") for query in asked] == [9, None, None]
    terms = [(query["cursor"], query["since"], query["limit"]) for query in asked]
    assert terms == [("now", "-5m", 2), ("A", 77.5, 2), ("B", 77.5, 1)]


def test_retries_back_off_and_honour_retry_after(read, page, server):
    busy = {"status": 429, "json": {"code": "user_stream_limit", "detail": "full"}}
    stopping = control("error", "A", code="shutting_down", detail="", retry=True)
    script(
        page,
        server,
        {"status": 502, "body": "<h1>A proxy's page</h1>"},
        [control("start", "A"), stopping],
        busy,
        busy | {"headers": {"Retry-After": "3600"}},
    )
    seen = read()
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
        ({"url": elsewhere}, "unavailable"),
        # Browsers drop the unread part of an aborted body, and the error record is its last line.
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


def test_a_new_loop_goes_on_where_the_last_was_left(read, page, server):
    loops, is_whole = page.evaluate(
        """async (url) => {
          const stream = new api.Client(url, {key: "ann"}).stream("feed");
          const numbers = [];
          let loops = 0;
          while (!stream.end) {
            loops++;
            for await (const batch of stream) {
              numbers.push(...batch.records.map((record) => Number(record.n)));
              if (loops % 2) break;
              stream.close();
            }
          }
          return [loops, numbers.every((n, at) => n === at) && numbers.length];
        }""",
        server.url,
    )
    assert loops > 2
    assert is_whole == COUNT


def test_an_origin_that_is_not_allowed_cannot_import_it(page, server, elsewhere):
    page.goto(elsewhere.replace("127.0.0.1", "localhost"))
    attempt = "(url) => import(url).then(() => 'imported', (error) => error.name)"
    assert page.evaluate(attempt, f"{server.url}/web/client.js") == "TypeError"


def test_a_stream_whose_samples_change_stops(page, read):
    replies = [with_samples("AB", 1), with_samples("AB", 2), with_samples("BC", 3)]
    headers = {"Access-Control-Allow-Origin": "*"}
    page.route("**/stream", lambda route: route.fulfill(body=replies.pop(0).body, headers=headers))
    seen = read()
    assert (seen["records"], seen["error"]) == ([1, 2], [True, "terms_changed", False])


RENEW = """async (url) => {
  let calls = 0;
  const key = async () => {
    const body = JSON.stringify({ttl: calls++ ? 600 : 1});
    const headers = {Authorization: "Bearer ann"};
    return (await (await fetch(`${url}/v1/tokens`, {method: "POST", headers, body})).json()).token;
  };
  const numbers = [];
  for await (const batch of new api.Client(url, {key}).stream("paced", {speed: 10})) {
    numbers.push(...batch.records.map((record) => Number(record.t)));
  }
  return [calls, numbers];
}"""


@pytest.mark.usefixtures("read")
def test_a_function_renews_a_token_that_ends_during_a_stream(page, server):
    assert page.evaluate(RENEW, server.url) == [2, list(range(20))]


def test_a_spent_quota_is_not_waited_out(read):
    options = {"key": "thrifty"}
    read(options=options, limit=1)
    seen = read(options=options)
    assert (seen["error"], seen["retries"]) == ([True, "quota", False], [])
