"""All that a feed has works on JSON Lines."""

import gzip
import json
import subprocess
from pathlib import Path

import duckdb
import orjson
import pyarrow as pa
import pytest

import streamapi
from streamapi.config import make_config
from streamapi.engine.events import Batch
from streamapi.engine.formats import FORMATS, make_framing
from streamapi.engine.service import Caller, Service
from streamapi.errors import ConfigError, StreamError
from tests.cli.test_init import proposed
from tests.query.test_summary import summarise
from tests.server.site import Follower
from tests.support.indexing import index_now
from tests.support.server import COMMAND, user


def flight(n):
    return {
        "n": n,
        "at": {"t": 1_700_000_000 + n},
        "id": f"F{n // 50}",
        "pos": {"alt": n % 4 * 100, "lat": n / 2, "by": "radar"},
        "tags": ["heavy"] * (n % 2),
    }


def test_a_follower_gets_a_line_once_it_is_whole(jsonl):
    engine = jsonl([flight(0)], live=True, topic="{id}.{pos.alt}")
    reading = engine.open({"hide": ["pos.by"]}, follow=True, topics="*.100", fields="n,pos")
    engine.catch_up(reading)
    text = b"".join(orjson.dumps(flight(n)) + b"\n" for n in range(1, 7))
    for at in range(0, len(text), 37):
        with engine.path.open("ab") as file:
            file.write(text[at : at + 37])
        reply = engine.catch_up(reading)
    reading.stream.close()
    assert reply.records == [{"n": n, "pos": {"alt": 100, "lat": n / 2}} for n in (1, 5)]
    assert not reply.warnings and not reply.error


