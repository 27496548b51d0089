"""`format=sse`."""

import hashlib
from collections.abc import Mapping
from typing import Any

from streamapi import _native
from streamapi.engine.formats.ndjson import Ndjson, Part, dump_json
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery, is_relative
from streamapi.query.plan import Plan

END_OF_EVENTS = "~end"
_PERIOD = ("since", "until")


def parameters_in(last_id: str | None) -> dict[str, str]:
    """Those that a reconnecting browser sends back as its last event's id."""
    if not last_id:
        return {}
    period = last_id.split("~")[1:]
    bounds = {bound: moment for bound, moment in zip(_PERIOD, period, strict=False) if moment}
    return {"cursor": last_id} | bounds


def must_pin_period(given: Mapping[str, Any], last_id: str | None) -> bool:
    was_pinned = parameters_in(last_id).keys() & _PERIOD
    return bool(was_pinned) or any(is_relative(given.get(bound)) for bound in _PERIOD)


class ServerSentEvents(Ndjson):
    """Control records are named events, so that `onmessage` sees only data.

    An id is a cursor. A browser sends back nothing else, so the id also carries what a reconnect
    must know: that the stream has ended, or else what a relative `since` or `until` came to and a
    digest of the samples, as in CURSOR~SINCE~UNTIL~SAMPLES.
    """

    media_type = "text/event-stream"

    def __init__(self, dataset: str, plan: Plan, query: StreamQuery) -> None:
        super().__init__(dataset, plan, query)
        samples = plan.access.start_facts(query).get("samples")
        self._samples_part = self.id_suffix = ""
        if samples is not None and query.samples is None:
            self._samples_part = "~" + hashlib.sha256(dump_json(samples)).hexdigest()[:16]
            self.id_suffix = f"~~{self._samples_part}"

    def check_samples(self, event_id: str) -> None:
        """A browser would put the calls that follow under the names that it first got."""
        for digest in event_id.split("~")[3:4]:
            if self._samples_part not in ("", f"~{digest}"):
                detail = "the stream now has other samples than it had at this event"
                raise StreamError("terms_changed", detail)

    def pin_period(self) -> None:
        """Before anything is sent."""
        self.id_suffix = f"~{self.query.since or ''}~{self.query.until or ''}{self._samples_part}"

    def make_sink(self) -> _native.Sink:
        return _native.EventSink(self.query.cursors, self.id_suffix)

    def control(self, record: dict[str, Any]) -> list[Part]:
        name = record["_stream"]
        suffix = END_OF_EVENTS if name == "end" else self.id_suffix
        event_id = f"id: {record['cursor']}{suffix}\n".encode() if "cursor" in record else b""
        if not self.has_control:
            # An event without data moves the browser's id, and reaches no listener.
            return [event_id + b"\n"] if event_id else []
        return [b"event: %b\n%bdata: %b\n\n" % (name.encode(), event_id, dump_json(record))]
