"""A resumed stream is the same stream, though a grant changes between its connections."""

import json
import re

import pytest
from click.testing import CliRunner

from streamapi import StreamError
from streamapi.cli import main
from streamapi.client.transport import Transport
from tests.client.scripted import Scripted, control, reply
from tests.support.proxy import CuttingProxy
from tests.support.server import user

COUNT = 6000
HEADER = """\
##fileformat=VCFv4.3
##contig=<ID=1>
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tann\tbob\tcy
"""
STREAM = "/v1/datasets/g/stream"


def variants(numbers):
    return "".join(f"1\t{n}\t.\tA\tC\t.\t.\tDP={n}\tGT\t0/1\t1/1\t1|0\n" for n in numbers)


@pytest.fixture(scope="module")
def server(serve_for_module):
    """Another key stands for a reload: to a client, both are other terms at the same cursor."""
    (serve_for_module.folder / "g.vcf").write_text(HEADER + variants(range(1, COUNT + 1)))
    return serve_for_module(
        '[datasets.g]\nkind = "vcf"\npath = "g.vcf"\n'
        + user("first", 'grants.g = { samples = ["ann", "bob"], info = ["DP"] }')
        + user("same", 'grants.g = { samples = ["ann", "bob"], info = ["DP"], where = "pos > 0" }')
        + user("samples", 'grants.g = { samples = ["bob", "cy"], info = ["DP"] }')
        + user("fields", 'grants.g = { samples = ["ann", "bob"], info = [] }')
    )


@pytest.fixture
def regranted(server, monkeypatch):
    """Gives a URL whose first connections are cut, and whose later ones have another grant."""
    open_as_is, proxies = Transport.open, []

    def start(later_key, connections=1, budget=200_000):
        keys = ["first"] * connections

        def open_with_next_key(transport, path, body=None, headers=None, **options):
            key = keys.pop() if keys else later_key
            headers = {**headers, "Authorization": f"Bearer {key}", "accept-encoding": "identity"}
            return open_as_is(transport, path, body, headers, **options)

        monkeypatch.setattr(Transport, "open", open_with_next_key)
        proxies.append(CuttingProxy(server.url, [budget] * connections).__enter__())
        return proxies[-1].url

    yield start
    for proxy in proxies:
        proxy.__exit__()


def get(url, path, key="first"):
    return CliRunner().invoke(main, ["get", url, "-o", str(path)], env={"STREAMAPI_KEY": key})


@pytest.mark.parametrize("format", ["ndjson", "ga4gh"])
def test_records_stop_before_those_of_other_samples(Client, regranted, format):
    with Client(regranted("samples")) as client:
        stream, seen = client.stream("g", format=format), []
        for _ in range(2):
            with pytest.raises(StreamError) as raised:
                seen.extend(stream)
            assert (raised.value.code, raised.value.retry) == ("terms_changed", False)
            assert raised.value.cursor == stream.cursor
    assert 0 < len(seen) < COUNT
    assert all(record["calls"] == seen[0]["calls"] for record in seen)


@pytest.mark.parametrize("key", ["same", "fields"])
def test_records_go_on_under_a_grant_with_the_same_samples(Client, regranted, key):
    with Client(regranted(key)) as client:
        assert [record["pos"] for record in client.stream("g")] == list(range(1, COUNT + 1))


@pytest.mark.parametrize("method", ["to_arrow", "to_pandas"])
@pytest.mark.parametrize(
    ("key", "connections", "what"),
    [("samples", 1, "samples"), ("samples", 2, "samples"), ("fields", 2, "columns")],
)
def test_a_table_has_one_kind_of_batch(Client, regranted, method, key, connections, what):
    with Client(regranted(key, connections)) as client:
        stream = client.stream("g")
        with pytest.raises(StreamError, match=what) as raised:
            getattr(stream, method)()
    assert (raised.value.code, raised.value.cursor) == ("terms_changed", stream.start["cursor"])


