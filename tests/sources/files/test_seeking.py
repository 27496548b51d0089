"""Seeking in gzip and zstd gives what reading from the start gives, with less reading."""

import gzip
import random
from dataclasses import replace

import pytest

from streamapi.config import make_config
from streamapi.engine.service import Service
from streamapi.errors import StreamError
from streamapi.sources.base import Hints
from streamapi.sources.cache import cache_folder
from streamapi.sources.files import decompressor
from streamapi.sources.files.decompressor import Decompressor, finish
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.seek_index import SeekIndex, index_name
from streamapi.sources.index import access_points
from streamapi.sources.zstd import zstd
from tests.support.engine import Engine

SPACING = 40_000
rng = random.Random(1)
ROWS = [b"n\t%d\tnote\t%s\n" % (n, rng.randbytes(n % 40).hex().encode()) for n in range(40_000)]
TEXT = b"".join(ROWS)


def in_parts(pack, size, padding=b""):
    return lambda text: b"".join(
        pack(text[at : at + size]) + padding for at in range(0, len(text), size)
    )


def quick_gzip(text):
    return gzip.compress(text, 1)


SEEKABLE = {
    "gzip": quick_gzip,
    "stored gzip": lambda text: gzip.compress(text, 0),
    "gzip members": in_parts(quick_gzip, 300_001),
    "small padded members": in_parts(quick_gzip, 999, bytes(5)),
    "zstd frames": in_parts(zstd.compress, 50_001),
    "pzstd": in_parts(lambda text: b"\x50\x2a\x4d\x18\4\0\0\0abcd" + zstd.compress(text), 50_001),
}
PACKINGS = SEEKABLE | {"zstd": zstd.compress}


@pytest.fixture(autouse=True)
def small_steps(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(access_points, "SPACING", SPACING)
    monkeypatch.setattr(decompressor, "SPACING", SPACING)
    monkeypatch.setattr(decompressor, "_STEP", 10_000)


@pytest.fixture
def inflated(monkeypatch):
    sizes, read = [], Decompressor.read

    def counting(self, size):
        sizes.append(len(text := read(self, size)))
        return text

    monkeypatch.setattr(Decompressor, "read", counting)
    return sizes


def stored(folder, data, *, indexed=False):
    (folder / "a").write_bytes(data)
    handle = Handle(folder / "a")
    if indexed:
        access_points.update_seek_index(handle, lambda share: None)
    return handle


def rest(handle, address, size=1 << 30):
    content, text = Decompressor(handle), bytearray()
    finish(content.seek(address))
    while len(text) < size and (more := content.read(size - len(text))):
        text += more
    return text


def source(folder, kind="feed", **settings):
    tables = {"datasets": {"d": {"kind": kind, "path": "a", **settings}}}
    tables["server"] = {"limits": {"line_bytes": 4000}}
    return Service(make_config(tables, folder)).datasets["d"].source


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("packing", PACKINGS)
def test_any_address_is_reached_from_any_other(tmp_path, packing, indexed):
    handle = stored(tmp_path, PACKINGS[packing](TEXT), indexed=indexed)
    content = Decompressor(handle)
    for address in [*random.Random(2).sample(range(len(TEXT)), 12), 0, 1, len(TEXT)]:
        assert finish(content.line_start_before(address)) == TEXT.rfind(b"\n", 0, address) + 1
        finish(content.seek(address))
        assert content.read(1) == TEXT[address : address + 1]
    assert rest(handle, 700_000) == TEXT[700_000:]


def test_a_block_may_start_at_any_bit(tmp_path):
    text = TEXT * 3
    handle = stored(tmp_path, quick_gzip(text), indexed=True)
    index = SeekIndex.load(index_name(handle))
    points = {index.last_between(0, at) for at in range(0, len(text), SPACING)} - {None}
    assert {point.bits for point in points} == set(range(8))
    for address, *_ in points:
        assert rest(handle, address, 5000) == text[address : address + 5000]


@pytest.mark.parametrize("packing", SEEKABLE)
@pytest.mark.parametrize("indexed", [False, True])
def test_an_index_or_an_earlier_seek_spares_the_reading(tmp_path, inflated, packing, indexed):
    handle = stored(tmp_path, PACKINGS[packing](TEXT), indexed=indexed)
    if not indexed:
        rest(handle, len(TEXT))
    inflated.clear()
    assert rest(handle, len(TEXT) - 9) == TEXT[-9:]
    assert sum(inflated) < len(TEXT) / 10


def test_a_damaged_or_outdated_index_changes_nothing(tmp_path):
    handle = stored(tmp_path, quick_gzip(TEXT), indexed=True)
    [path] = cache_folder().iterdir()
    sound, rng = path.read_bytes(), random.Random(3)
    for at in [*rng.sample(range(len(sound)), 5), *range(-40, 0, 7)]:
        path.write_bytes(sound[:at] + bytes(200) + sound[at:][200:])
        assert rest(handle, 2_000_000, 50) == TEXT[2_000_000:][:50]
    path.write_bytes(sound)
    assert rest(stored(tmp_path, quick_gzip(TEXT[77:])), 2_000_000) == TEXT[2_000_077:]


@pytest.mark.parametrize("packing", ["gzip", "zstd frames"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-5000], lambda data: data[:-2], lambda data: data + b"rubbish!!"]
)
def test_damage_is_met_also_through_an_index(tmp_path, packing, damage):
    handle = stored(tmp_path, damage(PACKINGS[packing](TEXT)), indexed=True)
    with pytest.raises(StreamError, match="truncated or corrupt"):
        rest(handle, 2_000_000)


