"""The sites cache changes nothing but speed."""

import gzip
import random

import pysam
import pytest
from click.testing import CliRunner

import streamapi
from streamapi import _native
from streamapi.cli import main
from streamapi.engine.formats import FORMATS
from streamapi.errors import StreamError
from streamapi.sources.cache import cache_folder
from streamapi.sources.cursor import parse_cursor
from streamapi.sources.index import background, build, sites
from streamapi.sources.zstd import zstd
from tests.support.bgzf import members
from tests.support.genomes import Genomes, declare, vcf_text
from tests.support.indexing import open_each
from tests.support.server import wait_until

SAMPLES = [f"person{number}" for number in range(sites.LEAST_SAMPLES)]
META = [
    "##contig=<ID=1>",
    declare("INFO", "AC", "A", "Integer"),
    declare("INFO", "AN", "1", "Integer"),
    declare("INFO", "NOTE", "1", "String"),
    declare("FORMAT", "GT", "1", "String"),
    declare("FORMAT", "LEN", "1", "Integer"),
]
CALLS = " ".join(["0/1"] * len(SAMPLES))
ODD_LINES = [
    "",
    "# a remark",
    "1 7 . A C . . .",
    "1 7 . A C . . . \x1f",
    "1 7 . A C . . . \x1f\r",
    "1 7 . A C . . . GT 0/1",
    f"1 7 . A C . . . GT {CALLS} 0/1",
    f"1 seven . A C . . . GT {CALLS}",
    f"1 7 . A C . . NOTE=x\r GT {CALLS}\r",
    f"1 7 . A C . . NOTE=\udcff GT {CALLS}",
    f"1 7 . A <*> . . . GT:LEN {CALLS}:90",
]
PACKINGS = ["text", "gzip", "zstd", "bgzf", "bcf"]


