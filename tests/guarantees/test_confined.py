"""Nothing reveals the content of a record or field outside the grant."""

import random
import time

import pytest

from streamapi.sources.cursor import Position, parse_cursor
from tests.reference import feed as reference
from tests.support.engine import Engine
from tests.support.scenarios import (
    COMPRESSORS,
    DATASET,
    START,
    Scenario,
    line_of,
    random_lines,
    random_query,
)


@pytest.mark.parametrize("seed", range(8))
def test_what_is_withheld_has_no_effect_on_any_byte(tmp_path, seed):
    """Two feeds differ only outside the grant, by texts of equal length, as offsets do show."""
    grant = {"where": "not owner = them", "hide": ["reg", "position"]}
    bodies = []
    for secret in ("12345", "\udcff.x\\y"):
        rng = random.Random(seed)
        lines = [b"first\tline\n"]
        for n in range(80):
            own = [("_c", str(START + n)), ("id", f"F{n % 3}"), ("alt", str(n * 500))]
            own += [("owner", "us"), ("reg", secret), ("position", secret), ("type", "position")]
            theirs = [(name, secret) for name in ("_c", "id", "alt", "squawk", "type", secret)]
            malformed = [("owner", "us"), (secret,)]
            lines += [line_of(rng.choice([own, [*theirs, ("owner", "them")], malformed])) + b"\n"]
        (tmp_path / "a.tsv").write_bytes(b"".join(lines))
        engine = Engine(tmp_path, DATASET, block_bytes=900)
        queries = [random_query(rng, DATASET, grant, 80) for _ in range(8)]
        queries += [{"where": "alt > 5 or squawk > 5", "since": START, "every": 2}]
        bodies.append([engine.read(grant, cursors=True, **query).body for query in queries])
    assert bodies[0] == bodies[1]
    assert b'"owner":"us"' in bodies[0][-1]


@pytest.mark.parametrize(
    ("hidden", "query"),
    [
        ("reg", {"where": "reg = N1"}),
        ("reg", {"where": ["alt > 1", "alt > 2 or not has(reg)"]}),
        ("reg", {"where": '"reg" in (a, b)'}),
        ("reg", {"fields": "alt,reg"}),
        ("never_there", {"fields": "never_there"}),
        ("position", {"where": "lat > 40"}),
        ("position", {"fields": "lon"}),
        ("orig", {"topics": "#"}),
        ("_c", {"since": 0}),
        ("_c", {"until": 0}),
        ("_c", {"speed": 1}),
        ("_c", {"every": 1}),
        ("id", {"every": 1}),
        ("type", {"every": 1}),
        ("id", {"shard": "0/2"}),
        ("reg", {"where": "views ~ *acars*"}),
    ],
)
def test_a_query_that_uses_a_hidden_field_is_forbidden(tmp_path, hidden, query):
    (tmp_path / "a.tsv").write_text("reg\tN1\tpedigree\tpublic\n")
    engine = Engine(tmp_path, DATASET | {"throttle": "type = position", "sources": ["public"]})
    others = {"reg", "alt", "position", "lat", "lon", "type", "orig", "dest", "_c", "id", "views"}
    for masking in ({"hide": [hidden]}, {"fields": list(others - {hidden})}):
        assert engine.refusal({"sources": ["public"], **masking}, **query).status == 403


def test_an_extract_is_hidden_when_its_origin_is_hidden_as_an_extract(tmp_path):
    (tmp_path / "a.tsv").write_text("n\t1\tblob\tsecret\tposition\t40.6 -73.7\n")
    engine = Engine(tmp_path, {"extract": {"lat": "position:0", "position": "blob:3"}})
    assert engine.records({"hide": ["blob"]}) == [{"n": "1"}]


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("ending", [b"\n", b""])
def test_a_forged_cursor_cannot_start_inside_a_line(tmp_path, suffix, ending):
    # Read from its middle, the second line would be a record that the grant lets through.
    content = b"\xef\xbb\xbfo\tus\r\n\no\tthem\tx\to\tus\tsecret\t\ts\no\tus\tn\t2" + ending
    (tmp_path / f"a.tsv{suffix}").write_bytes(COMPRESSORS[suffix](content))
    engine, grant = Engine(tmp_path), {"where": "o = us"}
    prefix = parse_cursor(engine.read().cursor).prefix
    lines = content.removesuffix(b"\n") + b"\n"
    for address in [*range(len(content) + 4), 1 << 32, (1 << 62) - 1]:
        cursor = Position(prefix, address).cursor
        if address == 0 or lines[address - 1 : address] == b"\n":
            expected = reference.records([content[address:]], {}, grant)
            assert engine.records(grant, cursor=cursor) == expected
        else:
            assert engine.refusal(grant, cursor=cursor).status == 409


