"""The records before any cursor, plus a request from that cursor, equal the unbroken stream."""

import itertools
import random

import pytest

from streamapi.sources.cursor import parse_cursor
from tests.reference import feed as reference
from tests.support.engine import Engine
from tests.support.scenarios import COMPRESSORS, START, Scenario

THINNED = {"time": "_c", "key": "id", "max_lateness": 30}


def resume_points(reply):
    """Every cursor in a reply, with how many records precede it. Strips `_cursor`."""
    points, count = [], 0
    for line in reply.lines:
        if "_stream" not in line:
            count += 1
            points.append((count, line.pop("_cursor")))
        elif "cursor" in line:
            points.append((count, line["cursor"]))
    return points


@pytest.mark.parametrize("seed", range(100, 112))
def test_any_cursor_resumes_any_request(tmp_path, seed):
    scenario = Scenario(tmp_path, seed)
    for grant, query in (scenario.request() for _ in range(2)):
        expected = scenario.expected(grant, query)
        points = resume_points(scenario.engine().read(grant, cursors=True, **query))
        for count, cursor in [points[0], points[-1], *scenario.rng.choices(points, k=4)]:
            rest = scenario.engine().records(grant, cursor=cursor, **query)
            assert rest == expected[count:], (grant, query, count)


@pytest.mark.parametrize("seed", range(200, 208))
def test_pages_and_limits_add_up_to_the_stream(tmp_path, seed):
    scenario = Scenario(tmp_path, seed)
    grant, query = scenario.request()
    expected = scenario.expected(grant, query)
    size = max(1, len(expected) // scenario.rng.randint(1, 7))
    parts = [expected[at : at + size] for at in range(0, len(expected), size)]
    assert list(scenario.engine().pages(grant, page_size=size, **query)) == (parts or [[]])
    for part in [*parts, []]:
        reply = scenario.engine().read(grant, limit=size, **query)
        assert reply.records == part
        query["cursor"] = reply.cursor


def test_a_cursor_works_with_another_query_and_grant(tmp_path):
    scenario = Scenario(tmp_path, 7)
    sixtieth = scenario.engine().read(limit=60)
    for grant, query in (scenario.request() for _ in range(8)):
        expected = scenario.expected(grant, query)
        later = [record for record in expected if int(record["n"]) > int(sixtieth.records[-1]["n"])]
        assert scenario.engine().records(grant, cursor=sixtieth.cursor, **query) == later


def test_a_paced_stream_resumes_from_each_checkpoint(tmp_path):
    scenario = Scenario(tmp_path, 3, count=30)
    expected = scenario.expected(query={"every": "5"})
    for count, cursor in resume_points(scenario.engine().read(every=5, speed=500, cursors=True)):
        assert scenario.engine().records(every=5, cursor=cursor) == expected[count:]


def disordered_lines(rng, count, per_second):
    """Long enough that a resume reads back only part of them."""
    return [
        b"n\t%d\t_c\t%.2f\tid\tF%d\tpad\t%b\n"
        % (n, START + n / per_second - rng.uniform(0, 29.9), rng.randrange(12), b"x" * 700)
        for n in range(count)
    ]


@pytest.mark.parametrize(
    ("grant", "query", "suffix"),
    [({}, {"every": "10"}, ""), ({"every": 1}, {}, ""), ({"every": 7}, {"every": "20"}, ".zst")],
)
def test_every_resumes_exactly_though_times_are_out_of_order(tmp_path, grant, query, suffix):
    rng = random.Random(5)
    lines = disordered_lines(rng, 3000, per_second=5)
    for part in range(3):
        content = b"".join(lines[part * 1000 : (part + 1) * 1000])
        (tmp_path / f"{part}.tsv{suffix}").write_bytes(COMPRESSORS[suffix](content))
    query = query | {"fields": "n"}
    expected = reference.records([b"".join(lines)], THINNED, grant, query)
    engine = Engine(tmp_path, THINNED)
    reply = engine.read(grant, cursors=True, **query)
    points = resume_points(reply)
    assert reply.records == expected
    for count, cursor in rng.sample(points, 12):
        assert engine.records(grant, cursor=cursor, limit=150, **query) == expected[count:][:150]


@pytest.mark.parametrize("absurd", [0, 10 * START])
def test_one_absurd_time_does_not_disturb_every(tmp_path, absurd):
    lines = disordered_lines(random.Random(1), 1500, per_second=2)
    lines.insert(50, b"n\tabsurd\t_c\t%d\tid\tF1\n" % absurd)
    # Just before each window's last chance, the feed sweeps over as many others as it may.
    sweep = (0, *range(-30, 0), *range(1, 31), 0)
    lines += [b"n\tsweep\t_c\t%d\tid\tF1\n" % (START + 900 + second) for second in sweep]
    (tmp_path / "a.tsv").write_bytes(content := b"".join(lines))
    query = {"every": "1", "fields": "n,_c"}
    expected = reference.records([content], THINNED, None, query)
    assert Engine(tmp_path, THINNED).records(**query) == expected


@pytest.mark.parametrize("absurd", [0, 10 * START])
def test_one_absurd_time_at_the_end_of_a_file_does_not_disturb_a_resume(tmp_path, absurd):
    lines = disordered_lines(random.Random(2), 900, per_second=10)
    lines[600] = b"n\tabsurd\t_c\t%d\tpad\t%b\n" % (absurd, b"x" * 2000)
    (tmp_path / "1.tsv").write_bytes(b"".join(lines[:601]))
    (tmp_path / "2.tsv").write_bytes(b"".join(lines[601:]))
    grant, query = {"every": 10}, {"fields": "n"}
    expected = reference.records([b"".join(lines)], THINNED, grant, query)
    engine = Engine(tmp_path, THINNED)
    for record in engine.records(cursors=True, **query)[601:]:
        # From these, a read back by a power of two lands on the absurd line.
        address = parse_cursor(record["_cursor"]).address
        if any(0 < (1 << power) - address < 2000 for power in (16, 17)):
            later = [other for other in expected if int(other["n"]) > int(record["n"])]
            assert engine.records(grant, cursor=record["_cursor"], **query) == later


def test_a_cursor_outlives_renaming_and_compression(tmp_path):
    content = b"\xef\xbb\xbfn\t0\r\n\nn\t1\nn\t2"
    (path := tmp_path / "a.tsv").write_bytes(content)
    reply = Engine(tmp_path).read(cursors=True)
    points = resume_points(reply)
    for (suffix, compress), age in itertools.product(COMPRESSORS.items(), (".1", "-20240101")):
        path.unlink()
        (path := tmp_path / f"a.tsv{age}{suffix}").write_bytes(compress(content))
        for count, cursor in points:
            assert Engine(tmp_path).records(cursor=cursor) == reply.records[count:]
