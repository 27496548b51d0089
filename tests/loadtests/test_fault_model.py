"""The fault run's model accepts what a correct server may do, and names what it may not."""

import math
import random

import pytest

from loadtests.faults.cast import PUBLIC, UNITED
from loadtests.faults.feed import SCHEMES, Feed
from loadtests.faults.history import Completion, History, Reading, Write
from loadtests.faults.model import inspect, judge
from loadtests.faults.terms import Terms, make_beacon

# Each letter is a record. `bc` and `d` race, and `fg` was never acknowledged.
WRITES = [("a", 0, 1), ("bc", 2, 5), ("d", 3, 4), ("e", 6, 7), ("fg", 8, math.inf), ("h", 10, 11)]
TIMES = {"a": 100, "b": 101, "c": 101, "d": 102, "e": 101, "f": 103, "g": 103, "h": 104}


def reading(names, reader="reader", terms=None, **members):
    members = {"asked": 20, "answered": 21, "arrivals": [22] * len(names)} | members
    return Reading(reader, terms or Terms(), names=list(names), **members)


def kinds(*readings, order="abcdeh", removed="", removed_at=15, glued="", warnings=()):
    witness = reading(order, "witness", asked=0, answered=0, warnings=list(warnings))
    history = History(
        records={name: make_beacon(name) | {"_c": str(time)} for name, time in TIMES.items()},
        writes=[Write(list(names), *moments, names == glued) for names, *moments in WRITES],
        removals=dict.fromkeys(removed, removed_at),
        readings=[witness, *readings],
    )
    return {violation.kind for violation in judge(history, witness)}


@pytest.mark.parametrize("order", ["abcdeh", "adbceh", "abcdefgh", "abcdehfg"])
def test_racing_and_unacknowledged_batches_may_fall_either_way(order):
    assert kinds(reading(order), order=order) == set()


@pytest.mark.parametrize(
    ("order", "kind"),
    [
        ("abceh", "lost"),
        ("abcde", "lost"),
        ("abcdefh", "torn batch"),
        ("abdceh", "torn batch"),
        ("acbdeh", "torn batch"),
        ("abcbcdeh", "repeat"),
        ("abcedh", "order"),
        ("abcdfgeh", "order"),
    ],
)
def test_an_order_that_the_writes_do_not_allow(order, kind):
    assert kinds(order=order) == {kind}


def test_a_line_glued_to_a_torn_one_may_be_skipped_but_only_with_a_warning():
    assert kinds(order="abcdh", glued="e", warnings=["torn_line"]) == set()
    assert kinds(order="abcdh", glued="e") == {"lost"}
    assert kinds(order="abcdh", warnings=["torn_line"]) == {"lost"}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("abc", set()),
        ("abd", {"lost"}),
        ("bcd", {"lost"}),
        ("abcc", {"repeat"}),
        ("adbc", {"order"}),
        ("abcdefg", {"disagreement"}),
    ],
)
def test_a_reader_gets_an_unbroken_run_of_the_order(names, expected):
    assert kinds(reading(names)) == expected


def test_complete_means_all_that_was_acknowledged_before_the_request():
    assert kinds(reading("abcdeh", completions=[Completion(6.5, 4), Completion(12, 6)])) == set()
    assert kinds(reading("abcdeh", completions=[Completion(7.5, 4)])) == {"false complete"}
    assert kinds(reading("", completions=[Completion(20, 0)])) == {"false complete"}


def test_retention_excuses_only_what_was_gone_before_the_stream_began():
    assert kinds(reading("deh"), removed="abc") == set()
    assert kinds(reading("eh"), removed="abc") == {"lost"}
    assert kinds(reading("deh"), removed="abc", removed_at=30) == {"lost"}
    assert kinds(reading("adeh"), removed="abc") == {"lost"}


def test_a_reported_loss_must_be_a_real_one():
    assert kinds(reading("ab", told_of_loss=40), removed="abc", removed_at=30) == set()
    assert kinds(reading("ab", told_of_loss=25), removed="abc", removed_at=30) == {"false alarm"}
    assert kinds(reading("abcd", told_of_loss=40), removed="abc", removed_at=30) == {"false alarm"}


