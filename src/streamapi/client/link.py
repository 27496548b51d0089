"""A link carries one stream over as many connections as it takes.

A link knows where its reader stands: the cursor, how many records lie before it, and the times
that a relative `since` or `until` stood for. From those it builds each new request so that the
reply is exactly the rest of the stream, and it refuses a reply with another fingerprint.

A connection may never last for a whole batch, or for a whole block of its compression. So after one
that brought nothing, the link asks for fewer records at a time, and for more again once those come.
"""

import math
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import orjson

from streamapi.client.backoff import Backoff
from streamapi.client.fingerprint import Fingerprint
from streamapi.client.transport import Transport
from streamapi.client.wire import Reply, run_blocking
from streamapi.errors import StreamError

CONTROL = b'{"_stream":'
DEFAULT_HEARTBEAT = 15.0
_LONGEST_SEARCH_SECONDS = 3600.0
_FIRST_PORTION = 1024
_LARGEST_PORTION = 1 << 16

T = TypeVar("T")
Query = Mapping[str, Any]
# It turns a query into a request: the path, and the JSON body if it is a POST.
RequestBuilder = Callable[[Query], tuple[str, bytes | None]]


class Link:
    def __init__(self, transport: Transport, query: Query, build_request: RequestBuilder) -> None:
        self.cursor: str | None = query.get("cursor")
        self.has_begun = False  # The cursor then says where `last` led.
        self.delivered = 0
        self.times: dict[str, float] = {}
        self.fingerprint = Fingerprint()
        self.start: dict[str, Any] = {}
        self.end: dict[str, Any] | None = None
        self.limit = _number(query, "limit", int)
        self._heartbeat = _number(query, "heartbeat", float) or DEFAULT_HEARTBEAT
        self._transport = transport
        self._query = query
        self._build_request = build_request
        self._backoff = Backoff()
        self._closed = transport.wire.new_flag()
        self._reply: Reply | None = None
        self._first_block = self._torn_line = b""
        self._cursor_at_start: str | None = None
        self._checkpoints = 0
        self._is_search_slow = False
        self._portion: int | None = None
        self._asked_for_portion = self._has_portion = False  # on this connection

    @property
    def finished(self) -> bool:
        full = self.limit is not None and 0 < self.limit <= self.delivered
        return full or self.end is not None or self._closed.is_set()

    async def connect(self) -> bool:
        """Waits for a `start` record. Returns False if there is nothing left to ask for."""
        while self._reply is None and not self.finished:
            asked_at = time.monotonic()
            try:
                await self._open()
            except StreamError as error:
                self._is_search_slow |= time.monotonic() - asked_at > self._heartbeat
                await self.recover(error)
            except BaseException:
                await self.disconnect()
                raise
        return not self.finished

    async def next_block(self) -> bytes:
        """Gives this connection's next whole lines, and raises when it has no more.

        The caller passes control records to `note`, keeps `cursor` and `delivered` true of what
        it has handed out, and passes any StreamError to `recover`.
        """
        block, self._first_block = self._first_block, b""
        fragments: list[bytes | memoryview] = [self._torn_line]
        while not block:
            if not (self._reply and (data := await self._transport.read(self._reply))):
                raise self._transport.broke_off("stream")
            if end := data.rfind(b"\n") + 1:
                block = b"".join([*fragments, memoryview(data)[:end]])
                self._torn_line = data[end:]
            fragments.append(data)
        return block

    def note(self, control: dict[str, Any]) -> None:
        """Takes in a control record, once all the data before it has been handed out."""
        match control["_stream"]:
            case "checkpoint":
                self.cursor = control["cursor"]
                self._checkpoints += 1
                # An idle stream is healthy too. But a first checkpoint may come unearned, from
                # a server that then fails at the same place every time.
                if control.get("live") or self._checkpoints > 1:
                    self._backoff.reset()
            case "end" if (
                self._portion and self._asked_for_portion and control["reason"] == "limit"
            ):
                self.cursor, self._has_portion = control["cursor"], True
                self._portion = 2 * self._portion if self._portion < _LARGEST_PORTION else None
                self._backoff.reset()
            case "end":
                self.cursor = control["cursor"]
                self.end = control
            case "error":
                raise StreamError(control["code"], control["detail"], retry=control["retry"])

    def parse(self, line: bytes) -> dict[str, Any]:
        try:
            control: dict[str, Any] = orjson.loads(line)
        except ValueError:
            raise self._transport.unexpected("sent a line that is not JSON") from None
        return control

    async def disconnect(self) -> None:
        reply, self._reply = self._reply, None
        self._first_block = self._torn_line = b""
        if reply is not None:
            await reply.close()

    def close(self) -> None:
        """Ends the stream, and wakes a thread that is waiting on it."""
        self._closed.set()
        if reply := self._reply:
            reply.interrupt()

    def rest(self) -> dict[str, Any]:
        """Returns the query for what has not been handed out."""
        query = {**self._query, **self.times}
        if self.has_begun:
            query.pop("last", None)
        if self.cursor is not None:
            query["cursor"] = self.cursor
        if self.limit is not None:
            query["limit"] = self.limit - self.delivered
        return query

    async def _open(self) -> None:
        query = self.rest()
        portion = self._portion
        self._asked_for_portion = portion is not None and portion < query.get("limit", math.inf)
        self._has_portion = False
        if self._asked_for_portion:
            query["limit"] = portion
        # The server is silent until it has found where `last` begins. A connection that waits for
        # that would not notice its own death, so it asks only for the cursor.
        only_searches = self._is_search_slow and "last" in query
        if only_searches:
            query["limit"] = 0
        silence = _LONGEST_SEARCH_SECONDS if only_searches else self._heartbeat
        path, body = self._build_request(query)
        headers = {} if body is None else {"Content-Type": "application/json"}
        self._cursor_at_start, self._checkpoints = self.cursor, 0
        self._reply = await self._transport.open(path, body, headers, heartbeat=silence)
        start = await self._read_start(self._reply)
        self.fingerprint.pin("samples", start.get("samples"))
        self.start, self.has_begun = self.start or start, True
        self.cursor = self._cursor_at_start = start["cursor"]
        for name in ("since", "until"):
            if name in query and start.get(name) is not None:
                self.times[name] = start[name]
        if only_searches:
            await self.disconnect()

    async def _read_start(self, reply: Reply) -> dict[str, Any]:
        line, _, self._first_block = (await self.next_block()).partition(b"\n")
        if not line.startswith(CONTROL + b'"start"'):
            raise self._transport.unexpected("did not answer with a stream")
        return self.parse(line)

    async def recover(self, error: StreamError) -> None:
        """Hangs up, and waits until it is time to connect again. Raises if it never will be."""
        was_cut = self._reply is not None and error.code == "unavailable"
        if self._reply is not None:
            error = self._transport.renewing(error)
        await self.disconnect()
        if self.finished or self._has_portion:
            return
        if self.cursor != self._cursor_at_start:
            self._backoff.reset()
        elif was_cut and not self._checkpoints:
            self._portion = max(1, self._portion // 4) if self._portion else _FIRST_PORTION
        try:
            await self._closed.wait_for(self._backoff.delay_after(error, self._transport.patience))
        except StreamError as final:
            self._backoff.reset()
            final.cursor = self.cursor
            raise


def read_blocking(
    link: Link, reader: Callable[[Iterator[bytes]], Iterator[T]]
) -> Generator[T, None, None]:
    """Runs `reader` over the blocks of each connection in turn."""
    try:
        while run_blocking(link.connect()):
            try:
                yield from reader(iter(lambda: run_blocking(link.next_block()), None))
            except StreamError as error:
                run_blocking(link.recover(error))
    finally:
        run_blocking(link.disconnect())


def _number(query: Query, name: str, kind: Callable[[str], T]) -> T | None:
    if name not in query:
        return None
    text = str(query[name])
    with suppress(ValueError):
        if 0 <= float(text) < (1e9 if kind is float else 2**63):
            return kind(text)
    what = "a count of records" if kind is int else "a number of seconds"
    raise StreamError("bad_query", f"{name} must be {what}, not {text!r}")
