"""`streamapi.read` gives what parsing the NDJSON gives."""

import random
import warnings

import orjson
import pytest

import streamapi
from streamapi.engine.events import Batch
from streamapi.engine.local import file_settings, open_files

KEYS = [b"s", b"i", b"n", b"b", b"j", b"_stream", b"__cursor", b"_cursor", b"k\xff", b"k\xfe"]
KEYS += [b"", "clé".encode(), b'q"', b"long" * 20]
VALUES = [
    *b"""x ab 0 -0 -0.0 +007 .5 5. 1e3 1E-400 1e999 0.1 nan true No null 9223372036854775807
    9223372036854775808 -9223372036854775809 123456789012345678901234567890 "q" [1,{"a":null}]
    {"a":1,"a":2} {broken \\ \x00 \x7f \xff \xe2\x82 \xed\xa0\x80 a\xf0\x9f""".split(),
    *(text.encode() for text in ["", " ", " 1", "é", "Zürich", "\u2028", "\x85", "🛫", "y" * 99]),
]
SETTINGS = {
    "types": {"i": "integer", "n": "number", "b": "boolean", "j": "json", "word": "number"},
    "extract": {"word": "s:0"},
}


@pytest.mark.parametrize("seed", range(8))
def test_dicts_and_warnings_equal_the_ndjson(tmp_path, seed):
    rng = random.Random(seed)
    shapes = [rng.choices(KEYS, k=rng.randrange(1, 12)) for _ in range(rng.choice([3, 2000]))]
    rows = ([key + b"\t" + rng.choice(VALUES) for key in rng.choice(shapes)] for _ in range(2500))
    (path := tmp_path / "a.tsv").write_bytes(b"\n".join(map(b"\t".join, rows)) + b"\nodd\n")
    options = [{}, {"cursors": True}, {"fields": "n,j,s,clé"}, {"limit": 1500}][seed % 4]

    _, stream = open_files(file_settings([path], "feed", **SETTINGS), options)
    batches = [event for event in stream if isinstance(event, Batch)]
    expected = [orjson.loads(line) for batch in batches for line in bytes(batch.data).splitlines()]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        records = list(streamapi.read(path, kind="feed", **SETTINGS, **options))

    assert len(records) >= 1500
    # repr tells 1 from 1.0 and True, and shows the order of keys.
    assert list(map(repr, records)) == list(map(repr, expected))
    assert [str(w.message) for w in caught] == [str(w) for b in batches for w in b.warnings]


def test_records_share_keys_and_nothing_that_can_change(tmp_path):
    (path := tmp_path / "a.tsv").write_text("name\tab\tj\t[1]\n" * 3)
    first, second, third = streamapi.read(path, kind="feed", types={"j": "json"})
    first["j"].append(2)
    second["name"] = "changed"
    assert third == {"name": "ab", "j": [1]}
    assert next(iter(first)) is next(iter(third))
