"""The store and the meter, on SQLite and on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

from streamapi.accounts import store as store_module
from streamapi.accounts.ledger import UsageRow, UsageUpdate
from streamapi.accounts.meter import Meter
from streamapi.accounts.store import Store, StoreError
from streamapi.accounts.stored import StoredUsers
from streamapi.errors import ConfigError, StreamError


@pytest.fixture
def connect(new_store):
    """Each call is as another replica's start."""
    address, opened = new_store(), []

    def connect():
        opened.append(store := Store(address, Path()))
        return store

    yield connect
    for store in opened:
        store.disconnect()


def test_replicas_can_start_and_write_at_the_same_moment(connect):
    def replica(number):
        store = connect()
        for batch in range(1, 6):
            store.put_user(f"u{number}.{batch}", "{}", [f"key{number}.{batch}"])
            rows = [UsageRow("all", "f", "2026-01-01", 1, 2, 2**40)]
            store.save(UsageUpdate(f"w{number}", batch, rows), "2026-01", 0)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(replica, range(6)))
    assert len(StoredUsers(connect()).owners) == 30
    assert connect().usage("2026-01", None) == [("all", "f", "2026-01-01", 30, 60, 30 * 2**40)]


def test_a_migration_runs_once_and_wholly_and_an_older_release_then_refuses(connect, monkeypatch):
    def add_column(connection):
        connection.exec_driver_sql("ALTER TABLE streamapi_users ADD COLUMN note TEXT")

    def fail(connection):
        connection.exec_driver_sql("SELECT * FROM nowhere")

    connect().put_user("a", "{}", ["key"])
    today = store_module.MIGRATIONS
    monkeypatch.setattr(store_module, "MIGRATIONS", [*today, add_column, fail])
    with pytest.raises(ConfigError, match="nowhere"):
        connect()
    monkeypatch.setattr(store_module, "MIGRATIONS", [*today, add_column])
    assert [connect().user("a").keys[0].sha256 for _ in range(2)] == ["key", "key"]
    monkeypatch.undo()
    with pytest.raises(ConfigError, match="a later release"):
        connect()


def test_a_copy_follows_keys_that_move_and_users_that_go(connect):
    store = connect()
    store.put_user("a", "{}", ["1", "2"])
    store.put_user("b", "{}", ["3"])
    store.put_user("c", "{}", ["4"])
    copy = StoredUsers(connect())
    with pytest.raises(StreamError, match="the user 'a' has the same key"):
        store.put_user("b", '{"admin":true}', ["1"])
    store.delete_key("a", "1")
    store.add_key("b", "1")
    store.delete_user("c")
    copy.refresh()
    assert copy.owners == {"2": "a", "1": "b", "3": "b"}
    assert copy.settings == {"a": "{}", "b": "{}"}
    store.put_user("c", "{}", None)
    assert store.user("c").keys == []


@pytest.mark.parametrize("was_saved", [False, True])
def test_usage_counts_once_whether_or_not_a_failed_save_arrived(connect, monkeypatch, was_saved):
    meter = Meter(store := connect())

    def failing(*arguments):
        if was_saved:
            Store.save(store, *arguments)
        raise StoreError("the connection was lost")

    monkeypatch.setattr(store, "save", failing)
    for _ in range(3):
        meter.add("a", "f", 1, 10, 100)
        with pytest.raises(StoreError):
            meter.save()
    assert meter.bytes_this_month("a") == 300
    monkeypatch.undo()
    meter.save()
    other = Meter(connect())
    other.save()
    assert [row[3:] for row in store.usage(meter.month, "a")] == [(3, 30, 300)]
    assert (meter.bytes_this_month("a"), other.bytes_this_month("a")) == (300, 300)


def test_a_quota_renews_at_the_turn_of_the_month_in_utc(connect, monkeypatch):
    now = datetime(2026, 12, 31, 23, 59, 50, tzinfo=UTC).timestamp()
    monkeypatch.setattr(time, "time", lambda: now)
    meter = Meter(store := connect())
    meter.add("a", "f", 1, 1, 60)
    meter.save()
    meter.add("a", "f", 1, 1, 40)
    assert (meter.quota_error("a", 101), meter.quota_error("a", 100).retry_after) == (None, 10)
    now += 10
    meter.add("a", "f", 1, 1, 7)
    meter.save()
    assert meter.bytes_this_month("a") == 7
    assert store.usage("2026-12", None) == [("a", "f", "2026-12-31", 2, 2, 100)]
    assert store.usage("2027-01", None) == [("a", "f", "2027-01-01", 1, 1, 7)]
