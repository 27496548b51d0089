"""What is particular to WebSocket. test_parity.py holds its records to those of HTTP."""

import contextlib
import itertools
import json
import signal
import socket
from pathlib import Path
from unittest import mock

import pytest
from websockets.exceptions import InvalidStatus
from websockets.extensions.permessage_deflate import ClientPerMessageDeflateFactory

from streamapi.server.compression import DEFLATE_STATE_BYTES
from tests.server.site import FEED, append, audit, flights, metric, read_to_end, write_large_feed
from tests.support.server import user, wait_until
from tests.support.sockets import WEBSOCKET, lines_of, messages_of, websocket

HANDSHAKE = (
    "GET /v1/datasets/{}/stream HTTP/1.1\r\nHost: {}\r\nUpgrade: websocket\r\n"
    "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


@pytest.fixture(scope="module")
def server(serve_for_module):
    folder = serve_for_module.folder
    append(folder / "f.tsv", flights(10))
    write_large_feed(folder / "large.tsv")
    (folder / "broken.tsv").write_text("a\t1\nodd\n")
    return serve_for_module(
        '[server]\ncors_origins = "https://friend.example"\n'
        "limits = { request_seconds = 1, query_bytes = 100000 }\n"
        + WEBSOCKET
        + FEED
        + '[datasets.large]\nkind = "feed"\npath = "large.tsv"\nindex = false\n'
        + '[datasets.broken]\nkind = "feed"\npath = "broken.tsv"\n'
    )


def raw(server, text):
    connection = socket.create_connection(("127.0.0.1", server.ports["websocket"]), timeout=30)
    connection.sendall(text.encode())
    return connection


def caught_up(connection):
    lines = lines_of(connection)
    next(line for line in lines if line.get("live"))
    return lines


def has_no_streams(server):
    return metric(server, "streamapi_open_streams") == 0


@pytest.mark.parametrize("compression", ["deflate", None])
def test_a_client_with_default_limits_reads_large_batches(server, compression):
    with websocket(server, "large", {"compression": compression}, limit=3000) as connection:
        numbers = [line["n"] for line in lines_of(connection) if "n" in line]
    assert numbers == list(map(str, range(3000)))
    assert connection.close_code == 1000


@pytest.mark.parametrize(
    "offer", [{"server_max_window_bits": 9}, {"server_no_context_takeover": True}], ids=str
)
def test_compression_keeps_to_what_the_client_offers(server, offer):
    options = {"extensions": [ClientPerMessageDeflateFactory(**offer)]}
    with websocket(server, "large", options, limit=300) as connection:
        assert connection.protocol.extensions
        records = [line for line in lines_of(connection) if "n" in line]
    assert records == server.records("large", limit=300)


def test_a_follower_gets_new_records_and_pongs_and_may_close(server, serve_for_module):
    with websocket(server, "f", follow="true") as connection:
        lines = caught_up(connection)
        connection.send("anything else is ignored")
        assert connection.ping().wait(30)
        append(serve_for_module.folder / "f.tsv", flights(1, 10))
        assert next(line for line in lines if "n" in line) == flights(1, 10)[0]
    assert connection.close_code == 1000
    wait_until(lambda: has_no_streams(server))


def test_a_paced_replay_answers_pings(server):
    with websocket(server, "f", speed=0.05) as connection:
        assert connection.ping().wait(15)


def test_a_ping_after_the_last_write_loses_nothing(server):
    with websocket(server, "large", {"compression": None, "max_queue": 1}, limit=200) as connection:
        wait_until(lambda: any(line["query"] == {"limit": 200} for line in audit(server)))
        count = 0
        for line in lines_of(connection):
            count += "n" in line
            if count < 50:
                connection.ping()
    assert (count, line["_stream"]) == (200, "end")


@pytest.mark.parametrize(
    ("dataset", "query", "code", "close_code"),
    [
        ("nope", {}, "not_found", 4404),
        ("f/records/x", {}, "not_found", 4404),
        ("f", {"limt": 1}, "bad_query", 4400),
        ("f", {"cursor": "x"}, "bad_cursor", 4400),
        ("f", {"where": "a = " + "x" * 100_000}, "too_large", 4413),
    ],
)
def test_a_refusal_is_a_message_that_a_page_can_read(server, dataset, query, code, close_code):
    with websocket(server, dataset, **query) as connection:
        (error,) = lines_of(connection)
    assert (error["_stream"], error["code"]) == ("error", code)
    assert (connection.close_code, connection.close_reason) == (close_code, code)


def test_a_query_may_be_as_long_as_over_http(server):
    with websocket(server, "f", where=f"n in (3, {'x' * 90_000})") as connection:
        assert [line["n"] for line in lines_of(connection) if "n" in line] == ["3"]


def test_without_control_records_the_close_code_tells_of_a_fault(server):
    with websocket(server, "broken", control="false") as connection:
        assert list(messages_of(connection)) == ['{"a":"1"}\n']
    assert (connection.close_code, connection.close_reason) == (4500, "malformed_line")


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1"])
def test_a_foreign_page_is_refused(server, origin):
    with pytest.raises(InvalidStatus, match="403"), websocket(server, "f", {"origin": origin}):
        pass


def test_a_page_among_cors_origins_is_served(server):
    with websocket(server, "f", {"origin": "https://friend.example"}, limit=1) as connection:
        assert list(lines_of(connection))[-1]["records"] == 1


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (HANDSHAKE.format("f", "rebound.example"), b"403"),
        (HANDSHAKE.format("f", "localhost\r\nHost: rebound.example"), b"403"),
        ("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", b"426"),
        (f"GET / HTTP/1.1\r\nCookie: {'x' * 10_000}\r\n\r\n", b"431"),
        ("hello\r\n\r\n", b"400"),
        ("GET /" + "x" * 200_000, b"413"),
        ("GET / HTTP/1.1\r\n", b"400"),
    ],
    ids=["host", "two hosts", "no upgrade", "header", "no HTTP", "long", "unfinished"],
)
def test_what_is_no_good_handshake_gets_a_status(server, text, status):
    assert read_to_end(raw(server, text)).split()[1] == status


