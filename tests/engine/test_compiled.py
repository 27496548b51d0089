"""A query is compiled once, and what a stream does to its plan reaches no other."""

import time

import pytest

from streamapi.engine import compiled
from streamapi.engine.dataset import Dataset
from streamapi.engine.formats import make_framing
from streamapi.query.params import Query, StreamQuery
from tests.server.site import append, flights
from tests.support.engine import Engine


@pytest.fixture
def engine(tmp_path, monkeypatch):
    append(tmp_path / "a.tsv", flights(30))
    made = Engine(tmp_path, {"time": "_c", "key": "id"})
    made.compiled, plan = [], Dataset.plan

    def counting(dataset, grant, query):
        made.compiled.append(query)
        return plan(dataset, grant, query)

    monkeypatch.setattr(Dataset, "plan", counting)
    return made


def plan_for(engine, query, owner="ann"):
    dataset, grant = engine.service.find(engine.caller(None), "feed")
    return engine.service.plans.get(owner, dataset, grant, query)


def numbers(records):
    return [int(record["n"]) for record in records]


def test_pages_and_polls_are_compiled_once(engine):
    pages = list(engine.pages({"hide": ["id"]}, where="type = arrival", page_size=1))
    assert [numbers(page) for page in pages] == [[n] for n in range(0, 30, 3)]
    assert len(engine.compiled) == 1
    for since in (1020, 1005, 1027):
        found = engine.records(since=since, until=since + 2)
        assert numbers(found) == [since - 1000, since - 999]
    assert len(engine.compiled) == 2


def test_a_parameter_is_checked_although_its_query_is_known(engine):
    assert engine.records({"hide": ["_c"]})
    assert engine.refusal({"hide": ["_c"]}, since=1).code == "forbidden"
    assert engine.refusal({"hide": ["_c"]}, until=1).code == "forbidden"
    assert engine.records(where="id = F1")
    assert engine.refusal({"hide": ["id"]}, where="id = F1").code == "forbidden"


def test_history_moves_with_the_clock(engine, monkeypatch):
    for now in (1030, 1035):
        monkeypatch.setattr(time, "time", lambda now=now: now)
        assert numbers(engine.records({"history": 10})) == list(range(now - 1010, 30))
    assert len(engine.compiled) == 1


def test_a_change_to_one_plan_reaches_no_other(engine):
    plan_for(engine, StreamQuery(where=["n = 1"])).widen(["missing = 1", "n = 2"])
    reply = engine.read(where="n = 1")
    assert (numbers(reply.records), reply.warnings) == ([1], [])
    own = plan_for(engine, StreamQuery(where=["n = 1"]))
    assert list(own.undeclared.values()) == ["n"]
    assert own.native.add_field("next", raw=False) == len({"_c", "id", "n"})


def test_users_share_no_plan(engine):
    for owner in ("ann", "bob", "ann"):
        plan_for(engine, Query(), owner)
    assert len(engine.compiled) == 2


def test_the_plan_that_was_used_longest_ago_is_forgotten(engine, monkeypatch):
    monkeypatch.setattr(compiled, "_MOST_BYTES", 200 << 10)
    for number in range(100):
        plan_for(engine, Query())
        plan_for(engine, Query(where=[f"n = {number}"]))
    assert len(engine.compiled) == 101
    plan_for(engine, Query(where=["n = 0"]))
    assert len(engine.compiled) == 102


def test_a_new_header_is_heeded(tmp_path):
    (tmp_path / "a.tsv").write_text("a\tb\n1\t2\n")
    engine = Engine(tmp_path, {"kind": "table"})
    assert engine.records(where="b = 2")
    (tmp_path / "a.tsv").unlink()
    (tmp_path / "b.tsv").write_text("a\tc\n1\t2\n")
    assert "no column 'b'" in engine.refusal(where="b = 2").detail


def test_a_name_with_a_comma_stays_whole_in_a_copy(tmp_path):
    (tmp_path / "a.csv").write_text('id,"Price, EUR"\n1,2\n')
    service = Engine(tmp_path, {"kind": "table", "path": "a.csv"}).service
    for _ in range(2):
        asked = {"fields": "Price, EUR", "format": "csv"}
        framing, stream = service.open_stream(service.owner(), "feed", asked, make_framing)
        stream.close()
        assert framing.start("") == [b'"Price, EUR"\r\n']
