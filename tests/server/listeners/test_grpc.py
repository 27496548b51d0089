"""What is particular to gRPC. test_parity.py holds it to the same records as HTTP."""

import re
import signal
import socket
import threading
from itertools import chain, islice

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from grpc_reflection.v1alpha import reflection_pb2
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from streamapi.query.params import StreamQuery
from tests.server.site import FEED, append, audit, flights, metric, write_large_feed
from tests.support.encodings import generated
from tests.support.grpc_client import (
    GRPC,
    METHOD,
    calling,
    channel_to,
    lines_of,
    outcome,
    request_for,
)
from tests.support.needs import needs_program
from tests.support.server import user, wait_until
from tests.support.sockets import TLS, make_certificate

# Without it, a client that reads nothing still takes in many megabytes.
SMALL_WINDOW = [("grpc.http2.bdp_probe", 0)]
OTHER_FEEDS = "".join(
    f'[datasets.{name}]\nkind = "feed"\npath = "{name}.tsv"\n' for name in ("big", "wide", "odd")
)
GRANTS = "grants = { f = { hide = ['type'] }, big = {}, wide = {}, odd = {} }\nmetrics = true\n"
LIMITS = "[server.limits]\nquery_bytes = 50000\nrequest_seconds = 1\n"
AS_ANN = [("authorization", "Bearer ann")]


@pytest.fixture(scope="module")
def server(serve_for_module):
    folder = serve_for_module.folder
    append(folder / "f.tsv", flights(5))
    write_large_feed(folder / "big.tsv")
    (folder / "wide.tsv").write_text("".join(f"s\t{'x' * n}\n" for n in (400_000, 4_000_000, 9)))
    (folder / "odd.tsv").write_text("a\t1\nodd\na\t2\n")
    users = user("ann", GRANTS) + user("one", f"max_streams = 1\n{GRANTS}")
    return serve_for_module(GRPC + LIMITS + FEED + OTHER_FEEDS + users)


def open_streams(server):
    return metric(server, "streamapi_open_streams", key="ann")


def records_of(lines):
    return (line for line in lines if "_stream" not in line)


def caught_up(call):
    lines = lines_of(call)
    next(line for line in lines if line.get("live"))
    return lines


def test_the_request_has_every_parameter():
    fields = generated("proto", "streamapi_pb2").StreamRequest.DESCRIPTOR.fields_by_name
    of_other_formats = {"format", "escape_formulas"}
    assert set(fields) == {"dataset", *StreamQuery.model_fields} - of_other_formats


def test_reflection_gives_the_shipped_schema(server):
    """If not: python -m grpc_tools.protoc -I. -ostreamapi.binpb streamapi.proto"""

    def described(file):
        file.CopyToProto(proto := descriptor_pb2.FileDescriptorProto())
        return re.sub(r" *json_name: .*\n", "", str(proto))

    with channel_to(server) as channel:
        pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        reflected = pool.FindServiceByName("streamapi.v1.Streams").file
        assert described(reflected) == described(generated("proto", "streamapi_pb2").DESCRIPTOR)
        ask = channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
        request = reflection_pb2.ServerReflectionRequest(list_services="")
        assert b"streamapi.v1.Streams" in next(ask(iter([request.SerializeToString()])))


@pytest.mark.parametrize(
    ("messages", "status", "code"),
    [
        ([b"\xff"], "INVALID_ARGUMENT", "bad_request"),
        ([b"\x0a\x80\x40" + b"x" * 8192], "RESOURCE_EXHAUSTED", "too_large"),
        ([], "UNAVAILABLE", "unavailable"),
    ],
    ids=["corrupt", "large", "silent"],
)
def test_reflection_holds_nothing_for_a_stranger(server, messages, status, code):
    with channel_to(server) as channel:
        is_over = threading.Event()
        ask = channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
        call = ask(chain(messages, iter(is_over.wait, True)), timeout=30)
        try:
            assert outcome(call) == (status, code)
        finally:
            is_over.set()


