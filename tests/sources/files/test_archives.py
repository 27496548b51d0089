"""Compressed files among plain ones, and a real receiver's feed."""

import gzip
import os

import pytest

import streamapi
from streamapi.sources.zstd import zstd
from tests.support.engine import Engine

PACKINGS = {
    ".gz": gzip.compress,
    ".zst": zstd.compress,
    ".zstd": lambda text: zstd.compress(text[:1001]) + zstd.compress(text[1001:]),
}


def write(path, kind, numbers, ending=b"\n"):
    if kind == "feed":
        lines = [b"n\t%d\tnote\tsome text" % number for number in numbers]
    else:
        lines = [b"n\tnote", *(b"%d\tsome text" % number for number in numbers)]
    path.write_bytes(b"\n".join(lines) + ending)
    return path


def compress(path, suffix):
    path.with_name(path.name + suffix).write_bytes(PACKINGS[suffix](path.read_bytes()))


def numbers(folder, kind, **options):
    return [int(record["n"]) for record in streamapi.read(folder / "a.tsv*", kind, **options)]


@pytest.mark.parametrize("kind", ["feed", "table"])
def test_compressed_and_plain_files_form_one_stream(tmp_path, kind):
    for age, suffix in [(3, ".zstd"), (2, ".zst"), (1, ".gz")]:
        path = write(tmp_path / f"a.tsv.{age}", kind, range(1000 * (3 - age), 1000 * (4 - age)))
        compress(path, suffix)
        path.unlink()
    write(tmp_path / "a.tsv", kind, range(3000, 4000))
    assert numbers(tmp_path, kind) == list(range(4000))


@pytest.mark.parametrize("kind", ["feed", "table"])
@pytest.mark.parametrize("suffix", PACKINGS)
@pytest.mark.parametrize("ending", [b"\n", b""])
def test_a_cursor_outlives_rotation_and_compression(tmp_path, kind, suffix, ending):
    path = write(tmp_path / "a.tsv", kind, range(9000), ending)
    cursors = [record["_cursor"] for record in streamapi.read(path, kind, cursors=True)]
    compress(old := path.rename(tmp_path / "a.tsv.1"), suffix)
    write(path, kind, range(9000, 9010))
    assert numbers(tmp_path, kind, cursor=cursors[8000]) == list(range(8001, 9010))
    old.unlink()
    for at in (0, 4321, 8999):
        assert numbers(tmp_path, kind, cursor=cursors[at]) == list(range(at + 1, 9010))


@pytest.mark.parametrize("kind", ["feed", "table"])
@pytest.mark.parametrize("suffix", PACKINGS)
@pytest.mark.parametrize("live", [False, True])
def test_an_archive_is_served_until_it_is_wholly_unpacked(tmp_path, kind, suffix, live):
    path = write(tmp_path / "a.tsv", kind, range(900))
    text = path.read_bytes()
    compress(path, suffix)
    os.utime(f"{path}{suffix}", (0, 0))
    path.unlink()
    running = Engine(tmp_path, dataset := {"kind": kind, "live": live})
    for size in (0, 3, 5000, text.index(b"\n", 5000) + 1, len(text) - 1, len(text)):
        path.write_bytes(text[:size])
        for engine in (running, Engine(tmp_path, dataset)):
            assert [int(record["n"]) for record in engine.records()] == list(range(900))
    write(path, kind, range(901))
    assert len(running.records()) == 901


def test_a_plain_file_counts_once_it_is_edited_or_its_archive_has_gone(tmp_path):
    compress(path := write(tmp_path / "a.tsv", "feed", range(900)), ".gz")
    os.utime(f"{path}.gz", (0, 0))
    write(path, "feed", [0, 2])
    assert numbers(tmp_path, "feed") == [0, 2]
    write(path, "feed", [0, 1])
    engine = Engine(tmp_path)
    assert len(engine.records()) == 900
    (tmp_path / "a.tsv.gz").unlink()
    assert len(engine.records()) == 2


def test_extract_makes_a_receiver_s_feed_usable(shared):
    path = shared / "feed" / "piaware.tsv"
    settings = {
        "extract": {"alt": "alt:0", "lat": "position:0", "lon": "position:1"},
        "types": {"lat": "number", "lon": "number"},
    }
    assert len(list(streamapi.read(path, "feed", where="alt > 30000", **settings))) == 136
    positions = list(streamapi.read(path, "feed", where="has(position)", **settings))
    assert len(positions) == path.read_text().count("\tposition\t") > 0
    for record in positions:
        lat, lon, *_ = record["position"].lstrip("{").split()
        assert (record["lat"], record["lon"]) == (float(lat), float(lon))
