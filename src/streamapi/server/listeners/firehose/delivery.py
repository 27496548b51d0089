"""A stream's events become Firehose's messages."""

import time
from typing import Any

from streamapi import _native
from streamapi.engine.events import Batch, Idle
from streamapi.engine.formats import Buffer, Framing
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan
from streamapi.server.delivery import Delivery
from streamapi.server.listeners.firehose.messages import Encoder, error_message, warning_message


def sink_for(feed: _native.FirehoseFeed) -> _native.FirehoseSink:
    if not feed.shows_time:
        feed.pitr = int(time.time())
    return _native.FirehoseSink(feed)


class FirehoseFraming(Framing):
    def __init__(
        self, plan: Plan, feed: _native.FirehoseFeed, encoder: Encoder, ends_at: float | None
    ) -> None:
        super().__init__("", plan, StreamQuery())
        self.encoder = encoder
        self.is_past_range = False
        self._feed, self._ends_at = feed, ends_at

    def make_sink(self) -> _native.Sink:
        return sink_for(self._feed)

    def control(self, record: dict[str, Any]) -> list[Buffer]:
        return []

    def batch(self, batch: Batch) -> list[Buffer]:
        feed = self._feed
        if not feed.shows_time:
            feed.pitr = int(time.time())
        # After the records, because a client may resume from a warning's pitr too.
        buffers: list[Buffer] = [batch.data] if batch.records else []
        buffers += [warning_message(each.code, each.detail, feed.pitr) for each in batch.warnings]
        if feed.too_long:
            detail = f"messages over 64 KiB were left out: {feed.too_long}"
            buffers.append(warning_message("too_large", detail, feed.pitr))
            feed.too_long = 0
        if batch.live and self._ends_at is not None and time.time() >= self._ends_at:
            self.is_past_range = True
        return buffers

    def keepalive(self) -> list[Buffer]:
        return self.encoder.keepalive(self._feed.pitr)

    def error(self, error: StreamError) -> list[Buffer]:
        return [error_message(error)]


class FirehoseDelivery(Delivery):
    def __init__(self, stream: Stream, framing: FirehoseFraming) -> None:
        super().__init__(stream, framing, None)
        self._framing = framing

    def advance(self) -> tuple[list[Buffer], Idle | None]:
        buffers, idle = super().advance()
        # Only when idle: until then the tail may hold records of the range.
        if idle and self._framing.is_past_range and self.stream.is_on_tail:
            self.is_over = self.is_complete = True
            self.stream.finish()
            return buffers + self.pack([]), None
        return buffers, idle

    def pack(self, buffers: list[Buffer]) -> list[Buffer]:
        if not (buffers or self.is_over):
            buffers = self._framing.keepalive()
        return self._framing.encoder.pack(buffers, is_last=self.is_over)
