"""Clients that stall, drip, leave or crowd; TLS; stopping."""

import contextlib
import json
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest
import urllib3

import streamapi
from tests.server.site import (
    FEED,
    STREAM,
    Follower,
    append,
    audit,
    connect,
    flights,
    metric,
    read_to_end,
    stalled_reader,
    write_large_feed,
)
from tests.support.needs import needs_program
from tests.support.server import COMMAND, user, wait_until


def test_open_streams_starve_nobody_and_are_cleaned_up_when_left(serve, tmp_path):
    write_large_feed(tmp_path / "f.tsv")
    server = serve(FEED)
    stalled = [stalled_reader(server) for _ in range(25)]
    idle = [Follower(server, cursor="now", heartbeat=3600).caught_up() for _ in range(25)]
    assert server.request("/healthz").status == 200
    assert metric(server, "streamapi_open_streams") == 50
    for client in (*stalled, *(follower.response for follower in idle)):
        client.close()
    wait_until(lambda: len(audit(server)) == 50)
    assert {line["ended"] for line in audit(server)} == {"client_left"}
    assert metric(server, "streamapi_open_streams") == 0


def test_followers_with_a_costly_filter_keep_their_own_threads(serve, tmp_path):
    server = serve(FEED)
    where = " or ".join(f"n = {n}" for n in range(0, 600, 2))
    costly = [Follower(server, where=where).caught_up() for _ in range(12)]
    append(tmp_path / "f.tsv", flights(9))
    assert [follower.records(5) for follower in costly] == [flights(9)[::2]] * 12
    assert len(list(Path(f"/proc/{server.process.pid}/task").iterdir())) > 12
    for follower in costly:
        follower.response.close()
    wait_until(lambda: len(audit(server)) == 12)


def test_a_stalled_follower_delays_nobody_and_later_catches_up(serve, tmp_path):
    (tmp_path / "f.tsv").touch()
    server = serve(FEED)
    slow, quick = Follower(server).caught_up(), Follower(server).caught_up()
    sent = []
    for _ in range(30):
        batch = [record | {"pad": "x" * 20_000} for record in flights(50, len(sent))]
        append(tmp_path / "f.tsv", batch)
        assert quick.records(50) == batch
        sent += batch
    assert metric(server, "streamapi_follower_lag_seconds") > 0
    assert slow.records(len(sent)) == sent
    append(tmp_path / "f.tsv", last := flights(1, len(sent)))
    assert slow.records(1) == quick.records(1) == last
    wait_until(lambda: metric(server, "streamapi_follower_lag_seconds") == 0)


def test_stream_limits(serve, tmp_path):
    append(tmp_path / "f.tsv", flights(3))
    server = serve(
        "[server.limits]\nmax_streams = 2\n"
        + FEED
        + user("a", "max_streams = 1\ngrants.f = {}")
        + user("b", "grants.f = {}")
    )
    first = Follower(server, key="a")
    refused = server.request(STREAM, key="a")
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    second = Follower(server, key="b")
    refused = server.request(STREAM, key="b")
    assert (refused.status, refused.json()["code"]) == (503, "server_stream_limit")
    first.response.close()
    wait_until(lambda: server.request(STREAM, key="a").status == 200)
    for _ in range(20):
        assert server.request(STREAM, key="a", method="HEAD").status == 200
        wait_until(lambda: server.request(STREAM, key="a").status == 200)
    assert second.records(3) == flights(3)


def drips_until_cut(connection):
    with connection, contextlib.suppress(OSError):
        for _ in range(400):
            connection.sendall(b"x")
            time.sleep(0.05)
        return False
    return True


def test_dripping_and_stalled_clients_are_cut_off(serve, tmp_path):
    write_large_feed(tmp_path / "f.tsv")
    server = serve("[server.limits]\nrequest_seconds = 0.5\nstalled_seconds = 0.5\n" + FEED)
    stalled = stalled_reader(server)
    assert drips_until_cut(connect(server, b"GET /healthz HTTP/1.1\r\nX: "))
    head = f"POST {STREAM} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n"
    assert drips_until_cut(connect(server, head.encode()))
    wait_until(lambda: audit(server))
    assert b'"_stream":"end"' not in read_to_end(stalled)


@needs_program("openssl")
def test_tls(serve, tmp_path):
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", "key.pem", "-out", "cert.pem"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    sent = [record | {"pad": "x" * 10_000} for record in flights(1500)]
    append(tmp_path / "f.tsv", sent[:500])
    server = serve('[server]\ntls_cert = "cert.pem"\ntls_key = "key.pem"\n' + FEED)
    assert server.url.startswith("https://")
    silent = [connect(server) for _ in range(30)]
    assert b"200" not in read_to_end(connect(server, b"GET /healthz HTTP/1.0\r\n\r\n"))

    context = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    with urllib3.PoolManager(ssl_context=context, retries=False, timeout=8) as pool:
        response = pool.request("GET", f"{server.url}{STREAM}?follow=true", preload_content=False)
        received, rest = [], b""
        for chunk in response.read_chunked():
            *lines, rest = (rest + chunk).split(b"\n")
            for line in map(json.loads, lines):
                if "_stream" not in line:
                    received.append(line)
                elif line.get("live") and silent:
                    append(tmp_path / "f.tsv", sent[500:])
                    while silent:
                        silent.pop().close()
            if len(received) == len(sent):
                break
    assert received == sent
    with streamapi.Client(server.url) as untrusting, pytest.raises(streamapi.Error):
        untrusting.datasets()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_ends_streams_with_a_retryable_error_and_a_cursor(serve, tmp_path, number):
    write_large_feed(tmp_path / "f1.tsv")
    append(tmp_path / "f2.tsv", flights(2))
    server = serve(FEED)
    stalled, silent = stalled_reader(server), connect(server)
    live = Follower(server, cursor="now").caught_up()
    paced = Follower(server, since=0, speed=0.001)
    assert paced.records(1) == flights(1)
    assert server.stop(number) == 0
    errors = [live.error(), paced.error()]
    assert [(error["code"], error["retry"]) for error in errors] == [("shutting_down", True)] * 2
    with pytest.raises(urllib3.exceptions.ProtocolError):
        live.error()
    stalled.close()
    silent.close()
    server.start()
    assert [server.records("f", cursor=e["cursor"]) for e in errors] == [[], flights(1, 1)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["f.tsv", "--kind", "feed", "--host", "0.0.0.0"], "streamapi key"),
        (["missing.tsv", "--kind", "feed"], "no file matches"),
        (["--config", "missing.toml"], "missing.toml: No such file"),
        (["--config", "tls.toml"], "tls_cert"),
    ],
)
def test_a_server_that_cannot_start_says_why(tmp_path, arguments, cause):
    append(tmp_path / "f.tsv", flights(1))
    (tmp_path / "tls.toml").write_text('[server]\ntls_cert = "f.tsv"\n')
    ran = subprocess.run(
        [*COMMAND, "serve", *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.returncode == 1
    assert cause in ran.stderr
    assert "Traceback" not in ran.stderr


def test_a_page_stops_scanning_once_its_client_has_left(serve, tmp_path):
    write_large_feed(tmp_path / "f.tsv")
    server = serve(FEED)
    connection = connect(server)
    # Corked, so that the request and the departure arrive together.
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
    connection.sendall(
        b"GET /v1/datasets/f/records?where=n=none HTTP/1.1\r\nHost: localhost\r\n\r\n"
    )
    connection.close()
    [line] = wait_until(lambda: audit(server))
    assert line["ended"] == "client_left"
