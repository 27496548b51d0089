import random

import pytest

from streamapi import PedigreeEvaluator
from tests.reference.routing import is_best_view


@pytest.mark.parametrize(
    ("granted", "best"),
    [
        (["public"], ["public"]),
        (["public", "aireon"], ["aireon+public"]),
        (["public", "aireon", "acars"], ["acars+public"]),
        (["aireon"], []),
        ([], []),
    ],
)
def test_a_grant_gets_its_best_view_alone(granted, best):
    evaluator = PedigreeEvaluator(sources=["public", "aireon", "acars"], granted=granted)
    views = "public aireon+public acars+public"
    assert [view for view in views.split() if evaluator.accepts(view, views=views)] == best


@pytest.mark.parametrize("count", [1, 3, 8, 64])
def test_the_evaluator_agrees_with_the_reference(count):
    rng = random.Random(count)
    sources = [rng.choice(["s", "s", "é", "a-long-source-name-"]) + str(n) for n in range(count)]
    for _ in range(40):
        granted = rng.sample(sources, rng.randint(count // 2, count))
        names = [*granted * 3, *sources, "", "s", sources[0] + "0", sources[0].upper()]
        views = [
            ["+".join(rng.choices(names, k=rng.randint(1, 3))) for _ in range(rng.randint(1, 4))]
            for _ in range(50)
        ]
        pedigrees = [rng.choice([*listed, sources[-1]]) for listed in views]
        pairs = list(zip(pedigrees, map(" ".join, views), strict=True))
        expected = [is_best_view(sources, granted, *pair) for pair in pairs]
        evaluator = PedigreeEvaluator(sources, granted)
        assert [evaluator.accepts(*pair) for pair in pairs] == expected
        assert evaluator.accepts_many(pedigrees, list(map(" ".join, views))) == expected


@pytest.mark.parametrize(
    ("sources", "granted", "cause"),
    [
        ([f"s{n}" for n in range(65)], [], "at most 64"),
        (["a", "a"], [], "'a' is listed twice"),
        (["a+b"], [], "holds a"),
        ([""], [], "empty"),
        (["a"], ["b"], "'b' is not among"),
    ],
)
def test_sources_that_cannot_work_are_refused(sources, granted, cause):
    with pytest.raises(ValueError, match=cause):
        PedigreeEvaluator(sources, granted)