def test_a_table_goes_on_under_the_same_terms(Client, regranted):
    with Client(regranted("same", 2)) as client:
        assert client.stream("g").to_arrow()["pos"].to_pylist() == list(range(1, COUNT + 1))


def as_version_1(path):
    state_path = path.with_name(f"{path.name}.streamapi")
    state = json.loads(state_path.read_text())
    del state["place"]["terms"]
    state_path.write_text(json.dumps(state | {"version": 1}))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("format", "key"),
    [("vcf", "samples"), ("vcf", "fields"), ("ndjson", "samples"), ("ga4gh", "samples")],
)
def test_get_stops_in_that_run_and_the_next_and_resumes_under_the_first_terms(
    server, regranted, monkeypatch, tmp_path, format, key, version
):
    path = tmp_path / "out"
    whole = server.request(STREAM, key="first", format=format, control="false").data
    url = f"{regranted(key, budget=len(whole) * 3 // 4)}{STREAM}?format={format}"
    result = get(url, path)
    assert result.exit_code == 1 and "terms_changed" in result.stderr
    kept = path.read_bytes()
    assert kept and whole.startswith(kept) and kept != whole

    monkeypatch.undo()
    if version == 1:
        as_version_1(path)
    result = get(url, path, key)
    assert result.exit_code == 1 and "terms_changed" in result.stderr
    assert path.read_bytes() == kept
    assert get(url, path, "same").exit_code == 0
    assert path.read_bytes() == whole
    assert "terms_changed" in get(url, path, key).stderr


def test_get_says_how_to_start_over_once_the_data_is_other_data(serve, tmp_path):
    (data := tmp_path / "f.tsv").write_text("n\t1\nn\t22\n")
    server = serve('datasets.f = { kind = "feed", path = "f.tsv" }')
    url, path = f"{server.url}/v1/datasets/f/stream", tmp_path / "out"
    assert get(url, path, "").exit_code == 0
    kept = path.read_bytes()
    for text, code in ("n\t1\nn\t33333\n", "data_changed"), ("n\t4\n", "data_gone"):
        data.write_text(text)
        result = get(url, path, "")
        assert (result.exit_code, path.read_bytes()) == (1, kept)
        assert re.search(f"{code}: .*out is kept, so name another file to start", result.stderr)


def test_an_old_state_that_cannot_be_checked_gets_a_warning(tmp_path):
    start, path = control("start", "0", samples=["ann"]), tmp_path / "out"
    with Scripted(
        reply(start, {"calls": {"GT": ["0/1"]}}, control("end", "1", reason="complete"))
    ) as server:
        url = f"{server.url}{STREAM}?cursor=now"
        assert get(url, path).stderr == ""
        as_version_1(path)
        result = get(url, path)
    assert result.exit_code == 0 and "samples cannot be checked" in result.stderr


def test_get_takes_any_terms_until_it_has_written_something(tmp_path):
    first = reply(control("start", "0", samples=["ann"]), control("checkpoint", "1"))
    second = reply(
        control("start", "1", samples=["bob"]), {"n": 1}, control("end", "2", reason="complete")
    )
    with Scripted(first, second) as server:
        assert get(server.url + STREAM, tmp_path / "out").exit_code == 0
    assert (tmp_path / "out").read_text() == '{"n":1}\n'


def test_event_source_is_stopped_by_the_server(server):
    def ask(key, **options):
        return server.request(STREAM, key=key, format="sse", limit=2, **options)

    last_id = re.findall(r"^id: (.*)", ask("first").data.decode(), re.M)[1]
    headers = {"Last-Event-ID": last_id}
    assert re.findall(rb'"pos":(\d+)', ask("same", headers=headers).data) == [b"2", b"3"]
    for refused in (ask("samples", headers=headers), ask("samples", cursor=last_id)):
        assert (refused.status, refused.json()["code"]) == (409, "terms_changed")
