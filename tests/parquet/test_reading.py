"""Resuming, skipping, memory and live datasets."""

import random
import time
from decimal import Decimal

import pyarrow as pa
import pytest

from streamapi.sources.base import Hints
from streamapi.sources.cursor import BEGINNING, parse_cursor
from streamapi.sources.parquet.footer import Footer
from tests.parquet.files import START, engine_on, flights, write


@pytest.fixture
def decoded(monkeypatch):
    """Lists the row group, the columns and the number of rows of each batch that is decoded."""
    batches, original = [], Footer.batches

    def noting(footer, group, columns):
        for first, batch in original(footer, group, columns):
            batches.append((group, tuple(columns), batch.num_rows))
            yield first, batch

    monkeypatch.setattr(Footer, "batches", noting)
    return batches


def numbers(records):
    return [record["n"] for record in records]


@pytest.mark.parametrize("secret", ["", "a secret"])
@pytest.mark.parametrize("query", [{}, {"every": 20}, {"where": "id in (F1, F4)"}])
def test_a_stream_resumes_after_any_row(tmp_path, secret, query):
    write(tmp_path / "a.parquet", flights(130), row_group_size=60)
    write(tmp_path / "b.parquet", flights(1).slice(0, 0))
    write(tmp_path / "c.parquet", flights(100, first=130))
    engine = engine_on(tmp_path, 4096, time="t", key="id", cursor_secret=secret)
    grant = {"where": "airline = UAL", "hide": ["reg"]}
    whole = engine.records(grant, cursors=True, **query)
    assert len(whole) > 10
    for at in range(0, len(whole), 1 if query else 3):
        rest = engine.records(grant, cursor=whole[at]["_cursor"], **query)
        assert numbers(rest) == numbers(whole[at + 1 :])
    pages = engine.pages(grant, page_size=7, **query)
    assert [n for page in pages for n in numbers(page)] == numbers(whole)


def test_a_cursor_must_lie_between_the_rows_of_this_very_file(tmp_path):
    write(tmp_path / "a.parquet", flights(10))
    engine = engine_on(tmp_path)
    end = parse_cursor(engine.read().cursor)
    for address in (end.address - 1, 2 * end.address):
        assert engine.refusal(cursor=end._replace(address=address).cursor).code == "data_changed"
    write(tmp_path / "a.parquet", flights(20))
    assert engine.refusal(cursor=end.cursor).code == "data_gone"


def test_only_the_columns_that_rules_and_output_need_are_decoded(tmp_path, decoded):
    write(tmp_path / "a.parquet", flights(100))
    engine = engine_on(tmp_path)
    records = engine.records({"where": "airline = DAL"}, where="pos.lat > 12", fields="n")
    assert records == [{"n": 99}]
    assert {columns for _, columns, _ in decoded} == {("n", "airline", "pos")}
    decoded.clear()
    assert len(engine.records({"hide": ["reg"]})) == 100
    assert {"reg" in columns for _, columns, _ in decoded} == {False}


@pytest.mark.parametrize(
    ("grant", "query", "groups"),
    [
        (None, {"since": START + 310, "until": START + 420}, {3, 4}),
        (None, {"where": "id = F7"}, {3}),
        ({"hide": ["reg"]}, {"where": "alt > 9500 or pos.lat < 1"}, {0, 9}),
        ({"where": "n < 150"}, {}, {0, 1}),
        # The time taken must not tell of the values of records that are withheld.
        ({"where": "airline = UAL"}, {"where": "n < 150"}, set(range(10))),
    ],
)
def test_statistics_rule_row_groups_out(tmp_path, decoded, grant, query, groups):
    write(tmp_path / "a.parquet", flights(1000), row_group_size=100)
    engine = engine_on(tmp_path, time="t", key="id")
    end = engine.read().cursor
    decoded.clear()
    reply = engine.read(grant, **query)
    assert reply.records and reply.cursor == end
    assert {group for group, columns, _ in decoded if "n" in columns} == groups


