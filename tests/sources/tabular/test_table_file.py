"""Tables and feeds as people save them."""

import pytest

from streamapi.errors import ConfigError
from tests.support.tables import Served, written

CLEAN = "id,city,alt\n0123,Zürich,100\n4010E5,Oslo,\n"
RECORDS = [
    {"id": "0123", "city": "Zürich", "alt": "100"},
    {"id": "4010E5", "city": "Oslo", "alt": ""},
]
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "padded": CLEAN.replace(",", ", "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "bom and quotes": CLEAN.replace("id", '"id"').encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "no last newline": CLEAN[:-1],
    "empty rows": "\n" + CLEAN.replace("\n", '\n,,\n\n"","",""\n'),
    "title": "Flights\nof March\n" + CLEAN,
    "title with a comma": "Flights, March 2024\n\n" + CLEAN,
    "title as wide as the table": "Flights, all airports, by day\n\n" + CLEAN,
    "padded titles": "Flights,,\nExported,2024-03-01,\n,,\n" + CLEAN,
    "comment": "# made by a script, on Monday\n" + CLEAN,
    "sep": "sep=;\n" + CLEAN.replace(",", ";"),
    "spare columns": CLEAN.replace("\n", ",,\n"),
    "rows end in a delimiter": CLEAN.replace("\n", ",\n").replace("alt,", "alt"),
    "spaces around names": CLEAN.replace("city", "city "),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_table_gives_the_records_of_a_clean_one(tmp_path, form):
    assert Served(written(tmp_path, FORMS[form])).read()[:2] == (RECORDS, [])


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_saved_feed_gives_the_records_of_a_clean_one(tmp_path, encoding, line_end):
    text = 'id\t1\tcity\tZürich\n\nid\t2\tnote\t"a"\t\n'.replace("\n", line_end)
    settings = {"encoding": encoding} if encoding == "cp1252" else {}
    served = Served(written(tmp_path, text.encode(encoding)), kind="feed", **settings)
    first, second = served.read(cursors=True).records
    assert served.read(cursor=first.pop("_cursor"), cursors=True).records == [second]
    assert (first, second["note"]) == ({"id": "1", "city": "Zürich"}, '"a"')


@pytest.mark.parametrize(
    ("content", "setting", "first"),
    [
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}, RECORDS[0]),
        (CLEAN.encode("utf-16-le"), {"encoding": "utf-16-le"}, RECORDS[0]),
        ("a,a\n1,2\n", {"columns": ["a", "b"]}, {"a": "1", "b": "2"}),
        ("a,b;c\n1,2;3\n", {"delimiter": ";"}, {"a,b": "1,2", "c": "3"}),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", {"header_row": 3}, {"4": "7", "5": "8", "6": "9"}),
        ('"a,b\n1,2\n3,4\n', {"quoted": False}, {'"a': "1", "b": "2"}),
    ],
)
def test_an_ambiguity_names_the_setting_that_settles_it(tmp_path, content, setting, first):
    path = written(tmp_path, content)
    with pytest.raises(ConfigError, match=f"t.csv: .* set {next(iter(setting))}"):
        Served(path)
    assert Served(path, **setting).read().records[0] == first


@pytest.mark.parametrize(
    ("kind", "head", "row"), [("table", "t,n\n", "{},1\n"), ("feed", "", "t\t{}\n")]
)
def test_the_order_of_day_and_month_is_never_guessed(tmp_path, kind, head, row):
    def in_february(dates, **settings):
        path = written(tmp_path, head + "".join(map(row.format, dates)))
        served = Served(path, kind=kind, time="t", **settings)
        return [r["t"] for r in served.read(since="2024-02-01", until="2024-03-01").records]

    dates = ["01/02/2024", "02/01/2024"]
    with pytest.raises(ConfigError, match="date_order"):
        in_february(dates)
    with pytest.raises(ConfigError, match="date_order"):
        in_february([*dates, "13/01/2024", "01/13/2024"])
    assert in_february(dates, date_order="month-first") == ["02/01/2024"]
    assert in_february([*dates, "13/01/2024"]) == ["01/02/2024"]