def test_a_wrong_checksum_is_met_also_through_an_index(tmp_path):
    data = quick_gzip(TEXT)
    handle = stored(tmp_path, data[:-8] + bytes(4) + data[-4:], indexed=True)
    with pytest.raises(StreamError, match="truncated or corrupt"):
        rest(handle, 2_000_000)


def test_an_interrupted_build_leaves_no_index(tmp_path):
    def stop(share):
        if share > 0.3:
            raise KeyboardInterrupt

    handle = stored(tmp_path, quick_gzip(TEXT))
    with pytest.raises(KeyboardInterrupt):
        access_points.update_seek_index(handle, stop)
    assert SeekIndex.load(index_name(handle)) is None


@pytest.mark.parametrize("kind", ["feed", "table"])
@pytest.mark.parametrize("ending", [b"", b"last\tline\tno\tnewline"])
def test_the_end_and_the_way_back_are_those_of_the_plain_file(tmp_path, kind, ending):
    def places(data):
        stored(tmp_path, data)
        files = source(tmp_path, kind)
        end = files.end()
        assert files.open(end, Hints()).start == end
        return end, [files.before(end, distance) for distance in (1, 70_000, 1_500_000)]

    text = b"a\tb\tc\td\n" + TEXT + ending
    assert places(text) == places(quick_gzip(text)) == places(zstd.compress(text))


@pytest.mark.parametrize("kind", ["feed", "table"])
def test_a_long_seek_comes_in_steps_and_still_checks_the_cursor(tmp_path, inflated, kind):
    stored(tmp_path, zstd.compress(text := b"a\tb\tc\td\n" + TEXT))
    files = source(tmp_path, kind)
    last = files.end()._replace(address=len(text) - len(ROWS[-1]))

    def first_block(position):
        inflated.clear()
        reader = files.open(position, Hints())
        while True:
            assert sum(inflated) < len(text) / 4
            inflated.clear()
            if (chunk := reader.next(1000)()).block:
                return chunk

    assert first_block(last).end.address == len(text)
    with pytest.raises(StreamError, match="no record starts"):
        first_block(last._replace(address=last.address - 3))


def test_heartbeats_go_on_during_a_long_seek(tmp_path, inflated):
    stored(tmp_path, zstd.compress(TEXT))
    engine = Engine(tmp_path, {"path": "a"})
    cursor = engine.read(limit=len(ROWS) - 1, fields="n").cursor
    inflated.clear()
    reading = engine.open(cursor=cursor)
    reading.stream._options = replace(reading.stream._options, heartbeat=0)
    reply = reading.run_until(lambda: reading.reply.control("checkpoint"))
    assert (reply.records, reply.cursor) == ([], cursor)
    assert sum(inflated) < len(TEXT) / 2
    assert len(reading.run_until().records) == 1
