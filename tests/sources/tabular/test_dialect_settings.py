"""The settings for a table's dialect, beside grants, cursors and live files."""

import pytest
from click.testing import CliRunner

from streamapi.cli.check import check
from streamapi.errors import ConfigError, StreamError
from streamapi.sources.zstd import zstd
from tests.cli.test_dialects import VCF
from tests.query.test_summary import summarise
from tests.support.engine import Engine
from tests.support.tables import Served, written


def test_a_null_is_absent_for_rules_too(tmp_path):
    path = written(tmp_path, 'a,n\nNA,1\nx,NA\n"y,z",\\N\n')
    served = Served(path, nulls=["NA", "\\N"], types={"n": "integer"})
    assert [list(r.values()) for r in served.read().records] == [
        [None, 1],
        ["x", None],
        ["y,z", None],
    ]
    assert served.read(where="has(a) and not has(n)", fields="a").records == [
        {"a": "x"},
        {"a": "y,z"},
    ]
    assert Served(path, nulls="NA", grant={"hide": ["a"]}).read().records[0] == {"n": "1"}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("1.234,50", 1234.5), ("-1.000.000", -1000000), (",5", 0.5), ("1,5e3", 1500)],
        *[("1.23,4", "1.23,4"), ("1,2,3", "1,2,3"), ("1234.567,8", "1234.567,8"), ("", None)],
    ],
)
def test_marks_count_only_in_typed_numbers_and_in_their_places(tmp_path, text, value):
    path = written(tmp_path, f"n;s\n{text};1,5\n")
    served = Served(path, decimal=",", thousands=".", types={"n": "number"})
    assert served.read().records == [{"n": value, "s": "1,5"}]


def test_a_comment_opens_no_quote_and_a_quoted_cell_holds_no_comment(tmp_path):
    path = written(tmp_path, '# x\na,b\n# y,"z\n"#1","p\n# q"\n2,r\n#')
    records, warnings, _ = Served(path, comment="#").read()
    assert (records, warnings) == ([{"a": "#1", "b": "p\n# q"}, {"a": "2", "b": "r"}], [])


def test_logs_that_share_their_comments_are_different_files(tmp_path):
    for number in (1, 2):
        written(tmp_path, f"#fields\ta\tb\n#types\tc\tc\n{number}\tx\n", f"{number}.log")
    served = Served(tmp_path / "*.log")
    first, _ = served.read(cursors=True).records
    (tmp_path / "0.log").write_text("#fields\ta\tb\n#types\tc\tc\n0\tx\n")
    assert served.read(cursor=first["_cursor"]).records == [{"a": "2", "b": "x"}]


def test_stray_quotes_do_not_carry_short_rows_past_a_grant(tmp_path):
    path = written(tmp_path, 'owner,note,more\nme,"oops\nyou,secret"\nme,fine\n')
    records = Served(path, ragged=True, grant={"where": "owner = me"}).read().records
    assert records == [{"owner": "me", "note": "fine", "more": ""}]


@pytest.mark.parametrize("quoted", [None, False])
def test_a_long_run_of_escaped_line_ends_is_one_malformed_row(tmp_path, quoted):
    path = written(tmp_path, "a,b\n" + "1,2\n" * 60 + "x\\\n" * 20_000)
    records, warnings, _ = Served(path, escape="\\", quoted=quoted).read()
    assert (len(records), len(warnings)) == (60, 1)


def test_a_live_row_waits_past_an_escaped_line_end(tmp_path):
    path = written(tmp_path, "a\tb\n1\tx\n2\ty\\\n", "t.tsv")
    served = Served(path, escape="\\", quoted=False, live=True)
    records, _, cursor = served.read()
    path.write_text(path.read_text() + "z\n")
    assert records + served.read(cursor=cursor).records == [
        {"a": "1", "b": "x"},
        {"a": "2", "b": "y\nz"},
    ]


