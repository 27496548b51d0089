"""What each release left with its users, in stored/VERSION, still opens. Never edit those files."""

import gzip
import hashlib
import json
import re
import shutil
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest

from streamapi.accounts import provider
from streamapi.accounts.directory import Directory
from streamapi.config import load_config
from tests.compatibility.declared import settings
from tests.support.needs import needs_program
from tests.support.server import COMMAND
from tests.support.sockets import make_certificate

STORED = Path(__file__).with_name("stored")
FIRST = "0.1.0"

pytestmark = needs_program("openssl")


def site_of(path):
    return str(path.parent.relative_to(STORED))


def cases(name):
    found = [
        pytest.param(site_of(path), case, id=f"{site_of(path)}: {case['name']}")
        for path in sorted(STORED.rglob(name))
        for case in json.loads(path.read_text())
    ]
    return pytest.mark.parametrize(("server", "case"), found, indirect=["server"], scope="module")


@pytest.fixture(scope="module")
def servers(serve_for_module):
    """Each configuration is served from a copy. Kafka's address leads to a silent socket."""
    started = {}
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.MonkeyPatch.context() as patch:
        make_certificate(serve_for_module.folder)
        patch.setenv("SSL_CERT_FILE", str(serve_for_module.folder / "cert.pem"))
        for stored in STORED.rglob("streamapi.toml"):
            site = site_of(stored)
            folder = shutil.copytree(
                stored.parent, serve_for_module.folder / site.replace("/", "-")
            )
            for pem in serve_for_module.folder.glob("*.pem"):
                shutil.copy(pem, folder)
            config = folder / stored.name
            config.write_text(stored.read_text().replace(":9092", f":{silent.getsockname()[1]}"))
            started[site] = serve_for_module(None, "--config", config)
            started[site].folder = folder
        yield started


@pytest.fixture
def server(request, servers):
    return servers[getattr(request, "param", FIRST)]


@cases("cursors.json")
def test_a_stored_request_gives_the_stored_records(server, case):
    assert server.records(case["dataset"], key=case.get("key"), **case["query"]) == case["records"]


@pytest.mark.parametrize("server", ["0.2.0"], indirect=True)
def test_today_s_cursors_are_the_stored_ones(server):
    stored = json.loads((server.folder / "cursors.json").read_text())
    for case in (case for case in stored if "salt" not in case["name"]):
        records = server.records(case["dataset"], cursors="true")
        assert case["query"]["cursor"] in [record["_cursor"] for record in records], case["name"]


def test_a_token_that_a_sign_in_made_still_holds(monkeypatch):
    folder = STORED / "0.2.0" / "accounts"
    stored = json.loads((folder / "sign_in.json").read_text())
    monkeypatch.setattr(provider, "_fetch", lambda url: stored["jwks"])
    directory = Directory(load_config(folder / "streamapi.toml"), None, None)
    directory.provider._refresh()
    identity = directory.identify(stored["token"], may_wait=False)
    grant = identity.user.grants["flights"]
    assert (identity.name, list(dict(grant.bindings)["$airline"])) == ("ann", ["UAL"])
    assert grant.narrowing.where == ("n > 1",)


@cases("event_ids.json")
def test_a_stored_event_id_resumes(server, case):
    path = f"/v1/datasets/{case['dataset']}/stream"
    reply = server.request(path, format="sse", headers={"Last-Event-ID": case["id"]})
    events = map(json.loads, re.findall(r"^data: (.*)", reply.data.decode(), re.M))
    records = [event for event in events if "_stream" not in event]
    assert (reply.status, records) == (case["status"], case["records"])


@cases("ga4gh.json")
def test_a_stored_ga4gh_token_or_id_gives_the_stored_answer(server, case):
    post = {"method": "POST", "body": json.dumps(case["body"])} if case["body"] else {}
    assert server.request(case["path"], **post).json() == case["answer"]


def test_a_killed_download_continues_up_to_its_limit(server):
    output = server.folder / "downloads" / "feed.ndjson"
    state = output.with_name("feed.ndjson.streamapi")
    state.write_text(state.read_text().replace(":8080", f":{server.port}"))
    url = f"{server.url}/v1/datasets/published/stream?limit=4"
    subprocess.run([*COMMAND, "get", url, "-o", output], check=True)
    assert output.read_text() == '{"n":1}\n{"n":2}\n{"n":3}\n{"n":4}\n'


@pytest.mark.parametrize("server", ["0.2.0"], indirect=True)
@pytest.mark.parametrize("name", ["pair.vcf", "pair.vcf.gz", "ticks.csv"])
def test_a_download_continues_only_under_its_stored_terms(server, name):
    output, state = (server.folder / "downloads" / each for each in (name, f"{name}.streamapi"))
    stored = state.read_text().replace("http://127.0.0.1:8080", server.url)
    command = [*COMMAND, "get", json.loads(stored)["query"], "-o", output]
    state.write_text(stored.replace('"header":"', '"header":"0'))
    assert b"terms_changed" in subprocess.run(command, capture_output=True).stderr
    state.write_text(stored)
    subprocess.run(command, check=True)
    text = gzip.decompress(output.read_bytes()) if name.endswith(".gz") else output.read_bytes()
    assert text.splitlines() == (server.folder / name.removesuffix(".gz")).read_bytes().splitlines()


@pytest.mark.parametrize(
    ("server", "dataset"),
    [(FIRST, "published"), *(("0.2.0", name) for name in ("published", "short_write", "drafted"))],
    indirect=["server"],
)
def test_a_published_folder_remembers_its_keys_and_drops_its_torn_batch(server, dataset):
    def publish(key, *numbers):
        body = "".join(f'{{"n":{n}}}\n' for n in numbers)
        path, headers = f"/v1/datasets/{dataset}/publish", {"Idempotency-Key": key}
        return server.request(path, method="POST", headers=headers, body=body).json()

    def numbers():
        return [record["n"] for record in server.records(dataset)]

    assert numbers() == [1, 2, 3, 4, 5]
    assert publish("first", 1, 2, 3) == {"records": 3, "repeated": True}
    assert publish("second", 9)["code"] == "idempotency_key_reused"
    assert publish("torn", 6, 7) == {"records": 2, "repeated": False}
    assert numbers() == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("server", ["0.2.0/accounts"], indirect=True)
def test_a_store_keeps_its_usage_and_its_deletions(server):
    usage = server.request("/v1/admin/usage", key="police", month="2026-01", format="csv")
    assert usage.data.splitlines()[1:] == [b"acme,flights,2026-01-31,2,30,400"]
    assert server.request("/v1/datasets", key="gone").status == 401


def uses(table, path):
    if not path:
        return True
    inner = table.values() if path[0] == "*" else [table[path[0]]] if path[0] in table else []
    return any(uses(each, path[1:]) for each in inner)


def test_every_setting_is_in_a_stored_configuration():
    configs = [tomllib.loads(path.read_text()) for path in STORED.rglob("streamapi.toml")]
    # A plan's grants are of the same class as a user's.
    paths = [re.sub(r"^plans(?=\.\*\.grants\.)", "users", n.line.split()[1]) for n in settings()]
    assert [path for path in paths if not any(uses(c, path.split(".")) for c in configs)] == []


@pytest.mark.parametrize(("release", "digest"), [(FIRST, "fda1f1fc451280c7")])
def test_a_released_folder_is_as_it_was(release, digest):
    paths = sorted(path for path in (STORED / release).rglob("*") if path.is_file())
    files = [(str(path.relative_to(STORED)), path.read_bytes().hex()) for path in paths]
    assert hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16] == digest
