"""The public names that only a running server shows: its documents' keys, and its metrics."""

import json
import signal
import socket
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from streamapi.query.params import MEASURES
from tests.compatibility.declared import Name
from tests.server.site import audit
from tests.support.server import user, wait_until

_CONFIG = """
[server]
store = "state.db"
token_secret = "this is not a secret"

[datasets.feed]
kind = "feed"
path = "feed.tsv"
live = true
time = "t"
key = "id"
topic = "{id}"
types = { t = "integer" }
sources = ["a"]

[datasets.genomes]
kind = "vcf"
path = "genomes.vcf"

[users.anonymous]
metrics = true
grants = { feed = { sources = ["a"], publish = true }, genomes = {} }

[plans.trial]
requests_per_minute = 600
monthly_bytes = 1_000_000
grants.genomes = {}
""" + user("boss", 'admin = true\ngrants.genomes.hide = ["info.MISSPELT"]')
_FEED = f"t\t1\tid\t{'x' * 300}\tpedigree\ta\nodd\nt\t2\tid\ty\tpedigree\tb\n"
_VCF = """##fileformat=VCFv4.2
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tS
1\t1\t.\tA\tC\t.\t.\t.\tGT\t0/1
"""
_FEED_PATH = "/v1/datasets/feed"
# What lies in these is named by the data or by the query.
_OPAQUE = {"records", "types", "query", "info", "calls", "settings", "grants"}


def _keys(document, page, value, path=""):
    for each in value if isinstance(value, list) else ():
        yield from _keys(document, page, each, path)
    for key, inner in value.items() if isinstance(value, dict) else ():
        if path.removesuffix(".") in MEASURES:
            yield from _keys(document, page, inner, f"{path}*.")
            continue
        yield Name(f"key {document}: {path}{key}", page, key)
        if key not in _OPAQUE:
            yield from _keys(document, page, inner, f"{path}{key}.")


def _control_records(server):
    lines = server.lines("feed", since=0, until=9) + server.lines("genomes", limit=0)
    follower = server.request(f"{_FEED_PATH}/stream", follow="true", lazy=True)
    for line in map(json.loads, _lines(follower)):
        lines.append(line)
        if line.get("live"):
            server.process.send_signal(signal.SIGTERM)
        if line.get("_stream") == "error":
            break
    for line in lines:
        if kind := line.get("_stream"):
            yield from _keys(f"{kind} record", "streams.md", line)
        if reason := line.get("reason"):
            yield Name(f"key end record: reason = {reason}", "streams.md", reason)


def _lines(response):
    for chunk in response.read_chunked():
        yield from chunk.splitlines()


def _documents(server):
    def answer(path, **options):
        return server.request(path, **options).json()

    measures = dict.fromkeys(MEASURES, "t,id") | {"versus": "t = 2"}
    published = answer(f"{_FEED_PATH}/publish", method="POST", body='{"t":3,"pedigree":"a"}')
    yield from _keys("publish", "serving.md", published)
    yield from _keys("health", "queries.md", answer("/healthz"))
    yield from _keys("datasets", "queries.md", answer("/v1/datasets"))
    yield from _keys("dataset", "queries.md", [answer(_FEED_PATH), answer("/v1/datasets/genomes")])
    yield from _keys("page", "queries.md", answer(f"{_FEED_PATH}/records"))
    yield from _keys("summary", "queries.md", answer(f"{_FEED_PATH}/summary", **measures))
    yield from _keys("problem", "streams.md", answer("/v1/datasets/absent"))
    yield from _keys("variant", "variants.md", server.records("genomes"))
    [cursor] = server.records("feed", cursors="true", fields="t", limit=1)[0].keys() - {"t"}
    yield Name(f"key record: {cursor}", "queries.md", cursor)


def _accounts(server):
    def answer(method, path, body=None, key="boss"):
        reply = server.request(path, method=method, key=key, body=body and json.dumps(body))
        assert reply.status < 300, reply.data
        return reply.data and reply.json()

    acme, page = "/v1/admin/users/acme", "customers.md"
    misspelt = {"sources": ["a"], "hide": ["idd"]}  # It draws a warning.
    stored = answer("PUT", acme, {"plan": "trial", "grants": {"feed": misspelt}})
    made = answer("POST", f"{acme}/keys")
    server.records("genomes", key=made["key"], headers={"X-Forwarded-For": "192.0.2.7"})
    wait_until(lambda: answer("GET", "/v1/admin/usage")["usage"])
    terms = {"ttl": 60, "dataset": "genomes"}
    yield from _keys("stored user", page, [stored, answer("GET", acme)])
    yield from _keys("stored users", page, answer("GET", "/v1/admin/users"))
    yield from _keys("new key", page, made)
    yield from _keys("token", page, answer("POST", "/v1/tokens", terms, made["key"]))
    yield from _keys("usage", page, answer("GET", "/v1/usage", key=made["key"]))
    yield from _keys("everybody's usage", page, answer("GET", "/v1/admin/usage"))
    yield from _keys("reload", page, answer("POST", "/v1/admin/reload"))
    yield from _keys("readiness", "operations.md", answer("GET", "/readyz", key=None))
    answer("DELETE", f"{acme}/keys/{made['id']}")
    assert server.request("/v1/datasets", key=made["key"]).status == 401
    answer("DELETE", acme)


def _log_lines(server):
    def lines():
        text = server.log.read_text()
        return "delete_user" in text and [json.loads(n) for n in text.splitlines() if n[0] == "{"]

    for line in wait_until(lines):
        document = "audit line" if line["event"] == "stream" else f"{line['event']} line"
        if samples := line.pop("samples", None):
            yield from _keys(document, "cohorts.md", {"samples": samples})
        yield from _keys(document, "operations.md", line)
        for key in line.keys() & {"event", "action"}:
            yield Name(f"key {document}: {key} = {line[key]}", "operations.md", line[key])


def _metrics(server):
    for family in text_string_to_metric_families(server.request("/metrics").data.decode()):
        for sample in family.samples:
            line = f"metric {sample.name}{{{', '.join(sorted(sample.labels))}}} {family.type}"
            yield Name(line, "operations.md", sample.name, has_row=True)


def _troubles(serve):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        issuer = f"http://127.0.0.1:{closed.getsockname()[1]}"
        server = serve(f'{_CONFIG}[server.jwt]\nissuer = "{issuer}"\naudience = "a"')
        Path(server.arguments[1]).write_text("broken")
        server.request("/v1/admin/reload", method="POST", key="boss")
        wait_until(lambda: "provider" in server.request("/readyz").json())
        yield from _keys("readiness", "operations.md", server.request("/readyz").json())
        for _ in range(25):
            server.request("/v1/datasets", key="wrong")
        server.stop()
    [line] = audit(server, "refusals_omitted")
    yield from _keys("refusals_omitted line", "operations.md", line)


def observed_names(serve):
    (serve.folder / "feed.tsv").write_text(_FEED)
    (serve.folder / "genomes.vcf").write_text(_VCF)
    server = serve(_CONFIG)
    # The last of these stops the server.
    areas = _documents, _accounts, _log_lines, _metrics, _control_records
    return [name for area in areas for name in area(server)] + [*_troubles(serve)]
