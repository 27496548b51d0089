"""Requests that the RFCs allow, though few clients send them."""

import os
import socket

import pytest

from tests.server.site import FEED, STREAM, append, connect, flights, read_to_end
from tests.support.sockets import WEBSOCKET

UPGRADE = (
    "Upgrade: WebSocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)
PUBLISH = (
    "POST /v1/datasets/f/publish HTTP/{}\r\nHost: localhost\r\nContent-Length: 9\r\n{}\r\n\r\n"
)


@pytest.fixture(scope="module")
def server(serve_for_module):
    folder = serve_for_module.folder
    append(folder / "f.tsv", flights(3))
    append(folder / "shrinking.tsv", flights(3))
    (folder / "broken.tsv").write_text("a\t1\nodd\n")
    return serve_for_module(
        '[server]\ncors_origins = "https://igv.example"\nlimits.request_seconds = 100\n'
        + WEBSOCKET
        + FEED
        + '[datasets.broken]\nkind = "feed"\npath = "broken.tsv"\n'
        + '[datasets.shrinking]\nkind = "feed"\npath = "shrinking.tsv"\nlive = true\n'
    )


def ask(server, target, headers="Connection: close\r\n", host="localhost"):
    head = f"GET {target} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n"
    return read_to_end(connect(server, head.encode()))


@pytest.mark.parametrize(
    ("target", "host", "status"),
    [
        (f"http://localhost:1{STREAM}?limit=1", "localhost", b"200"),
        ("HTTP://LOCALHOST", "localhost", b"200"),
        ("http://[::1]?x", "localhost", b"200"),
        ("http://localhost/healthz", "ignored.example", b"200"),
        ("http://rebound.example/healthz", "localhost", b"403"),
        ("http://localhost@rebound.example/healthz", "localhost", b"400"),
        ("ftp://localhost/healthz", "localhost", b"400"),
    ],
)
def test_a_target_in_absolute_form_overrules_host(server, target, host, status):
    assert ask(server, target, host=host).split()[1] == status


def test_a_websocket_handshake_may_be_in_absolute_form(server):
    with socket.create_connection(("127.0.0.1", server.ports["websocket"]), 30) as connection:
        head = f"GET http://localhost{STREAM} HTTP/1.1\r\nHost: ignored.example\r\n{UPGRADE}\r\n"
        connection.sendall(head.encode())
        assert b'"_stream":"end"' in read_to_end(connection)


@pytest.mark.parametrize("value", ["Close", "TE, CLOSE", "keep-alive\r\nconnection: close"])
def test_close_is_a_token_in_any_case(server, value):
    assert b"\r\nConnection: close\r\n" in ask(server, "/healthz", f"Connection: {value}\r\n")


def test_keep_alive_is_a_token_in_any_case(server):
    head = b"GET /healthz HTTP/1.0\r\n%b\r\n"
    both = head % b"Connection: keep-alive\r\n" + head % b""
    assert read_to_end(connect(server, both)).count(b" 200 OK") == 2


def test_a_range_unit_is_a_token_in_any_case(server):
    assert server.request(STREAM, headers={"Range": "Bytes=0-"}).status == 200


def test_continue_is_a_token_in_any_case_from_http_1_1_on(server):
    with connect(server, PUBLISH.format("1.1", "Expect: 100-Continue").encode()) as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    whole = PUBLISH.format("1.0", "Expect: 100-continue") + '{"a":"1"}'
    assert read_to_end(connect(server, whole.encode())).startswith(b"HTTP/1.1 200")


def test_a_websocket_handshake_is_told_where_to_go(server):
    answer = ask(server, STREAM, UPGRADE + "Connection: close\r\n")
    assert answer.split()[1] == b"400"
    assert b"its port is %d" % server.ports["websocket"] in answer
    assert server.request(STREAM, headers={"Upgrade": "h2c"}).status == 200


def test_a_page_that_may_call_may_send_any_header(server):
    asked = "authorization,cache-control,pragma,range"
    headers = {"Origin": "https://igv.example", "Access-Control-Request-Headers": asked}
    for path in ("/htsget/variants/g", STREAM):
        answer = server.request(path, method="OPTIONS", headers=headers).headers
        assert answer["Access-Control-Allow-Headers"] == asked
    headers["Origin"] = "https://other.example"
    answer = server.request(STREAM, method="OPTIONS", headers=headers).headers
    assert "Access-Control-Allow-Origin" not in answer


def http_1_0(server, dataset, query):
    return connect(server, f"GET /v1/datasets/{dataset}/stream?{query} HTTP/1.0\r\n\r\n".encode())


def read_until(connection, text):
    seen = b""
    while text not in seen:
        more = connection.recv(1 << 16)
        assert more
        seen += more


@pytest.mark.parametrize(
    ("query", "last_words"), [("control=false", b'{"a":"1"}'), ("on_error=abort", b"malformed")]
)
def test_http_1_0_gets_what_there_is_and_then_a_reset(server, query, last_words):
    connection = http_1_0(server, "broken", query)
    read_until(connection, last_words)
    with pytest.raises(ConnectionResetError):
        read_to_end(connection)


def test_a_follower_over_http_1_0_is_reset_when_its_file_is_truncated(server, serve_for_module):
    connection = http_1_0(server, "shrinking", "control=false&follow=true")
    read_until(connection, b'"n":"2"')
    os.truncate(serve_for_module.folder / "shrinking.tsv", 40)
    with pytest.raises(ConnectionResetError):
        read_to_end(connection)


def test_a_whole_body_over_http_1_0_ends_with_a_close(server, serve_for_module):
    assert read_to_end(http_1_0(server, "f", "control=false&limit=3")).endswith(b'"n":"2"}\n')
    follower = http_1_0(server, "f", "cursor=now&follow=true&limit=1")
    read_until(follower, b'"live":true')
    append(serve_for_module.folder / "f.tsv", flights(1))
    assert b'"reason":"limit"' in read_to_end(follower)