@pytest.mark.parametrize(
    ("dataset", "key", "query", "status", "code"),
    [
        ("f", None, {}, "UNAUTHENTICATED", "unauthorized"),
        ("f", "wrong", {}, "UNAUTHENTICATED", "unauthorized"),
        ("", "ann", {}, "NOT_FOUND", "not_found"),
        ("f", "ann", {"fields": "type"}, "PERMISSION_DENIED", "forbidden"),
        ("f", "ann", {"limit": -1}, "INVALID_ARGUMENT", "bad_query"),
        ("f", "ann", {"where": "é" * 20_000 + " ="}, "INVALID_ARGUMENT", "bad_query"),
        ("f", "ann", {"cursor": "nonsense"}, "INVALID_ARGUMENT", "bad_cursor"),
        ("f", "ann", {"where": "x" * 60_000}, "RESOURCE_EXHAUSTED", "too_large"),
    ],
    ids=range(8),
)
def test_a_refusal_has_a_status_and_a_code(server, dataset, key, query, status, code):
    with calling(server, dataset, key, **query) as call:
        assert list(lines_of(call)) == []
        assert outcome(call) == (status, code)
        assert call.details().startswith(f"{code}: ")


@pytest.mark.parametrize(
    ("tail", "code"), [(b"\xff", "bad_request"), (b"\xf8\x07\x01", "bad_query")]
)
def test_a_request_that_is_not_understood_whole_is_refused(server, tail, code):
    with channel_to(server) as channel:
        message = request_for("f").SerializeToString() + tail
        call = channel.unary_stream(METHOD)(message, metadata=AS_ANN)
        assert list(lines_of(call)) == []
        assert outcome(call) == ("INVALID_ARGUMENT", code)


def test_a_request_that_never_comes_is_given_up(server):
    with channel_to(server) as channel:
        is_over = threading.Event()
        call = channel.stream_stream(METHOD)(iter(is_over.wait, True), metadata=AS_ANN)
        assert list(lines_of(call)) == []
        is_over.set()
        assert outcome(call) == ("INVALID_ARGUMENT", "bad_request")


def test_a_zero_is_not_taken_for_absent(server):
    with calling(server, "f", "ann", limit=0) as call:
        assert [line["_stream"] for line in lines_of(call)] == ["start", "end"]
        assert outcome(call) == ("OK", None)


@pytest.mark.parametrize("control", [True, False])
def test_a_fault_in_the_stream_is_also_its_status(server, control):
    with calling(server, "odd", "ann", on_error="abort", control=control) as call:
        lines = list(lines_of(call))
        assert outcome(call) == ("DATA_LOSS", "malformed_line")
    assert list(records_of(lines)) == [{"a": "1"}]
    assert lines[-1].get("code") == ("malformed_line" if control else None)


def test_the_default_receive_limit_is_enough_for_any_record_under_it(server):
    with calling(server, "wide", "ann") as call:
        assert [len(line["s"]) for line in records_of(lines_of(call))] == [400_000, 4_000_000, 9]
        assert outcome(call) == ("OK", None)


def test_followers_get_new_records_and_heartbeats(server, serve_for_module):
    costly = " or ".join(["n = 6"] * 400)  # too long to share the event loop
    with (
        calling(server, "f", "ann", follow=True, cursor="now", heartbeat=0.05) as plain,
        calling(server, "f", "ann", follow=True, cursor="now", where=costly) as filtered,
    ):
        lines, few = caught_up(plain), caught_up(filtered)
        assert [line["_stream"] for line in islice(lines, 2)] == ["checkpoint"] * 2
        append(serve_for_module.folder / "f.tsv", flights(3, start=5))
        assert [line["n"] for line in islice(records_of(lines), 3)] == ["5", "6", "7"]
        assert next(records_of(few))["n"] == "6"


def test_a_paced_replay(server):
    with calling(server, "f", "ann", speed=50, limit=4) as call:
        assert [line["n"] for line in records_of(lines_of(call))] == ["0", "1", "2", "3"]