def test_without_statistics_the_time_and_key_columns_are_asked_first(tmp_path, decoded):
    write(tmp_path / "a.parquet", flights(5000), row_group_size=1000, write_statistics=False)
    engine = engine_on(tmp_path, time="t", key="id")
    for query in ({"where": "id = F40"}, {"since": START + 2000, "until": START + 2050}):
        decoded.clear()
        assert numbers(engine.records(**query)) == list(range(2000, 2050))
        assert sum(rows for _, columns, rows in decoded if "n" in columns) < 500


def test_skipping_changes_no_result(tmp_path):
    chance = random.Random(3)
    rising = sorted(chance.uniform(-20, 20) for _ in range(300))
    columns = {
        "n": range(300),
        "t": [START + n + chance.randrange(30) if n % 9 else None for n in range(300)],
        "small": pa.array([round(each, 1) for each in rising], pa.float32()),
        "big": pa.array([2**63 + int(each) for each in rising], pa.uint64()),
        "text": [str(int(each)) if abs(each) > 2 else None for each in rising],
        "day": pa.array([19800 + int(each) for each in rising], pa.date32()),
        "cents": [Decimal(f"{each:.2f}") for each in rising],
        "inner": [{"x": int(each)} for each in rising],
        "inner.x": [-int(each) for each in rising],
    }
    table = pa.table(columns)
    literals = {
        "small": [f"{each:.1f}" for each in rising],
        "cents": [f"{each:.2f}" for each in rising],
        "big": [str(2**63 + n) for n in range(-20, 20)],
        "text": ["-5", "10", '"10"', "9", "1e1", "a"],
        "day": ["2024-03-18", "2024-03", "2024", '"2024"'],
        "inner.x": ["-15", "15", "1.5e1", '"15"'],
    }
    for name in ("skipped", "whole"):
        (tmp_path / name).mkdir()
    write(tmp_path / "skipped/a.parquet", table, row_group_size=30)
    write(tmp_path / "whole/a.parquet", table, write_statistics=False)

    def test():
        field = chance.choice(list(literals))
        operator = chance.choice(["=", "=", "!=", "<", "<=", ">", ">="])
        return (
            f"{chance.choice(['', '', 'not '])}{field} {operator} {chance.choice(literals[field])}"
        )

    matched = 0
    for key in ("text", "big"):
        skipping, whole = (
            engine_on(tmp_path / "skipped", time="t", key=key),
            engine_on(tmp_path / "whole"),
        )
        for _ in range(80):
            where = chance.choice([test(), f"{test()} and {test()}", f"{test()} or {test()}"])
            since = START + chance.randrange(-200, 300)
            expected = whole.records(where=[where, f"t >= {since}"])
            assert skipping.records(where=where, since=since) == expected, where
            matched += bool(expected)
    assert matched > 80


