"""Two replicas with one store. The first has two workers."""

import csv
import json
from pathlib import Path

import pytest

import streamapi
from streamapi.engine.service import hash_key
from tests.accounts.vendor import (
    admin,
    configuration,
    make_token,
    onboard,
    put_user,
    run,
    status,
    used,
)
from tests.server.site import STREAM, Follower, append, audit, flights
from tests.support.server import user, wait_until

COUNT = 30_000


@pytest.fixture(scope="module")
def replicas(new_store, serve_for_module):
    (serve_for_module.folder / "f.tsv").write_text("")
    append(serve_for_module.folder / "f.tsv", flights(COUNT))
    store = new_store()
    started = [serve_for_module(configuration(store, f"workers = {n}")) for n in (2, 1)]
    yield started
    for server in started:
        server.stop()


@pytest.fixture
def server(replicas):
    return replicas[0]


def test_a_new_key_works_everywhere_at_once_and_is_kept_nowhere(replicas, server):
    key = onboard(server, "new", plan="trial", vars={"flight": "F3"})
    for replica in replicas * 3:
        assert [record["n"] for record in replica.records("f", key=key, limit=2)] == ["3", "10"]
    shown = admin(replicas[1], "GET", "users/new").json()
    assert put_user(server, "new", **{k: v for k, v in shown.items() if k != "name"}) == shown
    assert shown in admin(server, "GET", "users").json()["users"]
    changes = [line for line in audit(server, "change") if line.get("name") == "new"]
    assert [(line["user"], line["action"]) for line in changes] == [
        ("boss", action) for action in ("put_user", "make_key", "put_user")
    ]
    told = json.dumps(shown) + server.log.read_text()
    assert key not in told and hash_key(key) not in told


CHANGES = {
    "suspend": ("PUT", "", {"plan": "full", "disabled": True}, "unauthorized"),
    "delete": ("DELETE", "", None, "unauthorized"),
    "revoke": ("DELETE", "/keys/{id}", None, "unauthorized"),
    "downgrade": ("PUT", "", {"plan": "trial", "vars": {"flight": "F1"}}, "reconfigured"),
    "lose a var": ("PUT", "", {"plan": "trial"}, "not_found"),
    "lower the quota": ("PUT", "", {"plan": "full", "monthly_bytes": 1}, "quota"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_reaches_every_open_stream_and_token(replicas, server, change):
    method, path, body, code = CHANGES[change]
    name = change.replace(" ", "_")
    key = onboard(server, name)
    keys = key, make_token(server, key)
    followers = [
        Follower(replica, key=each, where="n < 9").caught_up()
        for replica in replicas * 2
        for each in keys
    ]
    path = path.format(**admin(server, "GET", f"users/{name}").json()["keys"][0])
    assert admin(server, method, f"users/{name}{path}", body).status == 200
    assert [follower.error()["code"] for follower in followers] == [code] * 8


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"plan": "triall"}, "did you mean 'trial'"),
        ({"disabeld": True}, "disabled"),
        ({"grants": {"g": {}}}, "no such dataset"),
        ({"grants": {"f": {"where": "id ="}}}, "where"),
        ({"grants": {"f": {"where": "id in @gone"}}}, "no list 'gone'"),
        ({"grants": {"f": {"samples": ["A"]}}}, "only for"),
        ({"vars": {"flight": {"a": 1}}}, "vars.flight"),
        ({"monthly_bytes": -1}, "monthly_bytes"),
        ({"key_sha256": hash_key("boss")}, "the same key"),
    ],
)
def test_a_bad_change_is_refused_and_changes_nothing(server, body, cause):
    before = put_user(server, "steady", plan="full")
    reply = admin(server, "PUT", "users/steady", body)
    assert (reply.status, cause in reply.json()["detail"]) == (400, True), reply.data
    assert admin(server, "GET", "users/steady").json() == before


