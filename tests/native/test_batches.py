"""protobuf, FlatBuffers and Thrift give what NDJSON gives."""

import json
import random
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

from streamapi.engine.events import Batch
from streamapi.engine.formats import make_framing
from streamapi.errors import StreamError, error_record
from streamapi.query.params import StreamQuery, parse_query
from tests.support import encodings
from tests.support.engine import Engine
from tests.support.genomes import declare, vcf_text
from tests.support.needs import needs_program

each_format = pytest.mark.parametrize("format", encodings.DECODERS)
TYPES = {"i": "integer", "n": "number", "b": "boolean", "j": "json"}
NUMBERS = [
    *("0", "-0", "7", "-7", "+007", ".5", "5.", "-.5e1", "1e3", "0.1", "-0.0", "1.5.2", "-", "x"),
    *("123456789012345", "1234567.1234567", "0.30000000000000004", "0.10000000000000001"),
    *(str(2**53), str(2**53 + 1), str(2**63 - 1), str(2**63), str(-(2**63)), str(-(2**63) - 1)),
    *("1" + "0" * 23, "1e23", "1e308", "1e309", "5e-324", "4e-324", "1e-400", "0e999", "1" * 400),
    *("nan", "-Inf", "1 ", "1e", "3.14159265358979323846"),
]
TEXTS = [
    *(
        b"",
        b"0123",
        b'q"\\',
        b"\0\x01",
        "é€😀\u2028".encode(),
        b"\xff",
        b"a\xe2\x82",
        b"\xed\xa0\x80",
    ),
    *(b"yes", b"F", b"null", b'{"a": [1, 2.5, "\\u00e9", null]}', b"[" * 120 + b"]" * 120, b"[1,"),
    *(b"x" * size for size in (1, 2, 3, 4, 31, 32, 33, 127, 128, 300, 16_383, 16_384)),
    *(number.encode() for number in NUMBERS),
]


def body_of(engine, format, grant=None, **options):
    query = parse_query(StreamQuery, {"format": format, **options})
    caller = engine.caller(grant)
    dataset, granted = engine.service.find(caller, "feed")
    plan = dataset.plan(granted, query)
    output = make_framing("feed", plan, query)
    stream = engine.service.open(caller, dataset, plan, output.options())
    parts = output.start(stream.position.cursor)
    try:
        for event in stream:
            parts += output.batch(event) if isinstance(event, Batch) else output.end(event)
    except StreamError as error:
        parts += output.error(error)
    return b"".join(parts)


def assert_same(engine, format, grant=None, **options):
    expected = list(map(json.loads, body_of(engine, "ndjson", grant, **options).splitlines()))
    expected = [{k: v for k, v in line.items() if (k, v) != ("samples", [])} for line in expected]
    lines = encodings.DECODERS[format](body_of(engine, format, grant, **options))
    assert lines == expected
    return lines


def feed(folder, lines, **dataset):
    (folder / "a.tsv").write_bytes(b"".join(b"\t".join(line) + b"\n" for line in lines))
    return Engine(folder, {"types": TYPES, **dataset})


def protobuf_batches(engine, **options):
    events = encodings.protobuf_events(body_of(engine, "protobuf", control=False, **options))
    return [event.batch for event in events]


@each_format
def test_every_text_as_every_type(tmp_path, format):
    lines = [[key, text] for text in TEXTS for key in (b"s", b"i", b"n", b"b", b"j")]
    given = assert_same(feed(tmp_path, lines), format)
    assert given[-1]["records"] == len(lines)
    assert {"i": None} in given and {"s": "\ufffd"} in given
    assert [line["b"] for line in given if line.get("b") in (True, False)] == [
        *(True, False, False)
    ]


