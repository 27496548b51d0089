"""Dotted names, lists and masks, in JSON Lines and in the json fields of feeds and tables."""

import csv
import random

import pytest

from streamapi.errors import StreamError
from tests.reference import nested as reference
from tests.support.engine import Engine
from tests.support.json_texts import random_object, spell

KEYS = ["a", "b", "c", "a.b", "ab"]
NAMES = ["a", "b", "c", "a.b", "a.a", "b.c", "a.b.c", "c.a.b", "ab"]


def random_rule(rng, depth=3):
    name, sign = rng.choice(NAMES), rng.choice(list(reference.SIGNS))
    word = rng.choice(["any", "all", "count", "not", "and", "or", "", ""]) if depth else ""
    if not word:
        return ("has", name) if rng.random() < 0.2 else (sign, name, rng.randrange(3))
    inner = random_rule(rng, depth - 1)
    if word in ("and", "or"):
        return (word, inner, random_rule(rng, depth - 1))
    if word == "count":
        return (word, name, inner, sign, rng.randrange(3))
    return (word, inner) if word == "not" else (word, name, inner)


def within(root, rule):
    word, *rest = rule
    if word in ("not", "and", "or"):
        return (word, *(within(root, term) for term in rest))
    return (word, f"{root}.{rest[0]}", *rest[1:])


@pytest.fixture(params=["jsonl", "feed", "table"])
def holding(request, tmp_path, jsonl):
    """holding(texts) is an engine whose records each have a number n, and a JSON text as j."""

    def make(texts, **settings):
        if request.param == "jsonl":
            return jsonl([f'{{"n":{n},"j":{text}}}' for n, text in enumerate(texts)], **settings)
        with (tmp_path / "a.tsv").open("w", newline="") as file:
            if request.param == "feed":
                file.writelines(f"n\t{n}\tj\t{text}\n" for n, text in enumerate(texts))
            else:
                csv.writer(file).writerows([("n", "j"), *enumerate(texts)])
                settings["delimiter"] = ","
        types = {"n": "integer", "j": "json"}
        return Engine(tmp_path, {"kind": request.param, "types": types, **settings})

    return make


@pytest.mark.parametrize("seed", range(4))
def test_rules_and_masks_agree_with_the_reference(holding, seed):
    rng = random.Random(seed)
    values = [random_object(rng, KEYS, [None, 0, 1, 2]) for _ in range(120)]
    engine = holding([spell(rng, value, spaces=" ") for value in values])
    records = [{"n": n, "j": value} for n, value in enumerate(values)]
    telling = 0

    def some_names(count):
        return [f"j.{name}" for name in rng.sample(NAMES, count)]

    for _ in range(80):
        granted, asked = (within("j", random_rule(rng)) for _ in range(2))
        grant, query = {"hide": some_names(rng.randrange(3))}, {"where": reference.text(asked)}
        if rng.random() < 0.3:
            grant["where"] = reference.text(granted)
        if rng.random() < 0.3:
            grant["fields"] = ["n", *some_names(5)]
        if rng.random() < 0.3:
            query["fields"] = ["n", *some_names(2)]
        seen = [
            reference.masked(record, grant["hide"], grant.get("fields"))
            for record in records
            if "where" not in grant or reference.truth(granted, record)
        ]
        expected = [
            reference.masked(record, allowed=query.get("fields"))
            for record in seen
            if reference.truth(asked, record)
        ]
        try:
            assert engine.records(grant, **query) == expected, (grant, query)
            telling += 0 < len(expected) < len(seen)
        except StreamError as error:
            assert error.code == "forbidden"
    assert telling > 15


LEGS = [
    '{"legs":[{"to":"KJFK","late":30},{"to":"EGLL","late":0}]}',
    '{"legs":[{"to":"KJFK","late":0},{"to":"EGLL","late":30}]}',
    '{"legs":[{"to":"KJFK"}]}',
    '{"legs":[]}',
    '{"legs":null}',
    "{}",
]