@pytest.mark.parametrize(("dataset", "follow"), [("f", True), ("big", False)])
def test_a_client_that_leaves_frees_its_slot(server, dataset, follow):
    with calling(server, dataset, "one", options=SMALL_WINDOW, follow=follow) as call:
        caught_up(call) if follow else next(records_of(lines_of(call)))
        with calling(server, "f", "one") as second:
            assert list(lines_of(second)) == []
            assert outcome(second) == ("RESOURCE_EXHAUSTED", "user_stream_limit")
    wait_until(lambda: open_streams(server) == 0)
    last = [line for line in audit(server) if line["user"] == "one"][-1]
    assert (last["dataset"], last["ended"]) == (dataset, "client_left")
    assert last["records"] < 3000, "it ran ahead of its reader"


def test_calls_that_are_cancelled_at_any_point_leave_nothing_open(server):
    with channel_to(server) as channel:
        message = request_for("big").SerializeToString()
        for events in [0, 1, 2, 3] * 8:
            call = channel.unary_stream(METHOD)(message, metadata=AS_ANN)
            assert len(list(islice(call, events))) == events
            call.cancel()
        wait_until(lambda: open_streams(server) == 0)


@needs_program("openssl")
def test_tls_revocation_stalling_and_shutdown(serve, tmp_path):
    append(tmp_path / "f.tsv", flights(3))
    write_large_feed(tmp_path / "big.tsv")
    make_certificate(tmp_path)
    old = (tmp_path / "cert.pem").read_bytes()
    config = f"{GRPC}{TLS}{FEED}{OTHER_FEEDS}{user('ann', GRANTS)}"
    (tmp_path / "wide.tsv").touch()
    (tmp_path / "odd.tsv").touch()
    server = serve(config + user("bob", GRANTS))

    def reload(text):
        (tmp_path / "config0.toml").write_text(text)
        server.process.send_signal(signal.SIGHUP)

    def is_trusted(certificate):
        with calling(server, "f", "ann", certificate) as call:
            return len(list(records_of(lines_of(call)))) == 3

    assert is_trusted(old) and not is_trusted(None)
    with (
        calling(server, "f", "bob", old, follow=True) as revoked,
        calling(server, "big", "bob", old, SMALL_WINDOW) as stalled,
    ):
        lines = caught_up(revoked)
        next(records_of(lines_of(stalled)))
        make_certificate(tmp_path)
        reload(config + "[server.limits]\nstalled_seconds = 1\n")
        assert list(lines)[-1]["code"] == "unauthorized"
        wait_until(lambda: open_streams(server) == 0)
        assert len(list(lines_of(stalled))) < 3000
        assert outcome(revoked) == outcome(stalled) == ("UNAUTHENTICATED", "unauthorized")

    new = (tmp_path / "cert.pem").read_bytes()
    assert is_trusted(new) and not is_trusted(old)
    with (
        calling(server, "f", "ann", new, follow=True) as staying,
        calling(server, "big", "ann", new, SMALL_WINDOW) as slow,
    ):
        staying_lines = caught_up(staying)
        next(slow)
        wait_until(lambda: open_streams(server) == 1)
        assert len(list(lines_of(slow))) < 3000
        assert outcome(slow) == ("UNAVAILABLE", "unavailable")

        assert server.stop() == 0
        last = list(staying_lines)[-1]
        assert (last["code"], last["retry"]) == ("shutting_down", True)
        assert outcome(staying) == ("UNAVAILABLE", "shutting_down")


def test_workers_share_the_port_and_the_limits(serve, tmp_path):
    append(tmp_path / "f.tsv", flights(3))
    limited = user("one", "max_streams = 1\ngrants.f = {}")
    server = serve(f"[server]\nworkers = 2\n{GRPC}{FEED}{limited}")
    socket.create_connection(("127.0.0.1", server.ports["grpc"])).close()  # open once announced
    with calling(server, "f", "one", follow=True) as call:
        caught_up(call)
        for _ in range(8):
            with calling(server, "f", "one") as refused:
                assert list(lines_of(refused)) == []
                assert outcome(refused)[1] == "user_stream_limit"
        assert server.stop() == 0
