"""The rest of a stream becomes one Arrow table. Importing this module needs pyarrow."""

import warnings
from typing import Any

import pyarrow

from streamapi.client.link import Link
from streamapi.client.wire import Reply
from streamapi.errors import StreamError, StreamWarning

_KEY = b"streamapi"


class _Body:
    """This file for pyarrow raises the connection's fault if it runs out before the `end`."""

    closed = False

    def __init__(self, data: bytearray, fault: StreamError) -> None:
        self._rest = memoryview(data)
        self._fault = fault

    def read(self, size: int) -> memoryview:
        if len(self._rest) < size:
            raise self._fault
        part, self._rest = self._rest[:size], self._rest[size:]
        return part


class TableLink(Link):
    """This link takes a batch whole or not at all, since its checkpoint is part of it.

    pyarrow's reader cannot wait for a coroutine, so each connection is read to its end first. The
    table then shares those bytes.
    """

    async def read_table(self) -> Any:
        self._tables: list[Any] = []
        try:
            while await self.connect():
                await self._read_connection()
        finally:
            await self.disconnect()
        return pyarrow.concat_tables(self._tables or [pyarrow.table({})])

    async def _read_start(self, reply: Reply) -> dict[str, Any]:
        if reply.headers.get("Content-Type") != "application/vnd.apache.arrow.stream":
            raise self._transport.unexpected("did not answer with an Arrow stream")
        data, fault = bytearray(), self._transport.broke_off("stream")
        try:
            while fragment := await self._transport.read(reply):
                data += fragment
        except StreamError as error:
            fault = error
        self._reader = pyarrow.ipc.open_stream(_Body(data, fault))
        schema = self._reader.schema
        self.fingerprint.pin("columns", schema.remove_metadata().serialize().to_pybytes())
        return self.parse(schema.metadata[_KEY])

    async def _read_connection(self) -> None:
        batches: list[Any] = []
        try:
            while not self._read_batch(batches):
                pass
            await self.disconnect()
        except StreamError as error:
            await self.recover(error)
        if batches or not self._tables:
            self._tables.append(pyarrow.Table.from_batches(batches, self._reader.schema))

    def _read_batch(self, batches: list[Any]) -> bool:
        """Returns whether it was the connection's last."""
        batch, metadata = self._reader.read_next_batch_with_custom_metadata()
        if batch.num_rows:
            batches.append(batch)
            self.delivered += batch.num_rows
        for control in map(self.parse, metadata[_KEY].splitlines()):
            if control["_stream"] == "warning":
                warnings.warn(StreamWarning(control["code"], control["detail"]), stacklevel=7)
            else:
                self.note(control)
        return self.end is not None or self._has_portion


def to_pandas(table: Any) -> Any:
    """By default, pandas would turn integers into floats wherever one is missing."""
    import pandas

    nullable = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.bool_(): pandas.BooleanDtype()}

    def dtype(kind: Any) -> Any:
        return pandas.ArrowDtype(kind) if pyarrow.types.is_nested(kind) else nullable.get(kind)

    return table.to_pandas(types_mapper=dtype)