def test_a_head_that_does_not_parse_is_hung_up_on(server):
    assert read_to_end(raw(server, "GET / HTTP/1.1\r\nno colon\r\n\r\n")) == b""


@pytest.mark.memory
def test_stalled_readers_hold_back_their_streams(server):
    def resident():
        return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) * 4096

    def has_stalled():
        sent.append(metric(server, "streamapi_bytes_total"))
        return len(set(sent[-10:])) == 1 and sent[-1] > sent[0]

    before, sent = resident(), [metric(server, "streamapi_bytes_total")]
    readers = [raw(server, HANDSHAKE.format("large", "localhost")) for _ in range(4)]
    assert all(reader.recv(12) == b"HTTP/1.1 101" for reader in readers)
    wait_until(has_stalled)
    whole = 4 * 30_000_000
    assert sent[-1] - sent[0] < whole / 3
    assert resident() - before < whole * 2 / 3
    for reader in readers:
        reader.close()
    wait_until(lambda: has_no_streams(server))


def test_keys_limits_revocation_and_audit(serve, tmp_path):
    append(tmp_path / "f.tsv", flights(3))
    other = WEBSOCKET + FEED + user("other")
    server = serve(
        other + user("s3cret", "max_streams = 1\ngrants.f = {}").replace("s3cret]", "u]")
    )

    def refusal(**query):
        with websocket(server, "f", **query) as connection:
            assert "_stream" in json.loads(connection.recv(30))
            assert not list(itertools.islice(messages_of(connection), 1))
        return connection.close_code

    assert (refusal(), refusal(key="wr0ng"), refusal(key="other")) == (4401, 4401, 4404)
    header = {"additional_headers": {"Authorization": "Bearer s3cret"}}
    with websocket(server, "f", header, follow="true") as connection:
        lines = caught_up(connection)
        assert refusal(key="s3cret") == 4429
        (tmp_path / "config0.toml").write_text(other)
        server.process.send_signal(signal.SIGHUP)
        assert list(lines)[-1]["code"] == "unauthorized"
    assert connection.close_code == 4401
    (line,) = wait_until(lambda: audit(server))
    assert (line["user"], line["records"], line["ended"]) == ("u", 3, "unauthorized")
    assert "s3cret" not in server.log.read_text() and "wr0ng" not in server.log.read_text()


def test_messages_go_uncompressed_once_compressors_would_crowd_the_memory(serve, tmp_path):
    append(tmp_path / "f.tsv", flights(3))
    server = serve(f"[server.limits]\nbuffer_bytes = {2 << 20}\n{WEBSOCKET}{FEED}")
    room = (1 << 20) // DEFLATE_STATE_BYTES
    with contextlib.ExitStack() as stack:
        followers = []
        for _ in range(room + 2):
            connection = stack.enter_context(websocket(server, "f", follow="true", cursor="now"))
            [deflate] = connection.protocol.extensions
            followers.append((caught_up(connection), deflate, deflate.decoder))
        for _, deflate, decoder in followers:
            deflate.decoder = mock.Mock(wraps=decoder, unconsumed_tail=b"")
        append(tmp_path / "f.tsv", flights(1, 3))
        for lines, _, _ in followers:
            assert next(line for line in lines if "_stream" not in line) == flights(1, 3)[0]
        inflated = [deflate.decoder.decompress.called for _, deflate, _ in followers]
    assert inflated == [True] * room + [False] * 2
