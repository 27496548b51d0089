"""A stream as an iterator of dicts."""

import io
import json
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Self

import orjson

from streamapi import extras
from streamapi.client.link import Link, Query, Wording
from streamapi.client.transport import Transport
from streamapi.errors import StreamError, StreamWarning

Record = dict[str, Any]


class Stream:
    """The records of one query, each exactly once, whatever happens to the connection."""

    def __init__(self, transport: Transport, query: Query, wording: Wording) -> None:
        self._transport, self._wording = transport, wording
        self._keeps_cursors = bool(query.get("cursors"))
        self._link = link = Link(transport, {**query, "cursors": True}, wording)
        self._table_link: Link | None = None
        # No reference leads back here, so a stream that is dropped hangs up at once.
        self._reader = partial(_records, link, self._keeps_cursors)
        self._records = link.read(self._reader)
        link.connect()

    @property
    def cursor(self) -> str:
        """The position that resumes exactly after the last record handed out."""
        assert self._link.cursor is not None  # `start` has given one
        return self._link.cursor

    @property
    def start(self) -> Record:
        """The first `start` record. For variants it names the `samples`."""
        return self._link.start

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Record:
        try:
            return next(self._records)
        except BaseException:
            # A generator that has raised looks exhausted, which would pass for a whole stream.
            self._records = self._link.read(self._reader)
            raise

    def to_arrow(self) -> Any:
        """The records not yet handed out, as a `pyarrow.Table`. A feed needs `fields`."""
        extras.require("pyarrow", "arrow")
        from streamapi.client.table import TableLink

        link = self._link
        query = link.rest()
        if query.get("format") == "ga4gh":
            raise StreamError("bad_query", "a table cannot be made of format=ga4gh")
        if query.get("follow") in (True, "true") and link.limit is None:
            raise StreamError("bad_query", "a table with follow needs a limit, or it never ends")
        query |= {"format": "arrow", "control": True, "cursors": self._keeps_cursors}
        if link.finished:
            query["limit"] = 0
        self._records.close()
        self._records = link.read(self._reader)
        link.disconnect()

        self._table_link = rest = TableLink(self._transport, query, self._wording)
        rest.terms.hold("samples", link.start.get("samples"))
        try:
            table = rest.read_table()
        except StreamError as error:
            error.cursor = link.cursor  # Nothing has been handed out.
            raise
        finally:
            self._table_link = None
        link.cursor = rest.cursor
        link.close()
        return table

    def to_pandas(self) -> Any:
        """As `to_arrow`, as a `pandas.DataFrame` whose integers and booleans are nullable."""
        extras.require("pandas", "pandas")
        extras.require("pyarrow", "pandas")
        from streamapi.client.table import to_pandas

        return to_pandas(self.to_arrow())

    def close(self) -> None:
        """Hangs up and ends the iteration. Another thread may call this."""
        self._link.close()
        if table_link := self._table_link:
            table_link.close()
        with suppress(ValueError):  # running in another thread, which has now been woken
            self._records.close()
            self._link.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


def _records(link: Link, keep_cursors: bool, blocks: Iterator[bytes]) -> Iterator[Record]:
    loads = orjson.loads
    take = dict.__getitem__ if keep_cursors else dict.pop
    for block in blocks:
        for line in io.BytesIO(block):  # ends lines at b"\n" only, faster than split
            try:
                record = loads(line)
            except ValueError:
                record = _parse_slowly(link, line)
            if "_stream" not in record:
                link.cursor = take(record, "_cursor")
                link.delivered += 1
                yield record
            elif record["_stream"] == "warning":
                warnings.warn(StreamWarning(record["code"], record["detail"]), stacklevel=4)
            else:
                link.note(record)


def _parse_slowly(link: Link, line: bytes) -> Any:
    """Numbers keep the digits that the file has, and orjson refuses one such as 1e999."""
    try:
        return json.loads(line)
    except ValueError:
        return link.parse(line)