@pytest.fixture(autouse=True)
def small_rows(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(build, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(sites, "ROW_BYTES", 600)


@pytest.fixture
def loads(monkeypatch):
    """Grows with each block that comes from a cache."""
    seen, join = [], _native.join_sites
    monkeypatch.setattr(_native, "join_sites", lambda *given: seen.append(1) or join(*given))
    return seen


def cohort_text(odd_lines=ODD_LINES, count=120):
    rng = random.Random(0)
    lines = []
    for pos in range(10, 10 + count):
        calls = " ".join(rng.choices(["0/0", "0/1", "1/2"], [40, 2, 1], k=len(SAMPLES)))
        site = f"1 {pos} rs{pos};person{pos % 40} A C,G {pos % 50} ."
        lines.append(f"{site} AC=9,9;AN=64;NOTE=n{pos} GT {calls}")
    for line in odd_lines:
        lines.insert(rng.randrange(1, len(lines)), line)
    return vcf_text(*lines, meta=META, samples=SAMPLES)


def write(folder, packing, text=None):
    text = text or cohort_text(() if packing == "bcf" else ODD_LINES)
    content = text.encode(errors="surrogateescape")
    path = folder / f"cohort.{packing}"
    if packing == "bcf":
        with (
            pysam.VariantFile(str(write(folder, "text", text))) as source,
            pysam.VariantFile(str(path), "wb", header=source.header) as output,
        ):
            for variant in source:
                output.write(variant)
    elif packing == "bgzf":
        path.write_bytes(b"".join(members(content.decode(errors="replace"), 333)))
    else:
        pack = {"text": bytes, "gzip": gzip.compress, "zstd": zstd.compress}[packing]
        path.write_bytes(pack(content))
    return path


def cache(data):
    [(file, handle)] = open_each(data.dataset.source.catalog)
    sites.update(file, handle, lambda share: None)
    return cache_folder() / sites.cache_name(file)


def answer(data, **query):
    try:
        reply = data.get(**{"calls": False, **query})
    except StreamError as error:
        return error.code, error.detail
    reply.warnings = [(warning.code, warning.detail) for warning in reply.warnings]
    return reply


@pytest.mark.parametrize("packing", PACKINGS)
def test_records_cursors_warnings_and_errors_are_the_same(tmp_path, loads, packing):
    data = Genomes(write(tmp_path, packing), block_bytes=2048)
    whole = data.get(calls=False, cursors=True)
    assert packing == "bcf" or (len(whole.warnings) >= 7 and 96 in whole.column("end"))
    queries = [
        {"cursors": True},
        {"on_error": "abort"},
        {"where": "qual > 40", "limit": 11},
        {"last": 5},
        {"calls": True, "fields": "pos,end,info.NOTE"},
        *({"cursor": cursor, "limit": 9, "cursors": True} for cursor in whole.column("_cursor")),
    ]
    expected = [answer(data, **query) for query in queries]
    cache(data)
    for query, reply in zip(queries, expected, strict=True):
        loads.clear()
        assert answer(data, **query) == reply
        assert loads or not reply.body


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_same_bytes(tmp_path, loads, format):
    data = Genomes(write(tmp_path, "bgzf"))
    expected = answer(data, format=format, control=True, limit=100)
    assert expected.body
    cache(data)
    assert answer(data, format=format, control=True, limit=100) == expected
    assert loads


@pytest.mark.parametrize(("field", "is_used"), [("info.NOTE", True), ("calls.GT", False)])
def test_a_summary_needs_only_the_fields_that_it_asks_about(tmp_path, loads, field, is_used):
    path = write(tmp_path, "bgzf", cohort_text(()))
    command = ["summary", "--kind", "vcf", str(path), "--top", field]
    expected = CliRunner().invoke(main, command)
    assert expected.exit_code == 0, expected.stderr
    index(path)
    assert CliRunner().invoke(main, command).stdout == expected.stdout
    assert bool(loads) == is_used


@pytest.mark.parametrize(
    ("grant", "query", "is_used"),
    [
        ({"hide": ["calls"]}, {"calls": True}, True),
        ({"hide": ["calls.LEN", "info.NOTE"]}, {}, True),
        ({"where": "qual > 20"}, {}, True),
        ({"fields": ["pos", "id"]}, {"calls": True}, True),
        ({}, {"calls": True}, False),
        ({}, {"where": "calls.GT = '1/2'"}, False),
        ({}, {"where": "any(calls, zygosity = het)"}, False),
        ({"where": "count(calls, zygosity = het) >= 2"}, {}, False),
        (
            {"families": "f person0 person1 person2 1 2\n"},
            {"where": "any(trios, child.zygosity = het)"},
            False,
        ),
        ({}, {"region": "1:20-40"}, False),
        ({"where": "calls.GT = '1/2'", "hide": ["calls"]}, {}, False),
        ({"samples": SAMPLES[:3]}, {}, False),
        ({"samples": SAMPLES[:3], "all_sites": True}, {}, False),
        ({"withdrawn": SAMPLES[:1]}, {}, False),
        ({"min_count": 2}, {}, False),
        ({"trim_alleles": True}, {}, False),
    ],
)
def test_it_serves_only_a_plan_that_needs_no_calls(tmp_path, loads, grant, query, is_used):
    data = Genomes(write(tmp_path, "bgzf"), **grant)
    expected = answer(data, **query)
    assert expected.body
    cache(data)
    assert answer(data, **query) == expected
    assert bool(loads) == is_used


@pytest.mark.parametrize("packing", ["text", "gzip", "bgzf"])
def test_a_cursor_inside_a_line_is_refused(tmp_path, packing):
    data = Genomes(write(tmp_path, packing))
    position = parse_cursor(data.get(limit=30).cursor)
    cursors = [position._replace(address=position.address + by).cursor for by in (-1, 1, 9, 10**7)]
    expected = [answer(data, cursor=cursor) for cursor in cursors]
    assert {code for code, _ in expected} == {"data_changed"}
    cache(data)
    assert [answer(data, cursor=cursor) for cursor in cursors] == expected


def read_until_fault(path, **options):
    seen = []
    try:
        seen.extend(streamapi.read(path, "vcf", calls=False, cursors=True, **options))
    except StreamError as error:
        seen.append(error.detail)
    return seen


def index(path):
    result = CliRunner().invoke(main, ["index", "--kind", "vcf", str(path)])
    assert "its sites are cached" in result.stderr


@pytest.mark.parametrize("packing", ["text", "gzip", "bgzf"])
@pytest.mark.parametrize("lost", [1, 28, 200])
def test_a_file_that_is_cut_short_ends_as_it_did(tmp_path, loads, packing, lost):
    path = write(tmp_path, packing, cohort_text((), 500))
    path.write_bytes(path.read_bytes()[:-lost])
    expected = read_until_fault(path, on_error="abort")
    index(path)
    assert read_until_fault(path, on_error="abort") == expected
    assert loads


@pytest.mark.parametrize("packing", ["text", "gzip", "bgzf", "bcf"])
def test_a_cut_or_damaged_cache_is_not_believed_and_is_mended(tmp_path, packing):
    data = Genomes(write(tmp_path, packing))
    expected = answer(data, cursors=True)
    sound = (path := cache(data)).read_bytes()
    for at in range(0, len(sound), len(sound) // 20):
        for bad in (sound[:at], sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]):
            path.write_bytes(bad)
            assert answer(data, cursors=True) == expected
    path.write_bytes(b"?" + sound[1:])
    assert cache(data).read_bytes() == sound


def test_a_file_edited_in_place_is_read_afresh(tmp_path, loads):
    path = write(tmp_path, "text", text := cohort_text(()))
    index(path)
    path.write_text(text.replace("NOTE=n100", "NOTE=edit"))
    assert read_until_fault(path)[90]["info"]["NOTE"] == "edit"
    assert not loads
    index(path)
    assert read_until_fault(path)[90]["info"]["NOTE"] == "edit"
    assert loads


@pytest.mark.parametrize("packing", ["text", "gzip", "bgzf", "bcf"])
def test_a_line_over_the_limit_still_warns(tmp_path, loads, packing):
    long_line = f"1 7 . A C . . . GT:NOTE {CALLS}:{'9' * 3000}"
    text = cohort_text([long_line]).replace(
        META[0], f"{META[0]}\n{declare('FORMAT', 'NOTE', 1, 'String')}"
    )
    data = Genomes(write(tmp_path, packing, text), limits={"line_bytes": 2048})
    expected = answer(data, cursors=True)
    assert "line limit" in expected.warnings[0][1]
    cache(data)
    assert answer(data, cursors=True) == expected
    assert loads


def test_a_server_builds_it_in_the_background(tmp_path, monkeypatch, loads):
    monkeypatch.setattr(background, "SMALLEST_BYTES", 0)
    data = Genomes(write(tmp_path, "bgzf"))
    expected = answer(data)
    data.service.indexer.start()
    try:
        wait_until(lambda: answer(data) == expected and loads)
    finally:
        data.service.stop()


@pytest.mark.parametrize("change", [{"withdrawn": SAMPLES[:1]}, {"families": "f a b c 1 1\n"}])
def test_a_withdrawal_or_a_pedigree_does_not_cost_the_cache(tmp_path, change):
    cache(Genomes(path := write(tmp_path, "bgzf")))
    [(file, _)] = open_each(Genomes(path, **change).dataset.source.catalog)
    assert (cache_folder() / sites.cache_name(file)).exists()


@pytest.mark.parametrize("withdrawn_first", [False, True])
def test_a_kept_cache_neither_brings_back_nor_keeps_out_a_withdrawn_sample(
    tmp_path, withdrawn_first
):
    path = write(tmp_path, "bgzf")
    before, after = Genomes(path), Genomes(path, withdrawn=SAMPLES[:16])
    expected = [answer(before), answer(after)]
    assert expected[0].body != expected[1].body
    cache(after if withdrawn_first else before)
    assert [answer(before), answer(after)] == expected
