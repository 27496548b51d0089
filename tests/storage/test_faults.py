"""A bucket that is slow, breaks off, refuses or changes."""

import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from streamapi.config import make_config
from streamapi.demo.variants import vcf_lines, write_indexed_vcf
from streamapi.errors import ConfigError
from streamapi.sources.files import bucket_lister, catalog, sweeper
from streamapi.sources.index import spans
from streamapi.sources.storage import ranges
from tests.storage.places import feed, numbers
from tests.support.s3_proxy import SLOW_DOWN, refusal
from tests.support.seaweed import BUCKET, KEYS
from tests.support.server import user, wait_until

COUNT = 3000
LARGE = feed(range(COUNT), 8000)


def ranges_asked(proxy):
    return [request for request in proxy.requests if "range: bytes" in request]


def test_a_replay_makes_few_requests_at_once_and_pins_each(bucket, proxy):
    bucket.put("a.tsv", LARGE)
    proxy.delay = 0.1
    assert numbers(bucket.engine().records(fields="n")) == list(range(COUNT))
    asked = ranges_asked(proxy)
    assert all("if-match: " in request for request in asked)
    spans = [re.search(r"bytes=(\d+)-(\d+)", request).groups() for request in asked]
    assert sum(int(last) + 1 - int(first) for first, last in spans) == len(LARGE)
    assert len(asked) < 20
    assert proxy.most_at_once > 2


def test_a_region_takes_few_requests_however_many_files_there_are(bucket, proxy, tmp_path):
    for contig in range(1, 9):
        lines = (re.sub(r"^22\t", f"{contig}\t", line) for line in vcf_lines(20, 9, contig))
        write_indexed_vcf(tmp_path / f"{contig}.vcf.gz", lines)
    for path in tmp_path.iterdir():
        bucket.put(path.name, path.read_bytes())
    engine = bucket.engine("*.vcf.gz", kind="vcf")
    assert len(engine.records(region="3")) == 20
    proxy.requests.clear()
    assert len(engine.records(region="5")) == 20
    assert [request for request in proxy.requests if "list-type" not in request] == []


@pytest.mark.parametrize("fault", [SLOW_DOWN, 20, 100_000], ids=["503", "head cut", "body cut"])
def test_a_passing_fault_is_outlasted(bucket, proxy, fault):
    bucket.put("a.tsv", feed(range(COUNT), 1000))
    faults = [fault] * 3

    def every_other(request):
        return faults.pop() if faults and "range" in request and len(proxy.requests) % 2 else None

    proxy.fault = every_other
    assert numbers(bucket.engine().records(fields="n")) == list(range(COUNT))
    assert len(faults) < 3


@pytest.mark.parametrize(
    ("fault", "cause"), [(SLOW_DOWN, "503"), (700, "connection failed")], ids=["503", "cut"]
)
def test_a_lasting_fault_ends_a_stream_with_a_cursor_that_resumes(bucket, proxy, fault, cause):
    bucket.put("a.tsv", LARGE)
    engine = bucket.engine()
    proxy.fault = lambda request: fault if re.search(r"bytes=\d{8}", request) else None
    reply = engine.read(fields="n")
    assert reply.error.code == "unavailable"
    assert re.match(f"a.tsv: .*{cause}", reply.error.detail)
    assert 0 < len(reply.records) < COUNT
    proxy.fault = lambda request: None
    rest = engine.records(fields="n", cursor=reply.cursor)
    assert numbers(reply.records + rest) == list(range(COUNT))


@pytest.mark.parametrize("is_deleted", [False, True])
def test_an_object_that_changes_under_a_stream(bucket, is_deleted, monkeypatch):
    monkeypatch.setattr(ranges, "_AHEAD_BYTES", 1 << 20)
    bucket.put("a.tsv", LARGE)
    reading = bucket.engine().open()
    reading.run_until(lambda: reading.reply.records)
    if is_deleted:
        bucket.delete("a.tsv")
    else:
        bucket.put("a.tsv", LARGE[:100_000] + LARGE[100_000:].replace(b"x", b"y"))
    reply = reading.run_until()
    assert reply.error.code == "data_changed"
    assert not any("y" in record["pad"] for record in reply.records)


@pytest.mark.parametrize("pattern", ["*.tsv", "a.tsv"])
@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"secret_access_key": "wrong"}, "403"),
        ({"access_key_id": "wrong"}, "403"),
        ({"allow_http": False}, "allow_http"),
        ({}, "NoSuchBucket"),
    ],
)
def test_a_refusal_is_no_empty_dataset(bucket, pattern, live, change, cause):
    bucket.put("a.tsv", feed([1]))
    bucket.storage |= change
    bucket.root = bucket.root if change else bucket.root.replace(BUCKET, "absent")
    with pytest.raises(ConfigError, match=f"the bucket cannot be read: .*{cause}"):
        bucket.engine(pattern, live=live)


def test_the_settings_win_over_the_variables(bucket, proxy, monkeypatch):
    bucket.put("a.tsv", feed([1]))
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"):
        monkeypatch.setenv(f"AWS_{name}", "stranger")
    for name in ("ENDPOINT", "ENDPOINT_URL", "ENDPOINT_URL_S3"):
        monkeypatch.setenv(f"AWS_{name}", f"{proxy.endpoint}/stranger")
    assert numbers(bucket.engine().records()) == [1]
    assert "stranger" not in "".join(proxy.requests)


