"""`delay` on every transport, and how each client resumes `last`."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from random import Random

import pytest

import streamapi
from tests.server.site import FEED, STREAM, Follower, append, flights
from tests.support import grpc_client, sockets
from tests.support.needs import needs_program
from tests.support.proxy import CuttingProxy
from tests.support.server import COMMAND, user


def numbers(records):
    return [int(record["n"]) for record in records]


def flight(number, moment):
    return {"_c": f"{moment:.3f}", "id": "F", "type": "position", "n": number}


@needs_program("openssl")
def test_every_transport_waits_until_a_record_is_due(serve, tmp_path):
    began = time.time()
    append(path := tmp_path / "f.tsv", [flight(0, began - 5000), flight(1, began - 4000)])
    context = sockets.make_certificate(tmp_path)
    listeners = sockets.WEBSOCKET + grpc_client.GRPC + sockets.firehose_settings("f")
    server = serve(listeners + FEED + user("trial", 'grants.f = { delay = "15m" }'))
    query = {"key": "trial", "latest": "true"}

    def arrivals(lines):
        return ((int(line["n"]), time.time()) for line in lines if "n" in line)

    with ExitStack() as stack, ThreadPoolExecutor(5) as pool:
        enter = stack.enter_context
        websocket = enter(sockets.websocket(server, "f", follow="true", **query))
        call = enter(grpc_client.calling(server, "f", follow="true", **query))
        login = "username u password trial"
        firehose = enter(sockets.Firehose(server, context, f"pitr {began - 4500:.0f} {login}"))
        http = Follower(server, **query)
        streams = [sockets.lines_of(websocket), grpc_client.lines_of(call), firehose]
        streams = [*map(arrivals, streams), arrivals(iter(lambda: http.records(1)[0], None))]
        assert [next(stream)[0] for stream in streams] == [1] * 4
        due = round(time.time() + 0.5, 3)
        append(path, [flight(2, due - 900), flight(3, due)])
        for number, moment in pool.map(next, streams):
            assert number == 2 and moment >= due
        http.response.close()

    assert numbers(server.records("f", key="trial", last=1)) == [2]
    page = server.request("/v1/datasets/f/records", key="trial").json()
    assert (numbers(page["records"]), page["next"]) == ([0, 1, 2], None)
    assert server.request("/v1/datasets/f/summary", key="trial").json()["count"] == 3
    assert server.request("/v1/datasets/f", key="trial").json()["delay"] == 900


def by_client(url, _):
    return streamapi.Client(url).stream("f", last=3)


def by_get(url, folder):
    output = folder / "out.ndjson"
    subprocess.run([*COMMAND, "get", f"{url}{STREAM}?last=3", "-o", output], check=True)
    return map(json.loads, output.read_text().splitlines())


@pytest.mark.parametrize("read", [by_client, by_get])
def test_a_client_of_last_loses_nothing_that_came_while_it_was_cut_off(serve, tmp_path, read):
    pad = Random(0).randbytes  # so that the reply is still cut once compressed
    append(path := tmp_path / "f.tsv", [each | {"pad": pad(2000).hex()} for each in flights(100)])

    def budgets():
        yield 3000
        append(path, flights(50, 100))

    with CuttingProxy(serve(FEED).url, budgets()) as proxy:
        assert numbers(read(proxy.url, tmp_path)) == [*range(97, 150)]


def test_an_event_id_overrides_last(serve, tmp_path):
    append(path := tmp_path / "f.tsv", flights(100))
    server = serve(FEED)

    def ask(**headers):
        return server.request(STREAM, format="sse", last=3, headers=headers).data.decode()

    first_id = re.findall(r"^id: (.*)", ask(), re.M)[0]
    append(path, flights(50, 100))
    resumed = re.findall(r'"n":"(\d+)"', ask(**{"Last-Event-ID": first_id}))
    assert [*map(int, resumed)] == [*range(97, 150)]
