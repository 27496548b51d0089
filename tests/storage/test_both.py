"""What holds of files on disk holds of objects in a bucket."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pysam.bcftools
import pytest

from streamapi.config import DatasetSettings
from streamapi.demo.variants import vcf_lines, write_indexed_vcf
from streamapi.errors import ConfigError
from streamapi.sources.files.found import find_files
from streamapi.sources.zstd import zstd
from tests.storage.places import feed, numbers
from tests.support.indexing import open_each

NAMES = ["a.tsv", "b.tsv.gz", "b.tsv.gz.tbi", ".hidden.tsv", "x/c.tsv", "x/y/d.tsv", ".x/e.tsv"]
ODD_NAMES = ["a b+c.tsv", "é%41#?.tsv", "day=1/[1].tsv"]


def found(place, pattern):
    settings = DatasetSettings(kind="feed", path=place.root + pattern, storage=place.storage)
    return {file.path.removeprefix(place.root): file for file in find_files(settings, Path())}


def test_a_glob_means_the_same(place):
    for name in NAMES:
        place.put(name, b"1")
    for pattern, names in {
        "*": {"a.tsv", "b.tsv.gz"},
        "[ab].ts?": {"a.tsv"},
        ".*.tsv": {".hidden.tsv"},
        "*/*.tsv": {"x/c.tsv"},
        "**/*.tsv": {"a.tsv", "x/c.tsv", "x/y/d.tsv"},
        "x/**": {"x/c.tsv", "x/y/d.tsv"},
        "x/y/d.tsv": {"x/y/d.tsv"},
        "absent.tsv": set(),
        "absent/*": set(),
    }.items():
        assert found(place, pattern).keys() == names, pattern


def test_any_name_can_be_listed_and_read(place):
    for name in ODD_NAMES:
        place.put(name, name.encode())
    listed = found(place, "**")
    for name in ODD_NAMES:
        assert listed[name].open().read(0, 99) == name.encode()
        assert found(place, name).keys() == {name}


def test_any_range_can_be_read(place):
    place.put("a.tsv", data := feed(range(9000), 100))
    handle = found(place, "a.tsv")["a.tsv"].open()
    for offset in (700_000, 0, (256 << 10) - 1, len(data) - 1, len(data), len(data) + 5):
        for size in (0, 1, 2, 300_000):
            assert handle.read(offset, size) == data[offset : offset + size]
            count = handle.read_into(offset, view := memoryview(bytearray(size)))
            assert view[:count] == data[offset : offset + size]


def test_over_a_thousand_files_come_in_order(place):
    count = 1030
    with ThreadPoolExecutor(4 if place.storage else 1) as pool:
        list(pool.map(lambda n: place.put(f"{n}.tsv", feed([n])), range(count)))
    assert len(found(place, "**/*.tsv")) == count
    assert numbers(place.engine().records()) == list(range(count))


def test_plain_and_compressed_files_are_paged_resumed_and_cut_by_time(place):
    place.put("1.tsv.gz", gzip.compress(feed(range(3000), 200), 0))
    place.put("2.tsv.zst", zstd.compress(feed(range(3000, 4000), 200)))
    place.put("3.tsv", feed(range(4000, 7000), 200))
    engine = place.engine(time="_c")
    records = engine.records(cursors=True)
    assert numbers(records) == list(range(7000))
    assert [n for page in engine.pages(page_size=900) for n in numbers(page)] == list(range(7000))
    for n in (0, 2500, 2999, 3500, 6998):
        assert numbers(engine.records(cursor=records[n]["_cursor"], limit=1)) == [n + 1]
    assert numbers(engine.records(since="3998", until="4002")) == [3998, 3999, 4000, 4001]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table(place, encoding):
    place.put("t.csv", 'id,note\n1,"é\nb"\n2,c\n'.encode(encoding))
    records = place.engine("t.csv", kind="table").records()
    assert records == [{"id": "1", "note": "é\nb"}, {"id": "2", "note": "c"}]


@pytest.mark.parametrize("name", ["v.vcf.gz", "v.bcf"])
def test_variants_are_sought_by_the_index_beside_them(place, name, tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    write_indexed_vcf(folder / "v.vcf.gz", vcf_lines(1500, 60))
    if name == "v.bcf":
        paths = str(folder / name), str(folder / "v.vcf.gz")
        pysam.bcftools.view("-Ob", "-o", *paths, catch_stdout=False)
        pysam.bcftools.index(paths[0])
    for path in folder.glob(f"{name}*"):
        place.put(path.name, path.read_bytes())
    for pattern in (name, "v.*"):
        engine = place.engine(pattern, kind="vcf")
        wanted = engine.records()[1000:1010]
        reply = engine.read(region=f"22:{wanted[0]['pos']}-{wanted[-1]['pos']}")
        assert (reply.records, reply.warnings) == (wanted, [])
        [(file, _)] = open_each(engine.source.catalog)
        assert file.has_own_index


def test_a_new_file_reaches_a_follower(place):
    engine = place.engine(live=True)
    follower = engine.open(follow=True)
    for n in range(2):
        place.put(f"{n}.tsv", feed([n]))
        follower.run_until(lambda n=n: len(follower.reply.records) > n)
    assert (numbers(follower.reply.records), follower.reply.error) == ([0, 1], None)
    follower.stream.close()


def test_a_cursor_into_a_deleted_file_is_refused(place):
    place.put("1.tsv", feed(range(5)))
    place.put("2.tsv", feed(range(5, 9)))
    cursor = place.engine().read(limit=2).cursor
    place.delete("1.tsv")
    assert place.engine().refusal(cursor=cursor).code == "data_gone"


def test_no_match_is_not_an_empty_dataset(place):
    with pytest.raises(ConfigError, match="no file matches"):
        place.engine()
