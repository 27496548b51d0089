"""Each sketch against exact answers, at the error rate that docs/python.md states."""

import math
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from streamapi import sketches
from streamapi.sketches import (
    BloomFilter,
    CountingBloomFilter,
    CountMin,
    HyperLogLog,
    InverseBloomFilter,
    MinHash,
    ScalableBloomFilter,
    StableBloomFilter,
)


def names(count, prefix="", start=0):
    return [f"{prefix}-{number}" for number in range(start, start + count)]


def filled(sketch, values):
    sketch.update(values)
    return sketch


def zipf(seed, count, kinds=50_000):
    weights = [1 / rank for rank in range(1, kinds + 1)]
    return random.Random(seed).choices(names(kinds), weights, k=count)


def false_share(members, trials=60_000):
    return sum(name in members for name in names(trials, "absent")) / trials


@pytest.mark.parametrize("spell", [str, "{:08x}".format, "UAL{}-1700000000-airline-0001".format])
def test_distinct_counts_are_within_two_percent_at_every_size(spell):
    sketch, added = HyperLogLog(), 0
    for count in (0, 1, 30, 1024, 1025, 5000, 40_000, 170_000, 400_000):
        sketch.update(map(spell, range(max(added - 100, 0), count)))
        estimate, error = sketch.estimate()
        assert abs(estimate - count) <= error <= 0.02 * count
        assert (error == 0) == (count <= 1024)
        added = count


@pytest.mark.parametrize("count", [700, 2600, 8000])
def test_distinct_counts_have_the_stated_deviation_and_no_bias(count):
    deviation = 1.04 / math.sqrt(1024)
    misses = [
        filled(HyperLogLog(10), names(count, trial)).estimate()[0] / count - 1
        for trial in range(100)
    ]
    assert math.sqrt(sum(miss**2 for miss in misses) / 100) < 1.2 * deviation
    assert abs(sum(misses) / 100) < 0.35 * deviation


