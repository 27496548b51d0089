"""Datasets of many files: what they cost, and files that are alike, late, bad or gone."""

import gc
import gzip
import os
import random
import tracemalloc

import pytest

from streamapi.errors import ConfigError
from streamapi.sources.base import Hints
from streamapi.sources.cursor import BEGINNING
from streamapi.sources.files import journal, opener
from streamapi.sources.files.stored import Moved, StoredFile
from streamapi.sources.index import spans
from streamapi.sources.storage import disk
from tests.support.engine import Engine
from tests.support.server import wait_until

LIVE = {"live": True}
TIMED = {"time": "t", "path": "**/*.tsv*"}
BEAT = b"t\t0\n"


def lines(*times):
    return b"".join(b"t\t%d\n" % time for time in times)


def times_in(records):
    return [int(record["t"]) for record in records]


def write_hours(folder, count):
    for hour in range(count):
        (day := folder / f"{hour // 24:03}").mkdir(exist_ok=True, parents=True)
        (day / f"{hour % 24:02}.tsv").write_bytes(lines(10 * hour, 10 * hour + 1))


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


@pytest.fixture
def opened(monkeypatch, tmp_path):
    paths, open_file = [], disk.Disk.open

    def noting(self, path, listed=None):
        if path.startswith(f"{tmp_path}/"):  # An earlier test's catalog may still be at work.
            paths.append(path)
        return open_file(self, path, listed)

    monkeypatch.setattr(disk.Disk, "open", noting)
    return paths


def test_a_request_looks_at_few_files_and_still_sees_a_new_one(tmp_path, monkeypatch, opened):
    write_hours(tmp_path, 300)
    engine = Engine(tmp_path, TIMED | LIVE)
    catalog = engine.source.catalog
    monkeypatch.setattr(catalog, "start_refreshing", lambda: None)
    cursor = engine.read(limit=301).cursor
    catalog._sweeper.sweep()
    looks, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **o: looks.append(path) or stat(path, **o))
    opened.clear()
    assert times_in(engine.records(cursor=cursor, limit=1)) == [1501]
    assert sum(str(path).startswith(f"{tmp_path}/") for path in looks) < 100 and len(opened) < 20
    end = engine.read(cursor="now").cursor
    (tmp_path / "999").mkdir()
    (tmp_path / "999/00.tsv").write_bytes(lines(9999))
    assert times_in(engine.records(cursor=end)) == [9999]


def test_a_page_opens_only_the_small_files_that_it_needs(tmp_path, opened):
    write_hours(tmp_path, 20)
    engine = Engine(tmp_path, TIMED)
    opened.clear()
    assert len(next(engine.pages(page_size=11))) == 11
    assert len(opened) == 6


def test_a_replay_asks_the_journal_once_for_each_file(tmp_path, monkeypatch):
    write_hours(tmp_path, 20)
    engine, looks = Engine(tmp_path, TIMED | LIVE), []
    monkeypatch.setattr(journal.JournalEnd, "read", looks.append)
    assert len(engine.records()) == 40
    assert looks.count(tmp_path / "000") == 20


@pytest.mark.parametrize("edit", [{}, {"where": "t != 7", "topic": "{t}", "on_bad_file": "skip"}])
def test_after_a_restart_a_period_opens_only_its_own_files(tmp_path, opened, edit):
    write_hours(tmp_path, 100)
    catalog = Engine(tmp_path, TIMED).source.catalog
    spans.measure_all(catalog, lambda entry: True, lambda: None)
    catalog.save()
    opened.clear()
    assert times_in(Engine(tmp_path, TIMED | edit).records(since=501, until=511))[:2] == [501, 510]
    assert len(set(opened)) <= 4  # with the first, for the layout, and the last, for the cursor
    append(tmp_path / "000/03.tsv", lines(505))
    assert times_in(Engine(tmp_path, TIMED).records(since=501, until=509)) == [505, 501]


def test_order_by_time_and_doubt_about_names(tmp_path, caplog):
    for name, time in (("jan", 1000), ("feb", 2000), ("mar", 3000)):
        (tmp_path / f"{name}.tsv").write_bytes(lines(time))
    assert times_in(Engine(tmp_path, TIMED | {"order": "time"}).records()) == [1000, 2000, 3000]
    assert not caplog.text
    assert times_in(Engine(tmp_path, TIMED).records()) == [2000, 1000, 3000]
    assert "jan.tsv is served after feb.tsv" in caplog.text and 'order = "time"' in caplog.text
    with pytest.raises(ConfigError, match="needs time"):
        Engine(tmp_path, {"order": "time"})


