"""The client against servers and proxies that misbehave."""

import math
import shutil
import socket
import ssl
import subprocess
import zlib

import pytest

from streamapi.client import backoff
from streamapi.errors import ConfigError, StreamError
from tests.client.scripted import Scripted, control, lines, reply

try:
    from compression import zstd
except ImportError:
    from backports import zstd

START, END = control("start", "0"), control("end", "9")


def record(n):
    return {"n": n, "_cursor": str(n)}


def test_a_reconnect_asks_for_exactly_the_rest(Client):
    first = reply(control("start", "0", since=100.5, until=200), record(1), b'{"n":2,"_cur')
    second = reply(control("start", "1"), record(2), record(3))
    with Scripted(first, second) as server, Client(server.url) as client:
        stream = client.stream("d", cursor="now", since="-5m", until="-1m", limit=3, where=None)
        assert stream.cursor == "0"
        assert [(r, stream.cursor) for r in stream] == [({"n": n}, str(n)) for n in (1, 2, 3)]
    assert [request.query for request in server.requests[1:]] == [
        {"cursor": "1", "since": 100.5, "until": 200, "limit": 2, "cursors": True}
    ]


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_all_that_was_flushed_is_handed_out_without_waiting_for_more(Client, encoding):
    if encoding == "zstd" and not isinstance(Client, type):
        encoding = "gzip"  # all that AsyncClient asks for
    # Many reads' worth of records from one small packet.
    text = lines(START, *[{"pad": "x" * 1000, "_cursor": "1"}] * 2000)
    if encoding == "gzip":
        packer = zlib.compressobj(wbits=31)
        body = packer.compress(text) + packer.flush(zlib.Z_SYNC_FLUSH)
    else:
        body = zstd.ZstdCompressor().compress(text, zstd.ZstdCompressor.FLUSH_BLOCK)
    answer = reply(body, headers={"Content-Encoding": encoding}, hang=True)
    with Scripted(answer) as server, Client(server.url, timeout=2, retry_for=0) as client:
        stream = client.stream("d", heartbeat=1)
        assert [next(stream) for _ in range(2000)] == [{"pad": "x" * 1000}] * 2000
    assert encoding in server.requests[0].headers["Accept-Encoding"]


def test_lines_end_at_a_newline_only_and_any_json_number_is_read(Client):
    body = '{"a":"x\u2028y\x85z","__stream":1,"big":1e999,"_cursor":"1"}\n'.encode()
    with Scripted(reply(START, body, END)) as server, Client(server.url) as client:
        assert list(client.stream("d")) == [{"a": "x\u2028y\x85z", "__stream": 1, "big": math.inf}]


def test_a_server_that_always_fails_at_one_place_is_given_up_on(Client):
    fault = control("error", "0", code="unavailable", detail="disk away", retry=True)
    with Scripted(reply(START, control("checkpoint", "0"), fault)) as server:
        stream = Client(server.url, retry_for=0.3).stream("d")
        with pytest.raises(StreamError, match=r"disk away \(gave up") as caught:
            list(stream)
    assert caught.value.cursor == "0"
    assert 2 <= len(server.requests) <= 6


def test_progress_and_heartbeats_renew_the_patience(Client):
    moving = [reply(control("start", str(n)), record(n + 1)) for n in range(4)]
    idle = [reply(control("start", "4"), control("checkpoint", "4", live=True))] * 4
    with Scripted(*moving, *idle, reply(control("start", "4"), END)) as server:
        assert len(list(Client(server.url, retry_for=0.01).stream("d"))) == 4


def test_a_final_error_is_not_retried_and_never_looks_like_the_end(Client):
    fault = control("error", "1", code="bad_file", detail="bad CRC", retry=False)
    with Scripted(reply(START, record(1), fault), reply(control("start", "1"), fault)) as server:
        stream = Client(server.url).stream("d")
        assert next(stream) == {"n": 1}
        for attempts in (1, 2):
            with pytest.raises(StreamError, match="bad CRC") as caught:
                next(stream)
            assert (caught.value.code, caught.value.cursor) == ("bad_file", "1")
            assert len(server.requests) == attempts


