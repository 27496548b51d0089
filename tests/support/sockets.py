"""These helpers make clients of the WebSocket and Firehose listeners, and a certificate."""

import json
import socket
import ssl
import subprocess
import zlib
from urllib.parse import urlencode

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.json_texts import strict_json

TLS = 'tls_cert = "cert.pem"\ntls_key = "key.pem"\n'
WEBSOCKET = "[server.websocket]\nport = 0\n"


def firehose_settings(dataset):
    return f'[server.firehose]\nport = 0\ndataset = "{dataset}"\n{TLS}'


def make_certificate(folder):
    """Writes what TLS names, and gives a context that trusts it."""
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    command = ["openssl", "req", "-x509", *key, *subject, "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return ssl.create_default_context(cafile=folder / "cert.pem")


def websocket(server, dataset, options=None, **query):
    """`options` are for the client library, whose defaults stand otherwise."""
    options = options or {}
    url = f"{'wss' if 'ssl' in options else 'ws'}://127.0.0.1:{server.ports['websocket']}"
    target = f"/v1/datasets/{dataset}/stream?{urlencode(query, doseq=True)}"
    return connect(url + target, proxy=None, open_timeout=60, **options)


def messages_of(connection):
    """Yields every message up to the close, whatever its code."""
    try:
        while True:
            yield connection.recv(60)
    except ConnectionClosed:
        return


def lines_of(connection):
    for message in messages_of(connection):
        assert message.endswith("\n")
        yield from map(json.loads, message.split("\n")[:-1])


class Firehose:
    """Iterates over messages, and fails on anything that FlightAware's own client would."""

    def __init__(self, server, context, command, end="\n"):
        plain = socket.create_connection(("127.0.0.1", server.ports["firehose"]), timeout=60)
        self.socket = context.wrap_socket(plain, server_hostname="127.0.0.1")
        self.socket.sendall((command + end).encode())
        bits = {"gzip": 31, "compress": 15, "deflate": -15}
        asked = [bits[name] for name in bits if f"compression {name}" in command]
        self.zlib = zlib.decompressobj(asked[0]) if asked else None
        self._messages = self._read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def __iter__(self):
        return self._messages

    def take(self, count):
        return [next(self._messages) for _ in range(count)]

    def _read(self):
        rest = b""
        while data := self.socket.recv(1 << 16):
            if self.zlib:
                data = self.zlib.decompress(data)
                assert not self.zlib.unused_data, "a second compressed stream"
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                assert len(line) < 1 << 16
                message = strict_json(line)
                if message["type"] != "error":
                    assert str(int(message["pitr"])) == message["pitr"]
                yield message
        assert not rest, "the last line was cut"
