"""A stream yields these events to whoever drives it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streamapi.errors import StreamWarning
from streamapi.sources.cursor import Position


@dataclass(slots=True)
class Batch:
    """A batch is encoded records, perhaps none, and the position after them."""

    buffers: Sequence[Any]  # what the sinks gave; several only where that is lines of text
    records: int
    warnings: Sequence[StreamWarning]
    position: Position
    cursor: str
    progress: float
    live: bool

    @property
    def data(self) -> Any:
        return self.buffers[0] if len(self.buffers) == 1 else b"".join(self.buffers)


@dataclass(slots=True)
class Idle:
    """There is nothing to do until the stream is woken, or time.monotonic() is at the deadline."""

    deadline: float


@dataclass(slots=True)
class End:
    reason: str
    records: int
    skipped: int
    position: Position
    cursor: str


Event = Batch | Idle | End