def test_retry_after_is_honoured(Client, monkeypatch):
    waits = []
    delay_after = backoff.Backoff.delay_after
    monkeypatch.setattr(
        backoff.Backoff, "delay_after", lambda *given: waits.append(delay_after(*given)) or 0
    )
    busy = reply({"code": "user_stream_limit", "detail": "full"}, status=429)
    busy.headers["Retry-After"] = "7"
    with Scripted(busy, reply(b"<html>", status=502), reply({"datasets": []}), busy) as server:
        assert Client(server.url).datasets() == []
        assert waits[0] >= 7 > 2 * backoff.FIRST_DELAY >= waits[1]
        with pytest.raises(StreamError, match="asked to wait 7 s") as caught:
            Client(server.url, retry_for=5).datasets()
    assert (caught.value.code, caught.value.status) == ("user_stream_limit", 429)


def test_publish_retries_under_one_idempotency_key(Client):
    done = {"records": 2, "repeated": True}
    with Scripted(reply(status=504), reply(done)) as server, Client(server.url) as client:
        assert client.publish("d", ({"n": n} for n in (1, 2))) == done
        client.publish("d", [{"n": 3}])
    first, again, other = server.requests
    assert first.body == again.body == b'{"n":1}\n{"n":2}\n'
    assert first.headers["Idempotency-Key"] == again.headers["Idempotency-Key"]
    assert first.headers["Idempotency-Key"] != other.headers["Idempotency-Key"]


def test_the_key_follows_no_redirect(Client):
    with (
        Scripted(reply(START, END)) as other,
        Scripted(reply(status=307, headers={"Location": other.url})) as server,
        pytest.raises(StreamError, match="redirects to"),
    ):
        Client(server.url, key="secret\n").stream("d")
    assert [r.headers["Authorization"] for r in server.requests] == ["Bearer secret"]
    assert other.requests == []


@pytest.mark.parametrize("body", [b"<html>\n", b"[]\n", lines(START, b"<html>\n")])
def test_another_kind_of_server_is_named_as_such(Client, body):
    with Scripted(reply(body)) as server, Client(server.url) as client:
        for call in (client.datasets, lambda: list(client.stream("d"))):
            with pytest.raises(StreamError, match="is the URL right"):
                call()
    assert len(server.requests) == 2


def test_a_closed_port_gives_a_plain_message(Client):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{unused.getsockname()[1]}", retry_for=0.1)
        with pytest.raises(StreamError, match=r"failed: Connection refused \(gave up"):
            client.stream("d")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_is_final(Client, tmp_path):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
    command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with Scripted(reply(START, record(1), END), tls=tls) as server:
        with pytest.raises(StreamError, match="not trusted: self") as caught:
            Client(server.url).stream("d")
        assert not caught.value.retry
        assert list(Client(server.url, ca_certs=tmp_path / "cert").stream("d")) == [{"n": 1}]


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("127.0.0.1:8080", None),
        ("http://127.0.0.1:secret", None),
        ("http://me:secret@127.0.0.1", None),
        ("http://127.0.0.1?key=secret", None),
        ("http://127.0.0.1", "secret\nmore"),
    ],
)
def test_a_bad_url_or_key_is_refused_without_being_quoted(Client, url, key):
    with pytest.raises(ConfigError) as caught:
        Client(url, key)
    assert "secret" not in str(caught.value)


def test_what_cannot_be_sent_is_refused_by_name(Client):
    with Scripted(reply()) as server, Client(server.url) as client:
        for query in ({"format": "sse"}, {"limit": -1}, {"heartbeat": "x"}, {"where": object()}):
            with pytest.raises(StreamError) as caught:
                client.stream("d", **query)
            assert caught.value.code == "bad_query"
        for records in ([{}, "text"], [{}, {"a": object()}]):
            with pytest.raises(StreamError, match="record 2"):
                client.publish("d", records)
    assert server.requests == []
