"""Times that are numbers: their unit by size or by setting, and grants where it is in doubt."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from streamapi.server.listeners.firehose.command import parse_command
from streamapi.sources.index import build
from tests.support.engine import Engine
from tests.support.indexing import index_now

T0 = 1_709_596_800  # 2024-03-05
DAY = 86400


def digits(seconds, form):
    return datetime.fromtimestamp(seconds, UTC).strftime(form)


SPELLINGS = [
    *((unit, lambda t, s=scale: t * 10**s) for unit, scale in (("s", 0), ("ms", 3), ("us", 6))),
    ("ns", lambda t: t * 10**9),
    *((None, lambda t, s=scale: t * 10**s) for scale in (0, 3, 6, 9)),
    ("yyyymmdd", lambda t: digits(t, "%Y%m%d")),
    ("yyyymmdd", lambda t: digits(t, "%Y%m%d%H%M%S")),
    ("spreadsheet", lambda t: t / DAY + 25569),
]


def table(folder, times, unit=None):
    rows = "".join(f"{text},X,{n}\n" for n, text in enumerate(times))
    (folder / "a.tsv").write_text("ts,sym,n\n" + rows)
    settings = {"kind": "table", "time": "ts", "key": "sym", "types": {"n": "integer"}}
    return Engine(folder, settings | {"time_unit": unit})


def numbers(engine, grant=None, **query):
    return [record["n"] for record in engine.records(grant, **query)]


@pytest.mark.parametrize(("unit", "spell"), SPELLINGS)
def test_a_period_is_the_same_in_every_unit_and_with_an_index(tmp_path, monkeypatch, unit, spell):
    engine = table(tmp_path, [spell(T0 + day * DAY) for day in range(200)], unit)
    periods = [{"since": "2024-06-13", "until": "2024-06-15"}]
    periods += (
        {"since": (T0 + 100 * DAY) * 10**scale, "until": str((T0 + 102 * DAY) * 10**scale)}
        for scale in (0, 3, 6, 9)
    )
    assert [numbers(engine, **period) for period in periods] == [[100, 101]] * 5
    monkeypatch.setattr(build, "BLOCK_BYTES", 512)
    index_now(engine)
    assert [numbers(engine, **period) for period in periods] == [[100, 101]] * 5


@pytest.mark.parametrize(("unit", "spell"), SPELLINGS)
def test_history_holds_in_every_unit(tmp_path, unit, spell):
    engine = table(tmp_path, [spell(T0), spell(int(time.time()))], unit)
    assert numbers(engine, {"history": "2d"}) == [1]


@pytest.mark.parametrize(("unit", "start"), [(None, T0 * 1000), ("ms", 0)])
def test_milliseconds_are_thinned_by_the_second(tmp_path, unit, start):
    engine = table(tmp_path, [start + n * 1000 for n in range(130)], unit)
    assert numbers(engine, {"every": 60}) == [0, 60, 120]


@pytest.mark.parametrize(("unit", "first"), [("yyyymmdd", 20240305), ("spreadsheet", 45356)])
def test_a_bound_may_be_written_as_the_dates_are(tmp_path, unit, first):
    engine = table(tmp_path, range(first, first + 4), unit)
    assert numbers(engine, since=first + 1, until=str(first + 3)) == [1, 2]


@pytest.mark.parametrize("grant", [{"history": "24h"}, {"every": 60}])
@pytest.mark.parametrize(
    ("unit", "text"),
    [(None, 20230305143000), (None, 2023030514), (None, 17_000_000_000), ("s", T0 * 1000)],
)
def test_a_grant_on_time_withholds_a_number_whose_unit_is_in_doubt(tmp_path, grant, unit, text):
    engine = table(tmp_path, [text], unit)
    assert (numbers(engine, grant), numbers(engine)) == ([], [0])


def test_times_to_come_that_are_beyond_doubt_are_sent(tmp_path):
    far = datetime.now(UTC) + timedelta(days=3000)
    times = [int(time.time()) + 30 * DAY, far.date(), int(far.timestamp())]
    assert numbers(table(tmp_path, times), {"history": "24h"}) == [0, 1]
    assert numbers(table(tmp_path, times, "s"), {"history": "24h"}) == [0, 1, 2]


def test_the_bound_that_start_reports_means_the_same_when_sent_back(tmp_path):
    engine = table(tmp_path, [T0])
    [start] = engine.read(until="9999-12-31").control("start")
    assert numbers(engine, until=start["until"]) == [0]


def test_firehose_takes_times_by_their_size():
    command = parse_command(f"range {T0}000 {T0 + 1}000000000 username u password p".encode())
    assert command.times == [T0, T0 + 1]


@pytest.mark.parametrize("unit", ["yyyymmdd", "spreadsheet"])
def test_the_start_gives_the_later_of_history_and_a_date_in_the_datasets_unit(tmp_path, unit):
    spell = next(spell for each, spell in SPELLINGS if each == unit)
    today = int(time.time()) // DAY * DAY
    engine = table(tmp_path, [spell(today - days * DAY) for days in (9, 5, 1)], unit)
    for days, expected in (3, [2]), (10, [1, 2]):
        reply = engine.read({"history": "7d"}, since=spell(today - days * DAY))
        [start] = reply.control("start")
        assert numbers(engine, since=start["since"]) == expected
