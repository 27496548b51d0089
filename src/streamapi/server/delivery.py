"""A delivery turns a stream's events into the bytes of a response's body."""

import time
from collections.abc import Iterator

from streamapi._native import Envelope
from streamapi.engine.events import Batch, Idle
from streamapi.engine.formats import Buffer, Framing
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery
from streamapi.server.channel import Channel, Outlet
from streamapi.server.compression import Compressor
from streamapi.server.send_buffer import widen_if_far

_COALESCED_BATCHES = 16
_PRESENCE_SECONDS = 0.2


class Delivery:
    def __init__(self, stream: Stream, framing: Framing, compressor: Compressor | None) -> None:
        self.stream = stream
        self.is_over = False
        self.is_complete = False  # over, and without a fault
        self.framing = framing
        self._compressor = compressor

    @property
    def is_caught_up(self) -> bool:
        """It is true once `advance` is quick enough for a thread that many streams share."""
        return self.stream.is_on_tail and not self.stream.is_costly

    def opening(self) -> list[Buffer]:
        return self.pack(self.framing.start(self.stream.first_cursor))

    def advance(self) -> tuple[list[Buffer], Idle | None]:
        """Returns a replay's next batch or all that a follower has waiting, and any Idle."""
        stream, framing = self.stream, self.framing
        buffers: list[Buffer] = []
        try:
            for _ in range(_COALESCED_BATCHES):
                event = stream.step()
                if isinstance(event, Idle):
                    return self.pack(buffers), event
                if not isinstance(event, Batch):
                    self.is_over = self.is_complete = True
                    buffers += framing.end(event)
                    break
                buffers += framing.batch(event)
                if not self.is_caught_up:
                    break
        except StreamError as error:
            self.is_over = True
            buffers += framing.error(error)
        return self.pack(buffers), None

    def replay(self, outlet: Outlet) -> Iterator[list[Buffer]]:
        """Yields the body until the stream is over, or has caught up. It waits meanwhile."""
        query = self.stream.plan.query
        if isinstance(query, StreamQuery) and not query.follow and isinstance(outlet, Channel):
            widen_if_far(outlet.socket)
        while not (self.is_over or self.is_caught_up):
            buffers, idle = self.advance()
            if idle and self._compressor and idle.deadline > time.monotonic():
                buffers += self._compressor.drain()
            if buffers:
                yield buffers
            if idle and not self.is_caught_up:
                self.stream.wait(idle, _PRESENCE_SECONDS)
            if not buffers:
                outlet.check_present()

    def envelope(self, outlet: Outlet) -> Envelope | None:
        """Returns what `pack` and the outlet put around a body, if the fan-out can do the same."""
        return None if self._compressor else outlet.envelope

    def pack(self, buffers: list[Buffer]) -> list[Buffer]:
        if not (compressor := self._compressor):
            return buffers
        packed = compressor.compress(buffers, is_last=self.is_complete)
        return packed + compressor.drain() if self.is_over else packed
