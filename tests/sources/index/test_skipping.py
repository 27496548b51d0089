"""The block index changes speed only."""

import gzip
import os
import random
import stat
import threading
import time
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from streamapi import _native
from streamapi.cli import main
from streamapi.config import make_config
from streamapi.engine.events import Batch
from streamapi.engine.local import open_local
from streamapi.engine.pool import FairPool
from streamapi.engine.prefetch import Workers
from streamapi.engine.service import Service
from streamapi.errors import StreamError
from streamapi.sources.cache import cache_folder, drafting, remove_unused
from streamapi.sources.files import times
from streamapi.sources.index import background, build, spans
from streamapi.sources.index.file_index import FileIndex, index_name
from streamapi.sources.storage import disk, status, tree
from streamapi.sources.zstd import zstd
from tests.support.indexing import open_each

WORKERS = Workers(FairPool(2), block_bytes=4096)
PACKINGS = {"": bytes, ".gz": gzip.compress, ".zst": zstd.compress}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(build, "BLOCK_BYTES", 2048)
    monkeypatch.setattr(build, "FIRST_EDITION_BLOCKS", 16)
    monkeypatch.setattr(background, "SMALLEST_BYTES", 0)
    monkeypatch.setattr(background, "ROUND_SECONDS", 0.01)


def line(number, **changes):
    cells = {"t": 10_000 + number, "id": f"F{number // 50:04}", "alt": 100 + number % 7} | changes
    return "\t".join(f"{key}\t{value}" for key, value in cells.items()).encode() + b"\n"


def lines(first, last):
    return b"".join(map(line, range(first, last)))


def untidy_line(rng, number):
    if rng.random() > 0.01:
        return line(number, t=10_000 + number - rng.randrange(30))
    return rng.choice(
        [
            b"odd\tnumber\tof\n",
            b"\n",
            b"note\tneither time nor key\n",
            b"alt\tground\n",
            line(number, t="soon"),
            line(number, t=""),
            line(number, t=10_000 + rng.randrange(3000)),
            line(number, id=f"F{rng.randrange(60):04}"),
            line(number, alt="ground"),
            line(number, id="Zürich"),
            line(number, note="x" * 5000),
        ]
    )


def service(folder, grant=None, **settings):
    table = {"kind": "feed", "path": "a*.tsv*", "time": "t", "key": "id", **settings}
    tables = {"datasets": {"d": table}, "server": {"limits": {"line_bytes": 4000}}}
    if grant:
        tables["users"] = {"anonymous": {"grants": {"d": grant}}}
    return Service(make_config(tables, folder), WORKERS)


def build_all(source):
    catalog = source.catalogs()["d"]
    for file, handle in open_each(catalog):
        build.update(file, handle, lambda share: None)
    spans.measure_all(catalog, lambda entry: True, lambda: None)


def outcome(source, **options):
    """Records with their cursors, warnings, and how the stream ends."""
    data, warnings = b"", []
    _, stream = open_local(source, source.authenticate(None), "d", {"cursors": True, **options})
    try:
        for event in stream:
            if isinstance(event, Batch):
                data += bytes(event.data)
                warnings += map(str, event.warnings)
    except StreamError as error:
        return data, warnings, (error.code, error.cursor)
    return data, warnings, (event.reason, event.position.cursor, event.skipped)


@pytest.fixture
def parsed(monkeypatch):
    """The sizes of the blocks that reach the core."""
    # The catalog looks at each first record, whatever is asked.
    monkeypatch.setattr(times, "first_time", lambda file, handle: None)
    sizes, select = [], _native.select

    def counting(plan, block, *arguments, **options):
        sizes.append(block.end - block.begin)
        return select(plan, block, *arguments, **options)

    monkeypatch.setattr(_native, "select", counting)
    return sizes


def assert_as_scanned(folder, settings=None, **options):
    settings = settings or {}
    result = outcome(service(folder, **settings), **options)
    assert result == outcome(service(folder, **settings, index=False), **options)
    return result


