"""Known shapes and the sieve skip work. Neither may change a record or a warning."""

import random

import pytest

from streamapi.config import DatasetSettings
from streamapi.query.expression import parse_expression
from streamapi.query.needles import needle_of
from tests.reference import feed as reference
from tests.support.engine import Engine

KEYS = ["a", "ab", "", "é", "ident", "k" * 15, "k" * 16, "k" * 16 + "1", "k" * 16 + "2", "q" * 40]
VALUES = ["", "1", "UAL1", "UxL", "v" * 16, "v" * 17, "w" * 33, "w" * 64, "w" * 65, 'a"b', "Zürich"]


def nearly_regular_feed(seed):
    """Lines that repeat a few orders of keys, now and then with one slip."""
    rng = random.Random(seed)
    shapes = [rng.sample(KEYS, rng.choice([3, 3, 8])) for _ in range(3)]
    lines = ["ident\tUAL0\n"]
    for _ in range(1500):
        keys = list(rng.choice(shapes))
        if rng.random() < 0.1:
            keys[rng.randrange(len(keys))] = rng.choice(KEYS)
        cells = [cell for key in keys for cell in (key, rng.choice(VALUES))]
        if rng.random() < 0.05:
            del cells[rng.randrange(len(cells))]
        lines.append("\t".join(cells) + rng.choice(["\n"] * 12 + ["\r\n", "\t\n", "\n\n"]))
    return "".join(lines).encode()


@pytest.mark.parametrize("seed", range(8))
def test_nearly_regular_lines_read_as_the_reference_does(tmp_path, seed):
    (tmp_path / "a.tsv").write_bytes(content := nearly_regular_feed(seed))
    expected = reference.records([content], {})
    assert [list(r.items()) for r in Engine(tmp_path).records()] == [
        list(r.items()) for r in expected
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("where", ["ident ~ UAL*", "ident = Zürich", f"a = {'w' * 65}", "a ~ *1"])
@pytest.mark.parametrize("is_granted", [False, True])
def test_the_sieve_loses_no_record_warning_or_count(tmp_path, seed, where, is_granted):
    (tmp_path / "a.tsv").write_bytes(nearly_regular_feed(seed) + f"a\t{'w' * 65}\n".encode())

    def read(condition):
        engine = Engine(tmp_path)
        reading = engine.open({"where": condition}) if is_granted else engine.open(where=condition)
        native = reading.stream.plan.native
        reply = reading.run_until()
        return native.grant.needle + native.query.needle, reply.body, reading.stream.counts.denied

    needle, *sieved = read(where)
    no_needle, *parsed = read(f"not not {where}")
    assert needle and not no_needle
    assert sieved == parsed


@pytest.mark.parametrize(
    ("where", "needle"),
    [
        ("a = UAL and b = KJFK", "KJFK"),
        ("a ~ x*UAL?1", "UAL"),
        ("a ~ U[ABCD]", "U"),
        ("a ~ �bc", "bc"),
        ("a = UAL or b = KJFK", ""),
        ("a != UAL", ""),
        ("j.a = UAL", ""),  # JSON may spell it with escapes
        ("a in (UAL, DAL)", ""),
        ("alt = 1000", ""),  # 1e3 is equal too
    ],
)
def test_a_needle_is_text_that_every_match_holds(where, needle):
    settings = DatasetSettings(kind="feed", path=["a"], types={"alt": "integer", "j": "json"})
    assert needle_of(parse_expression(where, 64), settings) == needle


@pytest.mark.parametrize("grant", [{"hide": ["a"]}, {"fields": ["ident"]}, {"where": "has(a)"}])
def test_a_query_cannot_time_the_search_for_a_text_in_what_is_withheld(tmp_path, grant):
    (tmp_path / "a.tsv").write_text("ident\tUAL1\ta\tsecret\n")
    reading = Engine(tmp_path).open(grant, where="ident = secret")
    assert reading.stream.plan.native.query.needle == ""
    assert reading.run_until().records == []


def marked_feed(seed):
    """Each slip ends the skim of a stretch, so they are few."""
    rng, lines = random.Random(seed), []
    for _ in range(6000):
        pairs = [(key, rng.choice(VALUES)) for key in rng.choices([*KEYS[:2], *KEYS[3:]], k=6)]
        pairs += [("idxnt", "UAL"), ("x", "ident")]
        line = "\t".join(map("\t".join, rng.sample(pairs, len(pairs))))
        slips = [f"\ufeff{line}", f"\0{line}", f"{line}\x18", f"\x18{line}", f"{line}\t", ""]
        slips += [f"{line}\tk\0\tv", f"{line}\todd", f"{line}\t a\t1", f"{line}\tident\t\r\r"]
        lines.append(rng.choice(slips) if rng.random() < 0.006 else line)
    return "".join(line + rng.choice(["\n", "\r\n"]) for line in lines).encode()


@pytest.mark.parametrize("where", ["ident ~ UAL*", "é = Zürich and has(ab)"])
@pytest.mark.parametrize(
    "grant",
    [
        {"hide": ["a"]},
        {"where": "a != 1"},
        {"where": "not has(a) or a = ''", "hide": ["a"]},
        {"where": "a = 1"},
    ],
)
def test_the_blind_sieve_loses_no_record_or_warning(tmp_path, grant, where):
    (tmp_path / "a.tsv").write_bytes(marked_feed(len(str(grant)) + len(where)))
    engine = Engine(tmp_path)

    def read(condition):
        reading = engine.open(grant, where=condition)
        reply = reading.run_until()
        return reading.stream.plan.native.skimmed, reply.records, reply.warnings

    skimmed, *sieved = read(where)
    not_skimmed, *parsed = read(f"not not ({where})")
    assert skimmed and not not_skimmed
    assert sieved == parsed
    assert all(parsed)


@pytest.mark.parametrize(
    "grant", [{"history": 60}, {"topics": ["x"]}, {"every": 5}, {"delay": 5}, {"where": "alt = 1"}]
)
def test_no_sieve_looks_at_lines_that_it_cannot_tell_are_withheld(tmp_path, grant):
    (tmp_path / "a.tsv").write_text("ident\tUAL1\tt\t1\n")
    dataset = {"time": "t", "key": "ident", "topic": "{ident}", "types": {"alt": "integer"}}
    native = Engine(tmp_path, dataset).open(grant, where="ident ~ UAL*").stream.plan.native
    assert (native.skimmed, native.query.needle) == ([], "")
