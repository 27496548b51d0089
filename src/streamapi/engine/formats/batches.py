"""`format=protobuf`, `flatbuffers` and `thrift` send the Events of the files in `schemas`."""

from typing import Any

from streamapi import _native
from streamapi.engine.formats.framing import Buffer, Framing

# For each control record: its field number in Event, and its own fields in the schemas' order.
# Their Python types choose how they are written.
_MESSAGES: dict[str, tuple[int, dict[str, type]]] = {
    "start": (1, {"dataset": str, "cursor": str, "since": float, "until": float, "samples": list}),
    "warning": (3, {"code": str, "detail": str}),
    "checkpoint": (4, {"cursor": str, "progress": float, "live": bool}),
    "end": (5, {"reason": str, "records": int, "skipped": int, "cursor": str}),
    "error": (6, {"code": str, "detail": str, "retry": bool, "cursor": str}),
}


class _Batches(Framing):
    is_shareable = True
    batches = "whole"
    encoding: _native.Encoding

    def make_sink(self) -> _native.Sink:
        return _native.BatchSink(self.encoding, self.query.cursors)

    def control(self, record: dict[str, Any]) -> list[Buffer]:
        if not self.has_control:
            return []
        number, types = _MESSAGES[record["_stream"]]
        given = {"live": False} | record
        fields = [
            None if given.get(name) is None else as_(given[name]) for name, as_ in types.items()
        ]
        return [self.encoding.control(number, fields)]


class Protobuf(_Batches):
    media_type = "application/x-protobuf; delimited=true"
    encoding = _native.PROTOBUF


class FlatBuffers(_Batches):
    media_type = "application/x-flatbuffers"
    encoding = _native.FLATBUFFERS


class Thrift(_Batches):
    media_type = "application/vnd.apache.thrift.compact"
    encoding = _native.THRIFT
