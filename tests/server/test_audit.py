"""Who asked, and who was refused, on every transport."""

import socket
import time

import pytest

from streamapi.engine.requester import Requester
from streamapi.errors import StreamError
from streamapi.server.audit import RefusalLog
from tests.server.site import FEED, STREAM, append, audit, connect, flights, read_to_end
from tests.support import grpc_client
from tests.support.server import user, wait_until
from tests.support.sockets import (
    WEBSOCKET,
    Firehose,
    firehose_settings,
    lines_of,
    make_certificate,
    websocket,
)


@pytest.fixture(scope="module")
def server(serve_for_module):
    append(serve_for_module.folder / "f.tsv", flights(3))
    context = make_certificate(serve_for_module.folder)
    listeners = WEBSOCKET + firehose_settings("f") + grpc_client.GRPC
    reader = user("s3cret", "grants.f = {}").replace("s3cret]", "reader]")
    server = serve_for_module(listeners + FEED + reader)
    server.context = context
    return server


def over_websocket(server, key):
    with websocket(server, "f", key=key) as connection:
        list(lines_of(connection))


def over_firehose(server, key):
    with Firehose(server, server.context, f"range 1000 1002 username u password {key}") as client:
        list(client)


def over_grpc(server, key):
    with grpc_client.calling(server, "f", key) as call:
        list(grpc_client.lines_of(call))


TRANSPORTS = {
    "http": lambda server, key: server.request(STREAM, key=key),
    "websocket": over_websocket,
    "firehose": over_firehose,
    "grpc": over_grpc,
}


def logged(server, event, **wanted):
    def find():
        return [line for line in audit(server, event) if wanted.items() <= line.items()]

    return wait_until(find)[-1]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_streams_and_refusals_say_who_asked(server, transport):
    TRANSPORTS[transport](server, "s3cret")
    TRANSPORTS[transport](server, "wr0ng")
    served = logged(server, "stream", transport=transport, user="reader")
    refused = logged(server, "refusal", transport=transport, code="unauthorized")
    assert served["client"] == refused["client"] == "127.0.0.1"
    assert served["request_id"] != refused["request_id"]
    assert "s3cret" not in server.log.read_text() and "wr0ng" not in server.log.read_text()


def test_an_answer_bears_the_id_of_its_line(server):
    def line_of(event, **query):
        headers = {"X-Forwarded-For": '"forged", 192.0.2.7'}
        answer = server.request(STREAM, key="s3cret", headers=headers, **query)
        return logged(server, event, request_id=answer.headers["X-Request-Id"])

    assert line_of("stream")["forwarded_for"] == '"forged", 192.0.2.7'
    refusal = line_of("refusal", limit="x")
    assert [refusal[name] for name in ("user", "dataset", "route", "code")] == [
        "reader",
        "f",
        "/v1/datasets/{name}/stream",
        "bad_query",
    ]


@pytest.mark.parametrize(
    "path", [f"{STREAM}&key=s3cret", "/v1/datasets/s3cret", f"{STREAM}?s3cret"]
)
def test_a_misplaced_key_is_not_logged(server, path):
    answer = server.request(path, key="s3cret")
    logged(server, "refusal", request_id=answer.headers["X-Request-Id"])
    assert "s3cret" not in server.log.read_text()


def test_what_never_becomes_a_request_is_logged(server):
    read_to_end(connect(server, b"hello\r\n\r\n"))
    logged(server, "refusal", transport="http", code="bad_request")
    for transport in ("websocket", "firehose"):
        with socket.create_connection(("127.0.0.1", server.ports[transport]), 30) as connection:
            connection.sendall(b"hello there\r\n\r\n")
            logged(server, "refusal", transport=transport, code="bad_request")


def test_a_flood_is_counted_and_hides_no_other_code(caplog, monkeypatch):
    caplog.set_level("INFO", "streamapi.audit")
    log, requester = RefusalLog(), Requester("http", "192.0.2.7")
    for code in ["not_found"] * 5000 + ["unauthorized"]:
        log.add(requester, StreamError(code, ""))
    assert len(caplog.messages) == 21 and "unauthorized" in caplog.messages[-1]
    later = time.monotonic() + 11
    monkeypatch.setattr(time, "monotonic", lambda: later)
    log.tick()
    assert caplog.messages[-1].endswith('"code":"not_found","count":4980}')
    log.add(requester, StreamError("not_found", ""))
    assert len(caplog.messages) == 23
