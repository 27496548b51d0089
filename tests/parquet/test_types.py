"""Each stored type, as NDJSON and as Arrow."""

import json
import math
import random
import struct
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamapi.sources.timestamps import format_timestamp
from tests.parquet.files import arrow_of, body_of, engine_on, write

NOON = datetime(2024, 2, 29, 12, 30, 5)
ID = uuid.UUID("01234567-89ab-cdef-0123-456789abcdef")
BIG = "-" + "9" * 66 + "." + "1" * 10
LONG = 'é"\\\n\u2028\x7f' + "x" * 100
# A type, a value, and its JSON.
CASES = [
    (pa.bool_(), True, "true"),
    (pa.bool_(), False, "false"),
    (pa.int8(), -128, "-128"),
    (pa.uint8(), 255, "255"),
    (pa.int16(), -300, "-300"),
    (pa.uint32(), 2**32 - 1, "4294967295"),
    (pa.int64(), -(2**63), "-9223372036854775808"),
    (pa.uint64(), 2**64 - 1, "18446744073709551615"),
    (pa.float32(), 0.1, "0.1"),
    (pa.float32(), -math.inf, '"-Infinity"'),
    (pa.float64(), 3.0, "3.0"),
    (pa.float64(), -0.0, "-0.0"),
    (pa.float64(), 1e300, "1e+300"),
    (pa.float64(), math.inf, '"Infinity"'),
    (pa.decimal128(9, 3), Decimal("-0.050"), "-0.050"),
    (pa.decimal128(38, 0), Decimal(10**38 - 1), "9" * 38),
    (pa.decimal128(5, 5), Decimal(0), "0.00000"),
    (pa.decimal256(76, 10), Decimal(BIG), BIG),
    (pa.date32(), date(1, 1, 1), '"0001-01-01"'),
    (pa.date32(), 2**31 - 1, '"+5881580-07-11"'),
    (pa.time32("ms"), time(1, 2, 3, 500_000), '"01:02:03.500"'),
    (pa.time64("ns"), 1, '"00:00:00.000000001"'),
    (pa.timestamp("ms"), NOON, '"2024-02-29T12:30:05"'),
    (pa.timestamp("us", "Asia/Tokyo"), -1, '"1969-12-31T23:59:59.999999+00:00"'),
    (pa.timestamp("ns"), -(2**63), '"1677-09-21T00:12:43.145224192"'),
    (pa.timestamp("us"), 2**63 - 1, '"+294247-01-10T04:00:54.775807"'),
    (pa.duration("ms"), 1500, "1500"),
    (pa.string(), "", '""'),
    (pa.string(), LONG, json.dumps(LONG).replace("\\u00e9", "é").replace("\\u007f", "\x7f")),
    (pa.binary(), b"\xff\0a\n", '"/wBhCg=="'),
    (pa.binary(), b"", '""'),
    (pa.binary(3), b"ab4", '"YWI0"'),
    (pa.uuid(), ID.bytes, f'"{ID}"'),
    (pa.list_(pa.int16()), [1, None], "[1,null]"),
    (pa.list_(pa.list_(pa.string())), [[], ["a"], None], '[[],["a"],null]'),
    (pa.struct({"a": pa.float64(), 'b"': pa.date32()}), (1.5, None), '{"a":1.5,"b\\"":null}'),
    (pa.map_(pa.string(), pa.int8()), [("a", 1), ("b.c", None)], '{"a":1,"b.c":null}'),
    (pa.map_(pa.int32(), pa.list_(pa.bool_())), [(7, [True])], '{"7":[true]}'),
]


def lines_of(folder, **query):
    return body_of(engine_on(folder), **query)[0].decode().split("\n")[:-1]


@pytest.mark.parametrize(("kind", "value", "text"), CASES, ids=lambda each: str(each)[:24])
def test_a_value_has_its_json_and_keeps_its_type_in_arrow(tmp_path, kind, value, text):
    column = pa.array([value, None, value], kind)
    columns = {
        "plain": column,
        "listed": pa.ListArray.from_arrays([0, 2, 2, 3], column),
        "inner": pa.StructArray.from_arrays([column], ["x"]),
    }
    write(tmp_path / "a.parquet", columns)
    assert lines_of(tmp_path) == [
        f'{{"plain":{text},"listed":[{text},null],"inner":{{"x":{text}}}}}',
        '{"plain":null,"listed":[],"inner":{"x":null}}',
        f'{{"plain":{text},"listed":[{text}],"inner":{{"x":{text}}}}}',
    ]
    assert arrow_of(engine_on(tmp_path)).equals(pa.table(columns))


@pytest.mark.parametrize(
    ("column", "plain"),
    [
        (pa.array(["a", None, "b" * 20], pa.large_string()), pa.string()),
        (pa.array(["a", None, "b" * 20], pa.string_view()), pa.string()),
        (pa.array(["a", None, "b", "a"]).dictionary_encode(), pa.string()),
        (pa.array([[1], None, [2, 3]], pa.large_list(pa.int64())), pa.list_(pa.int64())),
        (pa.array([[1, 2], [3, 4]], pa.list_(pa.int64(), 2)), pa.list_(pa.int64())),
        (pa.array([1.5, None, -2.0]).cast(pa.float16()), pa.float32()),
        (pa.nulls(2), pa.string()),
    ],
    ids=lambda each: str(getattr(each, "type", "")),
)
def test_other_layouts_become_the_plain_one(tmp_path, column, plain):
    write(tmp_path / "a.parquet", {"x": column})
    assert [record["x"] for record in engine_on(tmp_path).records()] == column.to_pylist()
    assert arrow_of(engine_on(tmp_path))["x"].equals(pa.chunked_array([column.to_pylist()], plain))


