"""Records what a release's clients and server say to each other, in conversations/VERSION.json.

Run `python -m tests.compatibility.conversations` with that release installed. This module uses
only what is public, so any release will do.
"""

import base64
import json
import shutil
import tempfile
import threading
import warnings
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version
from pathlib import Path

from click.testing import CliRunner
from urllib3.exceptions import ProtocolError

import streamapi
from streamapi.cli import main
from tests.support.server import Server, user

FOLDER = Path(__file__).with_name("conversations")
KEY = "acme"
_DATA = Path(__file__).with_name("stored") / "0.1.0"
_CONFIG = """
[datasets]
feed = { kind = "feed", path = "plain.tsv", time = "t", types = { n = "integer" }, live = true }
flawed = { kind = "feed", path = "flawed.tsv" }
table = { kind = "table", path = "table.tsv" }
variants = { kind = "vcf", path = "variants.vcf" }
inbox = { kind = "feed", path = "inbox/*.tsv", live = true }
""" + user(KEY, "grants = { feed={}, flawed={}, table={}, variants={}, inbox={ publish=true } }")
_ASKED = "Authorization", "Content-Type", "Idempotency-Key"
_CUT = "cut "


def _stream(name, **query):
    return lambda client, url: list(client.stream(name, **query))


def _get(path):
    def download(client, url):
        command = ["get", f"{url}/v1/datasets/{path}"]
        result = CliRunner().invoke(main, command, env={"STREAMAPI_KEY": KEY})
        return {"status": result.exit_code, "output": result.stdout}

    return download


# Where a name starts with "cut", the first reply breaks off after its third line.
CALLS = {
    "datasets": lambda client, url: client.datasets(),
    "dataset": lambda client, url: client.dataset("variants"),
    "table": _stream("table", where="n > 3", fields=["name"]),
    "ga4gh": _stream("variants", format="ga4gh", limit=1),
    "warning": _stream("flawed"),
    "error in a stream": _stream("flawed", on_error="abort"),
    "wrong query": _stream("feed", where="n ="),
    "absent dataset": _stream("absent"),
    "cut feed": _stream("feed", since=1700000020, limit=3),
    "cut follower": _stream("feed", follow=True, limit=4),
    "cut variants": _stream("variants", samples=["B"], region="1:2-5"),
    "arrow": lambda client, url: client.stream("table").to_arrow().to_pylist(),
    "summary": lambda client, url: client.summary("feed", distinct="n", top="n"),
    "publish": lambda client, url: [client.publish("inbox", [{"n": 1}], "once") for _ in "12"],
    "get of a feed": _get("feed/stream?where=n>2"),
    "cut get of VCF": _get("variants/stream?format=vcf&limit=3"),
    "get of an absent dataset": _get("absent/stream"),
}


def write_site(folder):
    for name in "plain.tsv", "table.tsv", "variants.vcf":
        shutil.copy(_DATA / name, folder)
    (folder / "flawed.tsv").write_text("n\t1\nodd\nn\t2\n")
    (folder / "inbox").mkdir()
    (folder / "streamapi.toml").write_text(_CONFIG)
    return folder / "streamapi.toml"


def outcome_of(name, url):
    with warnings.catch_warnings(record=True) as caught, streamapi.Client(url, KEY) as client:
        warnings.simplefilter("always", streamapi.StreamWarning)
        try:
            outcome = {"result": CALLS[name](client, url)}
        except streamapi.StreamError as error:
            outcome = {"error": error.code, "status": error.status, "retry": error.retry}
    ours = [each.message for each in caught if each.category is streamapi.StreamWarning]
    return outcome | {"warnings": [warning.code for warning in ours]}


def ask(server, request):
    """Returns the answer's status, media type and body."""
    options = {"method": request["method"], "headers": request["headers"], "lazy": True}
    answer = server.request(request["path"], body=request["body"] or None, **options)
    body = b""
    with suppress(ProtocolError):  # A stream that fails has no last chunk.
        for chunk in answer.stream():
            body += chunk
    return answer.status, answer.headers["Content-Type"], body


def body_of(reply):
    return base64.b64decode(reply["base64"]) if "base64" in reply else reply["text"].encode()


def delivered(reply):
    return b"".join(body_of(reply).splitlines(keepends=True)[: 3 if reply["is_cut"] else None])


class _Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        tap = self.server
        request = {
            "method": self.command,
            "path": self.path,
            "headers": {name: self.headers[name] for name in _ASKED if name in self.headers},
            "body": self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(),
        }
        status, media_type, body = ask(tap.upstream, request)
        reply = {"status": status, "type": media_type}
        reply["is_cut"] = tap.name.startswith(_CUT) and not tap.exchanges
        if "arrow" in media_type:
            reply["base64"] = base64.b64encode(body).decode()
        else:
            reply["text"] = body.decode()
        tap.exchanges.append({"request": request, "reply": reply})
        self.send_response_only(status)
        self.send_header("Content-Type", media_type)
        self.end_headers()
        self.wfile.write(delivered(reply))

    do_POST = do_GET


def _record(server, name):
    with HTTPServer(("127.0.0.1", 0), _Recorder) as tap:
        tap.upstream, tap.name, tap.exchanges = server, name, []
        threading.Thread(target=tap.serve_forever, daemon=True).start()
        outcome = outcome_of(name, f"http://127.0.0.1:{tap.server_port}")
        tap.shutdown()
    return {"name": name, "outcome": outcome, "exchanges": tap.exchanges}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        running = Server(["--config", write_site(Path(scratch))], Path(scratch, "log"))
        try:
            lines = [json.dumps(_record(running, name)) for name in CALLS]
        finally:
            running.kill()
    (FOLDER / f"{version('streamapi')}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
