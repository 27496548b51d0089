"""These functions convert gRPC's messages and statuses from and to the engine's own types."""

from collections.abc import Iterable, Iterator
from importlib import resources
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, unknown_fields
from google.protobuf.message import DecodeError

from streamapi.engine.formats import Buffer
from streamapi.errors import StreamError

SERVICE = "streamapi.v1.Streams"
# Clients refuse trailers over 8 KiB, and a byte of a detail may take three there.
_DETAIL_BYTES = 2000

_STATUS_OF_HTTP = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    409: grpc.StatusCode.FAILED_PRECONDITION,
    410: grpc.StatusCode.OUT_OF_RANGE,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}

# The compiled schema, which unlike generated code suits every version of protobuf.
DESCRIPTORS = descriptor_pool.DescriptorPool()
_compiled = (resources.files("streamapi") / "schemas" / "streamapi.binpb").read_bytes()
DESCRIPTORS.Add(descriptor_pb2.FileDescriptorSet.FromString(_compiled).file[0])
_Request = message_factory.GetMessageClass(
    DESCRIPTORS.FindMessageTypeByName("streamapi.v1.StreamRequest")
)


def key_in(metadata: Iterable[tuple[str, str]]) -> str | None:
    values = [value for name, value in metadata if name == "authorization"]
    if not values:
        return None
    scheme, _, key = ", ".join(values).partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def read_request(message: bytes) -> tuple[str, dict[str, Any]]:
    """Returns the dataset's name, and the parameters as a JSON body would have them."""
    try:
        request = _Request.FromString(message)
    except DecodeError:
        raise StreamError("bad_request", "the message is not a StreamRequest") from None
    # It may be a filter, and without it the answer would be to another question.
    for unknown in unknown_fields.UnknownFieldSet(request):
        raise StreamError("bad_query", f"this server does not know field {unknown.field_number}")
    given: dict[str, Any] = {
        field.name: value if isinstance(value, str | int | float) else list(value)
        for field, value in request.ListFields()
    }
    return given.pop("dataset", ""), given | {"format": "protobuf"}


def split_events(buffers: Iterable[Buffer]) -> Iterator[bytes]:
    """Yields the messages in a body of format=protobuf, without the size in front of each."""
    for buffer in buffers:
        view, at = memoryview(buffer), 0
        while at < len(view):
            size = shift = 0
            while view[at] & 0x80:
                size |= (view[at] & 0x7F) << shift
                at, shift = at + 1, shift + 7
            begin = at + 1
            at = begin + (size | view[at] << shift)
            yield bytes(view[begin:at])


def set_status(context: Any, error: StreamError) -> None:
    status = _STATUS_OF_HTTP.get(error.status, grpc.StatusCode.INTERNAL)
    if error.code in ("malformed_line", "bad_file"):
        status = grpc.StatusCode.DATA_LOSS
    detail = error.detail.encode()[:_DETAIL_BYTES].decode(errors="ignore")
    context.set_code(status)
    context.set_details(f"{error.code}: {detail}")
    context.set_trailing_metadata((("streamapi-code", error.code),))
