import random

import pytest

from streamapi.errors import StreamError
from tests.reference import feed as reference
from tests.support.engine import Engine
from tests.support.scenarios import DATASET, LITERALS, random_expression, random_lines

ROWS = [
    "n\t0\talt\t900\tsquawk\t0123\tname\tO'Hare\tnotes\tand",
    'n\t1\talt\t30000\tsquawk\t123\tname\tsay "hi"\tindex\tin',
    "n\t2\talt\thigh\tsquawk\t\tname\ta\\b\ttwo words\tx y",
    "n\t3\talt\t\thash\t#1\torder\t-5",
    "n\t4",
]


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("feed")
    (folder / "a.tsv").write_text("\n".join(ROWS))
    return Engine(folder, {"types": {"alt": "integer"}})


@pytest.mark.parametrize(
    ("where", "numbers"),
    [
        ("alt > 1000", "1"),
        ("not alt > 1000", "0"),
        ("alt != 900", "1"),
        ("alt = 9e2", "0"),
        ("alt = high", "2"),
        ("squawk = 123", "1"),
        ("squawk >= 123", "01"),
        ('squawk = ""', "2"),
        ("not squawk in (123, 7700)", "02"),
        ("squawk not in (123, 7700)", "02"),
        ("has(alt)", "012"),
        ("not has(squawk)", "34"),
        ("absent = 1 or not absent = 1", ""),
        ("not (absent = 1 and n = 0)", "1234"),
        ("n = 0 or n = 1 and n = 2", "0"),
        ("not n = 0 and n < 2", "1"),
        ("n=0 OR\n(n>3)AND NOT n=1", "04"),
        ("name = O'Hare", "0"),
        ("name = 'say \"hi\"'", "1"),
        (r'name = "say \"hi\"" or name = "a\\b"', "12"),
        ("name ~ o*", ""),
        ('"two words" = "x y"', "2"),
        ("notes = and or index = in", "01"),
        ("hash = #1 and order<-4", "3"),
    ],
)
def test_meaning(engine, where, numbers):
    assert "".join(record["n"] for record in engine.records(where=where)) == numbers


def test_random_expressions_and_their_negations_agree_with_the_reference(tmp_path):
    rng = random.Random(0)
    (tmp_path / "a.tsv").write_bytes(content := b"".join(random_lines(rng, 40)))
    engine = Engine(tmp_path, DATASET)
    for _ in range(80):
        where = random_expression(rng, list(LITERALS), depth=rng.randrange(4))
        for query in ({"where": [text], "fields": "n"} for text in (where, f"not ({where})")):
            assert engine.records(**query) == reference.records([content], DATASET, None, query)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("", "at the end"),
        ("alt >", "expected a name or value at the end"),
        ("alt", "an operator"),
        ("alt > 30000)", "there is no ( for the ) at ')' (column 12)"),
        ("alt > 30,000", "a number has no commas"),
        ("city = New York", "'and' or 'or' at 'York' (column 12); a value with a space"),
        ("alt == 1", "column 6"),
        ("(alt = 1", ") at the end"),
        ("alt = 1 && n = 2", "'&& n = 2'"),
        ("name = two words", "'words'"),
        ("n = 1 order = 2", "at 'order = 2'"),
        ("(n = 1) android = 2", "at 'android = 2'"),
        ("n = 1 or", "a name or value"),
        ('name = "open', "closed"),
        ("name = \u201cUAL\u201d", "straight"),
        ("n in ()", "a name or value"),
        ("name = \udcff", "where"),
        ("(" * 65 + "n = 1" + ")" * 65, "deeper than 64"),
        ("not " * 100_000 + "n = 1", "deeper than 64"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_bad_expression_is_refused_with_its_cause(engine, where, cause):
    refusal = engine.refusal(where=where)
    assert refusal.code == "bad_query"
    assert cause in refusal.detail


def test_length_is_not_depth(engine):
    assert engine.records(where="(" * 64 + "n = 4" + ")" * 64) == [{"n": "4"}]
    assert engine.records(where=" and ".join(["not (n < 4)"] * 1000)) == [{"n": "4"}]


def test_any_text_is_an_expression_or_a_bad_query(engine):
    rng = random.Random(1)
    atoms = [
        "n",
        "1",
        " ",
        " ",
        " and ",
        " or ",
        "not ",
        " in ",
        "has",
        "n = 1",
        *"()(),=<!~\"'\\\0é",
    ]
    codes = set()
    for _ in range(500):
        try:
            engine.records(where="".join(rng.choices(atoms, k=rng.randint(1, 6))))
            codes.add("accepted")
        except StreamError as error:
            codes.add(error.code)
    assert codes == {"accepted", "bad_query"}
