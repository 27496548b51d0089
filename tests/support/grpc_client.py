"""This client of the gRPC listener is generated from the shipped schema."""

import contextlib

import grpc

from streamapi.query.params import COMMA_SEPARATED
from tests.support.encodings import from_protobuf_event, generated

GRPC = "[server.grpc]\nport = 0\n"
METHOD = "/streamapi.v1.Streams/Stream"


def channel_to(server, certificate=None, options=()):
    address = f"127.0.0.1:{server.ports['grpc']}"
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1), *options]
    if certificate is None:
        return grpc.insecure_channel(address, options)
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(certificate), options)


def request_for(dataset, **query):
    """It also takes values as a URL would have them."""
    fields = {}
    for name, value in query.items():
        if isinstance(value, str) and name in (*COMMA_SEPARATED, "where", "region"):
            value = value.split(",") if name in COMMA_SEPARATED else [value]
        elif name in ("since", "until"):
            value = str(value)
        fields[name] = {"true": True, "false": False}.get(str(value), value)
    return generated("proto", "streamapi_pb2").StreamRequest(dataset=dataset, **fields)


@contextlib.contextmanager
def calling(server, dataset, key=None, certificate=None, options=(), **query):
    """Yields the call, which iterates over Events, on a connection of its own."""
    with channel_to(server, certificate, options) as channel:
        stub = generated("proto", "streamapi_pb2_grpc").StreamsStub(channel)
        metadata = [("authorization", f"Bearer {key}")] if key else []
        yield stub.Stream(request_for(dataset, **query), metadata=metadata, timeout=60)


def lines_of(call):
    """Yields every record up to the status, whatever that is."""
    with contextlib.suppress(grpc.RpcError):
        for event in call:
            yield from from_protobuf_event(event)


def outcome(call):
    """Returns the name of the status, and streamapi's code."""
    return call.code().name, dict(call.trailing_metadata()).get("streamapi-code")
