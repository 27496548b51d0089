"""A field that nothing has gets a warning, which depends only on what the user may see."""

import pytest

from streamapi.engine.formats import make_framing
from streamapi.engine.summary import Summary
from streamapi.errors import StreamError
from streamapi.query.params import parse_query
from streamapi.query.summary import SummaryQuery
from streamapi.sources.index import build
from tests.support.engine import Engine
from tests.support.indexing import index_now

FEED = {"time": "t", "key": "id"}


def lines(count, start=0, **more):
    extra = "".join(f"\t{name}\t{value}" for name, value in more.items())
    return "".join(
        f"t\t{n}\tid\tF{n % 7}\tident\tUAL{n}\talt\t{n}{extra}\n"
        for n in range(start, start + count)
    )


def feed(folder, text, settings=None, **options):
    folder.mkdir(exist_ok=True)
    (folder / "a.tsv").write_text(text)
    return Engine(folder, FEED | (settings or {}), **options)


def unknown(reply):
    assert reply.error is None
    return [detail for code, detail in reply.warnings if code == "unknown_field"]


@pytest.mark.parametrize(
    ("query", "ending"),
    [
        ({"where": "idnet ~ UAL*"}, "'idnet'; did you mean 'ident'?"),
        ({"where": "idnet = nothing"}, "'idnet'; did you mean 'ident'?"),
        ({"where": "alt > 5 or not has(squawk)", "limit": 3}, "'squawk'"),
        ({"where": "id = F1 and idnet = x"}, "'idnet'; did you mean 'ident'?"),
        ({"fields": "alt,idnet"}, "'idnet'; did you mean 'ident'?"),
        ({"fields": "ident.x"}, "'ident.x'"),
        ({"fields": "ident alt"}, "'ident alt'; names are parted by commas"),
    ],
)
def test_a_misspelt_name_is_told_once(tmp_path, query, ending):
    [detail] = unknown(feed(tmp_path, lines(3000), block_bytes=4096).read(**query))
    assert detail.endswith(ending)


@pytest.mark.parametrize("where", ["ident = absent", "squawk = 7700", "alt < 0 and squawk ~ X*"])
@pytest.mark.parametrize("block_bytes", [4096, 1 << 20])
def test_a_rare_field_counts_wherever_it_is_and_whatever_the_sieve_would_skip(
    tmp_path, where, block_bytes
):
    text = lines(9000) + lines(1, squawk="1200") + lines(9000)
    reply = feed(tmp_path, text, block_bytes=block_bytes).read(where=where)
    assert (reply.records, reply.warnings) == ([], [])


def test_the_sieve_still_finds_every_match_once_the_field_is_met(tmp_path):
    text = lines(9000) + (lines(1, squawk="7700") + lines(3000)) * 5
    assert len(feed(tmp_path, text).records(where="squawk = 7700")) == 5


@pytest.mark.parametrize(
    "grant", [{"where": "not has(secret)"}, {"where": "ident ~ UAL*"}, {"every": 60}]
)
def test_records_that_are_withheld_neither_cause_nor_prevent_it(tmp_path, grant):
    hidden = "t\t0\tid\tF0\tident\tGOV\tsecret\t1\tmission\tx\tmisson\ty\n"
    with_hidden, without = (
        unknown(feed(tmp_path / name, lines(1) + text + lines(50)).read(grant, fields="mission"))
        for name, text in (("a", hidden), ("b", ""))
    )
    assert with_hidden == without == ["no record that was read has the field 'mission'"]


def test_a_hidden_name_is_never_suggested(tmp_path):
    reply = feed(tmp_path, lines(5, owner="x")).read({"hide": ["owner"]}, fields="ownr")
    assert unknown(reply) == ["no record that was read has the field 'ownr'"]


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({"where": "squawk = 1", "since": 400}, 1),
        ({"where": "squawk = 1", "since": 1e6}, 0),
        ({"where": "squawk = 1 and id = F3"}, 1),
        ({"where": "squawk = 1 and id = absent"}, 0),
        ({"where": "squawk = 1 and id = F0"}, 0),
    ],
)
def test_an_index_changes_nothing(tmp_path, monkeypatch, query, count):
    engine = feed(tmp_path, lines(1, squawk="2") + lines(500, 1))
    before = unknown(engine.read(**query))
    monkeypatch.setattr(build, "BLOCK_BYTES", 1024)
    index_now(engine)
    assert unknown(engine.read(**query)) == before
    assert len(before) == count


def test_a_few_records_after_a_cursor_prove_nothing_but_a_follower_is_told_in_time(tmp_path):
    engine = feed(tmp_path, lines(5), {"live": True})
    reading = engine.open(cursor="now", follow=True, where="squawk = 1 or alt > 0")
    reading.run_until(lambda: reading.stream.is_on_tail)
    for count, expected in ((10, 0), (1000, 1), (1000, 1)):
        with (tmp_path / "a.tsv").open("a") as file:
            file.write(lines(count))
        assert len(unknown(engine.catch_up(reading))) == expected
    reading.stream.close()


def test_a_follower_is_told_when_it_has_caught_up(tmp_path):
    reading = feed(tmp_path, lines(5), {"live": True}).open(follow=True, fields="idnet")
    assert len(unknown(reading.run_until(lambda: reading.stream.is_on_tail))) == 1
    reading.stream.close()


