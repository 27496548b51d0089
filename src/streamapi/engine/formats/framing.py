"""A framing turns a stream's events into the bytes of a body."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import orjson

from streamapi import _native
from streamapi.engine.events import Batch, End
from streamapi.engine.options import BatchForm, StreamOptions
from streamapi.errors import StreamError, error_record
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan

Buffer = bytes | memoryview
Header = Callable[[str], str | None]  # gives a request's header by its name
# A request's parameters, and what makes its framing from the dataset's name, plan and query.
Negotiated = tuple[Mapping[str, Any], Callable[[str, Plan, StreamQuery], "Framing"]]


def dump_json(value: object) -> bytes:
    """Writes JSON as the core does, with no character that a line reader might split at."""
    text = orjson.dumps(value)
    if not text.isascii():
        for character in "\x85\u2028\u2029":
            text = text.replace(character.encode(), b"\\u%04x" % ord(character))
    return text


class Framing(ABC):
    """A sink encodes one response's records, and this puts control records around them."""

    media_type: str
    is_text: bool = False  # lines in UTF-8, whatever the data holds
    # Whether a live batch is just its sink's bytes and then a checkpoint, so that the fan-out can
    # make it without calling `batch`.
    is_shareable: bool = False
    is_compressed = False  # so that no content coding is worth its time
    has_control_by_default = True
    batches: BatchForm = "lines"
    header = b""  # what the format puts before its records

    def __init__(self, dataset: str, plan: Plan, query: StreamQuery) -> None:
        self.dataset = dataset
        self.plan = plan
        self.query = query
        self.has_control = self.has_control_by_default if query.control is None else query.control

    @classmethod
    def negotiate(cls, given: Mapping[str, Any], header: Header) -> Negotiated | None:
        """Adds what an HTTP request's headers ask for. Returns None if it has had everything."""
        return given, cls

    @property
    def checkpoint_style(self) -> Hashable | None:
        """Framings for which this is equal write a checkpoint alike. None shares nothing."""
        return (self.media_type, self.has_control) if self.is_shareable else None

    @property
    def shows_warnings(self) -> bool:
        return self.has_control

    def check_resumption(self, cursor: str) -> None:  # noqa: B027
        """Raises StreamError if the cursor, as it was given, is of a stream that differed."""

    @abstractmethod
    def make_sink(self) -> _native.Sink: ...

    def options(self) -> StreamOptions:
        query = self.query
        aborts = query.on_error == "abort" if query.on_error else not self.shows_warnings
        return StreamOptions(
            self.make_sink,
            batches=self.batches,
            limit=query.limit,
            follow=query.follow,
            speed=query.speed,
            heartbeat=query.heartbeat,
            abort_on_malformed=aborts,
        )

    def control(self, record: dict[str, Any]) -> list[Buffer]:
        """Each is a line of JSON, unless the format has messages of its own."""
        return [dump_json(record) + b"\n"] if self.has_control else []

    def start(self, cursor: str) -> list[Buffer]:
        since, granted = self.query.since, self.plan.native.grant.since
        # Only the plan's query is sure to be in seconds, and not in the dataset's unit.
        if since is not None and granted is not None and granted > self.plan.query.period[0]:
            since = granted
        period = {"since": since, "until": self.query.until}
        buffers = self.control(
            {"_stream": "start", "dataset": self.dataset, "cursor": cursor}
            | {name: moment for name, moment in period.items() if moment is not None}
            | self.plan.access.start_facts(self.query)
        )
        if self.header:
            # The checkpoint lets a download keep the header, and tell it from the records.
            checkpoint = self.control({"_stream": "checkpoint", "cursor": cursor, "progress": 0})
            buffers += [self.header, *checkpoint]
        return buffers

    def batch(self, batch: Batch) -> list[Buffer]:
        # Warnings go first: a reader that resumes from a record's own cursor would miss later ones.
        buffers: list[Buffer] = []
        for warning in batch.warnings:
            buffers += self.control(
                {"_stream": "warning", "code": warning.code, "detail": str(warning)}
            )
        if batch.records:
            buffers += batch.buffers
        checkpoint = {
            "_stream": "checkpoint",
            "cursor": batch.cursor,
            "progress": round(batch.progress, 4),
        }
        if batch.live:
            checkpoint["live"] = True
        return buffers + self.control(checkpoint)

    def end(self, end: End) -> list[Buffer]:
        counts = {"reason": end.reason, "records": end.records, "skipped": end.skipped}
        return self.control({"_stream": "end", **counts, "cursor": end.cursor})

    def error(self, error: StreamError) -> list[Buffer]:
        return self.control(error_record(error))