def test_only_an_admins_own_key_changes_users_and_only_stored_ones(server):
    for key in onboard(server, "customer"), make_token(server, "boss"):
        reply = server.request("/v1/admin/users/customer", method="DELETE", key=key)
        assert reply.status == 403
    assert admin(server, "PUT", "users/boss", {}).status == 403
    assert admin(server, "PUT", "users/anonymous", {"plan": "full"}).status == 400
    assert admin(server, "PUT", "users/a%0Ab", {}).status == 400
    for method, path in ("GET", ""), ("DELETE", ""), ("POST", "/keys"), ("DELETE", "/keys/1"):
        assert admin(server, method, f"users/nobody{path}").status == 404


@pytest.mark.parametrize(
    "name", ["O'Hare\"; DROP TABLE streamapi_users; --", "=1+1", "auth0|é,%s :x", "a/b", "50%25"]
)
def test_names_and_vars_stay_text(server, name):
    key = onboard(server, name, plan="trial", vars={"flight": [name, "x or has(id)", "\0"]})
    assert server.records("f", key=key) == []
    assert server.request("/v1/usage", key=key).json()["account"]["user"] == name
    assert name in [line.get("name") for line in audit(server, "change")]
    wait_until(lambda: used(server, name) == (1, 0, 0))
    rows = csv.DictReader(admin(server, "GET", "usage", format="csv").data.decode().splitlines())
    assert name.replace("=", "'=") in [row["user"] for row in rows]


def test_usage_adds_up_over_replicas_tokens_and_compression(replicas, server):
    key = onboard(server, "billed")
    size = 0
    for replica, each in zip(replicas, (key, make_token(server, key)), strict=True):
        options = {"headers": {"Accept-Encoding": "gzip"}, "control": "false"}
        size += len(replica.request(STREAM, key=each, **options).data)
    assert server.request("/v1/datasets/f/summary", key=key).status == 200
    wait_until(lambda: used(server, "billed") == (3, 2 * COUNT, size))
    own = replicas[1].request("/v1/usage", key=key).json()["usage"]
    assert {row["user"] for row in own} == {"billed"}
    assert server.request("/v1/usage", key=key, month="2001-01").json()["usage"] == []
    assert server.request("/v1/usage", key=key, month="2001-13").status == 400


def test_a_stream_ends_at_its_quota_and_resumes_exactly_once_that_is_raised(replicas, server):
    key = onboard(server, "thrifty", monthly_bytes=1000)
    numbers, follower = [], Follower(server, key=key)
    while (error := follower.until(bool)).get("_stream") != "error":
        numbers += [int(error["n"])] if "n" in error else []
    assert (error["code"], error["retry"], 0 < len(numbers) < COUNT) == ("quota", False, True)
    wait_until(
        lambda: replicas[1].request("/v1/usage", key=key).json()["account"]["bytes_this_month"]
    )
    refusal = replicas[1].request(STREAM, key=key)
    assert refusal.json()["code"] == "quota"
    assert 0 < int(refusal.headers["Retry-After"]) <= 31 * 86400
    with (
        streamapi.Client(replicas[1].url, key=key, retry_for=float("inf")) as client,
        pytest.raises(streamapi.StreamError, match="quota"),
    ):
        list(client.stream("f"))
    put_user(replicas[1], "thrifty", plan="full")
    numbers += [
        int(each["n"]) for each in replicas[1].records("f", key=key, cursor=error["cursor"])
    ]
    assert numbers == list(range(COUNT))


def test_workers_and_tokens_share_a_rate(server):
    key = onboard(server, "hasty", requests_per_minute=5)
    token = make_token(server, key)
    assert [status(server, each) for each in (key, token) * 3] == [200] * 4 + [429] * 2
    refusal = server.request(STREAM, key=key)
    assert refusal.json()["code"] == "rate_limit"
    assert 0 < int(refusal.headers["Retry-After"]) <= 12
    assert status(server, "boss") == 200