@pytest.mark.parametrize(
    ("code", "cause"), [("InvalidObjectState", "cold storage"), ("AccessDenied", "403")]
)
def test_a_refused_object_fails_only_the_streams_that_reach_it(bucket, proxy, code, cause):
    for n in range(4):
        bucket.put(f"{n}.tsv", feed([1000 * n]))
    proxy.fault = lambda request: refusal(403, code) if "/1.tsv" in request else None
    engine = bucket.engine(time="_c")
    reply = engine.read()
    assert numbers(reply.records) == [0]
    assert re.match(f"1.tsv: .*{cause}", reply.error.detail)
    assert numbers(engine.records(since=2500)) == [3000]


def test_a_restart_outlasts_the_oldest_object_going_cold(bucket, proxy):
    for n in range(3):
        bucket.put(f"{n}.tsv", feed([1000 * n], 100_000))
    known = bucket.engine(time="_c").source.catalog
    spans.measure_all(known, lambda entry: True, lambda: None)
    known.save()
    ranges.cache.clear()
    cold = refusal(403, "InvalidObjectState")
    proxy.fault = lambda request: cold if "/0.tsv" in request else None
    assert numbers(bucket.engine(time="_c").records(since=1500)) == [2000]


def test_objects_are_served_once_they_are_restored(bucket, proxy, monkeypatch):
    monkeypatch.setattr(sweeper, "_RETRY_PAUSE", 0)
    monkeypatch.setattr(sweeper, "_RETRIED_FIRST", 1)
    for n in range(3):
        bucket.put(f"{n}.tsv", feed([n]))
    cold = refusal(403, "InvalidObjectState")
    proxy.fault = lambda request: cold if re.search(r"/[12].tsv", request) else None
    engine = bucket.engine()
    assert "cold storage" in engine.read().error.detail
    proxy.fault = lambda request: None
    wait_until(lambda: numbers(engine.read().records) == [0, 1, 2])


def test_an_unknown_cursor_lists_the_bucket_once_and_holds_up_nobody(bucket, proxy, monkeypatch):
    monkeypatch.setattr(catalog.Catalog, "start_refreshing", lambda self: None)
    monkeypatch.setattr(bucket_lister, "_SHORTEST_PAUSE", 1000)
    for n in range(2):
        bucket.put(f"{n}.tsv", feed([n]))
    gone = bucket.engine().read(limit=1).cursor
    bucket.delete("0.tsv")
    engine, listing, released = bucket.engine(), threading.Event(), threading.Event()
    proxy.requests.clear()
    proxy.fault = lambda request: listing.set() or (released.wait(30) and None)
    with ThreadPoolExecutor() as pool:
        try:
            refused = pool.submit(engine.refusal, cursor=gone)
            assert listing.wait(10)
            assert numbers(pool.submit(engine.records).result(10)) == [1]
        finally:
            released.set()
    assert refused.result().status == engine.refusal(cursor=gone).status == 410
    assert len(proxy.requests) == 1


def test_a_bucket_that_hangs_does_not_hold_up_a_revocation(bucket, proxy, serve):
    bucket.put("a.tsv", feed([1]))
    kept = "[server]\nworkers = 2\n" + bucket.toml() + user("kept", "grants.feed = {}")
    server = serve(kept + user("gone"))
    released = threading.Event()
    proxy.fault = lambda request: released.wait(30) and None
    time.sleep(1.5)  # until the last listing is no longer trusted
    try:
        Path(server.arguments[1]).write_text(kept)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: server.request("/v1/datasets", key="gone").status == 401)
        assert "were not checked" not in server.log.read_text()
    finally:
        released.set()


def test_a_server_outlasts_an_outage_and_repeats_no_credentials(bucket, proxy, serve):
    bucket.put("a.tsv", feed([1]))
    # S3 quotes the key's id and the signed request in a refusal.
    proxy.fault = lambda request: refusal(403, "AccessDenied", f"{KEYS} {request}")
    (serve.folder / "sound.tsv").write_bytes(feed([1]))
    server = serve(bucket.toml() + '[datasets.sound]\nkind = "feed"\npath = "sound.tsv"')
    reply = server.request("/v1/datasets/feed/stream")
    assert (reply.status, reply.json()["code"]) == (503, "unavailable")
    assert "AccessDenied" in reply.json()["detail"]
    proxy.fault = lambda request: None
    assert numbers(server.records("feed")) == [1]
    texts = reply.data + server.request("/v1/datasets/feed").data + server.log.read_bytes()
    assert not [word for word in (*KEYS.values(), "Signature") if word.encode() in texts]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"path": "s3://id:hunter2@b/*"}, "bucket's name"),
        ({"path": "s3://b"}, "use a glob"),
        ({"path": "s3://b/feed/"}, "use a glob"),
        ({"path": "s3://b//a.tsv"}, "empty part"),
        ({"path": "gs://b/a.tsv"}, "cannot read gs://"),
        ({"path": "s3:/b/a.tsv"}, "write a bucket as s3://"),
        ({"storage": {"endpoint": "https://id:hunter2@host"}}, "with no keys"),
        ({"storage": {"secret_access_key": "hunter2"}}, "go together"),
        ({"storage": {"access_key_id": "a", "secret_access_key": "hunter2\nx"}}, "one word"),
    ],
)
def test_bad_settings_are_refused_without_their_values(settings, cause, tmp_path):
    dataset = {"kind": "feed", "path": "s3://b/*", **settings}
    with pytest.raises(ConfigError, match=cause) as caught:
        make_config({"datasets": {"feed": dataset}}, tmp_path)
    assert "hunter2" not in str(caught.value)
