"""`latest`, `last` and `delay` across Parquet's files and row groups."""

import time

import pytest

from tests.parquet.files import engine_on, flights, write


def numbers(records):
    return [record["n"] for record in records]


@pytest.fixture(params=[300, 1 << 20])
def engine(tmp_path, request):
    for first in (0, 1000):
        write(tmp_path / f"{first:04}.parquet", flights(1000, first), row_group_size=170)
    return engine_on(tmp_path, request.param, time="t", key="id")


@pytest.mark.parametrize("grant", [None, {"where": "airline = DAL", "hide": ["reg"]}])
@pytest.mark.parametrize("query", [{}, {"where": "n < 1200", "fields": "n"}])
def test_latest_and_last_choose_among_what_would_be_sent(engine, grant, query):
    whole = numbers(engine.records(grant, **query))
    expected = sorted({n // 50: n for n in whole}.values())
    latest = engine.records(grant, latest=True, cursors=True, **query)
    assert numbers(latest) == expected
    rest = engine.records(grant, latest=True, cursor=latest[6]["_cursor"], **query)
    assert numbers(rest) == expected[7:]
    assert numbers(engine.records(grant, latest=True, last=3, **query)) == expected[-3:]
    for count in (1, 200, 1500):
        assert numbers(engine.records(grant, last=count, **query)) == whole[-count:]


@pytest.mark.parametrize("query", [{}, {"where": "n >= 0", "fields": "n"}])
def test_a_delay_ends_before_the_first_row_that_is_not_due(tmp_path, query):
    now = int(time.time())
    times = [now - 5000] * 250 + [now - 10] + [now - 5000] * 9 + [now - 10] * 140
    write(tmp_path / "a.parquet", {"n": range(400), "t": times}, row_group_size=100)
    engine, grant = engine_on(tmp_path, time="t"), {"delay": "15m"}
    reply = engine.read(grant, **query)
    assert numbers(reply.records) == [*range(250)]
    assert numbers(engine.records(grant, last=2, **query)) == [248, 249]
    for cursor in (reply.cursor, engine.read(grant, cursor="now").cursor):
        assert numbers(engine.records(cursor=cursor, limit=1)) == [250]
    # The query's filter must not let the cursor pass a row that is not due.
    cursor = engine.read(grant, where="n < 5 or n > 251").cursor
    assert numbers(engine.records(cursor=cursor, limit=1))[0] <= 250
