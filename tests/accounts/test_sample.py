"""The sample by which a restriction is judged is read seldom, and a fault in it shares nothing."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamapi.engine import sample
from streamapi.engine.sample import Sample
from streamapi.errors import StreamError
from tests.accounts.shop import DATASET, Shop
from tests.accounts.test_several_in_one import shop_of
from tests.accounts.test_unmatched import assert_refused, slips
from tests.support.server import user

SLIP = DATASET + user("a", 'grants.f.hide = "reg op"')


def break_reading(monkeypatch):
    reads = []

    def fail(*given):
        reads.append(given)
        raise StreamError("unavailable", "the bucket is down")

    monkeypatch.setattr(Sample, "_records", fail)
    return reads


@pytest.mark.parametrize(
    "line", ['{"a":1e999}', r'{"a":"\ud800"}', '{"a":\r1}', '{"a":1' + "0" * 400 + "}", "{", "[]"]
)
def test_an_odd_record_does_not_spoil_it(tmp_path, line):
    shop = shop_of(tmp_path, "jsonl", f'{{"a":0}}\n{line}\n{{"b":2}}\n', "a b")
    assert "the grant is refused" in slips(shop)[0]
    assert_refused(shop, "d")


def test_it_starts_after_a_bad_file(tmp_path):
    (tmp_path / "0.tsv.gz").write_bytes(b"\x1f\x8b\x08" + b"\xff" * 50)
    assert_refused(Shop(tmp_path, SLIP.replace("f.tsv", "*.tsv*")))


def test_a_grant_is_not_served_unjudged_during_an_outage(tmp_path, monkeypatch):
    reads, shop = break_reading(monkeypatch), Shop(tmp_path, SLIP)
    assert "the grant is refused" not in slips(shop)[0]
    for _ in range(3):
        with pytest.raises(StreamError, match="the bucket is down") as raised:
            shop.records("a")
        assert raised.value.retry
    assert len(reads) == 1


def test_the_last_one_stands_during_an_outage(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_KEPT_SECONDS", 0)
    assert_refused(shop := Shop(tmp_path, SLIP))
    reads = break_reading(monkeypatch)
    for _ in range(3):
        assert_refused(shop)
    assert len(reads) == 1


def test_a_crowd_reads_it_once(tmp_path, monkeypatch):
    shop, reads, read = Shop(tmp_path, SLIP), [], Sample._records
    monkeypatch.setattr(
        Sample, "_records", lambda *given: reads.append(time.sleep(0.1)) or read(*given)
    )
    with ThreadPoolExecutor(8) as crowd:
        list(crowd.map(assert_refused, [shop] * 8))
    assert len(reads) == 1


def test_nobody_else_waits_while_it_is_read_anew(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_KEPT_SECONDS", 0)
    assert_refused(shop := Shop(tmp_path, SLIP))
    begun, released, waits = threading.Event(), threading.Event(), []
    monkeypatch.setattr(
        Sample, "_records", lambda *_: begun.set() or waits.append(released.wait(5)) or ()
    )
    with ThreadPoolExecutor(1) as other:
        other.submit(assert_refused, shop)
        assert begun.wait(20)
        assert_refused(shop)
        released.set()
    assert waits == [True]
