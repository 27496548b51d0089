"""With the settings that `init` writes, a file gives every row; with none, no wrong one."""

import csv
import io
import warnings

import pyarrow as pa
import pytest

import streamapi
from streamapi.cli import scan
from streamapi.cli.options import by_dataset_name
from streamapi.engine.events import Batch
from streamapi.engine.local import open_files
from streamapi.errors import Error
from tests.cli.test_init import proposed
from tests.support.tables import written

pytestmark = pytest.mark.filterwarnings("error::streamapi.StreamWarning")


def by_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


NOTES = [[1, 'the "big" one', "x"], [2, "a, b", "y"], [3, "C:\\temp\\", "z"], [4, "a\nb", "w"]]
ZEEK = "#separator \\x09\n#unset_field\t-\n#fields\tuid\tid.orig_p\n#types\tstring\tport\n"
GFF = "##gff-version 3\n" + "##sequence-region c 1 9\n" * 4000
GFF += 'c\tsrc\tgene\t1\t9\t.\t+\t.\tID=a\n###\nc\tsrc\texon\t2\t8\t0.5\t-\t.\t"b\n'

# A name, the content, its columns, its rows, and the setting that is asked for without `init`.
CASES = {
    "no header": (
        "t.csv",
        "7,1.5,a\n8,2,b\n",
        "column_1 column_2 column_3",
        [[7, 1.5, "a"], [8, 2, "b"]],
        "header_row",
    ),
    "one record": ("t.csv", "a,1.5\n", "column_1 column_2", [["a", 1.5]], "header_row"),
    "codes with no header": (
        "t.csv",
        "rs1,a@x.org\nrs22,b@y.org\n",
        "column_1 column_2",
        [["rs1", "a@x.org"], ["rs22", "b@y.org"]],
        "header_row",
    ),
    "bed": (
        "t.bed",
        "track name=a\n1\t100\t2000\n1\t300\t400\n",
        "chrom chromStart chromEnd",
        [["1", 100, 2000], ["1", 300, 400]],
        "header_row",
    ),
    "bed that starts like names and years": (
        "t.bed",
        "X\t1900\t2000\n1\t3000\t4000\n",
        "chrom chromStart chromEnd",
        [["X", 1900, 2000], ["1", 3000, 4000]],
        "header_row",
    ),
    "bed with names": (
        "t.bed",
        "## a\n#chrom\tfrom\n1\t5\n# b\n2\t6\n",
        "#chrom from",
        [["1", 5], ["2", 6]],
        "comment",
    ),
    "gff": (
        "t.gff3",
        GFF,
        "seqid source type start end score strand phase attributes",
        [
            ["c", "src", "gene", 1, 9, None, "+", None, "ID=a"],
            ["c", "src", "exon", 2, 8, 0.5, "-", None, '"b'],
        ],
        "header_row",
    ),
    "zeek": (
        "conn.log",
        ZEEK + 'C1\t80\n"C2\t-\n#close\t2024\n',
        "uid id.orig_p",
        [["C1", 80], ['"C2', None]],
        None,
    ),
    "iis": (
        "u.log",
        "#Version: 1.0\n#Fields: a b\nGET 200\n#Fields: a b\nPUT 404\n",
        "a b",
        [["GET", 200], ["PUT", 404]],
        None,
    ),
    "trailing commas": ("t.csv", "a,b\n\n1,x,,\n2,y,,\n", "a b", [[1, "x"], [2, "y"]], None),
    "some trailing commas": (
        "t.csv",
        "a,b\n1,x\n2,y,,\n3,z\n",
        "a b",
        [[1, "x"], [2, "y"], [3, "z"]],
        "ragged",
    ),
    "short rows": (
        "t.tsv",
        "n\ta\tb\tc\n1\tA\tx\ty\n2\tB\n3\tC\tz\n",
        "n a b c",
        [[1, "A", "x", "y"], [2, "B", "", ""], [3, "C", "z", ""]],
        "ragged",
    ),
    "spark": (
        "t.csv",
        'n,a,b\n1,"the \\"big\\" one",x\n2,"a, b",y\n3,C:\\temp\\,z\n4,"a\nb",w\n',
        "n a b",
        NOTES,
        "escape",
    ),
    "python": (
        "t.csv",
        by_csv([["n", "a", "b"], *NOTES], escapechar="\\", doublequote=False),
        "n a b",
        NOTES,
        "",
    ),
    "mysql": (
        "t.txt",
        '0\ta\t4\n1\t"a\\\tb\t5\n2\t\\N\t\\N\n3\tc\\\nd\\\\\t6\n4\te\t7\n5\tf\t8\n',
        "column_1 column_2 column_3",
        [[0, "a", 4], [1, '"a\tb', 5], [2, None, None], [3, "c\nd\\", 6], [4, "e", 7], [5, "f", 8]],
        "header_row",
    ),
    "postgresql": ("t.tsv", "n\ta\n1\tb\\tc\\n\n2\t\\N\n", "n a", [[1, "b\tc\n"], [2, None]], ""),
    "paths": ("t.tsv", "n\ta\n1\tC:\\new\\temp\n", "n a", [[1, "C:\\new\\temp"]], None),
    "aligned": (
        "t.txt",
        " N    SNP   P \n 1   rs11 0.5 \n10 rs1200  NA \n",
        "N SNP P",
        [[1, "rs11", 0.5], [10, "rs1200", None]],
        None,
    ),
    "R's table": (
        "t.txt",
        '"a" "b"\n"x" 1 "p q"\n"y" NA "r \\"s\\""\n"z" 2 "t"\n',
        "column_1 a b",
        [["x", 1, "p q"], ["y", None, 'r "s"'], ["z", 2, "t"]],
        "",
    ),
    "R, unquoted": (
        "t.tsv",
        "a\tb\nx\t1\t2\ny\t3\t4\nz\t5\t6\n",
        "column_1 a b",
        [["x", 1, 2], ["y", 3, 4], ["z", 5, 6]],
        "header_row",
    ),
    "R's csv2": (
        "t.csv",
        '"";"a"\n"x";1,125\n"y";NA\n',
        "column_1 a",
        [["x", 1.125], ["y", None]],
        None,
    ),
    "sep": ("t.csv", "sep=^\na^b,c\n1^2,x\n", "a b,c", [[1, "2,x"]], None),
    "german": (
        "t.csv",
        "a;b\n1.234,5;1.000\n-0,25;12\n",
        "a b",
        [[1234.5, 1000], [-0.25, 12]],
        None,
    ),
    "thousands": (
        "t.csv",
        'a,b\n"37,000",x\n"1,23,456",y\n12,z\n',
        "a b",
        [[37000, "x"], [123456, "y"], [12, "z"]],
        None,
    ),
    "french": ("t.csv", "a;b\n1\u202f234,5;x\n", "a b", [[1234.5, "x"]], None),
    "a sign of two meanings": ("t.csv", "a,b\n1,+\n-,-\n", "a b", [["1", "+"], ["-", "-"]], None),
    "tiny numbers": ("t.tsv", "a\tp\nx\t2.6e-400\ny\tNA\n", "a p", [["x", 0], ["y", None]], None),
    "stray quotes": (
        "t.tsv",
        'n\ta\n1\t"b\n2\tc\n3\t5"\n4\td\n',
        "n a",
        [[1, '"b'], [2, "c"], [3, '5"'], [4, "d"]],
        "quoted",
    ),
    "many comments": ("t.csv", "# a\n" * 100 + "a,b\n1,x\n", "a b", [[1, "x"]], None),
}


