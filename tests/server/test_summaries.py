"""The summary route, `Client.summary` and `streamapi summary`."""

import json
import re

import pytest
import urllib3
from click.testing import CliRunner

import streamapi
from streamapi.cli import main
from tests.server.site import feed_text, flights
from tests.support.server import user, wait_until

LONG_RECORDS = 400_000
# With many of these for each record, a pass outlasts its heartbeat.
TESTS = [f"not n ~ x{n}" for n in range(200)]
LONG = "/v1/datasets/long/summary"


@pytest.fixture(scope="module")
def server(serve_for_module):
    folder = serve_for_module.folder
    (folder / "f.tsv").write_text(feed_text(flights(70)) + "odd\n")
    (folder / "long.tsv").write_text("n\t1\n" * LONG_RECORDS + "odd\n")
    return serve_for_module(
        '[datasets.f]\nkind = "feed"\npath = "f.tsv"\ntime = "_c"\n'
        '[datasets.long]\nkind = "feed"\npath = "long.tsv"\n'
        + user("ann", 'grants.f = { hide = ["n"] }\ngrants.long = {}')
    )


def slowly(server, tests=30, **query):
    body = json.dumps({"where": TESTS[:tests], "heartbeat": 0.05, **query})
    return server.request(LONG, method="POST", key="ann", body=body, lazy=True)


def test_route_client_and_command_agree(server):
    query = {"top": ["id", "type"], "histogram": "_c", "overlap": "id"}
    query["versus"] = ["id != F1", "id != F2"]
    answer = server.request("/v1/datasets/f/summary", key="ann", **query).json()
    assert (answer["count"], answer["skipped"]) == (70, 1)
    assert answer["top"]["id"][0] == {"value": "F0", "count": 10, "error": 0}
    assert answer["overlap"] == {"id": {"estimate": 5 / 7, "error": 0}}
    with streamapi.Client(server.url, "ann") as client:
        assert client.summary("f", **query, where=None) == answer
        [record] = client.stream("f", limit=1, cursors=True)
        assert client.summary("f", cursor=record["_cursor"])["count"] == 69
        with pytest.raises(streamapi.StreamError, match="does not show"):
            client.summary("f", distinct="n")
    options = ["--top", "id,type", "--histogram", "_c", "--overlap", "id"]
    options += ["--versus", "id != F1", "--versus", "id != F2"]
    result = CliRunner().invoke(main, ["summary", "f", *server.arguments, "--as", "ann", *options])
    assert json.loads(result.stdout) == answer
    assert "odd number of fields" in result.stderr


def test_the_command_points_out_a_misspelt_field(tmp_path):
    (tmp_path / "f.tsv").write_text(feed_text(flights(5)))
    arguments = ["summary", str(tmp_path / "f.tsv"), "--kind", "feed", "--top", "tpye"]
    result = CliRunner().invoke(main, arguments)
    assert json.loads(result.stdout)["top"] == {"tpye": []}
    assert "no record that was read has the field 'tpye'; did you mean 'type'?" in result.stderr


def test_a_long_pass_sends_blank_lines_and_then_its_answer(server):
    text = slowly(server).read()
    assert text.startswith(b"\n") and json.loads(text)["count"] == LONG_RECORDS


def test_a_late_fault_is_named_and_aborts_the_body(server):
    response, text = slowly(server, on_error="abort"), b""
    with pytest.raises(urllib3.exceptions.ProtocolError):
        for chunk in response.stream():
            text += chunk
    assert json.loads(text)["code"] == "malformed_line"


@pytest.mark.parametrize("heartbeat", [0.05, 3600])
def test_a_client_that_leaves_stops_the_pass(server, heartbeat):
    mark = f"n != {heartbeat}"
    body = json.dumps({"where": [mark, *TESTS], "heartbeat": heartbeat})
    connection = urllib3.connection.HTTPConnection("127.0.0.1", server.port)
    connection.request("POST", LONG, body, {"Authorization": "Bearer ann"}, preload_content=False)
    if heartbeat < 1:
        connection.getresponse().close()
    connection.close()
    found = wait_until(lambda: re.search(rf"{{.*{mark}.*", server.log.read_text()))
    audit = json.loads(found[0])
    assert (audit["ended"], audit["bytes"]) == ("client_left", 0)
    assert audit["records"] < LONG_RECORDS