@pytest.mark.parametrize("sizes", [(10, 20), (900, 900), (20, 9000), (9000, 20)])
def test_merging_equals_adding_both(sizes):
    first, second = names(sizes[0]), names(sizes[1], start=sizes[0] // 2)
    counter, sample = filled(HyperLogLog(), first), filled(MinHash(), first)
    counter.merge(filled(HyperLogLog(), second))
    counter.merge(counter)
    sample.merge(filled(MinHash(), second))
    sample.merge(sample)
    assert counter.estimate() == filled(HyperLogLog(), first + second).estimate()
    other = filled(MinHash(), names(5000, start=3))
    assert sample.similarity(other) == filled(MinHash(), first + second).similarity(other)


@pytest.mark.parametrize("order", [list, sorted, lambda values: sorted(values, reverse=True)])
def test_count_min_holds_its_bounds_in_any_order(order):
    values = order(zipf(1, 100_000))
    truth, sketch = Counter(values), filled(CountMin(error=0.001, heavy_hitters=200), values)
    overs = [sketch.count(value) - count for value, count in truth.items()]
    assert min(overs) >= 0 < max(overs)
    assert sum(over > 0.001 * len(values) for over in overs) <= 0.01 * len(overs)
    top = sketch.top(1000)
    assert len(top) == 200
    assert top == sorted(top, key=lambda row: (-row[1], row[0]))
    for value, count, error in top:
        assert count - error <= truth[value] <= count
        assert error <= len(values) / 200
    heavy = {value for value, count in truth.items() if count > len(values) / 200}
    assert heavy and heavy <= {value for value, _, _ in top}


def test_count_min_is_exact_while_every_value_is_tracked():
    assert filled(CountMin(), ["b", 7, "é", b"7", "7", "b", 0.5]).top() == [
        ("7", 3, 0),
        ("b", 2, 0),
        ("0.5", 1, 0),
        ("é", 1, 0),
    ]


@pytest.mark.parametrize("shared", [0, 20, 2000, 10_000, 19_990, 20_000])
def test_similarity_is_within_its_error(shared):
    for trial in range(4):
        one = filled(MinHash(), names(20_000, trial))
        other = filled(MinHash(), names(20_000, trial, start=20_000 - shared))
        share, error = one.similarity(other)
        assert abs(share - shared / (40_000 - shared)) <= error <= 0.032


def test_similarity_of_small_sets_is_exact():
    one, other = filled(MinHash(), range(3000)), filled(MinHash(), range(2000, 6096))
    assert one.similarity(other) == (1000 / 6096, 0)
    assert one.similarity(MinHash()) == MinHash().similarity(MinHash()) == (0, 0)


@pytest.mark.parametrize("kind", [BloomFilter, CountingBloomFilter, StableBloomFilter])
@pytest.mark.parametrize(("capacity", "error"), [(1, 0.01), (50, 0.01), (9000, 0.3), (9000, 0.004)])
def test_a_full_filter_keeps_its_members_and_its_error(kind, capacity, error):
    members = filled(kind(capacity, error), names(capacity))
    assert all(name in members for name in names(capacity))
    share = false_share(members)
    assert share <= error
    assert capacity < 100 or share > error / 3  # It wastes no great amount of memory either.


def test_a_scalable_filter_keeps_its_error_as_it_grows():
    members = filled(ScalableBloomFilter(10, 0.01), names(50_000))
    assert all(members.seen(names(50_000)))
    assert 0 < false_share(members) <= 0.01


def test_removal_loses_no_other_member():
    members = filled(CountingBloomFilter(4000, 0.01), names(4000) + ["often"] * 300)
    members.remove(names(2000) + ["often"] * 300)
    assert all(name in members for name in names(2000, start=2000))
    assert sum(name in members for name in names(2000)) <= 20


@pytest.mark.parametrize("window", [1, 33, 1000])
def test_a_stable_filter_holds_its_window_and_forgets_the_rest(window):
    values = random.Random(window).choices(range(3 * window + 5), k=60_000)
    last, old = {}, []
    for place, is_seen in enumerate(StableBloomFilter(window, 0.01).seen(values)):
        age = place - last.get(values[place], -math.inf)
        last[values[place]] = place
        assert is_seen or age > window
        if age > window * 17 / 16 + 2:
            old.append(is_seen)
    assert sum(old) <= 0.01 * len(old) and len(old) > 20_000


def test_an_inverse_filter_never_invents_and_seldom_forgets():
    assert not any(InverseBloomFilter(7).seen(["", *names(20_000)]))
    recent = filled(InverseBloomFilter(50_000), names(5000))
    assert 0 < sum(name not in recent for name in names(1000)) <= 1000 * 5000 / 50_000


def test_the_documented_example_drops_repeats_and_nothing_new():
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    scope = {}
    exec(re.findall(r"```python\n(.*?)```", page, re.S)[-1], scope)
    lines = [name.encode() for name in names(30_000)]
    kept = list(scope["without_repeats"]([lines[:20_000], lines[19_000:]]))
    assert list(dict.fromkeys(kept)) == lines
    assert len(kept) - len(lines) < 10


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: HyperLogLog(64),
        lambda: HyperLogLog().merge(HyperLogLog(12)),
        lambda: MinHash(-1),
        lambda: MinHash().merge(MinHash(64)),
        lambda: CountMin(error=0),
        lambda: CountMin(heavy_hitters=0),
        lambda: CountMin().top(-1),
        lambda: BloomFilter(0),
        lambda: BloomFilter(10, math.nan),
        lambda: ScalableBloomFilter(error=1),
        lambda: StableBloomFilter(2**63 - 1),
        lambda: InverseBloomFilter(-5),
    ],
)
def test_a_bad_parameter_is_a_value_error(mistake):
    with pytest.raises(ValueError):
        mistake()


@pytest.mark.parametrize("values", ["UAL12", b"UAL12", [None], [["a"]], [{"a": 1}]])
def test_what_is_no_batch_of_values_is_a_type_error(values):
    with pytest.raises(TypeError, match=r"batch of values|must be str"):
        HyperLogLog().update(values)


def test_the_module_loads_none_of_the_server():
    code = "import sys, streamapi.sketches; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert sketches.__name__ in loaded
    assert not {"cherrypy", "pydantic", "streamapi.engine"} & set(loaded)
