"""`format=csv`, for each kind."""

import csv
import io
import json
import random

import pytest

from tests.parquet.files import body_of, engine_on, write
from tests.support.engine import Engine

VCF = """\
##fileformat=VCFv4.3
##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">
##INFO=<ID=DB,Number=0,Type=Flag,Description="Known">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=GL,Number=G,Type=Float,Description="Likelihoods">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT wren =lark
1 100 rs1 A G,T 5 PASS AF=0.25,.;DB GT:GL 0/1:-1,-2 1/2:.
1 200 . C . . . NEW=1 GT 0/0 ./.
"""


def text_of(engine, grant=None, **query):
    body, warnings = body_of(engine, grant, format="csv", **query)
    assert warnings == []
    return body.decode()


def rows_of(engine, grant=None, **query):
    return list(csv.reader(io.StringIO(text_of(engine, grant, **query), newline=""), strict=True))


def jsonl(folder, records):
    (folder / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return Engine(folder, {"kind": "jsonl", "path": "a.jsonl"})


def test_a_table_has_the_columns_that_the_grant_shows(tmp_path):
    (tmp_path / "a.tsv").write_text('id\treg\tnote\talt\nA\tN1\tsay "hi", then\t+007\nB\tN2\t\t\n')
    engine = Engine(tmp_path, {"kind": "table", "types": {"alt": "integer"}})
    expected = 'id,note,alt\r\nA,"say ""hi"", then",7\r\nB,,\r\n'
    assert text_of(engine, {"hide": ["reg"]}) == expected
    assert text_of(engine, fields="note", where="id = B") == 'note\r\n""\r\n'
    assert text_of(engine, fields="alt,id,alt", limit=0) == "alt,id\r\n"
    header, first, second = rows_of(engine, fields="id", cursors=True)
    assert header == ["id", "_cursor"]
    assert rows_of(engine, fields="id", cursor=first[1]) == [["id"], second[:1]]


def test_a_feed_needs_fields(tmp_path):
    (tmp_path / "a.tsv").write_bytes(b"id\tA\talt\t-5\nalt\t\xff\n")
    engine = Engine(tmp_path)
    assert "format=csv needs fields" in engine.refusal(format="csv").detail
    body, warnings = body_of(engine, format="csv", fields="alt,id")
    assert body.decode() == "alt,id\r\n-5,A\r\n\ufffd,\r\n"
    assert [warning.code for warning in warnings] == ["invalid_utf8"]


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1", '=A("b",1)', "-"]
HARMLESS = ["-5", "+1.5e3", "a=b", "'quoted", "2024-03-05", " ", "é"]


@pytest.mark.parametrize("escapes", [True, False])
def test_text_that_a_spreadsheet_would_run_gets_an_apostrophe(tmp_path, escapes):
    engine = jsonl(tmp_path, [{"=x": value} for value in (*FORMULAS, *HARMLESS, -5, -1e-7)])
    escaped = ["'" * escapes + text for text in ("=x", *FORMULAS)]
    rows = rows_of(engine, fields="=x", escape_formulas=escapes)
    assert [cell for [cell] in rows] == [*escaped, *HARMLESS, "-5", "-1e-07"]


def test_a_spreadsheet_that_splits_at_semicolons_finds_no_formula(tmp_path):
    assert text_of(jsonl(tmp_path, [{"x": "a;=1"}]), fields="x") == 'x\r\n"a;=1"\r\n'


def test_any_text_comes_back_from_a_csv_reader(tmp_path):
    chance = random.Random(2)
    parts = [*'a,";\r\n\t=é\u2028 ', '\n{"_stream":', "x" * 40]
    rows = [
        ["".join(chance.choices(parts, k=chance.randrange(5))) for _ in "ab"] for _ in range(2000)
    ]
    engine = jsonl(tmp_path, [{"b": b, "a": a} for a, b in rows])
    assert rows_of(engine, fields="a,b", escape_formulas=False) == [["a", "b"], *rows]
    assert '{"_stream":' not in text_of(engine, fields="a,b")


def test_a_nested_value_is_json_and_a_dotted_name_reaches_into_it(tmp_path):
    records = [
        {"pos": {"lat": 1.5, "exact": "SECRET"}, "legs": [{"to": "A"}, {"to": "=B"}], "ok": True},
        {"pos.lat": -2, "legs": [], "ok": None},
    ]
    engine = jsonl(tmp_path, records)
    assert rows_of(engine, {"hide": ["pos.exact"]}, fields="pos.lat,legs.to,ok") == [
        ["pos.lat", "legs.to", "ok"],
        ["1.5", '["A","=B"]', "true"],
        ["-2", "", ""],
    ]
    rows = rows_of(engine, {"hide": ["pos.exact"]}, fields="pos,pos.lat", limit=1)
    assert rows[1] == ['{"lat":1.5}', "1.5"]


def test_parquet_has_its_own_columns(tmp_path):
    write(tmp_path / "a.parquet", {"x": [-float("inf"), None], "tags": [["a"], None]})
    assert text_of(engine_on(tmp_path)) == 'x,tags\r\n-Infinity,"[""a""]"\r\n,\r\n'


def test_variants_have_a_column_for_each_key_and_sample(tmp_path):
    lines = (line if line[1] == "#" else line.replace(" ", "\t") for line in VCF.splitlines(True))
    (tmp_path / "a.vcf").write_text("".join(lines))
    engine = Engine(tmp_path, {"kind": "vcf", "path": "a.vcf"})
    body, warnings = body_of(engine, format="csv")
    assert body.decode().splitlines() == [
        "chrom,pos,end,id,ref,alt,qual,filter,info.AF,info.DB,wren.GT,'=lark.GT,wren.GL,'=lark.GL",
        '1,100,100,rs1,A,"G,T",5,PASS,"0.25,.",true,0/1,1/2,"-1,-2",',
        "1,200,200,,C,,,,,,0/0,./.,,",
    ]
    assert ["'info.NEW' has no CSV column" in warning.detail for warning in warnings] == [True]
    rows = rows_of(engine, fields="pos,info.NEW,calls.GT", samples="wren")
    assert rows == [["pos", "info.NEW", "wren.GT"], ["100", "", "0/1"], ["200", "1", "0/0"]]
