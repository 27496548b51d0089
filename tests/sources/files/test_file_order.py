"""Which files make a dataset, and in what order."""

import bz2
import gzip
import lzma

import pytest

from streamapi.errors import ConfigError
from tests.support.engine import Engine


def write_named(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        text = f"name\t{name}\n".encode()
        (folder / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)


def names_in(engine):
    return [record["name"] for record in engine.records()]


@pytest.mark.parametrize(
    "names",
    [
        ["a1.tsv", "a2.tsv.gz", "a10.tsv"],
        ["a.tsv.10.gz", "a.tsv.2.gz", "a.tsv.1", "a.tsv"],
        ["a.tsv-20231231.gz", "a.tsv-20240101", "a.tsv"],
        ["a.tsv.2023-12-31", "a.tsv.2024-01-01", "a.tsv"],
        ["a.tsv.1", "a.tsv", "b.tsv.1", "b.tsv"],
        ["a.tsv.000", "a.tsv.001", "a.tsv.099", "a.tsv.100", "a.tsv.101"],
        ["a.tsv.00", "a.tsv.01", "a.tsv.09", "a.tsv.10", "a.tsv.11"],
        ["2024-01-09T23.tsv", "2024-01-10T00.tsv.gz", "2024-01-10T01.tsv"],
        ["day9/b.tsv", "day10/a.tsv"],
        ["a.tsv.1", "a.tsv.0", "a.tsv"],
        ["a.tsv.1000", "a.tsv.999", "a.tsv.1", "a.tsv"],
        ["a.tsv.2023", "a.tsv.2024"],
        ["a.tsv-2024013123", "a.tsv-2024020100", "a.tsv"],
        ["a.tsv-1700000000", "a.tsv-1700003600.gz", "a.tsv"],
        ["a.tsv.2023-12", "a.tsv.2024-01", "a.tsv"],
        ["a.tsv.2024-01-01-AM", "a.tsv.2024-01-01-PM", "a.tsv"],
        ["a.tsv.2024-01-01_09-59-59", "a.tsv.2024-01-01_10-00-00", "a.tsv"],
        ["a.10.tsv.gz", "a.2.tsv", "a.1.tsv", "a.tsv"],
        ["a.1.tsv", "a.2.tsv", "a.10.tsv"],
        ["a-20231231.tsv.gz", "a-20240101.tsv", "a.tsv", "b.tsv"],
        ["a-2026-01-01T00-00-00.000.tsv.gz", "a-2026-01-01T00-00-00.500.tsv", "a.tsv"],
        ["a-1.tsv.gz", "a-2.tsv.gz", "a-10.tsv", "a.tsv"],
        ["a.2024-01-31.2.tsv", "a.2024-01-31.10.tsv", "a.2024-02-01.1.tsv", "a.tsv"],
        ["a-12-31-2023-1.tsv.gz", "a-12-31-2023-2.tsv", "a-01-01-2024-1.tsv", "a.tsv"],
        ["a-02-01-2024.tsv", "a-31-01-2024.tsv", "a-01-02-2024.tsv", "a.tsv"],
        ["old/a.tsv.2.gz", "old/a.tsv.1", "a.tsv"],
        ["old/a-2024-01-31-1.tsv.gz", "a.tsv"],
        ["1/a.tsv.1", "1/a.tsv", "2/a.tsv.1", "2/a.tsv"],
        ["a-20240101.tsv", "a.1.tsv", "a.tsv", "a_000001.tsv", "a_999999.tsv", "a_1000000.tsv"],
        ["a_20240101.tsv", "a.tsv", "a_000001.tsv", "a_000002.tsv"],
        ["2024-01-31.tsv", "2024-01-31_000001.tsv", "2024-02-01.tsv"],
    ],
    ids=" ".join,
)
def test_files_come_oldest_first(tmp_path, names):
    write_named(tmp_path, names)
    assert names_in(Engine(tmp_path, {"path": "**/*.tsv*"})) == names


@pytest.mark.parametrize(("suffix", "module"), [("xz", lzma), ("bz2", bz2)])
def test_a_rotated_file_that_cannot_be_read_stays_behind_the_live_one(tmp_path, suffix, module):
    write_named(tmp_path, ["a.tsv"])
    (tmp_path / f"a.tsv.1.{suffix}").write_bytes(module.compress(b"name\told\n"))
    engine = Engine(tmp_path, {"path": "a.tsv*", "live": True})
    assert engine.read(cursor="now").error is None
    assert "use gzip or zstd" in engine.read().error.detail


def test_a_glob_leaves_out_indexes_folders_and_files_without_records(tmp_path):
    write_named(tmp_path, ["b.tsv", "b.tsv.tbi", "b.tsv.csi", "c.tsv/inner"])
    (tmp_path / "a.tsv").write_bytes(b"")
    (tmp_path / "d.tsv").write_bytes(b"\xef\xbb\xbf\r\n\n")
    (tmp_path / "e.tsv.gz").write_bytes(gzip.compress(b""))
    assert names_in(Engine(tmp_path)) == ["b.tsv"]


def test_a_name_that_exists_is_not_a_glob(tmp_path):
    write_named(tmp_path, ["a[1].tsv", "a1.tsv"])
    assert names_in(Engine(tmp_path, {"path": "a[1].tsv"})) == ["a[1].tsv"]


@pytest.mark.parametrize("written", [0, 2, 12, 25, None])
def test_of_twins_the_plain_one_counts_however_far_gzip_has_come(tmp_path, written):
    (tmp_path / "a.tsv").write_bytes(b"name\t1\nname\t2\n")
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(b"name\t1\n")[:written])
    reply = Engine(tmp_path).read()
    assert (reply.records, reply.warnings) == ([{"name": "1"}, {"name": "2"}], [])


def test_a_twin_may_have_another_name(tmp_path):
    (tmp_path / "a.tsv.1.gz").write_bytes(gzip.compress(b"name\t1\nname\t2\n"))
    (tmp_path / "a.tsv").write_bytes(b"name\t1\nname\t2\nname\t3\n")
    assert names_in(Engine(tmp_path)) == ["1", "2", "3"]


def test_no_file_is_an_error_unless_the_dataset_is_live(tmp_path):
    with pytest.raises(ConfigError, match=r"no file matches .*\*\.tsv"):
        Engine(tmp_path)
    assert Engine(tmp_path, {"live": True}).records() == []


@pytest.mark.parametrize("pattern", ["*/*.tsv", "**/*.tsv"])
def test_a_glob_keeps_out_of_the_folder_that_only_root_may_list(tmp_path, pattern):
    write_named(tmp_path, ["2024/a.tsv", "lost+found/a.tsv"])
    assert names_in(Engine(tmp_path, {"path": pattern})) == ["2024/a.tsv"]
