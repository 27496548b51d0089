"""Quoted and recoded files: the same records and cursors however they are cut."""

import csv
import gzip
import io
import random

import pytest
from click.testing import CliRunner

from streamapi import Client
from streamapi.cli.index import index
from streamapi.errors import StreamError
from streamapi.sources.cursor import parse_cursor
from streamapi.sources.tabular import content
from streamapi.sources.tabular.marks import marks_of
from tests.support.tables import Served, written

PIECES = [
    "a",
    "bc",
    "7",
    " ",
    ",",
    ";",
    "\t",
    '"',
    "\n",
    "\r\n",
    "\x1b",
    "\x1b0",
    "é",
    "\u0a00\u0100",
]


def random_table(rng):
    names = [f"c{place}" for place in range(rng.randint(2, 4))]
    rows = []
    for number in range(rng.randint(1, 8)):
        pieces = rng.choice([PIECES, PIECES[:3]])
        cells = ["".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in names]
        cells[rng.randrange(len(cells))] += str(number)
        rows.append(cells)
    delimiter, line_end = rng.choice(",;\t"), rng.choice(["\n", "\r\n"])
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerow(names)
    for row in rows:
        writer.writerows([row] + [[]] * (rng.random() < 0.2))
    body = text.getvalue().removesuffix(line_end * rng.randint(0, 1))
    data = body.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
    return data, delimiter, [dict(zip(names, row, strict=True)) for row in rows]


def spy_on_reads(monkeypatch):
    sizes, read = [], content.PlainContent.read
    monkeypatch.setattr(
        content.PlainContent, "read", lambda *given: sizes.append(given[2]) or read(*given)
    )
    return sizes


def forged(served, address):
    return parse_cursor(served.read().cursor)._replace(address=address).cursor


@pytest.mark.parametrize("seed", range(40))
def test_what_csv_writes_is_read_back_from_every_resume_point(tmp_path, seed):
    rng = random.Random(seed)
    data, delimiter, expected = random_table(rng)
    settings = {"quoted": True, "delimiter": delimiter, "block_bytes": rng.choice([1, 7, 40, 999])}
    whole = Served(written(tmp_path, data), **settings).read(cursors=True)
    cursors = [record.pop("_cursor") for record in whole.records]
    assert (whole.records, whole.warnings) == (expected, [])

    path = written(tmp_path, gzip.compress(data), "t.gz") if seed % 2 else tmp_path / "t.csv"
    served = Served(path, **settings)
    for place, cursor in enumerate(cursors, 1):
        assert served.read(cursor=cursor).records == expected[place:]
    assert served.read(cursor=whole.cursor).records == []
    assert served.source.end().cursor == whole.cursor


@pytest.mark.parametrize("seed", range(20))
def test_garbage_reads_alike_in_any_blocks_and_from_any_accepted_address(tmp_path, seed):
    rng = random.Random(seed)
    noise = "".join(rng.choices(["x", "y", ",", ",", '"', ',"', "\n", "\n"], k=60))
    path = written(tmp_path, data := f"a,b\n1,2\n{noise}")
    settings = {"delimiter": ",", "header_row": 1, "limits": {"line_bytes": rng.choice([12, 999])}}
    served = Served(path, **settings)
    whole = served.read(cursors=True)
    for size in (1, 5, 16):
        cut = Served(path, block_bytes=size, **settings).read(cursors=True)
        assert cut.records == whole.records
        assert len(cut.warnings) == len(whole.warnings)
    end = parse_cursor(whole.cursor)
    for address in range(len(data) + 3):
        marks_of.cache_clear()
        try:
            rest = served.read(cursor=end._replace(address=address).cursor, cursors=True).records
        except StreamError as error:
            assert error.code == "data_changed"
            assert address not in [parse_cursor(r["_cursor"]).address for r in whole.records]
        else:
            assert rest == [
                r for r in whole.records if parse_cursor(r["_cursor"]).address > address
            ]


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_a_cursor_inside_a_quoted_cell_is_refused(tmp_path, delimiter):
    text = "id,secret,name\n" + "0,s,n\n" * 20_000 + '1,"x\nLEAK,LEAK,LEAK\ny",bob\n2,s,eve\n'
    path = written(tmp_path, text.replace(",", delimiter))
    served = Served(path, grant={"hide": ["secret"]}, limits={"line_bytes": 1000})
    result = served.read(where="id > 0")
    assert result.records == [{"id": "1", "name": "bob"}, {"id": "2", "name": "eve"}]
    cursor = forged(served, text.index("LEAK"))
    for _ in ("with marks", "without"):
        with pytest.raises(StreamError, match="no record starts"):
            served.read(cursor=cursor)
        marks_of.cache_clear()


def test_paging_reads_a_file_only_a_few_times(tmp_path, monkeypatch):
    text = "id,note\n" + "".join(f'{n},"{"x" * 2000}\ny"\n' for n in range(2000))
    served = Served(written(tmp_path, text))
    sizes = spy_on_reads(monkeypatch)
    ids, query = [], {}
    while (page := served.read(limit=25, **query)).records:
        ids += [int(record["id"]) for record in page.records]
        query = {"cursor": page.cursor}
    assert ids == list(range(2000))
    assert sum(sizes) < 5 * len(text)


def test_an_unclosed_quote_costs_only_its_line(tmp_path):
    path = written(tmp_path, 'id,name,secret\n1,"ann,s1\n2,bob,s2\n3,"c, d",s3\n4,"e,s4\n5,f,s5\n')
    result = Served(path, grant={"hide": ["secret"]}).read()
    assert [record["name"] for record in result.records] == ["bob", "c, d", "f"]
    assert [warning.code for warning in result.warnings] == ["malformed_line"] * 2
    assert "t.csv: a quote is not closed" in str(result.warnings[0])


