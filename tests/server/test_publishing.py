import gzip
import json
import resource
import sys

import pytest

from tests.server.site import FEED, Follower, append, flights
from tests.support.server import user


def ndjson(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def publish(server, body, dataset="f", once=None, key="writer"):
    headers = {"Idempotency-Key": once} if once else {}
    path = f"/v1/datasets/{dataset}/publish"
    return server.request(path, method="POST", key=key, headers=headers, body=body)


@pytest.fixture(scope="module")
def server(serve_for_module):
    return serve_for_module(
        "[server.limits]\npublish_bytes = 100_000\nline_bytes = 10_000\n"
        + FEED
        + 'roll_bytes = 500\ntypes = { n2 = "number", deep = "json", waypoints = "json" }\n'
        + '[datasets.views]\nkind = "feed"\npath = "views/*.tsv"\nlive = true\n'
        + 'sources = ["a", "b"]\n'
        + user(
            "writer", 'grants.f.publish = true\ngrants.views = { publish = true, sources = ["a"] }'
        )
        + user("reader", "grants.f = {}")
    )


def end_of(server, dataset="f"):
    return {
        "cursor": server.lines(dataset, key="writer", cursor="now")[-1]["cursor"],
        "key": "writer",
    }


def test_batches_reach_a_follower_across_rolled_files(server, serve_for_module):
    follower = Follower(server, cursor="now", key="reader").caught_up()
    for start in range(0, 100, 10):
        assert publish(server, ndjson(flights(10, start))).json() == {
            "records": 10,
            "repeated": False,
        }
    assert follower.records(100) == flights(100)
    assert len(list(serve_for_module.folder.glob("f*.tsv"))) >= 4


def test_a_batch_that_starts_like_an_older_file_is_served(server):
    since = end_of(server)
    for _ in range(4):
        assert publish(server, ndjson(flights(20, 500))).status == 200
    assert server.records("f", **since) == flights(20, 500) * 4


def test_values_come_back_as_they_were_sent(server):
    since = end_of(server)
    line = '{"s":"é\u00a0\\"","n2":1.10,"deep":{"a":["\\t",123456789012345678901234567890,null]}}\n'
    assert publish(server, b"\xef\xbb\xbf" + line.replace("\n", "\r\n\r\n").encode()).status == 200
    assert server.request("/v1/datasets/f/stream", control="false", **since).data.decode() == line


def test_firehose_messages_round_trip(server, shared):
    since, body = end_of(server), (shared / "firehose" / "messages.jsonl").read_bytes()
    assert publish(server, body).status == 200
    assert server.records("f", **since) == [json.loads(line) for line in body.splitlines()]


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        (rb'{"note":"a\tb"}', 400, "line 2: field 'note': a feed cannot hold a tab"),
        (rb'{"note":"a\nb"}', 400, "line 2: field 'note'"),
        (rb'{"a\tb":"c"}', 400, "line 2: field 'a\\tb'"),
        (rb'{"note":"a\u0000"}', 400, "line 2: field 'note': a feed cannot hold a NUL"),
        (rb'{"\u0018a":"b"}', 400, "line 2: it starts or ends with a CAN"),
        (rb'{"a":"b\u0018"}', 400, "line 2: it starts or ends with a CAN"),
        (rb'{"list":[1]}', 400, "line 2: field 'list': a nested value needs"),
        (rb'{"a":"\ud800"}', 400, "line 2: not valid UTF-8"),
        (b'{"a":"\xff"}', 400, "line 2: not valid UTF-8"),
        (b'{"a":NaN}', 400, "line 2: NaN"),
        (b'{"a":', 400, "line 2: not JSON"),
        (b"[1]", 400, "line 2: a record must be"),
        (b"{}", 400, "line 2: a record needs"),
        (b'{"deep":' + b"[" * 200 + b"]" * 200 + b"}", 400, "nested deeper"),
        (b"[" * 9000, 400, "nested deeper"),
        (b'{"a":"' + b"x" * 10_000 + b'"}', 413, "line 2 is over line_bytes"),
        (b" " * 100_000, 413, "publish_bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_one_bad_record_refuses_the_batch(server, line, status, cause):
    since = end_of(server)
    refused = publish(server, b'{"fine":"1"}\n' + line)
    assert refused.status == status
    assert cause in refused.json()["detail"]
    assert server.records("f", **since) == []


def test_a_gzipped_body_is_decoded_within_the_limit(server):
    def send(body, coding="gzip"):
        path, headers = "/v1/datasets/f/publish", {"Content-Encoding": coding}
        return server.request(path, method="POST", key="writer", headers=headers, body=body).json()

    since, body = end_of(server), gzip.compress(ndjson(flights(3, 700)))
    assert "not whole gzip" in send(body[:-4])["detail"]
    assert "send Content-Encoding: gzip" in send(body, "identity")["detail"]
    assert "not supported" in send(body, "br")["detail"]
    assert send(gzip.compress(b" " * 100_001))["code"] == "too_large"
    assert send(body, "GZip") == {"records": 3, "repeated": False}
    assert server.records("f", **since) == flights(3, 700)


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_a_batch_that_meets_the_file_size_limit_spares_another_writer(serve):
    server, live = serve(FEED), serve.folder / "f.tsv"
    append(live, flights(2500))
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    lowered = live.stat().st_size + 150, limits[1]
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, lowered)
    body = ndjson(flights(20, 3000))
    assert publish(server, body, once="k", key=None).status == 503
    assert live.stat().st_size == lowered[0]
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    append(live, flights(500, 2500))
    assert server.records("f") == flights(3000)
    assert publish(server, body, once="k", key=None).json()["repeated"] is False
    assert server.records("f") == flights(3020)


def test_a_publisher_needs_the_grant_and_the_pedigree(server):
    assert publish(server, b'{"a":"1"}', key="reader").status == 403
    for record in ({"pedigree": "a+b"}, {"pedigree": "c"}, {"pedigree": ""}, {"n": "1"}):
        assert publish(server, ndjson([{"pedigree": "a"}, record]), "views").status == 403
    assert publish(server, ndjson([{"pedigree": "a", "views": "a a+b"}]), "views").status == 200
    assert server.records("views", key="writer") == [{"pedigree": "a"}]


def test_a_key_is_honoured_once_even_across_a_kill(server):
    since, body = end_of(server), ndjson(flights(2, 900))
    assert publish(server, body, once="k").json()["repeated"] is False
    server.kill()
    server.start()
    assert publish(server, body, once="k").json() == {"records": 2, "repeated": True}
    assert publish(server, ndjson(flights(1)), once="k").json()["code"] == "idempotency_key_reused"
    assert server.records("f", **since) == flights(2, 900)


def test_no_batch_makes_the_feed_unreadable(serve):
    server = serve(FEED)
    for name in ("P*M\x18", "PK\x03\x04", "BZh91AY"):
        assert publish(server, ndjson([{name: "1"}])).json()["code"] == "bad_record"
    assert publish(server, b'{"a":"1"}').status == 200
    assert "set date_order" in publish(server, b'{"_c":"01/02/2024"}').json()["detail"]
    assert server.records("f") == [{"a": "1"}]