def test_a_damaged_or_foreign_cursor_is_refused(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.tsv").write_text(f"file\t{name}\n")
    engine = Engine(tmp_path, {"path": "a.tsv"})
    cursor = engine.read().cursor
    damaged = [
        cursor[:at] + "AB"[cursor[at] == "A"] + cursor[at + 1 :] for at in range(len(cursor))
    ]
    damaged += [cursor[:at] for at in range(1, len(cursor))]
    damaged += [cursor + "A", cursor + "=", f" {cursor}", "é", "A" * 100_000]
    damaged += [Position(parse_cursor(cursor).prefix, (1 << 64) - 1).cursor]
    assert {engine.refusal(cursor=text).code for text in damaged} == {"bad_cursor"}
    assert Engine(tmp_path, {"path": "b.tsv"}).refusal(cursor=cursor).status == 410


@pytest.mark.parametrize("seed", range(400, 403))
def test_no_cursor_filter_or_period_undoes_a_grants_every(tmp_path, seed):
    scenario = Scenario(tmp_path, seed)
    grant = {"sources": scenario.dataset.get("sources"), "every": 30}
    allowed = {record["n"] for record in scenario.expected(grant)}
    engine = Engine(tmp_path, scenario.dataset)
    everything = engine.records(cursors=True)
    assert len(allowed) < len(everything)
    seen = set()
    for record in scenario.rng.sample(everything, 6):
        query = random_query(scenario.rng, scenario.dataset, grant, scenario.span)
        for narrowing in (
            query | {"cursor": record["_cursor"]},
            {"where": f"n > {record['n']}"},
            {"since": START + int(record["n"]) / 2},
        ):
            seen |= {record["n"] for record in engine.records(grant, **narrowing)}
    assert seen and seen <= allowed


def test_reconnecting_at_now_does_not_undo_a_grants_every(tmp_path):
    lines, dataset, grant = (
        random_lines(random.Random(0), 90),
        DATASET | {"live": True},
        {"every": 30},
    )
    engine, received = Engine(tmp_path, dataset), []
    with (tmp_path / "a.tsv").open("wb", buffering=0) as file:
        for at in range(0, len(lines), 3):
            reading = engine.open(grant, cursor="now", follow=True)
            file.write(b"".join(lines[at : at + 3]))
            received += engine.catch_up(reading).records
            reading.stream.close()
    assert received == reference.records([b"".join(lines)], dataset, grant)


@pytest.mark.parametrize("every", [None, 600])
def test_history_holds_against_since_and_cursor(tmp_path, every):
    now = int(time.time())
    # None lies within ten minutes of the edge, which moves while the test runs.
    ages = [*range(6000, 4200, -100), *range(3000, 0, -100)]
    content = "".join(f"_c\t{now - age}\tid\tF\n" for age in ages) + "id\tF\n_c\tsoon\tid\tF\n"
    (tmp_path / "a.tsv").write_text(content)
    engine, grant = Engine(tmp_path, DATASET), {"history": "1h", "every": every}
    expected = reference.records([content.encode()], DATASET, grant)
    assert expected and all(int(record["_c"]) >= now - 3000 for record in expected)
    for query in ({}, {"since": 0}, {"cursor": engine.read(limit=2).cursor}):
        assert engine.records(grant, **query) == expected


def test_a_grants_filter_does_not_fall_back_to_a_lesser_view(tmp_path):
    lines = ["pedigree\ta\tviews\ta a+b\talt\t1\n", "pedigree\tb+a\tviews\ta a+b\talt\t2\n"]
    (tmp_path / "a.tsv").write_text("".join(lines))
    engine = Engine(tmp_path, {"sources": ["a", "b"]})
    assert engine.records({"sources": ["a", "b"], "where": "alt = 1"}) == []
    assert engine.records({"sources": ["a"], "where": "alt = 1"}) == [{"pedigree": "a", "alt": "1"}]
    assert engine.records({"sources": []}) == []
