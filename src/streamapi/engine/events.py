"""What a stream yields to whoever drives it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streamapi.errors import StreamWarning
from streamapi.sources.cursor import Position


@dataclass(slots=True)
class Batch:
    """Records, perhaps none, and the position after them."""

    data: Any  # what the sink gave; b"" where there are no records
    records: int
    warnings: Sequence[StreamWarning]
    position: Position
    progress: float
    live: bool


@dataclass(slots=True)
class Idle:
    """Nothing to do until `wake` is called, or time.monotonic() reaches the deadline."""

    deadline: float


@dataclass(slots=True)
class End:
    reason: str
    records: int
    skipped: int
    position: Position


Event = Batch | Idle | End
