"""What needs too many flights, or too odd times, for the listener's own tests."""

import json

from streamapi import _native
from streamapi.config import Grant, make_config
from streamapi.engine.options import StreamOptions
from streamapi.engine.service import Service
from streamapi.query.params import Query
from streamapi.server.listeners.firehose.command import parse_command
from streamapi.server.listeners.firehose.selection import make_feed


def sift(folder, lines, selectors):
    (folder / "f.tsv").write_bytes(b"".join(line.replace(b" ", b"\t") + b"\n" for line in lines))
    settings = {"kind": "feed", "path": "f.tsv", "time": "t", "key": "id"}
    service = Service(make_config({"datasets": {"f": settings}}, folder))
    dataset = service.datasets["f"]
    plan = dataset.plan(Grant(), Query())
    feed = make_feed(plan, parse_command(b"live user u password p " + selectors), shows_time=True)
    options = StreamOptions(lambda: _native.FirehoseSink(feed), stages=[feed])
    *batches, end = service.open(service.owner(), dataset, plan, options)
    messages = b"".join(batch.data for batch in batches).splitlines()
    assert end.records == len(messages)
    return messages


def test_flights_that_never_arrive_are_forgotten_but_not_those_still_seen(tmp_path):
    lines = [b"id gone lat 1 lon 1", b"id seen lat 1 lon 1"]
    for n in range(201_000):
        lines.append(b"id %d lat 1 lon 1" % n if n % 90_000 else b"id seen")
    messages = sift(tmp_path, [*lines, b"id seen", b"id gone"], b'latlong "0 0 2 2"')
    assert len(messages) == len(lines) + 1
    assert json.loads(messages[-1])["id"] == "seen"


def test_a_wrong_time_does_not_silence_a_flight(tmp_path):
    times = [b"100", b"1e300", b"110", b"115", b"soon", b"-1e300"]
    lines = [b"t %b type position id a k\xff v\xff" % time for time in times]
    messages = list(map(json.loads, sift(tmp_path, lines, b"ratelimit_secs_between 10")))
    farthest = str(10**15)
    assert [each["pitr"] for each in messages] == ["100", farthest, "110", "115", f"-{farthest}"]
    assert messages[0]["k\ufffd"] == "v\ufffd"
