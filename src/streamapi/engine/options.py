"""A stream's options say how it is to be delivered. What it holds is up to its plan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from streamapi import _native

# A sink gives lines of text, or a whole that cannot be cut, or something that no client is sent.
BatchForm = Literal["lines", "whole", "unseen"]


@dataclass(frozen=True)
class StreamOptions:
    make_sink: Callable[[], _native.Sink]
    limit: int | None = None
    look_ahead: bool = False  # say "limit" only if a further record exists
    follow: bool = False
    speed: float | None = None
    heartbeat: float = 15
    abort_on_malformed: bool = False
    refuses_unknown_columns: bool = False  # before it starts, as it can carry no warning
    stages: Sequence[_native.Stage] = ()  # the transport's own, which its sinks may read
    is_costly: bool = False  # by those stages
    batches: BatchForm = "lines"
    seals_records: bool = True  # their cursors, where the dataset has a secret
