"""A live folder whose older files move to a bucket, and the commands on objects."""

import gzip
import json
import re
import signal
import subprocess
import tomllib
from pathlib import Path

import pytest

from streamapi.config import DatasetSettings, Limits
from streamapi.sources import make_source
from streamapi.sources.appender import Receipt
from streamapi.sources.files.listing import Listing
from tests.storage.places import feed, numbers
from tests.support.engine import Engine
from tests.support.server import COMMAND, user, wait_until


def archive(path, bucket):
    bucket.put(f"{path.name}.gz", gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("secret", ["", "a secret"])
def test_cursors_and_a_follower_outlast_each_step_of_a_move(bucket, tmp_path, secret):
    def write(n):
        (tmp_path / f"{n}.tsv").write_bytes(feed(range(10 * n, 10 * n + 10)))

    def start():
        paths = [bucket.root + "*.tsv.gz", "*.tsv"]
        settings = {"path": paths, "live": True, "storage": bucket.storage}
        return Engine(tmp_path, settings | {"cursor_secret": secret})

    write(0)
    engine = start()
    follower = engine.open(follow=True)
    cursor = engine.read(limit=4).cursor
    for n in range(1, 4):
        write(n)
        older = tmp_path / f"{n - 1}.tsv"
        bucket.put(f"{older.name}.gz", gzip.compress(older.read_bytes()))
        assert numbers(start().records(cursor=cursor)) == list(range(4, 10 * n + 10))
        older.unlink()
        assert numbers(engine.records(cursor=cursor)) == list(range(4, 10 * n + 10))
        reply = engine.catch_up(follower)
    assert (numbers(reply.records), reply.warnings, reply.error) == (list(range(40)), [], None)
    follower.stream.close()


def test_a_replay_meets_files_that_were_moved_after_it_began(bucket, tmp_path):
    for n in range(4):
        (tmp_path / f"{n}.tsv").write_bytes(feed(range(500 * n, 500 * n + 500)))
    settings = {"path": [bucket.root + "*", "*.tsv"], "live": True, "storage": bucket.storage}
    reading = Engine(tmp_path, settings, block_bytes=200).open()
    reading.run_until(lambda: reading.reply.records)
    for n in range(3):
        archive(tmp_path / f"{n}.tsv", bucket)
    reply = reading.run_until()
    assert (numbers(reply.records), reply.warnings, reply.error) == (list(range(2000)), [], None)


@pytest.mark.parametrize("is_for_request", [True, False])
def test_a_file_that_moves_during_the_first_listing_is_found(
    bucket, tmp_path, monkeypatch, is_for_request
):
    for n in range(2):
        (tmp_path / f"{n}.tsv").write_bytes(feed([n]))
    list_objects = Listing.list_objects

    def list_and_then_move(listing):
        found = list_objects(listing)
        # An earlier test's catalog may still be at work.
        if listing is catalog._listing and (tmp_path / "0.tsv").exists():
            archive(tmp_path / "0.tsv", bucket)
        return found

    paths = [bucket.root + "*", "*.tsv"]
    settings = DatasetSettings(kind="feed", path=paths, live=True, storage=bucket.storage)
    catalog = make_source(settings, tmp_path, Limits()).catalog
    monkeypatch.setattr(Listing, "list_objects", list_and_then_move)
    snapshot = catalog.snapshot() if is_for_request else catalog.refresh()
    assert [entry.stored.name for entry in snapshot.entries] == ["0.tsv.gz", "1.tsv"]


def test_a_new_kind_of_name_orders_the_files_again_only_if_objects_have_it(
    bucket, tmp_path, monkeypatch
):
    bucket.put("3-x.tsv", feed([3]))
    (tmp_path / "1-a.tsv").write_bytes(feed([1]))
    settings = {"path": [bucket.root + "*", "*.tsv"], "live": True, "storage": bucket.storage}
    engine = Engine(tmp_path, settings)
    assert numbers(engine.records()) == [3, 1]
    keyed, key = set(), Listing.key
    monkeypatch.setattr(Listing, "key", lambda self, path: keyed.add(path) or key(self, path))
    (tmp_path / "2-b.tsv").write_bytes(feed([2]))
    assert numbers(engine.records()) == [3, 1, 2]
    assert bucket.root + "3-x.tsv" not in keyed
    (tmp_path / "4-x.tsv").write_bytes(feed([4]))
    assert numbers(engine.records()) == [1, 2, 3, 4]


def test_replicas_with_workers_share_nothing_but_the_bucket(bucket, serve, monkeypatch, tmp_path):
    bucket.put("1.tsv", feed(range(3000), 500))
    servers = []
    for workers in (1, 2):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / f"cache{workers}"))
        servers.append(serve(bucket.toml(live=True), "--workers", workers))
    one, other = servers
    try:
        cursor = one.lines("feed", limit=2000, fields="n")[-1]["cursor"]
        other.process.send_signal(signal.SIGHUP)
        for _ in range(4):
            assert numbers(other.records("feed", cursor=cursor)) == list(range(2000, 3000))
        bucket.put("2.tsv", feed([3000, 3001]))
        [record] = wait_until(lambda: one.records("feed", where="n = 3000", cursors="true"))
        assert numbers(other.records("feed", cursor=record["_cursor"])) == [3001]
    finally:
        assert other.stop() == 0