@pytest.mark.parametrize(
    ("where", "numbers"),
    [
        ("j.legs.to = KJFK and j.legs.late > 15", [0, 1]),
        ("any(j.legs, to = KJFK and late > 15)", [0]),
        ("not any(j.legs, to = EGLL)", [2, 3]),
        ("all(j.legs, late >= 0)", [0, 1, 3]),
        ("not all(j.legs, late >= 0)", []),
        ("COUNT (j.legs, has(to)) >= 2", [0, 1]),
        ("count(j.legs, late > 15) = 0", [2, 3]),
        ("any(j, any(legs, to = EGLL and late = 0)) or n = 5", [0, 5]),
    ],
)
def test_items_are_tested_one_by_one(holding, where, numbers):
    assert [record["n"] for record in holding(LEGS).records(where=where)] == numbers


@pytest.mark.parametrize(
    "where", ["any(j.legs)", "count(j.legs, late > 1)", "count(j.legs, late > 1) > many"]
)
def test_a_slip_in_a_list_test_is_refused(holding, where):
    assert holding(LEGS).refusal(where=where).code == "bad_query"


def test_fields_may_be_named_like_the_list_tests(jsonl):
    record = {"any": 1, "all": 2, "count": 3}
    assert jsonl([record]).records(where="any = 1 and all in (2) and count > 2") == [record]


SPELLINGS = [
    '{"owner":{"name":"SECRET"}}',
    '{"\\u006fwner":{"n\\u0061me":"SECRET"}}',
    '{"owner":{"name":"SECRET","name":"SECRET"},"owner":{"name":"SECRET"}}',
    '{"owner":{"name":"SECRET"},"owner":1}',
    '{"owner":[[{"name":"SECRET"}],{"name":["SECRET"]}]}',
    '{"owner.name":"SECRET"}',
    '{"owner\\u002ename":{"first":"SECRET"}}',
    '{"owner":{"name.first":"SECRET"}}',
    '{"owner":{"name ":"SECRET"},"owner\\u200b":{"name":"SECRET"}}',
    '{"owner \\u200b":{" name":"SECRET"},"owner ":{"name":"SECRET"}}',
    '{"owner.name .first":"SECRET"}',
    '{ "owner" : { "name" : "SECRET" } }',
]


@pytest.mark.parametrize("grant", [{"hide": ["j.owner.name"]}, {"fields": ["n", "j.owner.id"]}])
def test_a_hidden_member_stays_hidden_however_it_is_spelt(holding, grant):
    engine = holding([*SPELLINGS, '{"owner":{"id":7,"name":"SECRET"}}'])
    for query in {}, {"fields": "n,j"}, {"fields": "n,j.owner"}:
        reply = engine.read(grant, **query)
        assert len(reply.records) == len(SPELLINGS) + 1 and b"SECRET" not in reply.body
        assert reply.records[-1]["j"] == {"owner": {"id": 7}}
    for where in "j ~ *SECRET*", "j.owner ~ *SECRET*", "any(j, owner ~ *SECRET*)":
        assert engine.records(where=where) and not engine.records(grant, where=where)
    for where in "has(j.owner.name)", "j.owner.name.first = x", "any(j.owner, name = x)":
        assert engine.refusal(grant, where=where).code == "forbidden"


def test_text_that_is_not_json_is_withheld_where_a_member_is_hidden(tmp_path):
    (tmp_path / "a.tsv").write_text('n\t1\tj\t{"name":"SECRET"\nn\t2\tj.name\tSECRET\n')
    engine, grant = Engine(tmp_path, {"types": {"j": "json"}}), {"hide": ["j.name"]}
    assert engine.records(grant) == [{"n": "1"}, {"n": "2"}]
    assert engine.records(grant, where="j ~ *SECRET*") == []


def test_settings_take_dotted_names(holding):
    texts = [
        f'{{"at":{{"t":{1000 + n}}},"id":"F{n % 2}","leg":{{"to":"K{n % 3} x"}}}}'
        for n in range(12)
    ]
    engine = holding(
        texts, time="j.at.t", key="j.id", topic="{j.id}.{to}", extract={"to": "j.leg.to:0"}
    )

    def numbers(**query):
        return [record["n"] for record in engine.records(**query)]

    assert numbers(since=1003, until=1005) == [3, 4]
    assert numbers(every=10) == [0, 1, 10, 11]
    assert numbers(topics="F1.K0") == [3, 9]
    assert "to" not in engine.records({"hide": ["j.leg"]})[0]
    assert engine.refusal({"hide": ["j.at"]}, since=1003).code == "forbidden"