def through_arrow(dataset):
    framing, stream = open_files(dataset, {"format": "arrow", "on_error": "abort"})
    parts = framing.start(stream.position.cursor)
    for event in stream:
        parts += map(bytes, framing.batch(event)) if isinstance(event, Batch) else ()
    return pa.ipc.open_stream(b"".join([*parts, b"\0\0\0\0"])).read_all().to_pylist()


def served(path):
    dataset = proposed(path)[0]
    records = list(streamapi.read(**dataset))
    if dataset["kind"] == "table":
        assert through_arrow(dataset) == records
    return records


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("case", CASES)
def test_init_gives_every_row(tmp_path, case, line_end):
    name, text, columns, rows, _ = CASES[case]
    if "\r" not in text and not any("\n" in str(cell) for row in rows for cell in row):
        text = text.replace("\n", line_end)
    records = served(written(tmp_path, text, name))
    assert records == [dict(zip(columns.split(), row, strict=True)) for row in rows]


@pytest.mark.parametrize("case", [case for case in CASES if CASES[case][-1] != ""])
def test_with_no_settings_it_is_read_or_the_setting_is_named(tmp_path, case):
    name, text, columns, rows, setting = CASES[case]
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            records = list(streamapi.read(written(tmp_path, text, name)))
        said = " ".join(str(warning.message) for warning in caught)
    except Error as error:
        said = str(error)
    if setting:
        assert f"set {setting}" in said
    else:
        assert not said and [list(record) for record in records] == [columns.split()] * len(rows)