def test_the_commands_take_objects(bucket, seaweed, tmp_path, serve, monkeypatch):
    def run(*arguments, status=0):
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    for name, value in seaweed.environment().items():
        monkeypatch.setenv(name, value)
    bucket.put("log/1.tsv.gz", gzip.compress(feed(range(5))))
    bucket.put("log/2.tsv", feed(range(5, 9)))
    bucket.put("bad.tsv", feed(range(3)) + b"odd\n")
    pattern = bucket.root + "log/*"
    assert numbers(map(json.loads, run("cat", pattern).stdout.splitlines())) == list(range(9))
    assert "1.tsv.gz: indexed" in run("index", pattern, "--time", "_c").stderr
    assert f"{bucket.root}bad.tsv, line 4" in run("check", bucket.root + "bad.tsv", status=1).stdout
    config = run("init", pattern).stdout
    assert tomllib.loads(config)["datasets"]["log"]["path"] == pattern
    (tmp_path / "log.toml").write_text(config)
    assert "No faults" in run("check", "--config", "log.toml").stderr
    assert numbers(serve(None, pattern).records("log")) == list(range(9))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    done = run("check", pattern, "--kind", "feed", status=1)
    assert "403" in done.stdout + done.stderr


def test_a_feed_with_an_archive_is_published_to(bucket, tmp_path):
    settings = {"path": [bucket.root + "*.tsv.gz", "*.tsv"], "live": True, "roll_bytes": 1}
    engine = Engine(tmp_path, settings | {"storage": bucket.storage})
    # Each batch starts a file, and is the same as one that only the bucket still has.
    for count in range(1, 4):
        engine.service.datasets["feed"].appender.append(feed([1, 2]), Receipt(None, "0" * 32))
        assert numbers(engine.records()) == [1, 2] * count
        [path] = tmp_path.glob("*.tsv")
        archive(path, bucket)
        assert numbers(engine.records()) == [1, 2] * count


def test_after_a_restart_a_period_fetches_only_its_own_objects(bucket, proxy):
    for n in range(30):
        bucket.put(f"{n}.tsv.gz", gzip.compress(feed(range(10 * n, 10 * n + 10))))
    bucket.engine(time="_c").source.catalog.save()
    proxy.requests.clear()
    assert numbers(bucket.engine(time="_c").records(since="285")) == list(range(285, 300))
    fetched = set(re.findall(r"/(\d+)\.tsv\.gz", "".join(proxy.requests)))
    assert {"28", "29"} <= fetched <= {"0", "28", "29"}  # The first gives the dataset's fields.


def test_workers_read_a_bucket_that_was_sampled_before_they_were_forked(bucket, serve):
    for n in range(12):
        bucket.put(f"{n:02}.tsv", feed([n]))
    server = serve(bucket.toml() + user("a", 'grants.feed.hide = "tail number"'), "--workers", 2)
    assert numbers(server.records("feed", key="a")) == list(range(12))
    assert len([*Path(f"/proc/{server.process.pid}/task").iterdir()]) == 1