def test_a_reload_answers_and_a_failed_one_shows(server):
    def shown():
        ready = server.request("/readyz").json()
        metrics = server.request("/metrics", key="boss").data.decode()
        return ready.get("reload"), "\nstreamapi_reload_failed 1" in metrics

    config = Path(server.arguments[1])
    good = config.read_text() + user("added", 'plan = "full"')
    for text, answer, admitted, signs in (
        (good + "[typo", 400, 401, ("failed", True)),
        (good, 200, 200, (None, False)),
    ):
        config.write_text(text)
        reply = admin(server, "POST", "reload")
        assert (reply.status, b"nothing was changed" in reply.data) == (answer, answer == 400)
        assert {(status(server, "added"), shown()) for _ in range(6)} == {(admitted, signs)}


def test_a_reload_warns_of_slips_that_leave_customers_with_nothing(server):
    onboard(server, "stranded", plan="trial", vars={"flight": "F3"})
    config = Path(server.arguments[1])
    good = config.read_text()

    def warnings(text):
        config.write_text(text)
        return "\n".join(admin(server, "POST", "reload").json()["warnings"])

    for old, new, warning in (
        ("plans.trial", "plans.trail", "there is no plan 'trial', so its stored users"),
        ("$flight", "$flihgt", "has the var 'flihgt'; did you mean 'flight'?"),
        ("id = $", "idd = $", "'idd' names nothing in the records sampled"),
        ("workers = 2", "workers = 3", "need a restart"),
    ):
        assert warning in warnings(good.replace(old, new))
        assert wait_until(lambda warning=warning: warning in server.log.read_text())
    config.write_text(good)
    assert b"trial" not in admin(server, "POST", "reload").data


def test_a_forgotten_body_does_not_wipe_a_user(server):
    before = put_user(server, "kept", plan="full", disabled=True)
    assert admin(server, "PUT", "users/kept").status == 400
    assert admin(server, "GET", "users/kept").json() == before


def test_a_slip_in_a_stored_users_own_grant_is_warned_of(server):
    def warnings(**grant):
        return put_user(server, "slip", grants={"f": grant}).get("warnings")

    assert warnings(hide=["id"], where="n > 3") is None
    assert warnings(hide=["ID"]) == [
        "grants.f.hide: 'ID' hides nothing in the records sampled; did you mean 'id'?"
    ]
    assert "give several as a list" in warnings(fields="id,n")[0]
    assert "grants.f.where: 'Id' names nothing" in warnings(where="Id = $x")[-1]


def test_cat_and_check_know_stored_users(new_store, serve, tmp_path):
    append(tmp_path / "f.tsv", flights(7))
    text = configuration(new_store())
    server = serve(text)
    put_user(server, "acme", plan="trial", vars={"flight": "F3"})
    assert "needs the var 'flight'" in put_user(server, "vague", plan="trial")["warnings"][0]
    server.kill()
    config = tmp_path / "config0.toml"
    assert json.loads(run("cat", "f", "--config", config, "--as", "acme").stdout) == flights(7)[3]
    assert "needs the var" in run("cat", "f", "--config", config, "--as", "vague").stderr
    checked = run("check", "--config", config)
    assert (checked.exit_code, "stored user 'vague'" in checked.output) == (0, True)
    config.write_text(text.replace("plans.trial", "plans.other"))
    checked = run("check", "--config", config)
    assert (checked.exit_code, "'acme': plan: there is no plan" in checked.output) == (1, True)
    assert "no grant" in run("cat", "f", "--config", config, "--as", "acme").stderr


def test_a_kill_loses_no_change_and_keeps_the_usage_of_an_open_stream(new_store, serve, tmp_path):
    append(tmp_path / "f.tsv", flights(10))
    text = configuration(new_store())
    server, witness = serve(text), serve(text)
    key, gone = onboard(server, "acme"), onboard(server, "gone")
    follower = Follower(server, key=key)
    follower.records(10)
    saved = wait_until(lambda: (counts := used(witness, "acme"))[1] == 10 and counts, 10)
    admin(server, "DELETE", "users/gone")
    server.kill()
    server.start()
    assert (used(server, "acme"), status(server, gone)) == (saved, 401)
    server.records("f", key=key)
    server.stop()
    assert used(witness, "acme") == tuple(2 * count for count in saved)
