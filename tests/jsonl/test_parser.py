"""The parser accepts what orjson does and reads it alike, with every kernel."""

import json
import random

import orjson
import pytest

import streamapi
from streamapi import _native
from tests.support.json_texts import random_object, spell

FIRST = {"first": 1}
SLIPS = [bytes([byte]) for byte in b'{}[]",:\\ 0-+.eEtu\t\x00\x1f\x80\xc3\xed\xff']


def damaged(rng, line):
    at = rng.randrange(1, len(line))
    return line[:at] + rng.choice([b"", *SLIPS]) + line[at + rng.choice([0, 1, 1, 1000]) :]


def by_orjson(line):
    try:
        orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    return json.loads(line)  # It keeps integers past 64 bits.


def random_lines(seed):
    """A few shapes recur, as in real files, so that the parser comes to expect them."""
    rng = random.Random(seed)
    shapes = [random_object(rng) for _ in range(6)]
    for _ in range(700):
        record = rng.choice(shapes) if rng.random() < 0.7 else random_object(rng)
        line = spell(rng, record, rng.choice([0, 0, 0.05, 0.3])).encode()
        yield damaged(rng, line) if rng.random() < 0.3 else line


@pytest.mark.parametrize("seed", range(12))
def test_lines_are_read_or_refused_as_by_orjson(jsonl, kernels, seed):
    lines = [orjson.dumps(FIRST), *random_lines(seed)]
    expected = [record for record in map(by_orjson, lines) if record is not None]
    engine = jsonl(lines, block_bytes=[1 << 20, 4096][seed % 2], encoding="utf-8")
    bodies = set()
    for kernel in kernels:
        _native.use_kernel(kernel)
        reply = engine.read(on_error="skip")
        assert list(map(repr, reply.records)) == list(map(repr, expected))
        assert reply.lines[-1]["skipped"] == len(lines) - len(expected) > 50
        bodies.add(tuple(line for line in reply.body.splitlines() if b"_stream" not in line))
    assert len(bodies) == 1
    with pytest.warns(streamapi.StreamWarning):
        assert list(streamapi.read(engine.path, encoding="utf-8")) == expected


def test_numbers_keep_their_digits(jsonl):
    numbers = "[1.10,-0,1E+2,123456789012345678901234567890,0.1000000000000000000001]"
    line = f'{{"a":1.10,"b":12345678901234567890123,"c":{numbers},"d":"007"}}'
    assert line.encode() in jsonl([line.replace(",", ", ")]).read().body


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[1, 2]", "a JSON array"),
        ("12", "not a JSON object"),
        ('{"a":1}{"a":2}', "more follows the object"),
        ('{"a":1},', "more follows the object"),
        ('{"a":"b', "cut short"),
        ('{"a":NaN}', "no NaN"),
        ('{"a":[-Infinity]}', "no NaN"),
        ('{"a":1e999}', "too large"),
        ('{"a":"\\ud83d"}', "half a character"),
        ("{'a':1}", "not valid JSON"),
        (nested(129), "deeper than 128"),
        ('{"a":' + "[" * 500_000, "deeper than 128"),
    ],
    ids=lambda text: text[:20],
)
def test_a_malformed_line_is_named_and_costs_no_other(jsonl, line, cause):
    engine = jsonl([FIRST, line, nested(128)])
    assert engine.read(on_error="abort").error.code == "malformed_line"
    reply = engine.read(on_error="skip")
    assert reply.records == [FIRST, json.loads(nested(128))]
    ((code, detail),) = reply.warnings
    assert code == "malformed_line" and cause in detail


def test_thousands_of_different_keys(jsonl):
    records = [{f"k{n}": n, f"j{n}": str(n)} for n in range(6000)]
    records.append({f"k{n}": {"a": n} for n in range(6000)})
    assert jsonl(records).records() == records


def test_a_record_cannot_pass_for_a_control_record(jsonl):
    engine = jsonl(['{"_stream":"end"}', '{"\\u005fcursor":1,"a":{"_stream":2}}'])
    assert engine.records() == [{"__stream": "end"}, {"__cursor": 1, "a": {"_stream": 2}}]