@pytest.mark.parametrize(
    ("last", "row"),
    [
        ("X,1,a", ["X", 1, "a"]),
        ("1,NA,a", [1, None, "a"]),
        ("1,1.5,a", [1, 1.5, "a"]),
        ("007,1,a", ["007", 1, "a"]),
        ('1,"1,000",a', [1, 1000, "a"]),
        ("1,2", [1, 2, ""]),
        ('1,2,"\\"a\\""\n# the end', [1, 2, '"a"']),
    ],
)
def test_what_first_comes_after_the_sample(tmp_path, monkeypatch, last, row):
    monkeypatch.setattr("streamapi.cli.init._SAMPLE_RECORDS", 100)
    monkeypatch.setattr(scan, "_BLOCK_BYTES", 32 << 10)
    path = written(tmp_path, "a,b,c\n" + f"1,2,{'c' * 100}\n" * 1500 + last + "\n")
    records = served(path)
    assert len(records) == 1501 and list(records[-1].values()) == row


def test_init_says_when_it_has_not_read_everything(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "SECONDS", -1)
    dataset, result = proposed(written(tmp_path, "chrom,pos\n1,5\n2,6\n"))
    assert dataset["types"] == {"pos": "integer"} and "streamapi check" in result.stdout


def test_cells_that_may_have_shifted_are_not_let_through(tmp_path):
    dataset, result = proposed(written(tmp_path, "name,pin,town\na,1,x\nb, jr,2,y\nc,3\nd,4,z\n"))
    assert "ragged" not in dataset and "more cells" in result.stderr


def test_types_that_later_json_does_not_fit(tmp_path, monkeypatch):
    monkeypatch.setattr("streamapi.cli.init._SAMPLE_RECORDS", 2)
    text = '{"a":1,"b":1,"c":1}\n' * 2 + '{"a":1.5,"b":"x","c":null}\n'
    assert proposed(written(tmp_path, text, "t.jsonl"))[0]["types"] == {
        "a": "number",
        "c": "integer",
    }


def test_a_feed_has_no_nulls_so_its_field_stays_text(tmp_path):
    path = written(tmp_path, "a\t1\tb\t2\na\tNA\tb\t3\n", "f.tsv")
    assert proposed(path, "--kind", "feed")[0]["types"] == {"b": "integer"}


VCF = """\
##fileformat=VCFv4.2
##INFO=<ID=CADD,Number=1,Type=Integer,Description="a \\"score\\"">
##INFO=<ID=W,Number=1,Type=Integer,Description="w">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="d">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tS1
1\t100\t.\tA\tG\t.\t.\tCADD=21.5;W=1.5\tDP\t2.5\tcontig1\tsize200
1\t200\t.\tA\tG\t.\t.\tCADD=3;W=wide\tDP\t3
"""


def test_a_vcf_that_its_header_does_not_fit(tmp_path):
    dataset = proposed(written(tmp_path, VCF, "t.vcf"))[0]
    assert dataset["types"] == {"info.CADD": "number", "info.W": "string", "calls.DP": "number"}
    assert [(row["info"], row["calls"]) for row in through_arrow(dataset)] == [
        ({"CADD": 21.5, "W": "1.5"}, {"DP": [2.5], "GT": None}),
        ({"CADD": 3, "W": "wide"}, {"DP": [3], "GT": None}),
    ]
    framing, stream = open_files(dataset, {"format": "vcf"})
    text = b"".join(framing.start(stream.position.cursor))
    text += b"".join(bytes(event.data) for event in stream if isinstance(event, Batch))
    assert (
        b'CADD,Number=1,Type=Float,Description="a \\"score\\"">' in text and b"size200" not in text
    )


def test_a_glob_is_named_by_its_last_plain_folder():
    assert [*by_dataset_name(["ticks/*/*/*.csv*", "logs/**/*.gz"])] == ["ticks", "logs"]
