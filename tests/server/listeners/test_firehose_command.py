import itertools
import json

import pytest

from streamapi.errors import StreamError
from streamapi.server.listeners.firehose import messages
from streamapi.server.listeners.firehose.command import compression_in, parse_command

LOGIN = "username u password p"


def test_every_word_and_way_of_quoting():
    command = parse_command(
        b'range 5 9 user u password {a "b} version 36.0 useragent "my app" strict_unblocking 1 '
        b'events {position  arrival} airport_filter "k??? P*" airline_filter ual filter "DAL" '
        b'idents "n1 ual*" latlong "3 4 1 2" latlon {-1 -2 1e1 2} keepalive 15 '
        b"ratelimit_secs_between 30 compression gzip  \r\n"
    )
    assert (command.times, command.password) == ([5, 9], 'a "b')
    assert command.selectors == {
        "events": ["position", "arrival"],
        "airport_filter": ["K???", "P*"],
        "filter": ["UAL", "DAL"],
        "idents": ["N1", "UAL*"],
    }
    assert command.boxes == [(1, 2, 3, 4), (-1, -2, 10, 2)]
    assert (command.keepalive, command.seconds_between, command.compression) == (15, 30, "gzip")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "needs live, pitr"),
        (LOGIN, "needs live, pitr"),
        ("live password p", "needs username"),
        ("live username u", "needs username"),
        ("live username u password", "password lacks a value"),
        (f"live pitr 1 {LOGIN}", "only one of"),
        (f"pitr now {LOGIN}", "whole epoch seconds"),
        (f"range 2 1 {LOGIN}", "ends before"),
        (f"live {LOGIN} ident A", "unknown word 'ident'; did you mean 'idents'"),
        (f"live {LOGIN} password q", "given twice"),
        (f'live {LOGIN} idents "A B', "not closed"),
        (f'live {LOGIN} idents ""', "idents is empty"),
        (f"live {LOGIN} filter U*", "three characters"),
        (f'live {LOGIN} latlong "1 2 3"', "four numbers"),
        (f'live {LOGIN} latlong "1 2 3 nan"', "four numbers"),
        (f"live {LOGIN} keepalive 14", "at least 15"),
        (f"live {LOGIN} ratelimit_secs_between -1", "at least 0"),
        (f"live {LOGIN} strict_unblocking 2", "0 or 1"),
        (f"live {LOGIN} compression zstd", "gzip, compress or deflate"),
        pytest.param(f'live {LOGIN} idents "{"A* " * 2001}"', "at most 2000", id="globs"),
        (f"live {LOGIN} useragent \xff", "not UTF-8"),
    ],
)
def test_a_bad_command_gets_its_cause(line, cause):
    with pytest.raises(StreamError, match=cause):
        parse_command(line.encode("latin-1") + b"\n")


def test_compression_is_found_in_a_command_that_does_not_parse():
    assert compression_in(b'live idents "A compression {deflate} nonsense') == "deflate"
    assert compression_in(b"live compression zstd") is None


def test_keepalives_never_stand_still_nor_pass_the_last_record(monkeypatch):
    now = 0
    monkeypatch.setattr(messages.time, "monotonic", lambda: now)
    line, times = messages.Encoder(None, keepalive=15), []
    for _ in range(200):
        now += 14
        assert not line.keepalive(5000)
        now += 1
        (sent,) = line.pack(line.keepalive(5000))
        times.append(int(json.loads(bytes(sent))["pitr"]))
    assert times[:60] == list(range(4940, 5000))
    assert max(times) <= 5000
    assert all(one != other for one, other in itertools.pairwise(times))


@pytest.mark.parametrize(
    ("idents", "is_costly"),
    [
        ("UAL* DAL*", False),
        ("UAL1 " * 5000, False),
        ("A* " * 101, True),
        (f"*[{'Q' * 5000}]", True),
    ],
    ids=["few globs", "many names", "many globs", "long glob"],
)
def test_costly_selectors_keep_a_follower_off_the_shared_thread(idents, is_costly):
    assert (
        parse_command(f'live user u password p idents "{idents}"'.encode()).is_costly is is_costly
    )
