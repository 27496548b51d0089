import itertools
import json
import os
import shutil
import subprocess
from contextlib import suppress

import pytest
from click.testing import CliRunner

from streamapi.cli import main
from tests.client.feeds import CONFIG, PATH, RECORDS, append, budgets
from tests.client.scripted import Scripted, control, reply
from tests.support.proxy import CuttingProxy
from tests.support.server import COMMAND, user, wait_until


@pytest.fixture(scope="module")
def server(serve_for_module):
    append(serve_for_module.folder, RECORDS)
    return serve_for_module(CONFIG)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.ndjson"


def get(*arguments, status=0, key=None):
    result = CliRunner().invoke(
        main, ["get", *map(str, arguments)], env={"STREAMAPI_KEY": key}, catch_exceptions=False
    )
    assert result.exit_code == status, result.stderr
    return result


def parsed(data):
    return [json.loads(line) for line in data.splitlines()]


@pytest.mark.parametrize("limit", [None, 9001])
def test_resumable_through_cuts(server, out, limit):
    query = f"?limit={limit}" if limit else "?control=false"
    with CuttingProxy(server.url, budgets(3, 1_300_000)) as proxy:
        result = get(proxy.url + PATH + query)
        assert parsed(result.stdout_bytes) == RECORDS[:limit]
        assert result.stderr.count("trying again") > 2
        for _ in range(2):
            get(proxy.url + PATH + query, "-o", out)
            assert out.read_bytes() == result.stdout_bytes


@pytest.mark.parametrize(("query", "count"), [("until=1100", 100), ("limit=70", 70)])
def test_resumable_through_connections_shorter_than_a_batch(server, out, query, count):
    with CuttingProxy(server.url, itertools.repeat(9000)) as proxy:
        get(f"{proxy.url}{PATH}?{query}", "-o", out)
    assert parsed(out.read_bytes()) == RECORDS[:count]
    assert proxy.cuts > 1


def test_a_run_that_gave_up_is_continued(server, out):
    with CuttingProxy(server.url, [1_200_000]) as proxy:
        url = f"{proxy.url}{PATH}?limit=11000"
        assert "gave up" in get(url, "-o", out, "--retry-for", 0, status=1).stderr
        assert 0 < len(parsed(out.read_bytes())) < 11000
        get(url, "-o", out)
    assert parsed(out.read_bytes()) == RECORDS[:11000]


def test_a_killed_follower_continues_from_its_own_now(serve, tmp_path, out):
    append(tmp_path, RECORDS[:10])
    url = f"{serve(CONFIG).url}{PATH}?cursor=now"
    with subprocess.Popen([*COMMAND, "get", url + "&follow=true", "-o", out]) as process:
        try:
            wait_until((tmp_path / "out.ndjson.streamapi").exists)
            append(tmp_path, RECORDS[10:20])
            wait_until(lambda: out.read_bytes().count(b"\n") == 10)
        finally:
            process.kill()
    for end in (30, 40):
        append(tmp_path, RECORDS[end - 10 : end])
        get(url, "-o", out)
        assert parsed(out.read_bytes()) == RECORDS[10:end]


def test_a_follower_is_told_that_it_can_go_on_after_copytruncate(serve, tmp_path, out):
    append(tmp_path, RECORDS[:10])
    url, live = serve(CONFIG.replace("feed.tsv", "feed.tsv*")).url + PATH, tmp_path / "feed.tsv"
    command = [*COMMAND, "get", url + "?follow=true", "-o", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: out.exists() and out.read_bytes().count(b"\n") == 10)
            shutil.copy(live, tmp_path / "feed.tsv.1")
            os.truncate(live, 0)
            append(tmp_path, RECORDS[10:20])
            assert "run this again" in process.communicate(timeout=30)[1]
        finally:
            process.kill()
    get(url, "-o", out)
    assert parsed(out.read_bytes()) == RECORDS[:20]


def test_keys_are_sent_but_never_saved_and_warnings_go_to_stderr(serve, tmp_path, out):
    (tmp_path / "feed.tsv").write_text("n\t1\nodd\nn\t2\n")
    url = serve(CONFIG + user("sesame", "[users.sesame.grants.feed]")).url + PATH
    assert get(url, "-o", out, status=1).stderr.startswith("Error: ")
    assert not list(tmp_path.glob("out*"))
    assert "warning: feed.tsv, byte 4" in get(url + "?key=sesame", "-o", out).stderr
    assert get(url, "-o", out, key="sesame").stderr == ""
    assert out.read_bytes() == b'{"n":"1"}\n{"n":"2"}\n'
    assert "sesame" not in (tmp_path / "out.ndjson.streamapi").read_text()


def test_another_query_and_another_file_are_left_alone(server, out):
    url = server.url + PATH
    out.write_text("mine")
    assert "exists" in get(url, "-o", out, status=1).stderr
    assert out.read_text() == "mine"
    out.unlink()
    get(url + "?where=n=1&fields=n", "-o", out)
    get(url + "?fields=n&heartbeat=5&where=n%3D1", "-o", out)
    assert "different query" in get(url + "?where=n=2&fields=n", "-o", out, status=1).stderr
    assert out.read_text() == '{"n":"1"}\n'


@pytest.mark.parametrize(
    ("path", "output", "message"),
    [
        (PATH + "?format=sse", "-", "format=sse cannot be resumed"),
        (PATH + "?limit=many", "-", "limit must be a count"),
        (PATH + "?limit=1&limit=2", "-", "more than once"),
        (PATH + "?wher=x", "-", "where"),
        ("/v1/datasets/feed/records", "-", "must name a stream"),
        (PATH, "missing/out", "cannot write missing/out: No such file"),
    ],
)
def test_a_mistake_gets_one_line(server, path, output, message):
    (line,) = get(server.url + path, "-o", output, status=1).stderr.splitlines()
    assert message in line


def test_a_terminal_gets_a_progress_bar(server, out):
    screen, terminal = os.openpty()
    command = [*COMMAND, "get", server.url + PATH, "-o", out]
    shown = b""
    with subprocess.Popen(command, stderr=terminal), os.fdopen(screen, "rb", 0) as reader:
        os.close(terminal)
        with suppress(OSError):  # how a terminal says that it has closed
            while text := reader.read(4096):
                shown += text
    assert b"100%" in shown
    assert b"%.1f MB" % (out.stat().st_size / 1e6) in shown


def test_a_vcf_download_keeps_one_header_and_only_checkpointed_lines(tmp_path):
    def response(cursor, *rest):
        header = b"##fileformat=VCFv4.2\n#CHROM\n"
        return reply(control("start", cursor), header, control("checkpoint", cursor), *rest)

    first = response("0", b"1\n", control("checkpoint", "1"), b"2\n")
    with Scripted(first, response("1", b"2\n", control("end", "2"))) as server:
        url = f"{server.url}/v1/datasets/d/stream?format=vcf&limit=2"
        for _ in range(2):
            get(url, "-o", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == b"##fileformat=VCFv4.2\n#CHROM\n1\n2\n"
    assert [request.query["limit"] for request in server.requests] == ["2", "1"]
