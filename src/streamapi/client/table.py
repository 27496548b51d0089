"""The rest of a stream as one Arrow table. Importing this module needs pyarrow."""

import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow
from urllib3 import BaseHTTPResponse

from streamapi.client.link import Link
from streamapi.errors import StreamError, StreamWarning

_KEY = b"streamapi"


class _Body:
    """A file for pyarrow. It reads no further than the stream's `end`, so it must never run out."""

    closed = False

    def __init__(self, pieces: Iterator[bytes], cut_short: StreamError) -> None:
        self._pieces = pieces
        self._cut_short = cut_short
        self._rest = memoryview(b"")

    def read(self, size: int) -> bytes:
        parts = []
        while len(self._rest) < size:
            parts.append(self._rest)
            size -= len(self._rest)
            if not (piece := next(self._pieces, b"")):
                raise self._cut_short
            self._rest = memoryview(piece)
        parts.append(self._rest[:size])
        self._rest = self._rest[size:]
        return b"".join(parts)

    def drain(self) -> None:
        with suppress(StreamError):
            deque(self._pieces, 0)


class TableLink(Link):
    """Takes a batch whole or not at all, since its checkpoint is part of it."""

    def read_table(self) -> Any:
        self._tables: list[Any] = []
        try:
            while not self.finished:
                self.connect()
                if not self.finished:
                    self._read_connection()
        finally:
            self.disconnect()
        return pyarrow.concat_tables(self._tables or [pyarrow.table({})])

    def _read_start(self, response: BaseHTTPResponse) -> dict[str, Any]:
        if response.headers.get("Content-Type") != "application/vnd.apache.arrow.stream":
            raise self._transport.unexpected("did not answer with an Arrow stream")
        self._body = _Body(self._transport.pieces(response), self._cut_short())
        self._reader = pyarrow.ipc.open_stream(self._body)
        schema = self._reader.schema
        self.terms.hold("columns", schema.remove_metadata().serialize().to_pybytes())
        return self.parse(schema.metadata[_KEY])

    def _read_connection(self) -> None:
        batches: list[Any] = []
        try:
            while not self._read_batch(batches):
                pass
            self._body.drain()  # The server frees the stream's slot before it ends the body.
            self.disconnect()
        except StreamError as error:
            self._recover(error)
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
                warnings.warn(StreamWarning(control["code"], control["detail"]), stacklevel=5)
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
