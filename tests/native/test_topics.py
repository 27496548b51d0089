import random

import pytest

from streamapi._native import TopicMatcher

MIB = 1 << 20


def words_match(pattern, topic):
    if not pattern:
        return not topic
    if pattern[0] in ("#", "**"):
        return any(words_match(pattern[1:], topic[taken:]) for taken in range(len(topic) + 1))
    return bool(topic) and pattern[0] in ("*", topic[0]) and words_match(pattern[1:], topic[1:])


def matcher_of(*patterns):
    matcher = TopicMatcher()
    for subscriber, pattern in enumerate(patterns):
        matcher.subscribe(pattern, subscriber)
    return matcher


@pytest.mark.parametrize(
    ("pattern", "topic", "matches"),
    [
        ("position.*.KJFK", "position.KSFO.KJFK", True),
        ("position.*", "position", False),
        ("position.*", "position.KSFO.KJFK", False),
        ("position.#", "position", True),
        ("**.KJFK", "position.KSFO.KJFK", True),
        ("a.#.b", "a.b", True),
        ("#.*.#", "a", True),
        ("#.*.#.*", "a", False),
        ("pos*", "position", False),
        ("position", "Position", False),
        ("a.b", "a.*", False),
        ("a.b", "#", False),
        ("a.*", "a.#", True),
        ("a.*", "a.", True),
        ("a", "a\0", False),
        ("Zürich.*", "Zürich.東京", True),
        (b"\xff.*", b"\xff.\xfe", True),
    ],
)
def test_wildcards(pattern, topic, matches):
    assert matcher_of(pattern).lookup(topic) == ([0] if matches else [])


@pytest.mark.parametrize("seed", range(10))
def test_agrees_with_recursion_while_subscriptions_change(seed):
    rng = random.Random(seed)
    words = ["a", "b", "", "*", "#", "**", "departure"]

    def draw():
        return rng.choices(words, k=rng.randint(1, 5))

    matcher, standing = TopicMatcher(), []
    for _ in range(200):
        if standing and rng.random() < 0.4:
            pattern, subscriber = standing.pop(rng.randrange(len(standing)))
            matcher.unsubscribe(".".join(pattern), subscriber)
        else:
            pattern, subscriber = draw(), rng.choice([0, 2**64 - 1, rng.randrange(40)])
            standing.append((pattern, subscriber))
            matcher.subscribe(".".join(pattern), subscriber)
        topic = draw()
        expected = {subscriber for pattern, subscriber in standing if words_match(pattern, topic)}
        assert sorted(matcher.lookup(".".join(topic))) == sorted(expected)


def test_every_byte_of_a_word_counts_wherever_it_lies():
    words = ["x" * length for length in range(26)]
    words += [word[:at] + "/" + word[at + 1 :] for word in words for at in range(len(word))]
    for template in ("{}", "a.{}", "{}.a", "departure.{}.departure"):
        topics = [template.format(word) for word in words]
        matcher = matcher_of(*topics)
        assert [matcher.lookup(topic) for topic in topics] == [[n] for n in range(len(topics))]


def test_unsubscribe_undoes_one_subscribe():
    matcher = TopicMatcher()
    matcher.subscribe("a.#", 7)
    matcher.subscribe("a.**", 7)
    for pattern, subscriber in [("a", 7), ("a.#.b", 7), ("a.#", 8), ("a.#", 7)]:
        matcher.unsubscribe(pattern, subscriber)
        assert matcher.lookup("a.b") == [7]
    matcher.unsubscribe("a.**", 7)
    assert matcher.lookup("a.b") == []


def test_a_pattern_full_of_hashes_does_not_backtrack():
    matcher = matcher_of("#.a." * 200 + "b")
    assert matcher.lookup("a." * 400 + "c") == []
    assert matcher.lookup("a." * 400 + "b") == [0]


@pytest.mark.parametrize("piece", ["a.", "*.", "#.", "#.*."])
def test_a_huge_pattern_matches_a_huge_topic(piece):
    repeats = MIB // len(piece)
    pattern, topic = piece * repeats + "z", "a." * repeats + "z"
    matcher = matcher_of(pattern, pattern + ".z")
    assert matcher.lookup(topic) == [0]
    matcher.unsubscribe(pattern, 0)
    assert matcher.lookup(topic) == []


@pytest.mark.parametrize(
    ("template", "expected"), [("a.{}", [7]), ("#.{}.#", [7]), ("a.*", list(range(100_000)))]
)
def test_many_subscriptions_come_and_go(template, expected):
    patterns = [template.format(number) for number in range(100_000)]
    matcher = matcher_of(*patterns)
    assert sorted(matcher.lookup("a.7")) == expected
    for subscriber, pattern in enumerate(patterns):
        matcher.unsubscribe(pattern, subscriber)
    assert matcher.lookup("a.7") == []