@pytest.mark.parametrize("files", [2, 60])
@pytest.mark.parametrize("control", [True, False])
def test_a_file_that_grows_behind_a_follower_is_reported(tmp_path, caplog, files, control):
    write_hours(tmp_path, files)
    reading = Engine(tmp_path, TIMED | LIVE).open(follow=True, control=control)
    reading.run_until(lambda: reading.stream.is_on_tail)
    append(tmp_path / "000/00.tsv", lines(2))
    reply = reading.run_until(lambda: reading.reply.warnings)
    [(code, detail)] = reply.warnings or [(reply.error.code, reply.error.detail)]
    assert code == ("late_data" if control else "data_changed") and "000/00.tsv" in detail
    wait_until(lambda: "000/00.tsv has grown" in caplog.text)


@pytest.mark.parametrize("seed", range(6))
def test_files_that_start_alike_are_all_served_and_every_cursor_resumes(tmp_path, seed):
    rng, expected, cursors = random.Random(seed), [], {}
    dataset = LIVE if seed % 2 else {}
    (tmp_path / "00.tsv").write_bytes(BEAT)
    engine = Engine(tmp_path, dataset)
    for number in range(6):
        times = [0] * rng.choice([1, 1, 2, 5, 60 if dataset else 70]) + [number + 1]
        (tmp_path / f"{number:02}.tsv").write_bytes(lines(*times))
        expected += times
        for count in (len(expected) - 1, len(expected)):
            cursors[count] = engine.read(limit=count).cursor
    packed = tmp_path / f"{rng.randrange(5):02}.tsv"
    packed.with_suffix(".tsv.gz").write_bytes(gzip.compress(packed.read_bytes()))
    packed.unlink()
    for each in (engine, Engine(tmp_path, dataset)):
        assert times_in(each.records()) == expected
        for count, cursor in cursors.items():
            assert times_in(each.records(cursor=cursor)) == expected[count:]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_identical_files_are_each_served(tmp_path, pack):
    for name in "abc":
        (tmp_path / f"{name}.tsv").write_bytes(pack(lines(0, 1)))
    assert [times_in(page) for page in Engine(tmp_path).pages(page_size=2)] == [[0, 1]] * 3


def test_a_follower_crosses_files_that_open_with_the_same_heartbeat(tmp_path):
    engine = Engine(tmp_path, LIVE)
    reading = engine.open(follow=True)
    for number in range(1, 5):
        for line in (BEAT, lines(number)):
            append(tmp_path / f"{number}.tsv", line)
            engine.catch_up(reading)
    assert times_in(reading.reply.records) == [0, 1, 0, 2, 0, 3, 0, 4]
    assert (reading.reply.warnings, reading.reply.error) == ([], None)


CUT_SHORT = gzip.compress(lines(*range(100, 5000)))[:-2000]


@pytest.mark.parametrize("content", [b"PK\x03\x04", CUT_SHORT[:12], CUT_SHORT], ids=len)
def test_a_bad_file_fails_only_the_streams_that_reach_it(tmp_path, content):
    write_hours(tmp_path, 3)
    (tmp_path / "001").mkdir()
    (tmp_path / "001/00.tsv.gz").write_bytes(content)
    (tmp_path / "001/01.tsv").write_bytes(lines(30))
    engine = Engine(tmp_path, TIMED | LIVE)
    reply, end = engine.read(), engine.read(cursor="now").cursor
    assert times_in(reply.records)[:6] == [0, 1, 10, 11, 20, 21]
    assert reply.error.code == "bad_file" and "001/00.tsv.gz" in reply.error.detail
    append(tmp_path / "001/01.tsv", lines(31))
    assert times_in(engine.records(cursor=end)) == [31]

    reply = Engine(tmp_path, TIMED | {"on_bad_file": "skip"}).read()
    assert (times_in(reply.records)[-2:], reply.error) == ([30, 31], None)
    [(code, detail)] = reply.warnings
    assert code == "bad_file" and "001/00.tsv.gz" in detail


