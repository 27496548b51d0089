"""`format=arrow` is an IPC stream. The core fills the columns, and pyarrow frames them.

Control records travel as NDJSON under one metadata key: `start` on the schema, the others on the
batch that they follow.

Readers take a stream that stops between two messages for a whole one. But every message, and the
end too, begins with the same four bytes. So each write ends with those, ahead of what they
begin, and wherever the server stops, readers find a broken message.
"""

import dataclasses
import functools
from typing import Any

from streamapi import _native, extras
from streamapi.engine.events import Batch, End
from streamapi.engine.formats.columns import (
    ListOf,
    MapOf,
    Shape,
    Stored,
    columns_of,
    native_shape,
)
from streamapi.engine.formats.framing import Buffer, Framing
from streamapi.errors import ConfigError, StreamError
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan

_KEY = b"streamapi"
_CONTINUATION = b"\xff\xff\xff\xff"
_NO_MORE = b"\0\0\0\0"
_FRAMING_BYTES = 512  # ample for the metadata's key and offsets, and the end
_ARROW_TYPES = {
    "string": "string",
    "json": "string",
    "integer": "int64",
    "number": "float64",
    "boolean": "bool",
}


@dataclasses.dataclass
class _Exported:
    """Speaks Arrow's PyCapsule protocol."""

    schema: Any
    sink: _native.ArrowSink

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.schema.__arrow_c_schema__(), self.sink.export()


class Arrow(Framing):
    media_type = "application/vnd.apache.arrow.stream"
    batches = "whole"

    def __init__(self, dataset: str, plan: Plan, query: StreamQuery) -> None:
        super().__init__(dataset, plan, query)
        try:
            extras.require("pyarrow", "arrow")
        except ConfigError as error:
            raise StreamError("bad_query", f"format=arrow is not installed: {error}") from None
        import pyarrow

        self._pyarrow = pyarrow
        self._columns = columns = columns_of(plan)
        plan.native.orders_fields = False
        self._shape = native_shape(columns)
        self._schema = pyarrow.schema(self._fields(columns))
        self._schema_size = self._schema.serialize().size

    def make_sink(self) -> _native.ArrowSink:
        return _native.ArrowSink(self._shape, self.plan.settings.kind.is_variants)

    @property
    def shows_warnings(self) -> bool:
        """Most readers drop metadata, so only those who ask for control records count."""
        return bool(self.query.control)

    def start(self, cursor: str) -> list[Buffer]:
        schema = self._schema.with_metadata(_metadata(super().start(cursor)))
        return [schema.serialize().to_pybytes(), _CONTINUATION]

    def batch(self, batch: Batch) -> list[Buffer]:
        control = super().batch(dataclasses.replace(batch, records=0))
        return self._message(control, batch.data if batch.records else None)

    def end(self, end: End) -> list[Buffer]:
        return [*self._message(super().end(end)), _NO_MORE]

    def error(self, error: StreamError) -> list[Buffer]:
        return self._message(super().error(error))

    def _message(
        self, control: list[Buffer], sink: _native.ArrowSink | None = None
    ) -> list[Buffer]:
        if sink is None and not control:
            return []
        pyarrow = self._pyarrow
        batch = self._empty if sink is None else self._import(sink)
        size = pyarrow.ipc.get_record_batch_size(batch) + sum(map(len, control)) + _FRAMING_BYTES
        # The core's buffers are recycled. One that pyarrow grew would be copied and faulted in.
        room = memoryview(_native.Buffer(self._schema_size + size))
        out = pyarrow.FixedSizeBufferWriter(pyarrow.py_buffer(room))
        with pyarrow.ipc.new_stream(out, self._schema) as writer:
            writer.write_batch(batch, _metadata(control) or None)
        # Less the schema and the marker that have gone before, and all of the end but its marker.
        return [room[self._schema_size + len(_CONTINUATION) : out.tell() - len(_NO_MORE)]]

    @functools.cached_property
    def _empty(self) -> Any:
        # With the stream's own shape, it would hold as much room as the last batch took.
        return self._import(_native.ArrowSink(native_shape(self._columns), False))

    def _import(self, sink: _native.ArrowSink) -> Any:
        return self._pyarrow.record_batch(_Exported(self._schema, sink))

    def _fields(self, members: dict[str, Shape]) -> list[Any]:
        return [
            self._pyarrow.field(
                name, self._type(shape), metadata={_KEY: "json"} if shape == "json" else None
            )
            for name, shape in members.items()
        ]

    def _type(self, shape: Shape) -> Any:
        if isinstance(shape, str):
            return self._pyarrow.type_for_alias(_ARROW_TYPES[shape])
        if isinstance(shape, ListOf):
            return self._pyarrow.list_(self._type(shape.element))
        if isinstance(shape, MapOf):
            return self._pyarrow.map_(self._type(shape.key), self._type(shape.value))
        if isinstance(shape, Stored):
            return shape.type
        return self._pyarrow.struct(self._fields(shape))


def _metadata(control: list[Buffer]) -> dict[bytes, bytes]:
    return {_KEY: b"".join(control)} if control else {}
