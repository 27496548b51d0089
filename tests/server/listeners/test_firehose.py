"""The Firehose listener, through a client of the tests' own."""

import asyncio
import contextlib
import json
import random
import socket
import sys
import time
from fnmatch import fnmatchcase

import pytest

from tests.server.site import append, audit, metric, read_to_end, write_large_feed
from tests.support.needs import needs_program
from tests.support.server import user, wait_until
from tests.support.sockets import Firehose, firehose_settings, make_certificate

pytestmark = needs_program("openssl")
START = 1_600_000_000
# The server, but allowing keepalives so often that a test can wait for them.
IMPATIENT = """
from streamapi.cli import main
from streamapi.server.listeners.firehose import command
command._LEAST_KEEPALIVE = 1
main()
"""


def make_flights():
    """Some blocks' worth, with times up to 30 seconds out of order."""
    rng = random.Random(7)
    idents = ["UAL1", "UAL22", "DAL3", "N123AB", 'X"1', "SWA9"]
    airports = ["KJFK", "KLAX", "PHNL", "EGLL"]
    records = []
    for n in range(3000):
        flight = rng.randrange(40)
        record = {
            "_c": str(START + n // 3 - rng.randrange(30) + rng.choice([0, 0.5])),
            "type": rng.choices(["position", "arrival", "departure"], [20, 1, 1])[0],
            "id": f"F{flight}",
            "ident": idents[flight % 6],
            "orig": airports[flight % 4],
            "dest": airports[flight // 10],
            "n": str(n),
            "pad": "x" * 800,
        }
        if record["type"] == "position":
            record |= {"lat": str(rng.randrange(-20, 20)), "lon": str(rng.randrange(-20, 20))}
        records.append(record)
    return records


FLIGHTS = make_flights()
ODD = [
    {"_c": str(START + 5000), "id": "odd", "pitr": "forged", "route": "[1, 2]", "note": 'é"\\'},
    {"id": "odd", "type": "error"},
    {"_c": str(START + 5001), "id": "odd", "type": "position", "pad": "x" * 70_000},
]


def time_of(record):
    return float(record["_c"])


def as_message(record):
    return {"pitr": str(int(time_of(record)))} | record


class Site:
    def __init__(self, serve):
        self.feed = serve.folder / "f.tsv"
        append(self.feed, FLIGHTS + ODD)
        self.context = make_certificate(serve.folder)
        self.server = serve(
            "[server.limits]\nrequest_seconds = 1\nquery_bytes = 100000\n"
            + firehose_settings("f")
            + '[datasets.f]\nkind = "feed"\npath = "f.tsv"\nlive = true\ntime = "_c"\nkey = "id"\n'
            + 'types = { lat = "number", n = "integer", route = "json" }\n'
            + user("all", "metrics = true\ngrants.f = {}")
            + user("thinned", "grants.f.every = 100")
            + user("blind", 'grants.f.hide = ["_c", "ident", "lon", "dest", "type"]')
            + user("keyless", 'grants.f.hide = ["id"]')
            + user("nothing")
        )

    def connect(self, command, key="all", **options):
        return Firehose(self.server, self.context, f"{command} user u password {key}", **options)

    def read(self, command, key="all"):
        with self.connect(command, key) as client:
            return list(client)

    def select(self, selectors, key="all"):
        return self.read(f"range 0 {START + 2000} {selectors}", key)

    @contextlib.contextmanager
    def live(self, command="", key="all"):
        """Once the server has fixed where it starts."""

        def count():
            return metric(self.server, "streamapi_open_streams", key="all")

        wait_until(lambda: count() == 0)
        audited = len(audit(self.server))
        with self.connect(f"live {command}", key) as client:
            # For a user who sees times, a look at the feed's end comes first.
            wait_until(lambda: (key == "blind" or len(audit(self.server)) > audited) and count())
            yield client

    def add(self, offset, **fields):
        record = {"_c": str(START + offset), "type": "position", "id": "new"} | fields
        append(self.feed, [record])
        return as_message(record)


@pytest.fixture(scope="module")
def site(serve_for_module):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tests.support.server.COMMAND", [sys.executable, "-c", IMPATIENT])
        return Site(serve_for_module)


@pytest.mark.parametrize("compression", ["", "gzip", "compress", "deflate"])
def test_a_range_is_inclusive_and_its_values_are_strings(site, compression):
    option = compression and f"compression {compression}"
    with site.connect(f"range {START + 100} {START + 700} {option}", end="  \r\n") as client:
        got = list(client)
    assert got == [as_message(r) for r in FLIGHTS if START + 100 <= time_of(r) < START + 701]
    assert not compression or client.zlib.eof


def matching(field, *patterns):
    return lambda record: any(fnmatchcase(record[field], pattern) for pattern in patterns)


@pytest.mark.parametrize(
    ("selectors", "tests"),
    [
        ('events "arrival departure"', [matching("type", "arrival", "departure")]),
        ('airport_filter "P* EGLL"', [matching(f, "P*", "EGLL") for f in ("orig", "dest")]),
        ('filter "UAL DAL"', [matching("ident", "UAL*", "DAL*")]),
        ("idents {n123ab ual?}", [matching("ident", "N123AB", "UAL?")]),
        ("filter SWA idents DAL3", [matching("ident", "SWA*", "DAL3")]),
        ('idents {X"1 ")or(has(id) \\}', [matching("ident", 'X"1')]),
    ],
)
def test_selectors(site, selectors, tests):
    expected = [as_message(r) for r in FLIGHTS if any(test(r) for test in tests)]
    assert site.select(selectors) == expected
    assert 0 < len(expected) < len(FLIGHTS)


def boxed(records, *boxes):
    matched = set()
    for record in records:
        lat, lon = float(record.get("lat", "nan")), float(record.get("lon", "nan"))
        if any(s <= lat <= n and w <= lon <= e for s, w, n, e in boxes):
            matched.add(record["id"])
        if record["id"] in matched:
            yield record
        if record["type"] == "arrival":
            matched.discard(record["id"])


def test_a_box_holds_a_flight_until_its_arrival_even_if_that_is_not_sent(site):
    inside = list(boxed(FLIGHTS, (0, 1, 3, 4), (-9, -9, -8, -8)))
    boxes = 'latlong "3 4 0 1" latlon "-9 -9 -8 -8"'
    assert site.select(boxes) == list(map(as_message, inside))
    wanted = [
        r for r in FLIGHTS if r["type"] == "position" and (r["ident"] == "DAL3" or r in inside)
    ]
    assert site.select(f"{boxes} idents DAL3 events position") == list(map(as_message, wanted))
    assert 100 < len(inside) < len(wanted) < len(FLIGHTS) / 2


def test_a_box_cannot_probe_what_a_grant_thins_away(site):
    granted = site.select("", "thinned")
    assert site.select('latlong "0 0 9 9"', "thinned") == list(boxed(granted, (0, 0, 9, 9)))
    assert len(granted) < len(FLIGHTS) / 4


def test_the_rate_limit_spaces_each_flights_positions(site):
    last, expected = {}, []
    for record in FLIGHTS:
        if record["type"] == "position":
            if time_of(record) - last.get(record["id"], 0) < 20:
                continue
            last[record["id"]] = time_of(record)
        expected.append(as_message(record))
    assert site.select("ratelimit_secs_between 20") == expected
    (line,) = wait_until(
        lambda: [a for a in audit(site.server) if "ratelimit_secs_between" in str(a["query"])]
    )
    assert (line["user"], line["records"], line["ended"]) == ("all", len(expected), "complete")


@pytest.mark.parametrize("offset", [-100, 0, 333, 850])
def test_pitr_starts_at_the_first_line_that_reaches_it_and_keeps_late_ones(site, offset):
    first = next(n for n, r in enumerate(FLIGHTS) if time_of(r) >= START + offset)
    with site.connect(f"pitr {START + offset}") as client:
        assert client.take(len(FLIGHTS) - first) == list(map(as_message, FLIGHTS[first:]))


def test_records_that_would_break_a_client_are_mended_or_reported(site):
    with site.connect(f"pitr {START + 5000}") as client:
        untyped, timeless = client.take(2)
        warning = next(message for message in client if message["type"] == "warning")
    assert untyped == ODD[0] | {"pitr": ODD[0]["_c"], "route": [1, 2], "type": "unknown"}
    assert timeless == {"pitr": ODD[0]["_c"], "id": "odd", "type": "_error"}
    assert warning["code"] == "too_large"


def test_live_starts_now_and_flushes_each_message(site):
    with site.live("compression deflate") as client:
        for offset in (6000, 5990):
            sent = site.add(offset)
            assert client.take(1) == [sent]


def test_a_range_that_ends_in_the_future_waits_for_its_records(serve, tmp_path):
    now = int(time.time())
    append(tmp_path / "f.tsv", [{"t": now, "type": "old"}])
    context = make_certificate(tmp_path)
    dataset = '[datasets.f]\nkind = "feed"\npath = "f.tsv"\nlive = true\ntime = "t"\n'
    server = serve(firehose_settings("f") + dataset + "max_lateness = 0\n")
    end = int(time.time()) + 2
    with Firehose(server, context, f"range {now} {end} user u password p") as client:
        assert client.take(1)[0]["type"] == "old"
        append(tmp_path / "f.tsv", [{"t": end + 1, "type": "past"}, {"t": end, "type": "new"}])
        assert [message["type"] for message in client] == ["new"]


def test_resuming_from_a_keepalive_loses_nothing(site):
    site.add(7000)
    with site.live("keepalive 1 compression gzip") as client:
        first, keepalive = client.take(2)
    assert keepalive["type"] == "keepalive"
    assert START + 6900 < int(first["pitr"]) < int(keepalive["pitr"]) <= START + 7000
    assert abs(int(keepalive["serverTime"]) - time.time()) < 60
    late = site.add(6800, id="late")
    with site.connect(f"pitr {keepalive['pitr']}") as client:
        assert client.take(2)[1] == late


@pytest.mark.parametrize(
    ("key", "command"),
    [
        *(("blind", mode) for mode in ("pitr 0", "range 0 9")),
        ("blind", "live idents A"),
        ("blind", "live filter UAL"),
        ("blind", "live airport_filter KJFK"),
        ("blind", "live events position"),
        ("blind", 'live latlong "0 0 1 1"'),
        ("blind", "live ratelimit_secs_between 5"),
        ("keyless", 'live latlong "0 0 1 1"'),
        ("keyless", "live ratelimit_secs_between 5"),
    ],
)
def test_a_rule_on_a_hidden_field_is_refused(site, key, command):
    assert [message["code"] for message in site.read(command, key)] == ["forbidden"]


def test_pitr_does_not_reveal_a_hidden_time(site):
    with site.live(key="blind") as client:
        site.add(5500, ident="hidden")
        (message,) = client.take(1)
    assert abs(int(message.pop("pitr")) - time.time()) < 60
    assert message == {"id": "new", "type": "unknown"}


@pytest.mark.parametrize(
    ("command", "key", "code"),
    [
        ("live", "wr0ng", "unauthorized"),
        ("live compression gzip", "wr0ng", "unauthorized"),
        ("live", "nothing", "not_found"),
        ("live nonsense compression deflate", "wr0ng", "bad_query"),
        pytest.param(f"live compression compress {'x' * 200_000}", "all", "too_large", id="long"),
    ],
)
def test_an_error_is_compressed_as_asked_and_then_the_connection_closes(site, command, key, code):
    (error,) = site.read(command, key)
    assert (error["type"], error["code"]) == ("error", code) and error["error_msg"]
    assert "wr0ng" not in site.server.log.read_text()


def test_silent_and_dripping_clients_are_cut_off_and_delay_nobody(site):
    silent = socket.create_connection(("127.0.0.1", site.server.ports["firehose"]), timeout=30)
    with Firehose(site.server, site.context, "live", end="") as dripping:
        assert site.select("events arrival")
        for _ in range(7):
            dripping.socket.sendall(b" ")
            time.sleep(0.2)
        dripping.socket.sendall(b"user u password all\n")
        assert dripping.take(1)[0]["code"] == "bad_request"
    assert read_to_end(silent) == b""


def test_a_reader_that_is_cut_off_gets_no_cut_line(serve, tmp_path):
    write_large_feed(tmp_path / "f.tsv")
    context = make_certificate(tmp_path)
    dataset = '[datasets.f]\nkind = "feed"\npath = "f.tsv"\ntime = "n"\n'
    server = serve("[server.limits]\nstalled_seconds = 0.2\n" + firehose_settings("f") + dataset)
    with Firehose(server, context, "range 0 99999 user u password p") as client:
        wait_until(lambda: audit(server))
        numbers = [int(message["n"]) for message in client]
    assert numbers == list(range(len(numbers))) and 0 < len(numbers) < 15_000


@pytest.mark.parametrize("cause", ["stalled", "killed"])
def test_a_range_that_is_cut_does_not_look_complete(serve, tmp_path, cause):
    write_large_feed(tmp_path / "f.tsv")
    context = make_certificate(tmp_path)
    dataset = '[datasets.f]\nkind = "feed"\npath = "f.tsv"\ntime = "n"\n'
    limits = "[server.limits]\nstalled_seconds = 0.2\n" if cause == "stalled" else ""
    server = serve(limits + firehose_settings("f") + dataset)
    lines = []

    # Python's blocking sockets take a reset under TLS for a close, and asyncio does not.
    async def read():
        port = server.ports["firehose"]
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=context)
        writer.write(b"range 0 99999 user u password p\n")
        lines.append(await reader.readline())
        server.kill() if cause == "killed" else wait_until(lambda: audit(server))
        while line := await reader.readline():
            lines.append(line)

    with pytest.raises(ConnectionResetError):
        asyncio.run(read())
    assert [int(json.loads(line)["n"]) for line in lines] == list(range(len(lines)))


def test_compressors_count_towards_buffer_bytes(serve, tmp_path):
    append(tmp_path / "f.tsv", FLIGHTS[:1])
    context = make_certificate(tmp_path)
    server = serve(
        f"[server.limits]\nbuffer_bytes = {1 << 20}\n"
        + firehose_settings("f")
        + '[datasets.f]\nkind = "feed"\npath = "f.tsv"\nlive = true\ntime = "_c"\n'
    )
    command = "pitr 0 user u password k compression gzip"
    with contextlib.ExitStack() as stack:
        clients, firsts = [], []
        for _ in range(4):  # Three compressors fit.
            clients.append(stack.enter_context(Firehose(server, context, command)))
            firsts += clients[-1].take(1)
        append(tmp_path / "f.tsv", FLIGHTS[1:2])
        lasts = [next(iter(client), first) for client, first in zip(clients, firsts, strict=True)]
    assert lasts.count(as_message(FLIGHTS[1])) == 3
    assert [last["code"] for last in lasts if "code" in last] == ["server_stream_limit"]
    wait_until(lambda: metric(server, "streamapi_open_streams") == 0)
