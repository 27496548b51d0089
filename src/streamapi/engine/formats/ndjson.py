"""`format=ndjson`, on which the other formats build."""

from typing import Any

import orjson

from streamapi import _native
from streamapi.engine.events import Batch, End
from streamapi.engine.passes import Batches, Terms
from streamapi.errors import StreamError, error_record
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan

Part = bytes | memoryview


def dump_json(value: object) -> bytes:
    """As the core writes it, with no character that a line reader might split at."""
    text = orjson.dumps(value)
    if not text.isascii():
        for character in "\x85\u2028\u2029":
            text = text.replace(character.encode(), b"\\u%04x" % ord(character))
    return text


class Ndjson:
    """One response's framing. Other formats change what differs."""

    media_type = "application/x-ndjson"
    has_control_by_default = True
    batches: Batches = "lines"

    def __init__(self, dataset: str, plan: Plan, query: StreamQuery) -> None:
        self.dataset = dataset
        self.plan = plan
        self.query = query
        self.has_control = self.has_control_by_default if query.control is None else query.control

    def make_sink(self) -> _native.Sink:
        return _native.NdjsonSink(self.query.cursors)

    def terms(self) -> Terms:
        query = self.query
        return Terms(
            self.make_sink,
            batches=self.batches,
            limit=query.limit,
            follow=query.follow,
            speed=query.speed,
            heartbeat=query.heartbeat,
            abort_on_malformed=query.on_error == "abort"
            if query.on_error
            else not self.has_control,
        )

    def control(self, record: dict[str, Any]) -> list[Part]:
        return [dump_json(record) + b"\n"] if self.has_control else []

    def start(self, cursor: str) -> list[Part]:
        period = {"since": self.query.since, "until": self.query.until}
        return self.control(
            {"_stream": "start", "dataset": self.dataset, "cursor": cursor}
            | {name: moment for name, moment in period.items() if moment is not None}
            | self.plan.access.start_facts(self.query)
        )

    def batch(self, batch: Batch) -> list[Part]:
        # Warnings go first: a reader that resumes from a record's own cursor would miss later ones.
        parts: list[Part] = []
        for warning in batch.warnings:
            parts += self.control(
                {"_stream": "warning", "code": warning.code, "detail": str(warning)}
            )
        if batch.records:
            parts += batch.parts
        checkpoint = {
            "_stream": "checkpoint",
            "cursor": batch.cursor,
            "progress": round(batch.progress, 4),
        }
        if batch.live:
            checkpoint["live"] = True
        return parts + self.control(checkpoint)

    def end(self, end: End) -> list[Part]:
        counts = {"reason": end.reason, "records": end.records, "skipped": end.skipped}
        return self.control({"_stream": "end", **counts, "cursor": end.cursor})

    def error(self, error: StreamError) -> list[Part]:
        return self.control(error_record(error))