def measured(folder, dataset):
    catalog = Engine(folder, dataset).source.catalog
    spans.measure_all(catalog, lambda entry: True, lambda: None)
    catalog.save()
    return Engine(folder, dataset)


@pytest.mark.parametrize("content", [b"PK\x03\x04", CUT_SHORT], ids=len)
@pytest.mark.parametrize("bad", [[0], [0, 1], [2], [1, 2]], ids=str)
def test_a_period_passes_over_a_bad_file_that_its_neighbours_rule_out(tmp_path, content, bad):
    for hour in range(6):
        text = lines(10_000 * hour, 10_000 * hour + 9000)
        (tmp_path / f"{hour}.tsv").write_bytes(content if hour in bad else text)
    engine = measured(tmp_path, TIMED | LIVE)
    assert times_in(engine.records(since=39_000)) == [39_000, 40_000, 49_000, 50_000, 59_000]
    # A record may be late by max_lateness.
    assert engine.read(since=10_000 * (bad[-1] + 1) + 30).error.code == "bad_file"
    if bad[0]:
        assert times_in(engine.records(until=100)) == [0]


@pytest.mark.parametrize("bad", "acd")
def test_files_whose_times_overlap_rule_out_no_bad_one(tmp_path, bad):
    for site in "abcd":
        (tmp_path / f"{site}.tsv").write_bytes(lines(ord(site), 9000))
    (tmp_path / f"{bad}.tsv").write_bytes(b"PK\x03\x04")
    assert measured(tmp_path, TIMED).read(since=20_000).error.code == "bad_file"


def test_each_bad_file_gives_one_warning_though_they_share_an_inode(tmp_path):
    (tmp_path / "0.tsv").write_bytes(lines(0))
    (path := tmp_path / "1.tsv").write_bytes(b"PK\x03\x04")
    reader = Engine(tmp_path, LIVE | {"on_bad_file": "skip"}).source.open(BEGINNING, Hints())

    def warned_of():
        reads = iter(lambda: reader.next(1000), None)
        return [warning.detail[:5] for pending in reads for warning in pending().warnings]

    assert warned_of() == ["1.tsv"]
    append(path, b"more")
    assert warned_of() == []
    path = path.rename(tmp_path / "2.tsv")
    assert warned_of() == []
    path.rename(tmp_path / "3.tsv").write_bytes(b"PK\x03\x04 of another file")
    assert warned_of() == ["3.tsv"]


def test_a_warning_names_its_file_within_the_dataset(tmp_path):
    write_hours(tmp_path, 26)
    append(tmp_path / "001/00.tsv", b"a key without a value\n")
    [(_, detail)] = Engine(tmp_path, TIMED).read().warnings
    assert detail.startswith("001/00.tsv, ")


@pytest.mark.parametrize("dataset", [{}, LIVE])
def test_a_named_file_that_is_removed_is_an_error(tmp_path, dataset):
    for time, name in enumerate("ab"):
        (tmp_path / f"{name}.tsv").write_bytes(lines(time))
    engine = Engine(tmp_path, dataset | {"path": ["a.tsv", "b.tsv"]})
    (tmp_path / "a.tsv").unlink()
    error = engine.refusal()
    assert (error.code, error.detail) == ("unavailable", "no file matches a.tsv")


def test_a_cursor_at_the_very_end_of_a_deleted_file_goes_on(tmp_path):
    write_hours(tmp_path, 1)
    engine = Engine(tmp_path, TIMED | LIVE)
    inside, at_end = engine.read(limit=1).cursor, engine.read().cursor
    (tmp_path / "000/01.tsv").write_bytes(lines(10))
    (tmp_path / "000/02.tsv").write_bytes(lines(20))
    engine.source.catalog.refresh()
    (tmp_path / "000/00.tsv").unlink()
    assert times_in(engine.records(cursor=at_end)) == [10, 20]
    assert engine.refusal(cursor=inside).status == 410
    engine.source.catalog.save()
    assert times_in(Engine(tmp_path, TIMED | LIVE).records(cursor=at_end)) == [10, 20]
    (tmp_path / "000/01.tsv").unlink()
    assert engine.refusal(cursor=at_end).status == 410