def test_a_row_of_the_wrong_length_is_a_malformed_line(tmp_path):
    result = Served(written(tmp_path, 'a,b\n1,2\n3\n4,5,\n"6",7,8\na,b\n9,0\n')).read()
    assert result.records == [{"a": "1", "b": "2"}, {"a": "9", "b": "0"}]
    assert [str(warning) for warning in result.warnings] == [
        "t.csv, byte 8: fewer cells than the header has; to allow that, set ragged",
        "t.csv, byte 10: empty cells past the last column; to allow that, set ragged",
        "t.csv, byte 15: more cells than the header has",
        "t.csv, byte 23: the header again",
    ]


@pytest.mark.parametrize(
    ("content", "settings", "records"),
    [
        (",v\n0,a\n", {}, [{"column_1": "0", "v": "a"}]),
        ("name\nann\nSmith, J\n", {"delimiter": "tab"}, [{"name": "ann"}, {"name": "Smith, J"}]),
        ("id;x\n1;2,5\n", {}, [{"id": "1", "x": "2,5"}]),
        ("1,2\n", {"header_row": 0, "columns": ["a", "b"]}, [{"a": "1", "b": "2"}]),
        ("a,b\n", {}, []),
        ("", {}, []),
    ],
)
def test_unusual_headers(tmp_path, content, settings, records):
    assert Served(written(tmp_path, content), **settings).read().records == records


def test_a_workbook_is_named_as_one(tmp_path):
    with pytest.raises(ConfigError, match="save it as CSV"):
        Served(written(tmp_path, b"PK\x03\x04\x14\x00"))


def test_rules_apply_by_name_across_files_that_differ_in_form(tmp_path):
    written(tmp_path, "type\tat\tpedigree\tpin\nfix\t1.5 2\ta\tx\nfix\t3 4\tb\tx\n", "1.txt")
    written(tmp_path, 'pin,pedigree,at,type\nx,a,"{5 6}",fix\nx,a,7 8,land\n', "2.txt")
    served = Served(
        tmp_path / "*.txt",
        sources=["a", "b"],
        topic="{type}",
        extract={"lat": "at:0"},
        types={"lat": "number"},
        grant={"sources": ["a"], "hide": ["pin", "pedigree"]},
    )
    assert served.read(topics="fix").records == [
        {"type": "fix", "at": "1.5 2", "lat": 1.5},
        {"at": "{5 6}", "type": "fix", "lat": 5},
    ]


def test_a_file_without_its_header_does_not_get_past_a_grant(tmp_path):
    written(tmp_path, "name,pin\nann,x\n", "1.csv")
    written(tmp_path, "bob,y\neve,z\n", "2.csv")
    with pytest.raises(ConfigError, match=r"2\.csv: .* not those of 1\.csv"):
        Served(tmp_path / "*.csv", grant={"hide": ["pin"]})


def test_publishing_is_refused_where_it_would_mix_encodings(tmp_path):
    settings = {"kind": "feed", "live": True, "encoding": "cp1252"}
    with pytest.raises(ConfigError, match="UTF-8"):
        Served(written(tmp_path, "a\t1\n"), grant={"publish": True}, **settings)


@pytest.mark.parametrize(
    ("time", "unit"),
    [("45356.5", "spreadsheet"), ("20240305", "yyyymmdd"), ("20240305143000", "yyyymmdd")],
)
def test_numbers_that_may_not_be_seconds_get_a_warning(tmp_path, caplog, time, unit):
    Served(written(tmp_path, "t,n\n1700000000,1\n"), time="t")
    Served(written(tmp_path, f"t,n\n{time},1\n"), time="t", time_unit=unit)
    assert not caplog.text
    Served(written(tmp_path, f"t,n\n{time},1\n", f"{time}.csv"), time="t")
    assert unit in caplog.text