def test_two_stray_quotes_do_not_carry_a_hidden_column_into_a_visible_one(tmp_path):
    path = written(tmp_path, 'id,name,secret\n1,"ann,s1\n2,disk 5",s2\n3,eve,s3\n')
    result = Served(path, grant={"hide": ["secret"]}).read()
    assert result.records == [{"id": "3", "name": "eve"}]
    assert "set quoted" in str(*result.warnings)
    literal = Served(path, grant={"hide": ["secret"]}, quoted=False).read()
    assert [record["name"] for record in literal.records] == ['"ann', 'disk 5"', "eve"]


def test_an_address_of_two_lines_is_one_cell(tmp_path):
    path = written(tmp_path, 'name,address\nann,"1 High St\nLeeds, UK"\n')
    assert Served(path).read().records == [{"name": "ann", "address": "1 High St\nLeeds, UK"}]


def test_tsv_keeps_quotes_that_enclose_no_cell(tmp_path):
    notes = ['5" disk', '"Hi" she said', '"open', "plain"]
    path = written(tmp_path, "note\tn\n" + "".join(f"{note}\t1\n" for note in notes), "t.tsv")
    assert Served(path).read()[:2] == ([{"note": note, "n": "1"} for note in notes], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_live_table_written_a_byte_at_a_time_gives_each_row_once(tmp_path, encoding):
    data = 'Report\n\nid,note,n\n1,a,1\n2,"b\n3,c,3\nd",2\n4,"e""",4\n'.encode(encoding)
    path = written(tmp_path, b"")
    served = Served(path, live=True)
    notes, query = [], {}
    for byte in data:
        with path.open("ab") as file:
            file.write(bytes([byte]))
        result = served.read(**query)
        assert {warning.code for warning in result.warnings} <= {"open_quote"}
        notes += [record["note"] for record in result.records]
        query = {"cursor": result.cursor}
    assert notes == ["a", "b\n3,c,3\nd", 'e"']


def test_rows_behind_a_quote_left_open_come_once_the_file_is_rotated(tmp_path):
    written(tmp_path, 'id,note\n1,a\n2,"b\n3,c\n', "1.csv")
    served = Served(tmp_path / "*.csv", live=True)
    waiting = served.read()
    assert (len(waiting.records), waiting.warnings[0].code) == (1, "open_quote")
    assert served.read(cursor=forged(served, 17)).records == []

    written(tmp_path, "id,note\n4,d\n", "2.csv")
    rest = served.read(cursor=waiting.cursor, cursors=True).records
    assert [record["id"] for record in rest] == ["3", "4"]
    assert served.read(cursor=rest[0]["_cursor"]).records == [{"id": "4", "note": "d"}]


def test_every_resumes_exactly_in_a_quoted_file(tmp_path):
    rows = "".join(f'{1000 + n},k{n % 3},"a\n{"b" * 300}"\n' for n in range(600))
    path = written(tmp_path, f"t,id,note\n{rows}".encode("utf-16"))
    served = Served(path, time="t", key="id", max_lateness=5, block_bytes=5000)
    whole = served.read(every=20, cursors=True).records
    assert len(whole) == 90
    for place in (1, 44, 46, 88):
        cursor = whole[place - 1]["_cursor"]
        assert served.read(every=20, cursors=True, cursor=cursor).records == whole[place:]


def test_rows_before_a_truncation_are_sent_and_then_it_is_an_error(tmp_path):
    text = "id,note\n" + "".join(f'{n},"{n * 7919}"\n' for n in range(30_000))
    served = Served(written(tmp_path, gzip.compress(text.encode())[:-500]))
    assert len(served.read(limit=20_000).records) == 20_000
    with pytest.raises(StreamError, match="truncated"):
        served.read()


def test_a_last_row_that_may_be_torn_is_skipped_where_there_are_pedigrees(tmp_path):
    path = written(tmp_path, 'id,pedigree\n1,"public"\n2,public+acars\n3,public')
    result = Served(path, sources=["public", "acars"], grant={"sources": ["public"]}).read()
    assert result.records == [{"id": "1", "pedigree": "public"}]
    assert [warning.code for warning in result.warnings] == ["torn_line"]


def test_a_follower_gets_rows_whole_as_they_are_written(serve, tmp_path):
    path = written(tmp_path, "id;note\n1;a\n")
    server = serve(None, path, "--live")
    with Client(server.url) as client:
        stream = iter(client.stream("t", follow=True))
        assert next(stream) == {"id": "1", "note": "a"}
        with path.open("ab", buffering=0) as file:
            file.write(b'2;b\n3;"c\n')
            assert next(stream) == {"id": "2", "note": "b"}
            file.write(b'd"\n')
            assert next(stream) == {"id": "3", "note": "c\nd"}


def test_the_index_moves_a_reader_without_reading_up_to_the_place(tmp_path, monkeypatch):
    text = "t,note\n" + "".join(f'{n},"{"x" * 2000}\ny"\n' for n in range(3000))
    path = written(tmp_path, text)
    assert CliRunner().invoke(index, [str(path), "--time", "t"]).exit_code == 0
    marks_of.cache_clear()
    sizes = spy_on_reads(monkeypatch)
    records = Served(path, time="t").read(since="2998").records
    assert [record["t"] for record in records] == ["2998", "2999"]
    assert sum(sizes) < len(text) / 2