@pytest.mark.parametrize(
    "query",
    [
        *({measure: "idnet"} for measure in ("distinct", "top", "histogram", "repeats")),
        {"overlap": "idnet", "versus": "alt > 1"},
        {"overlap": "ident", "versus": "idnet = 1", "where": "id = absent"},
        {"overlap": "idnet", "versus": "alt > 1", "limit": 3},
    ],
)
def test_summaries(tmp_path, query):
    service = feed(tmp_path, lines(5)).service
    summary = Summary(service, service.owner(), "feed", parse_query(SummaryQuery, query))
    list(summary.run())
    assert [warning["code"] for warning in summary.answer()["warnings"]] == ["unknown_field"]


def test_pages(serve, tmp_path):
    (tmp_path / "a.tsv").write_text(lines(500))
    server = serve('[datasets.d]\nkind = "feed"\npath = "a.tsv"')
    page = server.request("/v1/datasets/d/records", fields="idnet,alt").json()
    assert [warning["code"] for warning in page["warnings"]] == ["unknown_field"]
    assert len(page["records"]) == 100


def test_a_variant_key_that_the_header_lacks(tmp_path):
    (tmp_path / "a.tsv").write_text(
        "##fileformat=VCFv4.2\n"
        '##INFO=<ID=AF_popmax,Number=1,Type=Float,Description="">\n'
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tA\n"
        "1\t5\t.\tA\tC\t.\t.\tLOOSE=1\tGT\t0/1\n"
    )
    engine = Engine(tmp_path, {"kind": "vcf"})
    [detail] = unknown(engine.read(where="info.AF_popmx < 0.01"))
    assert detail.endswith("did you mean 'info.AF_popmax'?")
    assert len(unknown(engine.read(fields="pos,calls.DP", region="1:900"))) == 1
    assert not unknown(engine.read(fields="info,info.AF_popmax,info.LOOSE,calls.GT"))
    assert not unknown(engine.read({"samples": ["A"]}, where="info.AC > 0"))


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({"topics": "F1"}, 1),
        ({"topics": "F1.*,F1.#,**,#.*.#,*.*.**"}, 0),
        ({"topics": "F1.*,*.*.*,#.a.b.c"}, 2),
        ({"since": 9, "until": 2}, 1),
        ({"where": "ident = UAL* or ident != *1 or ident ~ UAL% or alt = NULL"}, 4),
        ({"where": "ident = 'UAL*' or ident = * or ident ~ *5% or alt = 'null' or id = ''"}, 0),
    ],
)
def test_a_filter_that_can_match_nothing(tmp_path, query, count):
    reply = feed(tmp_path, lines(5), {"topic": "{id}.{ident}"}).read(**query)
    assert [code for code, _ in reply.warnings] == ["matches_nothing"] * count


@pytest.mark.parametrize(
    ("grant", "query", "details"),
    [
        (
            {"delay": "15m"},
            {"since": "-5m"},
            ["since is after your data, which is delayed by 15 minutes"],
        ),
        ({"delay": "15m"}, {"since": "-20m"}, []),
        ({"history": "1d"}, {"until": "-2d"}, ["until is before your data, which goes back 1 day"]),
        ({"history": "1d"}, {"since": "-2d", "until": "-1h"}, []),
    ],
)
def test_a_period_outside_the_grant(tmp_path, grant, query, details):
    reply = feed(tmp_path, lines(5)).read(grant, **query)
    assert reply.warnings == [("matches_nothing", detail) for detail in details]


@pytest.mark.parametrize("kind", ["feed", "jsonl"])
def test_plain_csv_refuses_a_column_that_no_record_has(tmp_path, kind):
    text = lines(5) if kind == "feed" else '{"t":1,"id":"a","ident":"UAL"}\n'
    engine = feed(tmp_path, text, {"kind": kind})
    refusal = engine.refusal(format="csv", fields="id,idnet")
    assert (refusal.code, "'idnet'; did you mean 'ident'?" in refusal.detail) == ("bad_query", True)
    assert engine.service.open_stream_count() == 0


def test_plain_csv_takes_a_column_that_may_be_meant(tmp_path):
    text = lines(1, early="x") + lines(2000, 1) + lines(1, 2001, late="x")
    engine = feed(tmp_path, text, {"live": True, "types": {"declared": "string"}})
    service = engine.service

    def is_refused(grant=None, **query):
        try:
            asked = {"format": "csv", **query}
            service.open_stream(engine.caller(grant), "feed", asked, make_framing)[1].close()
        except StreamError as error:
            return "no record that was read" in error.detail
        return False

    meant = [{"fields": "late,declared"}, {"fields": "early", "since": 5, "where": "id = F3"}]
    warned = [{"control": True}, {"on_error": "skip"}, {"follow": True}]
    for query in [*meant, *({"fields": "absent"} | each for each in warned)]:
        assert not is_refused(**query), query
    assert is_refused(fields="absent", since=5)
    assert is_refused({"where": "not has(late)"}, fields="late")


def test_a_resumed_stream_is_told_once_it_has_read_enough(tmp_path):
    engine = feed(tmp_path, lines(1010))
    cursor = engine.read(limit=10).cursor
    assert len(unknown(engine.read(fields="idnet", cursor=cursor))) == 1
