"""Files that are damaged, or are not what they seem."""

import gzip
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamapi
from streamapi.errors import Error
from tests.parquet.files import engine_on, flights, write


@pytest.fixture
def whole(tmp_path):
    return write(tmp_path / "draft", flights(200), row_group_size=100).read_bytes()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-1], "has no Parquet footer: it is truncated"),
        (lambda data: b"", "has no Parquet footer"),
        (lambda data: data[:4] + data[-100:], "has no Parquet footer"),
        (lambda data: b"a,b\n1,2\n", "is not Parquet"),
        (gzip.compress, "is compressed as a whole"),
        (lambda data: b"PARE" + data[4:-4] + b"PARE", "is encrypted"),
        (lambda data: data[:-400] + bytes(392) + data[-8:], "cannot be read as Parquet"),
        (lambda data: data[:4] + bytes(100) + data[104:], "cannot be read as Parquet"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_can_be_skipped(tmp_path, whole, damage, cause):
    write(tmp_path / "a.parquet", flights(2))
    (tmp_path / "b.parquet").write_bytes(damage(whole))
    write(tmp_path / "c.parquet", flights(3))
    reply = engine_on(tmp_path).read()
    assert (len(reply.records), reply.error.code) == (2, "bad_file")
    assert f"b.parquet {cause}" in reply.error.detail
    reply = engine_on(tmp_path, on_bad_file="skip").read()
    assert (len(reply.records), [code for code, _ in reply.warnings]) == (5, ["bad_file"])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([1], ["1"]),
        (["a"], [b"a"]),
        ([1], [[1]]),
        ([{"secret": 1}], [{"secret": "1"}]),
        (pa.array([1], pa.timestamp("ms")), pa.array([1], pa.timestamp("ms", "UTC"))),
    ],
)
def test_columns_that_conflict_are_named(tmp_path, one, other):
    for name, column in (("a", one), ("b", one), ("c", other)):
        write(tmp_path / f"{name}.parquet", {"name": [name], "x": column})
    reply = engine_on(tmp_path).read()
    assert (len(reply.records), reply.error.code) == (2, "bad_file")
    assert "c.parquet: the column 'x' is" in reply.error.detail
    assert "secret" not in reply.error.detail


def test_two_columns_of_one_name_are_refused(tmp_path):
    pq.write_table(pa.table([[1], [2]], ["x", "x"]), tmp_path / "a.parquet")
    with pytest.raises(Error, match="two of its columns have the same name"):
        streamapi.read(tmp_path / "a.parquet")


def test_a_file_that_is_rewritten_while_it_is_read_gives_no_mixture(tmp_path):
    write(tmp_path / "a.parquet", flights(5000), row_group_size=100)
    reading = engine_on(tmp_path, 4096).open()
    reading.run_until(lambda: reading.reply.records)
    write(tmp_path / "a.parquet", flights(6000, first=7000), row_group_size=100)
    reply = reading.run_until()
    assert reply.error.code == "data_changed"
    assert [record["n"] for record in reply.records] == list(range(len(reply.records)))


def test_a_column_whose_statistics_are_corrupt_does_not_end_the_process(tmp_path):
    whole = write(tmp_path / "a.parquet", {"t": [0x0102030405060708]}).read_bytes()
    start = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    footer = whole[start:-8].replace(bytes([8, 8, 7, 6, 5, 4, 3, 2, 1]), bytes([1, 8]))
    assert len(footer) < len(whole[start:-8])
    ending = len(footer).to_bytes(4, "little") + b"PAR1"
    (tmp_path / "a.parquet").write_bytes(whole[:start] + footer + ending)
    assert engine_on(tmp_path, time="t").read(where="t > 9").error.code == "bad_file"


def test_sparks_marker_files_are_passed_over(tmp_path, whole):
    (tmp_path / "table").mkdir()
    for name, data in (("_SUCCESS", b""), ("_metadata", whole), ("part-0", whole)):
        (tmp_path / "table" / name).write_bytes(data)
    assert len(engine_on(tmp_path, path="table/*").records()) == 200


@pytest.mark.filterwarnings("ignore::streamapi.errors.StreamWarning")
def test_no_damage_gives_a_traceback(tmp_path):
    path, chance, outcomes = tmp_path / "a.parquet", random.Random(5), set()
    whole = write(path, flights(40), row_group_size=20, compression="none").read_bytes()
    for _ in range(120):
        data = bytearray(whole)
        for _ in range(chance.choice([1, 1, 3])):
            data[chance.randrange(len(data))] = chance.randrange(256)
        path.write_bytes(data)
        try:
            list(streamapi.read(path, time="t", key="id", since=0, where="n >= 0"))
            outcomes.add("read")
        except Error as error:
            outcomes.add(getattr(error, "code", "refused"))
    assert {"read", "bad_file"} <= outcomes <= {"read", "bad_file", "bad_query", "refused"}
