"""Parquet in a bucket."""

import random
import re

import pytest

from tests.parquet.files import START, engine_on, flights, write
from tests.storage.places import numbers
from tests.support.s3_proxy import refusal


def test_a_cursor_follows_its_file_into_a_bucket(bucket, tmp_path):
    grant, settings = {"where": "airline = UAL", "hide": ["pos.exact", "reg"]}, {"time": "t"}
    for n in range(2):
        path = write(tmp_path / f"{n}.parquet", flights(500, 500 * n), row_group_size=200)
        bucket.put(path.name, path.read_bytes())
    on_disk = engine_on(tmp_path, **settings).records(grant, cursors=True)
    engine = bucket.engine("*.parquet", kind="parquet", **settings)
    assert engine.records(grant, cursors=True) == on_disk
    assert engine.records(grant, cursors=True, cursor=on_disk[400]["_cursor"]) == on_disk[401:]
    assert numbers(engine.records(since=START + 498, until=START + 502)) == [498, 499, 500, 501]


@pytest.fixture
def large(bucket, tmp_path):
    """It has four row groups, in each of which the column `noise` takes 4 MB."""
    noise = random.Random(0).randbytes
    columns = {"n": range(16_000), "noise": [noise(1000) for _ in range(16_000)]}
    path = write(tmp_path / "a.parquet", columns, row_group_size=4000)
    bucket.put(path.name, path.read_bytes())


@pytest.mark.parametrize(
    ("query", "count"), [({"fields": "n"}, 16_000), ({"where": "n > 15998"}, 1)]
)
def test_what_is_skipped_is_not_fetched(bucket, large, proxy, query, count):
    assert len(bucket.engine("*.parquet", kind="parquet").records(**query)) == count
    ranges = re.findall(r"bytes=(\d+)-(\d+)", str(proxy.requests))
    assert 0 < sum(int(last) - int(first) for first, last in ranges) < 8_000_000


def test_a_bucket_that_refuses_midway_does_not_make_a_file_bad(bucket, large, proxy):
    def is_midway(request):
        found = re.search(r"bytes=(\d+)-(\d+)", str(request))
        return found and int(found[1]) <= 10_000_000 <= int(found[2])

    proxy.fault = lambda request: refusal(403, "AccessDenied") if is_midway(request) else None
    engine = bucket.engine("*.parquet", kind="parquet", on_bad_file="skip")
    reply = engine.read()
    assert (reply.error.code, reply.warnings) == ("unavailable", [])
    proxy.fault = lambda request: None
    assert numbers(reply.records + engine.records(cursor=reply.cursor)) == list(range(16_000))
