import time

import pytest

from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery, gather, parse_query
from tests.support.engine import Engine


@pytest.mark.parametrize(
    "text",
    [
        "1700000000",
        "1.7e9",
        "2023-11-14T22:13:20Z",
        "2023-11-14T22:13:20",
        "2023-11-14 22:13:20",
        "2023-11-14T23:13:20+01:00",
        "2023-11-14T23:13:20 01:00",
        "2023-11-14T23:13:20.000 0100",
        "2023-11-14T17:13:20-05:00",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_query(StreamQuery, {"since": text}).since == 1_700_000_000


def test_start_reports_a_relative_time_resolved(tmp_path):
    (tmp_path / "a.tsv").write_text("t\t1\n")
    before = time.time()
    start = Engine(tmp_path, {"time": "t"}).read(since="-5m").lines[0]
    assert before - 300.001 <= start["since"] <= time.time() - 299.999


def test_since_is_inclusive_and_until_is_not_in_any_order(tmp_path):
    (tmp_path / "a.tsv").write_text("".join(f"t\t{t}\n" for t in (30, 10, 9.999, 20, 19.999, 10)))
    records = Engine(tmp_path, {"time": "t"}, block_bytes=1).records(since="10", until="20")
    assert [record["t"] for record in records] == ["10", "19.999", "10"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"wher": "a = 1"}, "did you mean 'where'"),
        ({"since": "yesterday"}, "since: must be epoch seconds"),
        ({"since": "-5x"}, "s, m, h, d or w"),
        ({"until": "1e999"}, "until"),
        ({"since": float("nan")}, "since"),
        ({"limit": "-1"}, "limit"),
        ({"limit": "9" * 30}, "limit"),
        ({"every": "0"}, "every"),
        ({"every": "3601"}, "3600"),
        ({"speed": "inf"}, "speed"),
        ({"heartbeat": "0"}, "heartbeat"),
        ({"shard": "2/2"}, "0/4"),
        ({"shard": "0/0"}, "0/4"),
        ({"topics": "position."}, "a bare # cuts a URL"),
        ({"topics": "a.b," * 5000 + "c"}, "at most 10000 words"),
        ({"topics": ""}, "a bare # cuts a URL"),
        ({"topics": ["\udcff"]}, "topics"),
        ({"fields": "a,,b"}, "empty name"),
        ({"fields": ["\udcff"]}, "fields"),
        ({"follow": "true", "until": "5"}, "follow cannot be combined with until"),
        ({"follow": "true"}, "live dataset"),
        ({"every": "5"}, "key setting"),
        ({"region": "22"}, "only for variants"),
        ({"format": "ndjsn"}, "did you mean 'ndjson'"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_parameter_is_refused_with_its_cause(tmp_path, query, cause):
    (tmp_path / "a.tsv").write_text("t\t1\n")
    refusal = Engine(tmp_path, {"time": "t", "topic": "{t}"}).refusal(**query)
    assert refusal.code == "bad_query"
    assert cause in refusal.detail


def test_repeated_parameters_add_up_or_are_refused():
    pairs = [("where", "a = 1"), ("fields", "a"), ("where", "b = 2"), ("fields", "b, c")]
    query = parse_query(StreamQuery, gather(pairs))
    assert (query.where, query.fields) == (["a = 1", "b = 2"], ["a", "b", "c"])
    with pytest.raises(StreamError, match="'limit' is given twice"):
        gather([("limit", "1"), ("limit", "2")])