def random_query(rng):
    key, since = f"F{rng.randrange(60):04}", 10_000 + rng.randrange(3200)
    period = rng.choice([{}, {"since": since}, {"until": since}])
    period = rng.choice([period, {"since": since, "until": since + rng.randrange(1, 200)}])
    wheres = [f"id = {key}", f"alt > 102 and id in ({key}, Zürich)", f"id = {key} or alt = 101"]
    return (
        period
        | rng.choice([{}, *({"where": where} for where in wheres)])
        | rng.choice([{}, {}, {"limit": 7}, {"every": 10}, {"on_error": "abort"}])
    )


def damage(rng, path):
    data = bytearray(path.read_bytes())
    if rng.random() < 0.3:
        del data[rng.randrange(len(data)) :]
    else:
        # Most of an entry is rows, so aim half at the key filters before them.
        at = rng.randrange(rng.choice([len(data), len(data) // 8]))
        data[at : at + 16] = bytes(16)
    path.write_bytes(data)


@pytest.mark.parametrize("seed", range(6))
def test_streams_are_the_same_with_any_index(tmp_path, seed):
    rng = random.Random(seed)
    settings = {"live": seed % 3 == 0, "grant": rng.choice([None, None, {"every": 20}])}
    for part in range(3):
        text = b"".join(untidy_line(rng, n) for n in range(1000 * part + 1, 1000 * part + 1000))
        suffix = "" if part == 2 else rng.choice(list(PACKINGS))
        text = line(1000 * part) + text[: rng.choice([None, None, -1, -9])]
        (newest := tmp_path / f"a{part}.tsv{suffix}").write_bytes(PACKINGS[suffix](text))
    build_all(service(tmp_path, **settings))
    for _ in range(4):
        for _ in range(4):
            query = random_query(rng)
            data, _, _ = assert_as_scanned(tmp_path, settings, **query)
            if data:
                cursor = rng.choice(data.splitlines()).rpartition(b'":"')[2][:-2].decode()
                assert_as_scanned(tmp_path, settings, cursor=cursor, **random_query(rng))
        with newest.open("ab") as file:
            file.write(lines(3000, 3000 + rng.choice([0, 1, 200])))
        if rng.random() < 0.5:
            damage(rng, rng.choice(sorted(cache_folder().iterdir())))
        if rng.random() < 0.5:
            build_all(service(tmp_path, **settings))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("seed", range(2))
def test_quoted_tables_are_the_same_with_an_index(tmp_path, encoding, seed):
    rng = random.Random(seed)
    notes = ["plain"] * 300 + ['"a, b"', '"two\n10001,F0001,101,lines"', '"open', "too,many"]
    rows = (f"{10_000 + n},F{n // 50:04},{100 + n % 7},{rng.choice(notes)}" for n in range(3000))
    (tmp_path / "a.tsv").write_text("\n".join(["t,id,alt,note", *rows]), encoding=encoding)
    settings = {"kind": "table", "quoted": True}
    build_all(service(tmp_path, **settings))
    for _ in range(6):
        assert_as_scanned(tmp_path, settings, **random_query(rng))


@pytest.mark.parametrize("kind", ["feed", "table"])
@pytest.mark.parametrize("query", [{"since": 14_990}, {"until": 10_010}, {"where": "id = F0050"}])
def test_most_of_an_indexed_file_is_not_read(tmp_path, parsed, kind, query):
    text = lines(0, 5000)
    if kind == "table":
        rows = (b"\t".join(row.split(b"\t")[1::2]) for row in text.splitlines(keepends=True))
        text = b"t\tid\talt\n" + b"".join(rows)
    (tmp_path / "a.tsv").write_bytes(text)
    build_all(service(tmp_path, kind=kind))
    assert assert_as_scanned(tmp_path, {"kind": kind}, **query)[0]
    parsed.clear()
    outcome(service(tmp_path, kind=kind), **query)
    assert sum(parsed) < len(text) / 10


@pytest.mark.parametrize("suffix", [".gz", ".zst"])
def test_a_compressed_file_is_skipped_whole_or_left_early(tmp_path, parsed, suffix):
    text = lines(0, 5000)
    (tmp_path / f"a.tsv{suffix}").write_bytes(PACKINGS[suffix](text))
    build_all(service(tmp_path))
    for query, most in [({"since": 50_000}, 0), ({"until": 10_010}, len(text) / 5)]:
        assert_as_scanned(tmp_path, **query)
        parsed.clear()
        outcome(service(tmp_path), **query)
        assert sum(parsed) <= most


def test_a_truncated_archive_still_fails(tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(lines(0, 5000))[:-500])
    build_all(service(tmp_path))
    assert outcome(service(tmp_path), since=50_000)[2][0] == "bad_file"


@pytest.mark.parametrize("bad", [b"odd\n", line(1, t="soon"), line(1, note="x" * 5000)])
def test_a_skipped_stretch_keeps_its_warning(tmp_path, bad):
    (tmp_path / "a.tsv").write_bytes(lines(0, 1000) + bad + lines(1000, 2000))
    build_all(service(tmp_path))
    assert len(assert_as_scanned(tmp_path, since=11_990)[1]) == 1


@pytest.mark.parametrize(("live", "more"), [(False, 0), (False, 100), (True, 0)])
def test_an_edit_that_keeps_size_and_time_is_noticed(tmp_path, live, more):
    path = tmp_path / "a.tsv"
    path.write_bytes(lines(0, 5000))
    build_all(service(tmp_path, live=live))
    before = path.stat()
    path.write_bytes(lines(0, 5000 + more).replace(line(600), line(600, id="FRESH")))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for _ in range(2):
        assert b"FRESH" in outcome(service(tmp_path, live=live), where="id = FRESH")[0]
        build_all(service(tmp_path, live=live))


def test_an_edit_within_the_second_of_a_coarse_stamp_is_indexed(tmp_path, monkeypatch):
    path, second, exact = tmp_path / "a.tsv", int(time.time()) * 10**9, status.stamp_of
    path.write_bytes(lines(0, 2000))

    def coarse(result):
        return exact(result)._replace(modified_ns=second, changed_ns=second)

    def sleep(seconds):
        """The edit comes half a second after the indexer has taken the stamp."""
        if seconds >= 0.5:
            path.write_bytes(lines(0, 2000).replace(line(600), line(600, id="FRESH")))

    for module in disk, status, tree:
        monkeypatch.setattr(module, "stamp_of", coarse)
    monkeypatch.setattr(build, "time", SimpleNamespace(time_ns=lambda: second + 10**8, sleep=sleep))
    build_all(service(tmp_path))
    sleep(1)
    assert b"FRESH" in outcome(service(tmp_path), where="id = FRESH")[0]


def test_a_live_file_rewritten_longer_is_noticed(tmp_path):
    (tmp_path / "a.tsv").write_bytes(lines(0, 2000))
    build_all(service(tmp_path, live=True))
    (tmp_path / "a.tsv").write_bytes(line(0) + lines(5000, 8000))
    assert assert_as_scanned(tmp_path, {"live": True}, since=15_000)[0].count(b"\n") == 3000


@pytest.mark.parametrize(
    ("changed", "query"),
    [
        ({"time": "alt"}, {"until": 103}),
        ({"key": "alt"}, {"where": "alt = 103"}),
        ({"extract": {"t": "alt:0"}}, {"until": 103}),
        ({"cursor_secret": "new"}, {"since": 11_000}),
    ],
)
def test_an_index_belongs_to_its_settings(tmp_path, changed, query):
    (tmp_path / "a.tsv").write_bytes(lines(0, 2000))
    build_all(service(tmp_path))
    assert assert_as_scanned(tmp_path, changed, **query)[0]
    assert FileIndex.load(open_each(service(tmp_path, **changed).catalogs()["d"])[0][0]) is None


def test_growth_and_a_rename_cost_only_the_new_blocks(tmp_path, parsed):
    (tmp_path / "a.tsv").write_bytes(lines(0, 5000))
    build_all(service(tmp_path))
    with (tmp_path / "a.tsv").rename(tmp_path / "a.tsv.1").open("ab") as file:
        file.write(more := lines(5000, 5500))
    parsed.clear()
    build_all(service(tmp_path))
    assert len(more) <= sum(parsed) <= len(more) + build.BLOCK_BYTES
    parsed.clear()
    assert outcome(service(tmp_path), since=16_000)[0] == b""
    assert parsed == []


def test_entries_are_private_and_unused_ones_go(tmp_path):
    (tmp_path / "a.tsv").write_bytes(lines(0, 500))
    build_all(service(tmp_path))
    [entry] = cache_folder().iterdir()
    assert [stat.S_IMODE(p.stat().st_mode) for p in (cache_folder(), entry)] == [0o700, 0o600]
    remove_unused()
    assert entry.exists()
    os.utime(entry, (0, 0))
    remove_unused()
    assert not entry.exists()


def test_one_builder_at_a_time(tmp_path):
    (tmp_path / "a.tsv").write_bytes(lines(0, 500))
    [(file, _)] = open_each(service(tmp_path).catalogs()["d"])
    with drafting(index_name(file)), pytest.raises(BlockingIOError):
        build_all(service(tmp_path))
    build_all(service(tmp_path))
    assert [path.suffix for path in cache_folder().iterdir()] == [""]


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_indexer_follows_a_growing_file_and_stops(tmp_path):
    path = tmp_path / "a.tsv"
    path.write_bytes(lines(0, 2000))
    source = service(tmp_path, live=True)
    [(file, _)] = open_each(source.catalogs()["d"])
    source.indexer.start()
    try:
        for first in (2000, 3000, 4000):
            with path.open("ab") as output:
                output.write(lines(first, first + 1000))
            wait_for(
                lambda: (e := FileIndex.load(file)) and e[len(e) - 1].end == path.stat().st_size
            )
    finally:
        source.stop()
    wait_for(lambda: "indexer" not in [thread.name for thread in threading.enumerate()])


def test_an_unwritable_cache_is_logged_once(tmp_path, caplog):
    (tmp_path / "cache").write_text("a file, where a folder should be")
    for part in range(2):
        (tmp_path / f"a{part}.tsv").write_bytes(lines(1000 * part, 1000 * part + 1000))
    source = service(tmp_path)
    source.indexer.start()
    wait_for(lambda: caplog.records)
    assert assert_as_scanned(tmp_path, since=11_990)[0].count(b"\n") == 10
    source.stop()
    [record] = caplog.records
    assert "cannot write the index" in record.message


def test_cat_uses_what_the_command_built_and_builds_nothing(tmp_path, parsed):
    (path := tmp_path / "a.tsv").write_bytes(lines(0, 5000))
    options = [str(path), "--kind", "feed", "--time", "t"]
    scanned = CliRunner().invoke(main, ["cat", *options, "--since", "14998"]).stdout
    assert not cache_folder().exists()
    assert CliRunner().invoke(main, ["index", *options]).exit_code == 0
    parsed.clear()
    assert CliRunner().invoke(main, ["cat", *options, "--since", "14998"]).stdout == scanned
    assert scanned.count("\n") == 2
    assert sum(parsed) <= 2 * build.BLOCK_BYTES


def test_the_command_says_why_it_cannot_index(tmp_path):
    (path := tmp_path / "a.tsv").write_bytes(lines(0, 10))
    result = CliRunner().invoke(main, ["index", str(path), "--kind", "feed"])
    assert (result.exit_code, "--time, --key" in result.stderr) == (2, True)
    (tmp_path / "cache").write_text("a file")
    result = CliRunner().invoke(main, ["index", str(path), "--kind", "feed", "--key", "id"])
    assert (result.exit_code, "XDG_CACHE_HOME" in result.stderr) == (1, True)