@pytest.mark.parametrize("width", [100, 50_000])
def test_memory_does_not_grow_with_a_row_group(tmp_path, width):
    count, chance = 40_000_000 // width, random.Random(0)
    texts = [chance.randbytes(width // 2).hex() for _ in range(count)]
    write(tmp_path / "a.parquet", {"x": texts}, row_group_size=count, write_batch_size=16)
    reader = engine_on(tmp_path).source.open(BEGINNING, Hints())
    before, most, end = pa.total_allocated_bytes(), 0, None
    while pending := reader.next(1 << 20):
        end, most = pending().end, max(most, pa.total_allocated_bytes() - before)
    assert end.address == 256 * count
    assert 0 < most < 16 << 20


def test_the_decoder_counts_towards_buffer_bytes(tmp_path):
    texts = [random.Random(n).randbytes(500).hex() for n in range(5000)]
    write(tmp_path / "a.parquet", {"x": texts})
    engine = engine_on(tmp_path, 4096)
    reading = engine.open()
    reading.run_until(lambda: reading.reply.records)
    assert engine.service.memory.total > 1 << 20
    reading.stream.close()
    assert engine.service.memory.total == 0


@pytest.mark.parametrize("grant", [None, {"where": "airline = UAL", "hide": ["reg"]}])
def test_latest_and_last_choose_among_what_would_be_sent(tmp_path, grant):
    write(tmp_path / "a.parquet", flights(1500), row_group_size=400)
    write(tmp_path / "b.parquet", flights(700, first=1500))
    engine = engine_on(tmp_path, 1 << 16, time="t", key="id")
    for query in ({}, {"where": "id in (F3, F31)"}, {"until": START + 820, "fields": "n,id"}):
        whole = engine.records(grant, **query)
        latest = engine.records(grant, latest=True, cursors=True, **query)
        assert numbers(latest) == numbers({each["id"]: each for each in whole}.values())
        rest = engine.records(grant, latest=True, cursor=latest[0]["_cursor"], **query)
        assert numbers(rest) == numbers(latest[1:])
        for count in (1, 701, 3000):
            assert engine.records(grant, last=count, **query) == whole[-count:]


@pytest.mark.parametrize("query", [{}, {"where": "n >= 250"}, {"last": 3}])
def test_a_delayed_follower_gets_each_row_once_it_is_due(tmp_path, query):
    def moments(count, offset):
        return [time.time() + offset] * count

    write(tmp_path / "0.parquet", {"n": [0], "t": moments(1, -9000)})
    engine, grant = engine_on(tmp_path, live=True, time="t"), {"delay": "15m"}
    times = [*moments(299, -2000), *moments(50, -899), *moments(50, -100)]
    write(tmp_path / "1.parquet", {"n": range(1, 400), "t": times}, row_group_size=70)
    follower = engine.open(grant, follow=True, **query)

    def has_all_that_is_due():
        records = follower.reply.records
        assert all(each["t"] + 900 <= time.time() for each in records)
        return 349 in numbers(records)

    got = numbers(follower.run_until(has_all_that_is_due).records)
    follower.stream.close()
    # On a slow machine, all are due before the last three are chosen.
    assert got[0] in ((297, 347) if "last" in query else (250,) if query else (0,))
    assert got == list(range(got[0], 350))
    for cursor in (follower.reply.cursor, engine.read(grant, cursor="now").cursor):
        assert numbers(engine.records(cursor=cursor)) == list(range(350, 400))


def test_a_live_dataset_grows_by_whole_files(tmp_path):
    write(tmp_path / "1.parquet", flights(3))
    engine = engine_on(tmp_path, live=True)
    follower = engine.open({"hide": ["reg", "pos.exact"]}, follow=True)
    for number, (first, count) in enumerate([(3, 2), (5, 3000)], start=2):
        whole = write(tmp_path / "draft", flights(count, first)).read_bytes()
        with (tmp_path / f"{number}.parquet").open("wb", buffering=0) as file:
            for part in (whole[:2], whole[2:-3]):
                assert numbers(engine.records()) == list(range(first))
                assert numbers(engine.catch_up(follower).records) == list(range(first))
                file.write(part)
            assert numbers(engine.records()) == list(range(first))
            file.write(whole[-3:])
    reply = engine.catch_up(follower)
    follower.stream.close()
    assert (numbers(reply.records), reply.error) == (list(range(3005)), None)
    assert b"SECRET" not in reply.body


def test_an_unfinished_file_is_bad_once_a_later_one_is_whole(tmp_path):
    write(tmp_path / "1.parquet", flights(3))
    (tmp_path / "2.parquet").write_bytes(b"PAR1")
    engine = engine_on(tmp_path, live=True)
    assert engine.read().error is None
    write(tmp_path / "3.parquet", flights(3, first=6))
    reply = engine.read()
    assert numbers(reply.records) == [0, 1, 2]
    assert (
        reply.error.code == "bad_file" and "2.parquet has no Parquet footer" in reply.error.detail
    )