@each_format
@pytest.mark.parametrize(
    ("grant", "options"),
    [
        (None, {"cursors": True, "since": "0", "until": "1e10"}),
        (None, {"fields": "n,k7,_stream,s", "control": False, "on_error": "skip"}),
        (None, {"fields": "absent", "limit": 3}),
        (None, {"on_error": "abort"}),
        ({"hide": ["s", "k1"]}, {}),
    ],
)
def test_mixed_records(tmp_path, format, grant, options):
    chance = random.Random(1)
    names = [b"s", b"i", b"n", b"b", b"j", b"_stream", b"_cursor", b"bad\xff", b"long" * 40]
    names += [b"k%d" % number for number in range(150)]
    short = [text for text in TEXTS if len(text) < 500]
    lines = []
    for size in [*range(20), 140, 150]:
        keys = chance.sample(names[:9], min(size, 5)) + chance.sample(names[9:], size)
        lines.append([b"t", b"5", *(part for key in keys for part in (key, chance.choice(short)))])
    lines.insert(-1, [b"odd", b"number of", b"fields"])
    assert len(assert_same(feed(tmp_path, lines, time="t"), format, grant, **options)) > 3


@each_format
def test_a_table(tmp_path, format):
    (tmp_path / "a.csv").write_text('s,i,n,b\n"a,""b""\nc",1,2.5,yes\n0123,,x,\n')
    types = {name: TYPES[name] for name in "inb"}
    engine = Engine(tmp_path, {"kind": "table", "path": "a.csv", "types": types})
    assert {"s": 'a,"b"\nc', "i": 1, "n": 2.5, "b": True} in assert_same(engine, format)


def variants(folder):
    meta = [
        declare(kind, f"{type[0]}{name}", number, type)
        for kind in ("INFO", "FORMAT")
        for type in ("Integer", "Float", "String")
        for name, number in (("1", 1), ("L", "."))
    ]
    meta += [declare("INFO", "DB", 0, "Flag"), declare("FORMAT", "GT", 1, "String")]
    keys = ["I1", "IL", "F1", "FL", "S1", "SL", "U"]
    values = [number for number in NUMBERS if " " not in number]
    values += [
        "",
        ".",
        "1,2",
        "1,.",
        "1,x,",
        "0.5,2",
        "-1,22,333",
        "1,1,1,1,1,1,1,1",
        "a%3Bb",
        "é",
        ",".join("1" * 200),
    ]
    records = [
        f"1 {100 + n} . A G . . DB;W;{';'.join(f'{key}={value}' for key in keys)} "
        f"GT:{':'.join(keys)} 0/1{f':{value}' * len(keys)} . 1|1:3"
        for n, value in enumerate(values)
    ]
    records += [
        "1 500 rs1;a%3Bb A G,<DEL> 1e-5 q10;s%25 END=900;AC=1,2;AN=6 GT 0|1 ./. 2|2",
        "1 600 . AC . nan PASS . GT 0|1 0|1 0",
        "1 700 . A T 5 PASS K\udcff=\udcfe;K\udcff2 GT 0|0 0|1 0|0",
        "1 701 . A T 5 PASS K\udcff2 GT 0|0 0|1 0|0",
    ]
    text = vcf_text(*records, meta=meta, samples=["a", "b", "c"])
    (folder / "a.vcf").write_bytes(text.encode(errors="surrogateescape"))
    return Engine(folder, {"kind": "vcf", "path": "a.vcf"})


@each_format
@pytest.mark.parametrize(
    ("grant", "options"),
    [
        (None, {"cursors": True}),
        (None, {"calls": False, "region": "1:500-800"}),
        (None, {"fields": "calls.GT,info.FL,pos", "samples": "c,a"}),
        ({"samples": ["a", "c"], "info": ["S1"]}, {"region": "1:140-800"}),
    ],
)
def test_variants(tmp_path, format, grant, options):
    assert assert_same(variants(tmp_path), format, grant, **options)[-1]["records"] > 3


@each_format
def test_a_cohort_with_many_distinct_genotypes(tmp_path, format):
    calls = [f"{first}{mark}{second}" for first in range(10) for mark in "/|" for second in "0123."]
    record = "1 5 . A G . . . GT " + " ".join(calls * 3)
    (tmp_path / "a.vcf").write_text(vcf_text(record, samples=[f"s{n}" for n in range(300)]))
    lines = assert_same(Engine(tmp_path, {"kind": "vcf", "path": "a.vcf"}), format)
    assert lines[1]["calls"] == {"GT": calls * 3}