def test_random_numbers_and_times_are_spelt_as_python_spells_them(tmp_path):
    chance, count = random.Random(1), 5000
    floats = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(count // 2)]
    floats = [each if math.isfinite(each) else 0.0 for each in floats]
    floats += [round(chance.uniform(-1, 1) * 10 ** (n % 11), n % 9) for n in range(count // 2)]
    ticks = [
        chance.randrange(-(2**62), 2**62) // 1000 ** (n % 4) * 1000 ** (n % 4) for n in range(count)
    ]
    days = [chance.randrange(-719162, 2932896) for _ in range(count)]
    decimals = [
        Decimal(f"{chance.randrange(-(10 ** (n % 38)), 10 ** (n % 38))}e-7") for n in range(count)
    ]
    table = pa.table(
        {
            "f": floats,
            "t": pa.array(ticks, pa.timestamp("ns", "UTC")),
            "day": pa.array(days, pa.date32()),
            "d": pa.array(decimals, pa.decimal128(38, 7)),
        }
    )
    write(tmp_path / "a.parquet", table)
    records = [json.loads(line, parse_float=Decimal) for line in lines_of(tmp_path)]
    assert [float(each["f"]) for each in records] == floats
    short = [at for at, each in enumerate(floats) if abs(each) < 1e15]
    assert [records[at]["f"] for at in short] == [Decimal(repr(floats[at])) for at in short]
    assert [each["d"] for each in records] == decimals
    assert [each["day"] for each in records] == list(map(str, table["day"].to_pylist()))
    texts = [each["t"] for each in records]
    assert texts == [format_timestamp(each, is_zoned=True) for each in ticks]
    assert sorted(texts) == [text for _, text in sorted(zip(ticks, texts, strict=True))]
    assert arrow_of(engine_on(tmp_path)).equals(table)


def test_infinities_compare_as_numbers_and_nan_as_nothing(tmp_path):
    write(tmp_path / "a.parquet", {"x": [math.nan, math.inf, 1.0, -math.inf]})
    reply = engine_on(tmp_path).read(where="x > 0")
    assert (reply.records, reply.warnings) == ([{"x": "Infinity"}, {"x": 1.0}], [])
    assert math.isnan(arrow_of(engine_on(tmp_path))["x"][0].as_py())


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("at = 2024-02-29T12:30:05Z", [1]),
        ("at >= 2024-02-29T21:30:05.000+09:00", [1, 2]),
        ('at > "2024-02-29 12:30:05"', [2]),
        ("at < 2024-02-29T12:30:05.000000001Z", [0, 1]),
        ("at ~ *05.5*", [2]),
        ("at < 2024-02-29", []),
    ],
)
def test_a_timestamp_is_compared_as_a_time(tmp_path, where, expected):
    middle = int(NOON.replace(tzinfo=UTC).timestamp() * 1000)
    at = pa.array([middle - 1, middle, middle + 500], pa.timestamp("ms", "UTC"))
    write(tmp_path / "a.parquet", {"n": [0, 1, 2], "at": at}, row_group_size=1)
    engine = engine_on(tmp_path, time="at")
    assert [record["n"] for record in engine.records(where=where)] == expected
    assert [record["n"] for record in engine.records(since=NOON.isoformat())] == [1, 2]
    assert "holds timestamps" in engine.refusal(where="at > yesterday").detail


def test_sparks_old_timestamps_reach_the_year_9999(tmp_path):
    at = pa.array([datetime(9999, 12, 31)], pa.timestamp("us"))
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    write(tmp_path / "a.parquet", {"at": at}, **options)
    assert pq.read_metadata(tmp_path / "a.parquet").schema[0].physical_type == "INT96"
    assert lines_of(tmp_path) == ['{"at":"9999-12-31T00:00:00"}']


def test_text_that_is_not_utf8_is_mended_with_a_warning(tmp_path):
    write(tmp_path / "a.parquet", {"x": pa.array([b"ok", b"a\xff"]).view(pa.string())})
    reply = engine_on(tmp_path).read()
    assert reply.records == [{"x": "ok"}, {"x": "a\ufffd"}]
    assert reply.warnings == [
        ("invalid_utf8", "a.parquet, row 2: bytes that are not UTF-8 were replaced by U+FFFD")
    ]


def test_settings_type_and_extract_from_stored_text(tmp_path):
    write(tmp_path / "a.parquet", {"n": ["7", "12"], "place": ["1.5 2", "3 4"], "code": [1, 2]})
    types = {"n": "integer", "lat": "number", "code": "string"}
    engine = engine_on(tmp_path, types=types, extract={"lat": "place:0"})
    expected = [{"n": 12, "code": "2", "lat": 3}]
    assert engine.records(where="n > 9", fields="n,code,lat") == expected
    assert arrow_of(engine, where="lat > 2", fields="n,code,lat").to_pylist() == expected


def test_files_may_widen_and_add_columns(tmp_path):
    def columns(number, unit, **more):
        return {"n": number, "at": pa.array([NOON], pa.timestamp(unit)), **more}

    write(tmp_path / "a.parquet", columns(pa.array([1], pa.int8()), "ms", x=pa.nulls(1)))
    write(tmp_path / "b.parquet", columns([2**40], "us", x=["text"], y=[{"z": 1}]))
    assert arrow_of(engine_on(tmp_path)).to_pylist() == [
        {"n": 1, "at": NOON, "x": None, "y": None},
        {"n": 2**40, "at": NOON, "x": "text", "y": {"z": 1}},
    ]
