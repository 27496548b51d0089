"""POST /v1/tokens, and clients whose tokens end."""

import base64
import contextlib
import json
import sys
import time

import pytest

import streamapi
from loadtests.provider import MockProvider
from tests.accounts.shop import COHORT, VCF
from tests.accounts.vendor import configuration, make_token, onboard, put_user, run
from tests.server.site import STREAM, Follower, append, flights
from tests.support import grpc_client, sockets
from tests.support.server import user

MAKER = 'grants.f = { where = "n < 20", hide = ["_c"], publish = true }\ngrants.v = {}'


@pytest.fixture(scope="module")
def provider():
    with contextlib.closing(MockProvider()) as started:
        yield started


@pytest.fixture(scope="module")
def server(serve_for_module, provider):
    append(serve_for_module.folder / "f.tsv", flights(30))
    (serve_for_module.folder / "v.vcf").write_text(VCF)
    listeners = f"[server.websocket]\nport = 0\n{grpc_client.GRPC}{provider.settings}"
    return serve_for_module(configuration("state.db", listeners) + COHORT + user("maker", MAKER))


def test_a_token_narrows_every_route_and_transport(server):
    token = make_token(server, "maker", dataset="f", where="id = F1", fields=["n"])
    expected = [{"n": "1"}, {"n": "8"}, {"n": "15"}]

    def get(path, **query):
        return server.request(f"/v1/datasets{path}", key=token, **query)

    assert server.records("f", key=token) == expected
    assert server.records("f", key=token, where="n = 8 or n = 9") == [{"n": "8"}]
    assert get("/f/records").json()["records"] == expected
    assert get("/f/summary").json()["count"] == 3
    assert [each["name"] for each in get("").json()["datasets"]] == ["f"]
    assert get("/v/stream").status == 404
    for query in {"fields": "type"}, {"where": "type = arrival"}:
        assert get("/f/stream", **query).status == 403
    with sockets.websocket(server, "f", key=token) as socket:
        assert [line for line in sockets.lines_of(socket) if "_stream" not in line] == expected
    with grpc_client.calling(server, "f", token) as call:
        assert [line for line in grpc_client.lines_of(call) if "_stream" not in line] == expected


def test_a_token_narrows_variants(server):
    token = make_token(server, "maker", dataset="v", where="pos > 150")
    assert [record["pos"] for record in server.records("v", key=token)] == [200, 201]
    lines = server.request("/v1/datasets/v/stream", key=token, format="vcf").data.splitlines()
    assert [line.split()[1] for line in lines if line[:1] != b"#"] == [b"200", b"201"]


def test_followers_with_different_tokens_get_each_their_own(server, serve_for_module):
    followers = [
        Follower(server, key=make_token(server, "boss", where=f"id = F{n}")).caught_up()
        for n in (2, 3)
    ]
    append(serve_for_module.folder / "f.tsv", flights(14, 30))
    numbers = [[record["n"] for record in follower.records(2)] for follower in followers]
    assert numbers == [["30", "37"], ["31", "38"]]


@pytest.mark.parametrize(
    ("terms", "status"),
    [
        ({"ttl": None}, 400),
        ({"ttl": 0}, 400),
        ({"ttl": 8 * 86400}, 400),
        ({"where": "n ="}, 400),
        ({"where": "n in @list"}, 400),
        ({"were": "n = 1"}, 400),
        ({"where": "_c > 0"}, 403),
        ({"fields": ["_c"]}, 403),
        ({"dataset": "g"}, 404),
        ({"where": f"n = {'1' * 7000}"}, 413),
    ],
)
def test_a_token_that_would_widen_or_fail_is_not_made(server, terms, status):
    body = json.dumps({"ttl": 60, "dataset": "f"} | terms)
    assert server.request("/v1/tokens", method="POST", key="maker", body=body).status == status


def test_a_token_only_reads_and_cannot_be_read_or_altered(server):
    token = make_token(server, "maker", where="id != hush")
    for path, body in ("/v1/tokens", '{"ttl":1}'), ("/v1/datasets/f/publish", '{"n":"1"}'):
        assert server.request(path, method="POST", key=token, body=body).status == 403
    assert server.request("/metrics", key=make_token(server, "boss")).status == 403
    assert b"hush" not in base64.urlsafe_b64decode(token[5:] + "==")
    altered = token[:60] + ("A" if token[60] != "A" else "B") + token[61:]
    for key in altered, token[:-4], "sapt_", "sapt_é":
        assert server.request(STREAM, key=key).status == 401


