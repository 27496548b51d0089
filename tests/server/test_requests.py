"""Routes, parameters, codings and refusals, on one open server."""

import json
import subprocess
import time

import pytest
import urllib3

from tests.server.site import FEED, STREAM, Follower, connect, feed_text, flights, read_to_end
from tests.support.needs import needs_program

RECORDS = flights(3000)


@pytest.fixture(scope="module")
def server(serve_for_module):
    folder = serve_for_module.folder
    (folder / "f1.tsv").write_text(feed_text(RECORDS[:1000]))
    (folder / "f2.tsv").write_text(feed_text(RECORDS[1000:]))
    (folder / "bad.tsv").write_text("a\t1\nsecret\na\t2\n")
    return serve_for_module(
        '[server]\ncors_origins = ["https://app.example"]\n'
        + FEED
        + '[datasets."bäd one"]\nkind = "feed"\npath = "bad.tsv"\n'
    )


def problem(response):
    assert response.headers["Content-Type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == response.status
    return response.status, document["code"], document["detail"]


def test_a_stream_is_start_records_checkpoints_and_end(server):
    start, *middle, end = server.lines("f")
    assert (start["_stream"], start["dataset"]) == ("start", "f")
    assert [line for line in middle if "_stream" not in line] == RECORDS
    assert middle[-1] == {"_stream": "checkpoint", "cursor": end["cursor"], "progress": 1}
    assert (end["reason"], end["records"], end["skipped"]) == ("complete", 3000, 0)


def test_post_takes_the_same_parameters(server):
    query = {"where": ["type = arrival", "n < 10"], "fields": ["n"], "limit": 3, "since": 1001}
    posted = server.records("f", method="POST", body=json.dumps(query))
    assert posted == server.records("f", **query) == [{"n": "3"}, {"n": "6"}, {"n": "9"}]


def test_times_in_every_spelling(server):
    for since in (
        "1005",
        "1970-01-01T00:16:45Z",
        "1970-01-01T01:16:45 01:00",
        "1970-01-01 00:16:45",
    ):
        assert server.records("f", since=since, until=1007) == RECORDS[5:7]
    assert server.lines("f", since="-5m")[0]["since"] == pytest.approx(time.time() - 300, abs=60)


@pytest.mark.parametrize(
    ("offer", "chosen"),
    [("gzip", "gzip"), ("gzip, br, zstd", "zstd"), ("zstd;q=0, *", "gzip"), ("gzip;q=0", None)],
)
def test_codings(server, offer, chosen):
    headers = {"Accept-Encoding": offer}
    assert server.request(STREAM, headers=headers).headers.get("Content-Encoding") == chosen
    assert server.records("f", headers=headers) == RECORDS
    # Only a flushed compressor lets this arrive, since the stream never ends.
    assert Follower(server, headers=headers).records(3000) == RECORDS


@pytest.mark.parametrize("page_size", [700, 1000, 3000])
def test_pages_add_up_and_the_last_has_no_next(server, page_size):
    pages, query = [], {}
    while query is not None:
        page = server.request("/v1/datasets/f/records", page_size=page_size, **query).json()
        pages.append(page["records"])
        query = page["next"] and {"cursor": page["next"]}
    assert pages == [RECORDS[at : at + page_size] for at in range(0, 3000, page_size)]


def test_datasets_are_listed_and_described(server):
    assert [d["name"] for d in server.request("/v1/datasets").json()["datasets"]] == [
        "f",
        "bäd one",
    ]
    described = server.request("/v1/datasets/f").json()
    assert (described["kind"], described["time"], described["key"]) == ("feed", "_c", "id")
    assert set(described["fields"]) == set(RECORDS[0])


def test_a_malformed_line_warns_and_the_stream_goes_on(server):
    lines = server.lines("bäd one")
    assert [line for line in lines if "_stream" not in line] == [{"a": "1"}, {"a": "2"}]
    [warning] = [line for line in lines if line.get("_stream") == "warning"]
    assert warning["detail"] == "bad.tsv, byte 4: odd number of fields"
    assert lines[-1]["skipped"] == 1


def test_without_control_records_a_malformed_line_aborts_the_body(server):
    assert server.lines("bäd one", control="false", on_error="skip") == [{"a": "1"}, {"a": "2"}]
    with pytest.raises(urllib3.exceptions.ProtocolError):
        server.lines("bäd one", control="false")


@pytest.mark.parametrize(
    ("query", "status", "code", "cause"),
    [
        ({"wher": "a = 1"}, 400, "bad_query", "did you mean 'where'"),
        ({"where": "a = "}, 400, "bad_query", "expected a name or value"),
        ({"where": "(" * 65 + "a = 1" + ")" * 65}, 400, "bad_query", "deeper than 64"),
        ({"limit": "-1"}, 400, "bad_query", "limit"),
        ({"limit": ["1", "2"]}, 400, "bad_query", "twice"),
        ({"since": "yesterday"}, 400, "bad_query", "ISO 8601"),
        ({"topics": "position."}, 400, "bad_query", "bare #"),
        ({"follow": "true", "until": "5"}, 400, "bad_query", "until"),
        ({"every": "3601"}, 400, "bad_query", "3600"),
        ({"format": "xml"}, 400, "bad_query", "ndjson"),
        ({"cursor": "nonsense"}, 400, "bad_cursor", "corrupt"),
        ({"where": b"a = \xff"}, 400, "bad_query", "UTF-8"),
        ({"where": "a = " + "x" * (1 << 20)}, 413, "too_large", "query_bytes"),
        ({"where": "a = " + "x" * (3 << 20)}, 413, "too_large", "query_bytes"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_query_names_its_cause(server, query, status, code, cause):
    refusal = problem(server.request(STREAM, **query))
    assert refusal[:2] == (status, code)
    assert cause in refusal[2]


def test_other_refusals(server):
    assert problem(server.request("/nowhere"))[:2] == (404, "not_found")
    assert problem(server.request("/v1/datasets/g/stream"))[:2] == (404, "not_found")
    assert problem(server.request(STREAM, method="PUT"))[:2] == (405, "method_not_allowed")
    assert problem(server.request(STREAM, method="POST", body=b"[1]"))[0] == 400
    assert problem(server.request(STREAM, headers={"Range": "bytes=9-"}))[:2] == (400, "bad_range")
    assert "10000" in problem(server.request("/v1/datasets/f/records", page_size=10_001))[2]
    foreign = server.lines("bäd one")[-1]["cursor"]
    assert problem(server.request(STREAM, cursor=foreign))[:2] == (410, "data_gone")
    for body in (b" " * (2 << 20), iter([b" " * (1 << 20)] * 2)):
        assert problem(server.request(STREAM, method="POST", body=body))[:2] == (413, "too_large")
    assert read_to_end(connect(server, b"nonsense\r\n\r\n")).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (b"X-Note: =?unknown?q?a?=", 200),
        (b"Cookie: a,b=1; {c}=2", 200),
        (b"Content-Disposition: a; filename*=x", 200),
        (b"Content-Type: " + b"a," * 30_000, 200),
        (b"Accept-Encoding: gzip" + b",a" * 30_000, 200),
        (b"Accept-Encoding: gzip;q=x", 400),
        (b" folded", 400),
        (b"Accept: a\r\n" * 7000 + b"A: b", 413),
    ],
    ids=lambda value: str(value)[:24],
)
def test_odd_headers_are_ignored_or_refused(server, headers, status):
    head = b"GET /openapi.json HTTP/1.1\r\n%b\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    reply = read_to_end(connect(server, head % headers))
    assert int(reply.split()[1]) == status
    assert b"\r\nContent-Encoding" not in reply


def test_a_missing_host_and_an_endless_chunk_line_are_refused(server):
    hostless = b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"
    assert read_to_end(connect(server, hostless)).startswith(b"HTTP/1.1 400")
    head = f"POST {STREAM} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n2;"
    reply = read_to_end(connect(server, head.encode() + b"x" * (17 << 20)))
    assert reply.startswith(b"HTTP/1.1 413")


def test_a_warning_can_name_a_file_whose_name_is_not_utf8(serve, tmp_path):
    (tmp_path / "f\udcff.tsv").write_text("a\t1\nodd\n")
    server = serve(FEED)
    assert server.records("f") == [{"a": "1"}]
    [warning] = server.request("/v1/datasets/f/records").json()["warnings"]
    assert warning["detail"].startswith("f?.tsv, byte 4")


def test_an_open_server_answers_only_to_localhost(server):
    assert problem(server.request("/v1/datasets", headers={"Host": "evil.example"}))[0] == 403
    assert server.request("/v1/datasets", headers={"Host": "localhost:1"}).status == 200


def test_cors_is_for_configured_origins(server):
    allow = "Access-Control-Allow-Origin"
    known, other = {"Origin": "https://app.example"}, {"Origin": "https://evil.example"}
    preflight = server.request(STREAM, method="OPTIONS", headers=known)
    assert (preflight.status, preflight.headers[allow]) == (204, known["Origin"])
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    assert server.request("/nowhere", headers=known).headers[allow] == known["Origin"]
    assert allow not in server.request(STREAM, headers=other).headers
    posted = server.request("/v1/datasets/f/publish", method="POST", headers=other, body=b'{"a":1}')
    assert problem(posted)[0] == 403


def test_a_connection_is_reused_after_a_stream_and_after_head(server):
    with urllib3.connection_from_url(server.url, retries=False) as pool:
        for method in ("GET", "HEAD", "GET"):
            assert bool(pool.request(method, f"{STREAM}?limit=1").data) == (method == "GET")
        assert pool.num_connections == 1


def test_a_follower_is_told_that_its_connection_cannot_be_reused(server):
    assert server.request(STREAM, follow="true", limit=1).headers["Connection"] == "close"


def test_checkpoints_keep_coming_while_idle(server):
    follower = Follower(server, cursor="now", heartbeat=0.05)
    beats = [follower.until(lambda line: line.get("live")) for _ in range(4)]
    assert len({beat["cursor"] for beat in beats}) == 1


def events(response):
    blocks = response.data.decode().split("\n\n")[:-1]
    return [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]


def test_server_sent_events_resume_by_their_id(server):
    whole = events(server.request(STREAM, format="sse", until=1005))
    messages = [event for event in whole if "event" not in event]
    assert [json.loads(event["data"]) for event in messages] == RECORDS[:5]
    assert (whole[0]["event"], whole[-1]["event"]) == ("start", "end")

    def reconnect(last):
        headers = {"Last-Event-ID": last["id"]}
        return server.request(STREAM, format="sse", until=1005, cursor="now", headers=headers)

    assert [e for e in events(reconnect(messages[1])) if "event" not in e] == messages[2:]
    assert reconnect(whole[-1]).status == 204
    assert server.records("f", cursor=whole[-1]["id"]) == []


def test_an_event_id_keeps_a_relative_time_fixed(server):
    start = events(server.request(STREAM, format="sse", since="-5m"))[0]
    headers = {"Last-Event-ID": start["id"]}
    again = events(server.request(STREAM, format="sse", since="-5m", headers=headers))[0]
    assert again == start


@needs_program("curl")
def test_curl_gets_the_real_feed(serve, shared):
    server = serve(None, shared / "feed" / "piaware.tsv", "--kind", "feed")
    url = f"{server.url}/v1/datasets/piaware/stream?control=false"
    body = subprocess.run(["curl", "-fsS", "--compressed", url], capture_output=True, check=True)
    cells = [
        line.split("\t") for line in (shared / "feed" / "piaware.tsv").read_text().splitlines()
    ]
    expected = [dict(zip(row[::2], row[1::2], strict=True)) for row in cells]
    assert len(expected) == 2000
    assert [json.loads(line) for line in body.stdout.splitlines()] == expected