@pytest.mark.parametrize(
    ("text", "is_doubted"),
    [
        ("land,2023,2024\nNO,1,2\n", False),
        ("land,2023-01,2023-02\nNO,1,2\n", False),
        ("0,1,2\n0.5,1.5,2.5\n", False),
        ("id,10\n1,5\n", False),
        ("Name,Town\nAnn,Rome\nBob,Oslo\n", False),
        ("Ann,Rome\nBob,Oslo\nCy,Bern\n", True),
        ("Ann,NA,x\nBob,5,y\n", True),
        ("2001,a\n17,b\n", True),
        ("full name\nAnn Lee\nBob Ray\n", False),
        ("gene,6,12\nA,0.5,1.5\n", True),
        ("id,1,2,3\n7,5,6,7\n", True),
        ("Order date\n2024-01-01 12:00\n2024-01-02 13:00\n", False),
        ("gene,1,2\nTP53,10,20\nMYC,7,0\n", True),
        ("Team name,2019,2020\nAjax,1950,2010\n", True),
        ("Shop,0,6,12\nAldi,3,9,4\nLidl,8,1,5\n", True),
        ("nm,400.5,401.2,402,404,405,409\nsoil,0.3,0.1,0.4,0.1,0.5,0.9\n", True),
        ("dose,5,50\nAspirin,1,2\nCodeine,3,9\nInsulin,2,2\n", True),
    ],
)
def test_numbers_may_name_columns(tmp_path, caplog, request, text, is_doubted):
    path = written(tmp_path, text, f"{abs(hash(text))}.txt")
    assert ",".join(Served(path).read().records[0]) == text.partition("\n")[0]
    assert ("may be a record" in caplog.text) == is_doubted


def test_a_blank_corner_heads_a_matrix(tmp_path):
    records = Served(written(tmp_path, ",3,7\na,1,5\nb,4,2\n")).read().records
    assert records[0] == {"column_1": "a", "3": "1", "7": "5"}


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3\n4,5,6\n7,8,9\n",
        "Ann,1,2\nBob,5,9\nCy,3,3\nDi,7,1\n",
        "user 1,5,9\nuser 2,3,4\n",
        "chr1,100,200\nchr1,300,450\nchrX,5,9\n",
        "gene,10,90\nexon,10,20\ngene,95,99\n",
        ",3,7\na,1,5\n,4,2\n",
        "Ann,,true\nBob,5,false\n",
        "0,0,0\n1.5,2.5,3.5\n",
    ],
)
def test_a_record_does_not_pass_for_names(tmp_path, text):
    with pytest.raises((ConfigError, StreamError), match="header_row"):
        Served(written(tmp_path, text), types={"5": "integer"}).read()


@pytest.mark.parametrize("settings", [{"key": "Oak"}, {"types": {"5": "integer", "9": "integer"}}])
def test_settings_that_name_the_first_rows_cells_make_it_the_header(tmp_path, caplog, settings):
    records = Served(written(tmp_path, "Oak,5,9\nElm,3,4\n"), **settings).read().records
    assert ([list(each) for each in records], caplog.text) == ([["Oak", "5", "9"]], "")


@pytest.mark.parametrize("fields", ["Price, EUR,id", '"Price, EUR", id', ["Price, EUR", "id"]])
def test_a_name_with_a_comma(tmp_path, fields):
    path = written(tmp_path, 'id,"Price, EUR",x\n1,2,3\n')
    engine = Engine(tmp_path, {"kind": "table", "path": "t.csv"})
    assert engine.records(fields=fields) == [{"Price, EUR": "2", "id": "1"}]
    assert list(summarise(engine, top=fields)["top"]) == ["Price, EUR", "id"]
    with pytest.raises(StreamError):
        Served(path, grant={"hide": ["Price, EUR"]}).read(fields=fields)


@pytest.mark.parametrize("mark", [0x50, 0x5E])
def test_zstd_may_start_with_any_skippable_frame(tmp_path, mark):
    skipped = bytes([mark]) + b"\x2a\x4d\x18\x02\0\0\0ab"
    path = written(tmp_path, skipped + zstd.compress(b"a,b\n1,2\n"), "t.csv.zst")
    assert Served(path).read().records == [{"a": "1", "b": "2"}]


def test_a_large_zstd_window_is_named(tmp_path):
    # A frame that asks for a window of 1 GiB, with one raw block.
    path = written(tmp_path, b"\x28\xb5\x2f\xfd\0\xa0\x41\0\0a,b\n1,2\n", "t.csv.zst")
    with pytest.raises((ConfigError, StreamError), match="window is over 128 MiB"):
        Served(path).read()


def test_check_foretells_what_stops_arrow(tmp_path):
    output = CliRunner().invoke(check, [str(written(tmp_path, VCF, "t.vcf")), "--ragged"]).stdout
    assert 'format=arrow stops here, unless types has "info.CADD" = "number"' in output


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"thousands": "."}, "must differ"),
        ({"comment": ""}, "comment"),
        ({"escape": '"'}, "escape"),
        ({"kind": "feed", "nulls": ["NA"]}, "nulls is for tables"),
        ({"kind": "vcf", "types": {"pos": "string"}}, "not a key"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, settings, cause):
    with pytest.raises(ConfigError, match=cause):
        Served(written(tmp_path, "a,b\n"), **settings)
