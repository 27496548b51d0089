"""A stream's events as the bytes of a response body."""

from collections.abc import Iterator

from streamapi.engine.events import Batch, Idle
from streamapi.engine.formats import Ndjson, Part
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery
from streamapi.server.channel import Channel
from streamapi.server.compression import Compressor
from streamapi.server.send_buffer import widen_if_far

_COALESCED_BATCHES = 16
_PRESENCE_SECONDS = 0.2
LONGEST_SHARING_FILTER = 2048  # characters of `where`


class Delivery:
    def __init__(self, stream: Stream, output: Ndjson, compressor: Compressor | None) -> None:
        self.stream = stream
        self.is_over = False
        self.is_complete = False  # over, and without a fault
        self._output = output
        self._compressor = compressor
        # On the hub's one thread, a costly filter would delay every other follower.
        self._keeps_thread = sum(map(len, stream.plan.query.where)) > LONGEST_SHARING_FILTER

    @property
    def is_ready_for_hub(self) -> bool:
        """Whether `advance` is now quick enough for a thread that many streams share."""
        return self.stream.is_on_tail and not self._keeps_thread

    def opening(self) -> list[Part]:
        return self._pack(self._output.start(self.stream.first_cursor))

    def advance(self) -> tuple[list[Part], Idle | None]:
        """One batch of a replay, or what a follower has waiting; and whether it is now idle."""
        stream, output = self.stream, self._output
        parts: list[Part] = []
        try:
            for _ in range(_COALESCED_BATCHES):
                event = stream.step()
                if isinstance(event, Idle):
                    return self._pack(parts), event
                if not isinstance(event, Batch):
                    self.is_over = self.is_complete = True
                    parts += output.end(event)
                    break
                parts += output.batch(event)
                if not self.is_ready_for_hub:
                    break
        except StreamError as error:
            self.is_over = True
            parts += output.error(error)
        return self._pack(parts), None

    def replay(self, channel: Channel) -> Iterator[list[Part]]:
        """On a thread that may wait: until the stream is over, or is ready for the hub."""
        query = self.stream.plan.query
        if isinstance(query, StreamQuery) and not query.follow:
            widen_if_far(channel.socket)
        while not (self.is_over or self.is_ready_for_hub):
            parts, idle = self.advance()
            if parts:
                yield parts
            if idle:
                self.stream.wait(idle, _PRESENCE_SECONDS)
            if not parts:
                channel.check_present()

    def _pack(self, parts: list[Part]) -> list[Part]:
        if self._compressor and (parts or self.is_complete):
            return self._compressor.compress(parts, is_last=self.is_complete)
        return parts
