"""PostgreSQL stops under a running server."""

import contextlib
import json

import pytest

from streamapi.accounts import outage
from streamapi.accounts.store import Store
from streamapi.engine.service import hash_key
from streamapi.errors import ConfigError, StreamError
from tests.accounts.shop import DATASET, Shop
from tests.accounts.vendor import admin, configuration, onboard, status, used
from tests.server.site import Follower, append, flights, metric
from tests.support.server import user, wait_until


@contextlib.contextmanager
def stopped(postgres):
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()


def test_known_users_go_on_and_their_usage_waits(postgres, provider, serve, tmp_path):
    append(tmp_path / "f.tsv", flights(10))
    server = serve(configuration(postgres.new_database(), provider.settings))
    key = onboard(server, "acme")
    ann, bob = (provider.sign(name, plan="full") for name in ("ann", "bob"))
    assert status(server, ann) == 200
    follower = Follower(server, key=key).caught_up()
    with stopped(postgres):
        wait_until(lambda: "reading the store failed" in server.log.read_text())
        assert server.request("/readyz").json() == {"status": "ok", "store": "unreachable"}
        assert metric(server, "streamapi_unreachable", key="boss") == 1
        append(tmp_path / "f.tsv", flights(5, 10))
        assert follower.records(5) == flights(5, 10)
        statuses = [status(server, each) for each in (key, ann, "boss", bob, "unknown")]
        assert statuses == [200, 200, 200, 503, 503]
        for reply in admin(server, "DELETE", "users/acme"), admin(server, "GET", "usage"):
            assert (reply.status, b"127.0.0.1" in reply.data) == (503, False)
        assert admin(server, "POST", "reload").status == 200
    wait_until(lambda: server.request("/readyz").json() == {"status": "ok"})
    assert used(server, "acme")[:2] == (2, 16)
    assert (status(server, bob), status(server, "unknown")) == (200, 401)


def test_a_server_that_stops_meanwhile_logs_the_usage_that_it_holds(postgres, serve, tmp_path):
    append(tmp_path / "f.tsv", flights(10))
    server = serve(configuration(postgres.new_database()))
    with stopped(postgres):
        assert status(server, "boss") == 200
        wait_until(lambda: "saving usage failed" in server.log.read_text())
        assert len(server.records("f", key="boss")) == 10
        server.stop()
    lines = [line for line in server.log.read_text().splitlines() if "unsaved_usage" in line]
    rows = [json.loads(line) for line in lines]
    assert {(row["user"], row["dataset"]) for row in rows} == {("boss", "f")}
    assert [sum(row[count] for row in rows) for count in ("requests", "records")] == [2, 11]
    # Billing reads these, so their keys are promised.
    keys = {
        "event",
        "time",
        "user",
        "dataset",
        "day",
        "requests",
        "records",
        "bytes",
        "may_be_saved",
    }
    assert all(row.keys() == keys for row in rows)


@pytest.mark.parametrize("password", ["p@hush", "p@hu/sh"])
def test_a_password_that_would_be_taken_for_a_host_is_not_quoted(tmp_path, monkeypatch, password):
    monkeypatch.setattr("sqlalchemy.create_engine", lambda *_, **__: pytest.fail("it connects"))
    with pytest.raises(ConfigError, match=r"write an @ in the password as %40$"):
        Store(f"postgresql://test:{password}@127.0.0.1/test", tmp_path)


def test_stored_users_are_turned_away_once_the_grace_is_over(postgres, tmp_path, monkeypatch):
    address = postgres.new_database()
    store = Store(address, tmp_path)
    store.put_user("acme", '{"grants":{"f":{}}}', [hash_key("acme")])
    store.disconnect()
    text = f'[server]\nstore = "{address}"\n{DATASET}{user("a", "grants.f = {}")}'
    shop = Shop(tmp_path, text)
    streams = [shop.open(key, follow=True) for key in ("acme", "a")]
    monkeypatch.setattr(outage, "GRACE_SECONDS", 0)
    shop.service.end_expired()
    assert (streams[0].interruption.code, streams[1].interruption) == ("unavailable", None)
    with pytest.raises(StreamError, match="the store cannot be reached"):
        shop.regs("acme")


@pytest.mark.parametrize("address", ["missing/state.db", "f.tsv", "postgresql"])
def test_a_server_does_not_start_without_its_store(request, tmp_path, address):
    if address == "postgresql":
        known = request.getfixturevalue("postgres").new_database()
        address = known.replace("test@", "test:hush@") + "_missing"
    with pytest.raises(ConfigError, match=r"server\.store: ") as raised:
        Shop(tmp_path, f'[server]\nstore = "{address}"\n{DATASET}')
    assert "hush" not in str(raised.value)


def test_a_worker_that_starts_meanwhile_does_not_trust_the_copy_that_it_inherits(
    tmp_path, monkeypatch
):
    store = Store("state.db", tmp_path)
    for name in "acme", "kept":
        store.put_user(name, '{"grants":{"f":{}}}', [hash_key(name)])
    shop = Shop(tmp_path, f'[server]\nstore = "state.db"\n{DATASET}{user("a", "grants.f = {}")}')
    store.delete_key("acme", hash_key("acme"))
    store.disconnect()
    service, stored = shop.service, shop.service.site.directory.stored
    try:
        with monkeypatch.context() as outage_on:
            outage_on.setattr(stored.store, "users_revision", lambda: 1 / 0)
            service.start()
            with pytest.raises(StreamError, match="the store cannot be reached"):
                service.authenticate("acme")
            assert service.authenticate("a").name == "a"
        wait_until(lambda: not service.outages())
        assert service.authenticate("kept").name == "kept"
        with pytest.raises(StreamError, match="not valid"):
            service.authenticate("acme")
    finally:
        stored.refresher.stop()
        service.stop()
        service.accounting.stop()