def test_every_cursor_resumes_across_files_and_compression(jsonl):
    engine = jsonl(map(flight, range(5)), path="*.jsonl*")
    later = "".join(json.dumps(flight(n)) + "\r\n" for n in range(5, 10))
    engine.path.with_name("b.jsonl.gz").write_bytes(gzip.compress(later.encode("utf-8-sig")))
    records = engine.records(cursors=True)
    assert len(records) == 10
    for n, record in enumerate(records):
        assert engine.records(cursor=record["_cursor"]) == list(map(flight, range(n + 1, 10)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(jsonl, encoding):
    records = [{"city": "Zürich", "n": [n]} for n in range(3)]
    engine = jsonl([], encoding=encoding if encoding == "cp1252" else None)
    text = "\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    engine.path.write_bytes(text.encode(encoding))
    assert engine.records() == records


def test_pedigrees(jsonl):
    pedigrees = ["a", "a+b", "b", ["a", "b"], {"a": 1}, None, 1]
    lines = [{"n": n, "pedigree": pedigree} for n, pedigree in enumerate(pedigrees)]
    lines += ['{"n":7,"pedigree":"a","pedigr\\u0065e":"b"}', {"n": 8}]
    lines += [{"n": 9, "pedigree": "a", "views": "a a+b"}]
    engine = jsonl(lines, sources=["a", "b"])
    assert engine.records({"sources": ["a"]}) == [{"n": n, "pedigree": "a"} for n in (0, 9)]
    assert [record["n"] for record in engine.records({"sources": ["a", "b"]})] == [0, 1, 2, 7]


@pytest.mark.parametrize(
    "spell_key", [str, int, float, lambda key: [-1, key], lambda key: key == 7]
)
def test_the_index_changes_no_result(jsonl, spell_key):
    pad = "x" * 1000
    records = [{"at": {"t": n, "id": spell_key(n // 300)}, "pad": pad} for n in range(4000)]
    engine = jsonl(records, time="at.t", key="at.id")
    wheres = ["at.id = 7", "at.id = 7.0", "at.id in (3, true)", "at.id = 7e0", "at.id = yes"]
    queries = [{"since": 2500, "until": 2510}, *({"where": where} for where in wheres)]
    before = [engine.records(fields="at", **query) for query in queries]
    index_now(engine)
    assert [engine.records(fields="at", **query) for query in queries] == before
    assert len(before[0]) == 10 and len(before[3]) == 300


def test_summaries_reach_members_and_only_those_that_are_shown(jsonl):
    engine = jsonl(map(flight, range(100)))
    answer = summarise(engine, top="pos.alt,tags", where="n < 40")
    tops = {f: {e["value"]: e["count"] for e in top} for f, top in answer["top"].items()}
    assert tops == {"pos.alt": dict.fromkeys([0, 100, 200, 300], 10), "tags": {"heavy": 20}}
    assert "radar" in str(summarise(engine, top="pos"))
    assert "radar" not in str(summarise(engine, {"hide": ["pos.by"]}, top="pos"))


def test_a_misspelt_member_is_warned_of(jsonl):
    reply = jsonl(map(flight, range(5))).read(where="any(pos, altt > 0) or has(tags)")
    ((code, detail),) = reply.warnings
    assert code == "unknown_field" and "'pos.altt'" in detail


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps([flight(0), flight(1)]), "a JSON array"),
        (json.dumps([flight(0), flight(1)], indent=2), "a JSON array"),
        ('[{"a":1},\n{"a":2}]\n', "a JSON array"),
        (json.dumps(flight(0), indent=2), "pretty-printed"),
        (json.dumps(flight(0), indent="\t").replace("\n", "\r\n"), "pretty-printed"),
    ],
    ids=range(5),
)
def test_other_json_is_named(tmp_path, text, cause):
    (path := tmp_path / "a.json").write_text(text)
    with pytest.raises((StreamError, ConfigError), match=cause):
        list(streamapi.read(path))


def test_init_and_cat_know_it_with_no_suffix(tmp_path):
    (path := tmp_path / "log").write_text("".join(json.dumps(flight(n)) + "\n" for n in range(200)))
    dataset, _ = proposed(path)
    assert (dataset["kind"], dataset["time"], dataset["key"]) == ("jsonl", "at.t", "id")
    assert list(streamapi.read(**dataset)) == list(map(flight, range(200)))
    command = [*COMMAND, "cat", path, "--where", "pos.lat = 1.5", "--fields", "pos.alt"]
    assert subprocess.check_output(command) == b'{"pos":{"alt":300}}\n'


SITE = """
[datasets.f]
kind = "jsonl"
path = "feed/*.jsonl"
live = true
sources = ["a", "b"]
required = ["pos.alt"]
validate = "strict"
types = { "pos.alt" = "integer", tags = "json" }
""" + user("ann", 'grants.f = { publish = true, sources = ["a"], hide = ["pos.by"] }')


def test_published_records_come_back_as_sent_and_bad_ones_are_refused(serve):
    server = serve(SITE)

    def publish(*lines):
        body = "\n".join(lines).encode()
        return server.request("/v1/datasets/f/publish", method="POST", key="ann", body=body)

    good = '{"pedigree":"a","pos":{"alt":1,"lat":1.50},"tags":["a\\tb",null]}'
    assert publish(good).json()["records"] == 1
    follower = Follower(server, key="ann")
    for bad, status in [
        (good.replace('"a"', '"b"'), 403),
        (good.replace('"a"', '["a","b"]'), 403),
        (good.replace('"pos"', '"pedigree":"b","pos"'), 403),
        (good.replace('"alt":1', '"alt":"high"'), 400),
        (good.replace('"alt":1,', ""), 400),
        (good.replace("null", "[" * 200 + "]" * 200), 400),
        (good.replace("null", '"\\ud800"'), 400),
        (good.replace("null", "1e999"), 400),
    ]:
        response = publish(good, bad)
        assert response.status == status and "line 2" in response.json()["detail"], bad
    assert publish(good.replace("1.50", '2,"by":"SECRET"')).status == 200
    assert [record["pos"] for record in follower.records(2)] == [
        {"alt": 1, "lat": 1.5},
        {"alt": 1, "lat": 2},
    ]
    assert good.encode() in server.request("/v1/datasets/f/stream", key="ann").data

    body = server.request("/v1/datasets/f/stream", key="ann", format="arrow", fields="pos.alt,tags")
    table = pa.ipc.open_stream(body.data).read_all()
    assert table.to_pylist() == [{"pos": {"alt": 1}, "tags": '["a\\tb",null]'}] * 2


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"vcf", "vcf.gz", "ga4gh"}))
def test_no_output_holds_a_hidden_member(jsonl, format):
    line = '{"pos":{"by":"SECRET","at":"SHOWN"},"pos.by":"SECRET","pos\\u002eby":["SECRET"]}'
    engine = jsonl([line, '{"pos":[[{"by":"SECRET"}]]}'])
    grant = {"grants": {"d": {"hide": ["pos.by"]}}}
    dataset = {"kind": "jsonl", "path": str(engine.path)}
    config = make_config({"datasets": {"d": dataset}, "users": {"anonymous": grant}}, Path())
    caller = Caller("anonymous", config.users["anonymous"])
    query = {"format": format, "fields": "pos"}
    framing, stream = Service(config).open_stream(caller, "d", query, make_framing)
    batches = (framing.batch(event) for event in stream if isinstance(event, Batch))
    body = b"".join(bytes(part) for parts in batches for part in parts)
    assert b"SHOWN" in body and b"SECRET" not in body


def test_real_firehose_messages_agree_with_duckdb(shared, serve):
    path = shared / "firehose/messages.jsonl"
    where = "type != keepalive and (not has(waypoints) or any(waypoints, lat > 44.9 and lon < -65))"
    grant = f'grants.f = {{ where = "{where}", hide = ["reg", "waypoints.lon"] }}'
    server = serve(f'[datasets.f]\nkind = "jsonl"\npath = "{path}"\n' + user("ann", grant))
    rows = duckdb.sql(
        """SELECT * EXCLUDE (reg) REPLACE ([{'lat': w.lat} FOR w IN waypoints] AS waypoints)
        FROM read_ndjson(?, map_inference_threshold = -1, field_appearance_threshold = 0)
        WHERE type != 'keepalive' AND (waypoints IS NULL
            OR len([w FOR w IN waypoints IF w.lat > 44.9 AND w.lon < -65]) > 0)""",
        params=[str(path)],
    ).to_arrow_table()
    expected = [{k: v for k, v in row.items() if v is not None} for row in rows.to_pylist()]
    assert server.records("f", key="ann") == expected
    assert len(expected) > 10 and any("waypoints" in record for record in expected)
