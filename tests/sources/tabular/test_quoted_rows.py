"""The core's shortcut for quoted rows gives what the csv module gives, or leaves the row to it."""

import random
import re

import pytest

from streamapi import _native
from streamapi.sources.tabular import table_file
from tests.support.tables import Served, written

PIECES = [b"a", b"7", b" ", b",", b"\t", b'"', b'""', b"\n", b"\r", b"\r\n", b"\x1b", b"\x1b0"]
PIECES += [b"\0", b"\xff", "é".encode(), "\ufeff".encode()]


def random_row(rng, delimiter, width):
    cells = []
    for _ in range(width if rng.random() < 0.9 else rng.randint(0, 4)):
        text = b"".join(rng.choices(rng.choice([PIECES, PIECES[:2]]), k=rng.randint(0, 5)))
        quoted = b'"' + text.replace(b'"', b'""') + b'"'
        cells.append(rng.choices([quoted, text, b'"' + text, text + b'"'], [12, 4, 1, 1])[0])
    return delimiter.join(cells) + rng.choice([b"\n", b"\r\n"])


def everything(path, **settings):
    records, warnings, cursor = Served(path, **settings).read(cursors=True)
    # Warnings of mended bytes come once a block.
    return records, [str(each) for each in warnings if each.code != "invalid_utf8"], cursor


@pytest.mark.parametrize("seed", range(4))
def test_records_cursors_and_warnings_are_those_of_the_csv_module(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    for number in range(25):
        delimiter, width = rng.choice([b",", b"\t"]), rng.randint(1, 3)
        rows = [delimiter.join([b"x", b"y", b"z"][:width]) + b"\n"]
        rows += [random_row(rng, delimiter, width) for _ in range(60)]
        path = written(tmp_path, b"".join(rows), f"{number}.csv")
        settings = {
            "delimiter": delimiter.decode(),
            "header_row": 1,
            "encoding": "utf-8",
            "quoted": rng.choice([None, True]),
            "grant": rng.choice([None, {"fields": ["x"]}]),
            "block_bytes": rng.choice([16, 40, 100, 4096]),
        }
        with monkeypatch.context() as patch:
            patch.setattr(_native, "pack_rows", lambda *_: (None, 0))
            expected = everything(path, **settings)
        assert everything(path, **settings) == expected, path.read_bytes()


@pytest.mark.parametrize("seed", range(6))
def test_the_core_and_python_agree_on_every_dialect(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    for number in range(25):
        delimiter, width = rng.choice([b",", b"\t", b" "]), rng.randint(1, 3)
        rows = b"".join(random_row(rng, delimiter, width) for _ in range(60))
        rows = re.sub(b"7", lambda _: rng.choice([b"\\", b"\\n", b'\\"', b"#", b"7", b"7"]), rows)
        path = written(tmp_path, rows, f"{number}.csv")
        settings = {
            "delimiter": "whitespace" if delimiter == b" " else delimiter.decode(),
            "header_row": 0,
            "columns": ["x", "y", "z"][:width],
            "encoding": "utf-8",
            "quoted": rng.choice([None, True, False]),
            "escape": rng.choice([None, "\\", "\\"]),
            "comment": rng.choice([None, "#"]),
            "ragged": rng.choice([None, True]),
            "nulls": rng.choice([None, ["a"]]),
            "grant": rng.choice([None, {"fields": ["x"]}]),
        }
        with monkeypatch.context() as patch:
            patch.setattr(_native, "pack_rows", lambda *_: (None, 0))
            patch.setattr(_native, "has_quoting", lambda *_: True)
            expected = everything(path, **settings)
        size = rng.choice([16, 40, 100, 4096])
        assert everything(path, block_bytes=size, **settings) == expected, (settings, rows)
        for place in range(0, len(expected[0]), 7):
            cursor = expected[0][place]["_cursor"]
            rest = Served(path, **settings).read(cursor=cursor, cursors=True).records
            assert rest == expected[0][place + 1 :]


def test_rows_as_spreadsheets_quote_them_need_no_python(tmp_path, monkeypatch):
    monkeypatch.delattr(table_file, "RowReader")
    path = written(tmp_path, 'id,note,n\r\n"1","a, ""b""",2\r\n3,"two\nlines",""\r\n')
    assert Served(path).read().records == [
        {"id": "1", "note": 'a, "b"', "n": "2"},
        {"id": "3", "note": "two\nlines", "n": ""},
    ]


def test_two_stray_quotes_do_not_carry_a_row_past_a_grant(tmp_path):
    path = written(tmp_path, 'owner,note\nme,fine\nme,"oops\nyou,secret"\nme,"x"\n')
    records, warnings, _ = Served(path, grant={"where": "owner = me"}).read()
    assert [record["note"] for record in records] == ["fine", "x"]
    assert [warning.code for warning in warnings] == ["malformed_line"]


def test_a_row_of_several_lines_keeps_to_the_line_limit(tmp_path):
    path = written(tmp_path, 'id,note\n1,a\n2,"' + "word\n" * 500 + '"\n3,b\n')
    records = Served(path, limits={"line_bytes": 2048}, delimiter=",", header_row=1).read().records
    assert [record["id"] for record in records] == ["1", "3"]
