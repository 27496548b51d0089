"""Files from three writers under a grant, beside DuckDB's reading of them."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import polars
import pyarrow as pa
import pytest

from streamapi.config import DatasetSettings
from streamapi.sources.files.handle import Handle
from streamapi.sources.parquet.footer import Footer
from streamapi.sources.parquet.schema import columns_of
from streamapi.sources.parquet.statistics import Statistics
from tests.parquet.files import arrow_of, body_of, engine_on, write

TABLE = pa.Table.from_pylist(
    [
        {
            "n": n,
            "at": datetime(2024, 3, 5, tzinfo=UTC) + timedelta(milliseconds=250 * n),
            "airline": ["UAL", "DAL", None][n % 3],
            "fare": Decimal(n * 37) / 100,
            "speed": n / 7 if n % 5 else None,
            "note": f'é "{n}"\n' * (n % 4),
            "reg": "SECRET",
            "pos": {"lat": n / 8, "exact": "SECRET"} if n % 11 else None,
            "legs": [{"to": f"K{n % 9 + leg}", "pilot": "SECRET"} for leg in range(n % 4)],
        }
        for n in range(5000)
    ]
)
GRANT = {"where": "airline = UAL", "hide": ["reg", "pos.exact", "legs.pilot"]}
GRANTED = """
SELECT n, "at", airline, fare, speed, note,
       CASE WHEN pos IS NOT NULL THEN {'lat': pos.lat} END AS pos,
       [{'to': leg."to"} FOR leg IN legs] AS legs
FROM read_parquet(?) WHERE airline = 'UAL'
"""


def by_duckdb(path):
    with duckdb.connect() as database:
        database.register("flights", TABLE)
        database.execute(f"COPY flights TO '{path}' (ROW_GROUP_SIZE 2048)")


WRITERS = {
    "pyarrow": lambda path: write(path, TABLE, row_group_size=700),
    "polars": lambda path: polars.from_arrow(TABLE).write_parquet(path, row_group_size=700),
    "duckdb": by_duckdb,
}


@pytest.fixture(scope="module", params=WRITERS)
def path(request, tmp_path_factory):
    WRITERS[request.param](path := tmp_path_factory.mktemp("parquet") / "flights.parquet")
    return path


@pytest.mark.parametrize(
    ("query", "sql"),
    [
        ({}, "true"),
        ({"where": "fare > 1500.5 or speed < 3"}, "fare > 1500.5 OR speed < 3"),
        ({"where": "not has(pos)"}, "pos IS NULL"),
        ({"where": "pos.lat >= 600"}, "pos.lat >= 600"),
        ({"where": "any(legs, to = K3)"}, "list_contains([leg.\"to\" FOR leg IN legs], 'K3')"),
        ({"since": "2024-03-05T00:10:00.5Z"}, "\"at\" >= '2024-03-05 00:10:00.5+00'"),
    ],
)
def test_a_granted_stream_agrees_with_duckdb(path, query, sql):
    with duckdb.connect() as database:
        expected = pa.table(database.sql(f"{GRANTED} AND ({sql})".replace("?", f"'{path}'")))
    engine = engine_on(path.parent, time="at")
    table = arrow_of(engine, GRANT, **query)
    assert table.to_pylist() == expected.to_pylist() != []
    assert "exact" not in str(table.schema) and "pilot" not in str(table.schema)
    assert pa.types.is_decimal(table["fare"].type) and table["at"].type.tz

    records = [json.loads(line) for line in body_of(engine, GRANT, **query)[0].splitlines()]
    typed = [each | {"at": datetime.fromisoformat(each["at"])} for each in records]
    assert typed == [each | {"fare": float(each["fare"])} for each in expected.to_pylist()]


@pytest.mark.parametrize("field", ["n", "at", "fare", "speed", "pos.lat"])
def test_each_writers_statistics_are_understood(path, field):
    footer = Footer(Handle(path))
    settings = DatasetSettings(kind="parquet", path=str(path))
    statistics = Statistics(footer, columns_of(footer.schema), settings)
    first, second = (statistics.bounds(group, field) for group in (0, 1))
    assert first.least < first.most < second.least < second.most


def test_hidden_members_cannot_be_named_and_unknown_ones_are_refused(path):
    engine = engine_on(path.parent)
    for query in ({"where": "has(pos.exact)"}, {"fields": "legs.pilot"}, {"fields": "reg"}):
        assert engine.refusal(GRANT, **query).code == "forbidden"
    assert "pos.lat" in engine.refusal(GRANT, where="pos.latt > 1").detail
    assert "exact" not in engine.refusal(GRANT, where="pos.exac > 1").detail
    assert engine.records(GRANT, where="pos ~ *SECRET*") == []
    assert "no longer fits" in engine.refusal({"hide": ["pos.exakt"]}).detail


def test_dotted_names_choose_members(path):
    engine, query = engine_on(path.parent), {"where": "n = 2", "fields": "legs.to,pos.lat"}
    expected = [{"legs": [{"to": "K2"}, {"to": "K3"}], "pos": {"lat": 0.25}}]
    assert engine.records(**query) == arrow_of(engine, **query).to_pylist() == expected
    grant = {"fields": ["legs.to", "pos.lat"], "where": "n = 2"}
    assert engine.records(grant) == arrow_of(engine, grant).to_pylist() == expected


@pytest.mark.parametrize("format", ["ndjson", "arrow", "csv", "protobuf"])
def test_members_of_maps_and_json_and_dotted_columns_stay_hidden(tmp_path, format):
    tags = [("open", "seen"), ("owner", "SECRET"), ("owner", "SECRET"), ("owner.name", "SECRET")]
    columns = {
        "tags": pa.array([tags], pa.map_(pa.string(), pa.string())),
        "extra": pa.array(['{"open": "seen", "own\\u0065r": "SECRET"}'], pa.json_()),
        "text": ['{"open": "seen", "owner": "SECRET"}'],
        "tags.owner": ["SECRET"],
    }
    write(tmp_path / "a.parquet", columns)
    engine = engine_on(tmp_path, types={"text": "json"})
    grant = {"hide": ["tags.owner", "extra.owner", "text.owner"]}
    body, _ = body_of(engine, grant, format=format)
    assert (body.count(b"seen"), body.count(b"SECRET")) == (3, 0)
    assert len(engine.records(grant, where="tags.open = seen and extra.open = seen")) == 1


def test_a_grant_cannot_seem_to_hide_part_of_a_text(tmp_path):
    inner = pa.StructArray.from_arrays([pa.array(['{"owner": 1}'], pa.json_())], ["json"])
    write(tmp_path / "a.parquet", {"inner": inner})
    for types in ({}, {"inner.json": "json"}):
        refusal = engine_on(tmp_path, types=types).refusal({"hide": ["inner.json.owner"]})
        assert "no longer fits" in refusal.detail