@pytest.mark.parametrize("grant", [None, {"where": "t > 1700000000"}])
def test_a_410_says_where_the_data_now_starts(tmp_path, grant):
    (tmp_path / "a.tsv").write_bytes(lines(1, 2))
    (tmp_path / "b.tsv").write_bytes(lines(1700000000, 1700000001))
    engine = Engine(tmp_path, TIMED | {"cursor_secret": "a secret that is long enough"})
    cursor = engine.read(limit=1).cursor
    (tmp_path / "a.tsv").unlink()
    detail = engine.refusal(grant, cursor=cursor).detail
    assert engine.records(grant, cursor=detail.split()[-1]) == engine.records(grant)
    assert ("b.tsv" in detail, "time 1700000000" in detail) == (not grant, not grant)


@pytest.mark.parametrize(
    ("kind", "before", "after", "encoding"),
    [("feed", "", "t\t1\n", "utf-8"), ("table", "t,u\n", "1,2\n", "utf-16")],
)
def test_a_head_of_blank_lines_costs_little_memory(tmp_path, kind, before, after, encoding):
    text = before + "\n" * (3 << 20) + after
    (tmp_path / "a.tsv").write_text(text, encoding=encoding)
    (tmp_path / "b.tsv").write_text(before + after, encoding=encoding)
    tracemalloc.start()
    try:
        engine = Engine(tmp_path, {"kind": kind}, limits={"line_bytes": 1 << 20})
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
    first, second = engine.source.catalog.snapshot().entries
    assert first.stored.facts.origin == second.stored.facts.origin


def test_a_longer_file_with_a_listed_name_and_inode_is_not_taken_for_it(tmp_path):
    (tmp_path / "a.tsv").write_bytes(lines(1))
    catalog = Engine(tmp_path, LIVE | {"path": "a.tsv*"}).source.catalog
    listed = catalog.snapshot().last
    catalog.open(listed)
    (tmp_path / "a.tsv.1.gz").write_bytes(gzip.compress(lines(1)))
    (tmp_path / "a.tsv").write_bytes(lines(2, 3))
    with pytest.raises(Moved):
        catalog.open(listed)


@pytest.mark.parametrize("damaged", ["a", "b"])
@pytest.mark.parametrize("quoted", [False, True])
def test_last_and_now_step_over_the_damage_that_a_replay_skips(tmp_path, damaged, quoted):
    for name, first in ("a", 0), ("b", 30_000):
        times = range(first, first + 30_000)
        text = b"t\n" + b"".join(b'"%d"\n' % t for t in times) if quoted else lines(*times)
        packed = gzip.compress(text, 1)
        (tmp_path / f"{name}.tsv.gz").write_bytes(packed[: -1000 if name == damaged else None])
    engine = Engine(tmp_path, {"on_bad_file": "skip", "kind": "table" if quoted else "feed"})
    whole = engine.records()
    assert 30_000 < len(whole) < 60_000
    reply = engine.read(last=31_000)
    assert (reply.error, reply.records) == (None, whole[-31_000:])
    assert [code for code, _ in reply.warnings] == ["bad_file"]
    assert engine.records(cursor="now") == []


def test_a_growing_file_leaves_no_old_versions_behind(tmp_path):
    (path := tmp_path / "0.tsv").write_bytes(lines(0))
    engine = Engine(tmp_path, TIMED | LIVE)
    for time in range(1, 200):
        append(path, lines(time))
        assert times_in(engine.records(last=1)) == [time]
    gc.collect()
    versions = [each for each in gc.get_objects() if type(each) is StoredFile]
    assert 1 <= sum(each.path == str(path) for each in versions) < 10


def test_only_so_many_files_stay_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(opener, "_MOST_KEPT_PARSED", 5)
    write_hours(tmp_path, 30)
    engine = Engine(tmp_path, TIMED)
    assert len(engine.records()) == 60
    files = [each for each in gc.get_objects() if type(each) is StoredFile]
    assert sum(bool(each.parsed) for each in files if each.path.startswith(f"{tmp_path}/")) == 5


def test_deleted_files_leave_nothing_in_the_table_of_identities(tmp_path):
    write_hours(tmp_path, 24)
    engine = Engine(tmp_path, TIMED | LIVE)
    assert len(engine.records()) == 48
    for path in sorted(tmp_path.glob("*/*.tsv"))[:-1]:
        path.unlink()
    engine.source.catalog.refresh()
    assert len(engine.source.catalog._builder.identities._by_hint) == 1