def test_no_number_loses_a_digit(tmp_path):
    chance = random.Random(2)
    texts = ["0.1", "100", "0.30000000000000004", str(2**53 + 1), str(2**63), "0.10000000000000001"]
    texts += ["1e-400", "4e-324"]
    for _ in range(2000):
        digits = str(chance.randrange(10 ** chance.randint(1, 20)))
        point = chance.randint(1, len(digits))
        texts.append(f"{digits[:point]}.{digits[point:]}{chance.choice(['', '', 'e-9', 'e200'])}")
    [batch] = protobuf_batches(feed(tmp_path, [[b"n", text.encode()] for text in texts]))
    given = [
        [*record.numbers, *record.integers, *(value.digits for value in record.values)]
        for record in batch.records
    ]
    assert [type(value) for [value] in given[:8]] == [float, float, float, int, str, str, str, str]
    assert [Decimal(str(value)) for [value] in given] == list(map(Decimal, texts))


@each_format
def test_keys_start_afresh_in_each_batch(tmp_path, format):
    lines = [[b"k%d" % number, b"x" * 20_000, b"i", b"%d" % number] for number in range(45)]
    engine = feed(tmp_path, lines)
    assert_same(engine, format, cursors=True)
    batches = protobuf_batches(engine)
    assert len(batches) > 1
    assert all(len(batch.keys) == len(batch.records) + 1 for batch in batches)


def test_only_a_lone_record_makes_a_large_batch(tmp_path):
    sizes = [10, 400_000, 3_900_000, 10, 10, 600_000, 10]
    batches = protobuf_batches(feed(tmp_path, [[b"s", b"x" * size] for size in sizes]))
    assert [len(record.texts[0]) for batch in batches for record in batch.records] == sizes
    assert all(batch.ByteSize() <= 512 << 10 or len(batch.records) == 1 for batch in batches)


@each_format
def test_the_bytes_do_not_depend_on_hidden_fields(tmp_path, format):
    bodies = set()
    for name, secret in [(b"one", b"A" * 40), (b"two", b"B" * 40)]:
        lines = [[b"s", b"x" * size, name, secret, b"n", b"1.5", b"b", b"y"] for size in range(40)]
        engine = feed(tmp_path, lines)
        body_of(engine, format)  # It leaves the secrets in memory that is used again.
        bodies.add(body_of(engine, format, {"hide": ["one", "two"]}, control=False))
    assert len(bodies) == 1


@each_format
def test_a_live_checkpoint_and_an_error_worth_a_retry(tmp_path, format):
    dataset, grant = (engine := feed(tmp_path, [])).service.find(engine.caller(None), "feed")
    query = StreamQuery(format=format)
    output = make_framing("feed", dataset.plan(grant, query), query)
    records = [
        {"_stream": "checkpoint", "cursor": "c", "progress": 1, "live": True},
        error_record(StreamError("shutting_down", "é" * 200, cursor="c")),
    ]
    body = b"".join(part for record in records for part in output.control(record))
    assert encodings.DECODERS[format](body) == records


@needs_program("flatc")
@needs_program("g++")
@pytest.mark.skipif(not Path("/usr/include/flatbuffers").is_dir(), reason="no libflatbuffers-dev")
def test_flatbuffers_pass_the_verifier(tmp_path):
    source = Path(__file__).with_name("verify_flatbuffers.cpp")
    for command in (
        ["flatc", "--cpp", encodings.SCHEMAS / "streamapi.fbs"],
        ["g++", "-I.", source],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    lines = [[key, text] for text in TEXTS for key in (b"s", b"i", b"n", b"b", b"j")]
    body = body_of(feed(tmp_path, lines, time="i"), "flatbuffers", since="-1e30")
    body += body_of(feed(tmp_path, [*lines, [b"odd"]]), "flatbuffers", on_error="abort")
    body += body_of(variants(tmp_path), "flatbuffers", cursors=True)
    count = subprocess.check_output([tmp_path / "a.out"], input=body)
    assert int(count) == len(list(encodings.flatbuffers_events(body))) > 9