@pytest.mark.parametrize(
    ("names", "expected"), [("eh", set()), ("bcde", set()), ("h", {"lost"}), ("abc", {"repeat"})]
)
def test_now_lies_between_the_request_and_its_answer(names, expected):
    assert kinds(reading(names, start="now", asked=3.5, answered=5.5)) == expected


@pytest.mark.parametrize(("names", "expected"), [("deh", set()), ("dh", {"lost"}), ("h", {"lost"})])
def test_pitr_owes_the_late_records_too(names, expected):
    assert kinds(reading(names, start=102)) == expected


def test_every_lets_a_second_record_through_only_once_the_first_is_gone():
    thinned = Terms({"every": 1})
    assert kinds(reading("abdh", terms=thinned)) == set()
    assert kinds(reading("abcdh", terms=thinned)) == {"leak"}
    assert kinds(reading("cdh", terms=thinned), removed="ab") == set()


@pytest.mark.parametrize(
    ("terms", "written", "received", "expected"),
    [
        (PUBLIC, {"reg": "N1"}, {}, []),
        (PUBLIC, {"reg": "N1"}, {"reg": "N1"}, ["leak"]),
        (PUBLIC, {"pedigree": "public+acars"}, {"pedigree": "public"}, ["leak"]),
        (PUBLIC, {"views": "public public+aireon"}, {}, []),
        (UNITED, {"views": "public public+aireon"}, {}, ["leak"]),
        (UNITED, {"ident": "GOV1"}, {"ident": "GOV1"}, ["leak"]),
        (PUBLIC, {}, {"alt": "300"}, ["garbled"]),
        (PUBLIC, {}, {"n": "never written"}, ["garbled"]),
    ],
)
def test_a_record_is_what_its_terms_show_of_what_was_written(terms, written, received, expected):
    history = History(records={"a": (beacon := make_beacon("a")) | written})
    inspect(history, reading("", terms=terms), beacon | received)
    assert [violation.kind for violation in history.violations] == expected


def test_a_byte_taken_from_the_outside_writer_is_noticed_also_in_an_archive(tmp_path):
    history = History()
    feed = Feed(tmp_path / "feed", SCHEMES["logrotate"], history, random.Random(0))
    feed.append(3)
    feed.verify()
    assert history.violations == []
    feed.newest.write_bytes(feed.newest.read_bytes()[:-1])
    feed.rotate()
    assert feed.compress()
    feed.verify()
    assert [violation.kind for violation in history.violations] == ["bytes removed"]


@pytest.mark.parametrize(
    ("names", "asked", "expected"),
    [("h", 20, set()), ("eh", 20, {"stale"}), ("eh", 9, set()), ("dh", 9, {"stale"})],
)
def test_latest_leaves_out_what_was_replaced_before_the_request(names, asked, expected):
    assert kinds(reading(names, terms=Terms(query={"latest": True}), asked=asked)) == expected


def test_latest_must_end_with_each_keys_last():
    terms = Terms(query={"latest": True})
    cut_short = reading("", terms=terms, completions=[Completion(20, 0)])
    assert kinds(cut_short) == {"false complete"}


@pytest.mark.parametrize(
    ("names", "expected"), [("eh", set()), ("deh", {"repeat"}), ("h", {"lost"})]
)
def test_last_gives_just_so_many(names, expected):
    assert kinds(reading(names, terms=Terms(query={"last": 2}), start="last")) == expected


def test_a_delayed_reader_is_owed_only_what_is_due_and_gets_nothing_sooner():
    for delay, expected in (("12s", set()), ("5s", {"false complete"})):
        late = reading("abcde", terms=Terms({"delay": delay}), completions=[Completion(20, 5)])
        assert kinds(late) == expected
    history = History(records={"a": make_beacon("a")})
    assert not inspect(history, late, history.records["a"])
    assert [violation.kind for violation in history.violations] == ["early"]
