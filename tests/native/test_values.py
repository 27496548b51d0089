"""The JSON writer and the scalar parsers, against Python's own."""

import json
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from streamapi import _native
from tests.reference import values


def written(texts, kind):
    """The JSON that the core writes for each text, as a field of that type."""
    content = b"".join(b"v\t" + text + b"\tend\t.\n" for text in texts)
    buffer = _native.Buffer(len(content))
    memoryview(buffer)[:] = content
    layout = _native.FeedParser()
    layout.set_type("v", _native.Type.__members__[kind])
    block = _native.Block(buffer, 0, len(content), layout, b"", [(0, 0)])
    lines, begin = [], 0
    while begin < len(content):
        sink = _native.NdjsonSink(False)
        begin = _native.select(_native.Plan(), block, sink, begin).consumed
        lines += bytes(sink.take()).decode().splitlines()
    return [line.removeprefix('{"v":').removesuffix(',"end":"."}') for line in lines]


def assert_typed_as_the_reference(texts, kind):
    outputs = written([text.encode() for text in texts], kind)
    for text, output in zip(texts, outputs, strict=True):
        assert repr(values.strict_json(output)) == repr(values.typed(text, kind)), text


def test_every_character_round_trips():
    codes = [*range(11, 0xD800), *range(0xE000, 0x110000, 61), *range(9), 0x10FFFF]
    texts = ["".join(map(chr, codes[at : at + 7])) for at in range(0, len(codes), 7)]
    assert_typed_as_the_reference(texts, "string")


def test_invalid_utf8_is_replaced_as_python_does():
    rng = random.Random(0)
    edges = b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
    texts = [bytes(rng.choices(edges, k=rng.randint(1, 5))) for _ in range(20_000)]
    decoded = [text.decode(errors="replace") for text in texts]
    assert list(map(json.loads, written(texts, "string"))) == decoded


def test_a_special_byte_is_escaped_at_every_place_of_every_length():
    texts = ["x" * at + '"' + "y" * rest for at in range(70) for rest in range(70)]
    assert_typed_as_the_reference(texts + ["x" * size for size in range(140)], "string")


@pytest.mark.parametrize("kind", ["integer", "number"])
def test_numbers_parse_as_in_python_or_stay_text(kind):
    rng = random.Random(1)
    texts = ["".join(rng.choices("0001199+-..eE x", k=rng.randrange(7))) for _ in range(15_000)]
    texts += ["nan", "inf", "-Infinity", "0x10", "1_000", "\u0661", "1e400", "1e-400", "9" * 400]
    assert_typed_as_the_reference(texts, kind)


def test_numbers_keep_the_digits_written():
    texts = ["1.10", "9007199254740993", "0.1234567890123456789012", "1E+05", "-0"]
    assert written([text.encode() for text in texts], "number") == texts


def test_booleans():
    assert_typed_as_the_reference([*values.BOOLEANS, "TRUE", "No", "2", "tru", " t", ""], "boolean")


def test_json_is_embedded_exactly_when_python_accepts_it():
    rng = random.Random(2)
    document = '{"a": [1, -2.5e3, 0, true, null, {}], "b\\n": {"c": ["é\\u00e9\u2028", []]}}'
    texts = [document, '1},{"forged":1', "NaN", "01", "1.", "+1", " [ ] ", '"\\ud83d\\ude00"']
    for _ in range(8000):
        at = rng.randrange(len(document))
        insert = rng.choice(["", "", *'{}[]",:\\ 0-.eu\r\x01\x85'])
        texts.append(document[:at] + insert + document[at + rng.randrange(3) :])
    assert_typed_as_the_reference(texts, "json")


@pytest.mark.parametrize("text", ['"\\ud800"', '"\\udc00x"', "[" * 9999 + "]" * 9999, "[1e999]"])
def test_json_that_would_break_a_clients_parser_stays_text(text):
    assert json.loads(written([text.encode()], "json")[0]) == text


def test_times_parse_as_in_python():
    rng = random.Random(3)
    for _ in range(3000):
        zone = rng.choice([UTC, timezone(timedelta(minutes=rng.randrange(-720, 720, 15)))])
        moment = datetime.fromtimestamp(rng.uniform(-1e9, 5e9), zone)
        precision = rng.choice(["minutes", "seconds", "milliseconds", "microseconds"])
        text = moment.isoformat(rng.choice("T "), precision)
        text = rng.choice([text, text[:-6], text[:-6] + "Z", text[:10], text[:-3] + text[-2:]])
        assert _native.parse_time(text) == pytest.approx(values.seconds(text), abs=1e-6, rel=0)


@pytest.mark.parametrize(
    "text", ["", "soon", "nan", "1e999", "2023-02-29", "2024-13-01", "2024-01-01T25:00", "1 2"]
)
def test_what_is_no_time_is_not_taken_for_one(text):
    assert _native.parse_time(text) is None
