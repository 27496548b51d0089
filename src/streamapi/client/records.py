"""The blocking and the async stream share a position, and read records or a table from it."""

import io
import json
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from streamapi import extras
from streamapi.client.link import Link, Query, RequestBuilder
from streamapi.client.transport import Transport
from streamapi.errors import Error, StreamError, StreamWarning

Record = dict[str, Any]


class BaseStream:
    def __init__(self, transport: Transport, query: Query, build_request: RequestBuilder) -> None:
        self._transport, self._build_request = transport, build_request
        self._keeps_cursors = query.get("cursors") not in (None, False, "false")
        self._link = Link(transport, {**query, "cursors": True}, build_request)
        self._table_link: Link | None = None

    @property
    def cursor(self) -> str:
        """This position resumes exactly after the last record handed out."""
        return self._link.cursor or str(self.start["cursor"])

    @property
    def start(self) -> Record:
        """This is the first `start` record. For variants it names the `samples`."""
        if not self._link.start:
            raise Error("the stream has not started; await it first")
        return self._link.start

    def _table_query(self) -> Query:
        extras.require("pyarrow", "arrow")
        link = self._link
        query = link.rest()
        if query.get("format") == "ga4gh":
            raise StreamError("bad_query", "a table cannot be made of format=ga4gh")
        if query.get("follow") in (True, "true") and link.limit is None:
            raise StreamError("bad_query", "a table with follow needs a limit, or it never ends")
        query |= {"format": "arrow", "control": True, "cursors": self._keeps_cursors}
        return query | {"limit": 0} if link.finished else query

    async def _read_table(self, query: Query) -> Any:
        from streamapi.client.table import TableLink

        link = self._link
        await link.disconnect()
        self._table_link = rest = TableLink(self._transport, query, self._build_request)
        if link.start:
            rest.fingerprint.pin("samples", link.start.get("samples"))
        try:
            table = await rest.read_table()
        except StreamError as error:
            error.cursor = link.cursor  # Nothing has been handed out.
            raise
        finally:
            self._table_link = None
        link.cursor, link.start = rest.cursor, link.start or rest.start
        link.close()
        return table

    def _links(self) -> list[Link]:
        return [link for link in (self._link, self._table_link) if link]


def records(link: Link, keep_cursors: bool, blocks: Iterable[bytes]) -> Iterator[Record]:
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
