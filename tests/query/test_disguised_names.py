"""A grant holds for a key that comes with NULs, marks, spaces or other invisible characters."""

import pytest

from tests.support.engine import Engine
from tests.support.tables import Served, written

BEFORE = [
    *(junk.encode() for junk in ("\0\0", "\x01", "\x7f", "\r", "\x1b[0m", " ", "\ufeff\ufeff")),
    *(junk.encode() for junk in ("\xa0", "\u200b", "\u3000 ", "\ufeff\0 ", "ï»¿", "to\0\0")),
    b"\xff\xfe",
]
KEYS = [junk + b"reg" for junk in BEFORE] + [b"reg ", b"reg\r", "r\xadeg".encode()]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("line", [b"%s\tN1\tid\t2\n", b"id\t2\t%s\tN1\n"])
def test_in_a_feed(tmp_path, key, line):
    written(tmp_path, b"id\t1\n" + line % key * 40, "a.tsv")
    engine = Engine(tmp_path)
    assert b"N1" not in engine.read({"hide": ["reg"]}).body
    assert engine.records({"where": "not has(reg)"}) == [{"id": "1"}]


@pytest.mark.parametrize("key", [key for key in KEYS if b"\xff" not in key])
def test_in_the_header_of_one_file_of_a_table(tmp_path, key):
    written(tmp_path, "id\tto\treg\n1\tX\tN0\n", "a.tsv")
    written(tmp_path, b"id\tto\t" + key + b"\n2\tY\tN1\n", "b.tsv")
    engine, grant = Engine(tmp_path, {"kind": "table"}), {"hide": ["reg"]}
    assert engine.records(grant) == [{"id": "1", "to": "X"}, {"id": "2", "to": "Y"}]


def test_a_query_cannot_ask_after_the_disguised_key(tmp_path):
    written(tmp_path, "id\t1\t reg\tN1\told reg\tN2\n", "a.tsv")
    engine, grant = Engine(tmp_path), {"hide": ["reg"]}
    assert engine.refusal(grant, where='" reg" = N1').code == "forbidden"
    assert engine.records(grant) == [{"id": "1", "old reg": "N2"}]
    assert engine.records(where='" reg" = N1', fields="id") == [{"id": "1"}]


def test_a_record_after_a_hole_is_read_and_one_joined_to_a_torn_key_is_not(tmp_path):
    written(tmp_path, b"id\t1\n" + bytes(5000) + b"id\t2\n\0\0\nid\t3\tal\0\0id\t4\n", "a.tsv")
    reply = Engine(tmp_path).read()
    assert reply.records == [{"id": "1"}, {"id": "2"}]
    assert [code for code, _ in reply.warnings] == ["malformed_line"]


@pytest.mark.parametrize("line", ["\x18id\t2\n", "id\t2\x18\n"])
def test_a_cancelled_line_is_malformed(tmp_path, line):
    written(tmp_path, f"id\t1\n{line}id\t3\n", "a.tsv")
    reply = Engine(tmp_path).read()
    assert reply.records == [{"id": "1"}, {"id": "3"}]
    assert [code for code, _ in reply.warnings] == ["malformed_line"]


@pytest.mark.parametrize("marks", ["\ufeff\ufeff", "\0\0", "\0\ufeff\ufeff\ufeff"])
@pytest.mark.parametrize("block_bytes", [8, 24, 1 << 20])
def test_a_row_after_marks_is_the_same_in_any_block(tmp_path, marks, block_bytes):
    path = written(tmp_path, f'a,b\n1,x\n{marks}2,y\n3,"z"\n{marks}"4,",w\n{marks}5,v\n')
    records = Served(path, block_bytes=block_bytes).read().records
    assert [record["a"] for record in records] == ["1", "2", "3", "4,", "5"]


def test_in_the_info_of_a_variant(tmp_path):
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    written(tmp_path, header + "1\t5\t.\tA\tC\t.\t.\tDP=1; AF=0.5;\x01AF=0.6\n", "a.tsv")
    engine, grant = Engine(tmp_path, {"kind": "vcf"}), {"hide": ["info.AF"]}
    assert engine.records(grant, fields="info") == [{"info": {"DP": "1"}}]
    assert engine.refusal(grant, where='"info. AF" = 0.5').code == "bad_query"
