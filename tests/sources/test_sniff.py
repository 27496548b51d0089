import gzip

import pytest

from streamapi.engine.local import file_settings
from streamapi.errors import ConfigError
from tests.support.tables import written

FEED = "_c\t1700000000\tid\tA\n_c\t1700000001\ttype\tposition\tid\tB\n"


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.tsv", FEED, "feed"),
        ("a.log.1.gz", gzip.compress(FEED.encode(), mtime=0), "feed"),
        ("a.txt", FEED.encode("utf-16"), "feed"),
        ("a.tsv", "id\tA\ttype\tfix\nid\tB\ttype\tfix\n", "feed"),
        ("a.tsv", "id\tA\talt\t100\n", "feed"),
        ("a.tsv", "type\tv\nfix\t1\nfix\t2\nfix\t3\n", "table"),
        ("a.txt", "Flights\n\nid;alt\nA;1,5\n", "table"),
        ("a.tsv", "land\t2023\t2024\nNO\t1\t2\n", "table"),
        ("a.csv", "id\n", "table"),
        ("a.txt", "##fileformat=VCFv4.3\n", "vcf"),
        ("a.vcf.gz", "", "vcf"),
        ("a.vcf.stats.tsv", "type\tv\nfix\t1\nfix\t2\nfix\t3\n", "table"),
        ("a.parquet.csv", "id\n", "table"),
        ("a.csv.jsonl.1", '{"id":1}\n', "jsonl"),
    ],
)
def test_the_name_and_first_lines_decide(tmp_path, name, content, kind):
    assert file_settings([written(tmp_path, content, name)], None)["kind"] == kind


@pytest.mark.parametrize("content", ["", "a\tb\n", "1\t2\n3\t4\n", "Dear all\nsee you\n"])
def test_when_unsure_it_asks(tmp_path, content):
    with pytest.raises(ConfigError, match="--kind"):
        file_settings([written(tmp_path, content, "a.txt")], None)


def test_files_of_two_kinds_are_both_named(tmp_path):
    paths = [written(tmp_path, FEED, "a.tsv"), written(tmp_path, "x,y\n1,2\n", "b.csv")]
    with pytest.raises(ConfigError, match=r"a\.tsv looks like a feed and b\.csv like a table"):
        file_settings(paths, None)


def test_a_real_receivers_feed(shared):
    assert file_settings([shared / "feed" / "piaware.tsv"], None)["kind"] == "feed"