def test_a_token_shrinks_with_its_maker(server):
    token = make_token(server, onboard(server, "acme"), where="n < 9")
    put_user(server, "acme", plan="trial", vars={"flight": "F1"})
    assert [record["n"] for record in server.records("f", key=token)] == ["1", "8"]
    put_user(server, "acme", grants={"f": {"hide": ["n"]}})
    assert server.request(STREAM, key=token).status == 403


@pytest.mark.parametrize("origin", ["token", "sign-in"])
def test_the_client_renews_its_key_and_misses_nothing(server, provider, origin):
    keys = []

    def fresh():
        if origin == "token":
            keys.append(make_token(server, "boss", ttl=600 if keys else 1))
        else:
            keys.append(provider.sign("ann", plan="full", exp=time.time() + (600 if keys else 1)))
        return keys[-1]

    with streamapi.Client(server.url, key=fresh) as client:
        paced = client.stream("f", speed=15, where="n < 30")
        assert [int(record["n"]) for record in paced] == list(range(30))
    assert len(keys) == 2


def test_the_client_gives_up_on_a_function_whose_keys_are_bad(server):
    with (
        streamapi.Client(server.url, key=lambda: "wrong", retry_for=float("inf")) as client,
        pytest.raises(streamapi.StreamError) as raised,
    ):
        list(client.stream("f"))
    assert raised.value.code == "unauthorized"


def test_get_renews_its_key_with_a_command(server, tmp_path):
    script, output = tmp_path / "token.py", tmp_path / "out.ndjson"
    script.write_text(
        "import pathlib, sys\n"
        "first = pathlib.Path(sys.argv[0] + '.first')\n"
        "print(first.read_text() if first.exists() else 'boss')\n"
        "first.unlink(missing_ok=True)\n"
    )
    (tmp_path / "token.py.first").write_text(make_token(server, "boss", ttl=1))
    url = f"{server.url}{STREAM}?speed=15&limit=30"
    ran = run("get", url, "-o", output, "--key-command", f"{sys.executable} -I {script}")
    assert ran.exit_code == 0, ran.output
    assert [json.loads(line) for line in output.read_text().splitlines()] == flights(30)


def test_a_token_may_name_trios_among_its_fields(server):
    token = make_token(server, "maker", dataset="v", fields=["pos", "trios"])
    assert server.records("v", key=token, limit=1) == [{"pos": 100}]


def test_a_bearer_learns_neither_the_plan_nor_the_usage(server):
    key = onboard(server, "shy", monthly_bytes=10**9, max_streams=3)
    token = make_token(server, key, dataset="f")
    assert len(server.records("f", key=token, limit=1)) == 1
    limits = {"max_streams": 3, "requests_per_minute": None}
    told = server.request("/v1/usage", key=token).json()
    assert told == {"account": {"user": "shy", "grants": {"f": {}}, **limits}}
    assert server.request("/v1/usage", key=key).json()["account"]["plan"] == "full"


@pytest.mark.parametrize(
    ("terms", "named"),
    [
        ({"where": "tpye = arrival"}, ["'tpye'; did you mean 'type'?"]),
        ({"dataset": "f", "fields": ["n", "tpye"]}, ["'tpye'; did you mean 'type'?"]),
        ({"dataset": "v", "where": "info.ABSENT > 1"}, ["'info.ABSENT'"]),
        ({"where": "type = absent", "fields": ["n"]}, []),
    ],
)
def test_the_maker_is_warned_of_a_misspelt_field(server, terms, named):
    body = json.dumps({"ttl": 60} | terms)
    made = server.request("/v1/tokens", method="POST", key="maker", body=body).json()
    assert "token" in made
    assert [each.partition("the field ")[2] for each in made.get("warnings", ())] == named


def test_no_warning_tells_of_records_outside_a_token(server):
    token = make_token(server, "maker", dataset="f", where="id = F1")
    own, other = (
        [line.get("code") for line in server.lines("f", key=token, where=where, fields="absent")]
        for where in ("id = F1", "id = F2")
    )
    assert ("unknown_field" in own, "unknown_field" in other) == (True, False)
