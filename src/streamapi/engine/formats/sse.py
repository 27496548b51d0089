"""`format=sse` sends server-sent events, which a browser resumes by itself."""

import functools
import hashlib
from collections.abc import Hashable, Mapping
from typing import Any

from streamapi import _native
from streamapi.engine.formats.framing import Buffer, Framing, Header, Negotiated, dump_json
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery, is_relative
from streamapi.query.plan import Plan

_END_OF_EVENTS = "~end"
_PERIOD = ("since", "until")


class ServerSentEvents(Framing):
    """Control records are named events, so that `onmessage` sees only data.

    An id is a cursor. A browser sends back nothing else, so the id also carries what a reconnect
    must know: that the stream has ended, or else what a relative `since` or `until` came to and a
    digest of the samples, as in CURSOR~SINCE~UNTIL~SAMPLES.
    """

    media_type = "text/event-stream"
    is_text = True
    is_shareable = True

    def __init__(
        self, dataset: str, plan: Plan, query: StreamQuery, *, pins_period: bool = False
    ) -> None:
        super().__init__(dataset, plan, query)
        samples = plan.access.start_facts(query).get("samples")
        self._samples_part = ""
        if samples is not None and query.samples is None:
            self._samples_part = "~" + hashlib.sha256(dump_json(samples)).hexdigest()[:16]
        self._pins_period = pins_period
        period = f"~{query.since or ''}~{query.until or ''}" if pins_period else "~~"
        self._id_suffix = period + self._samples_part if pins_period or self._samples_part else ""

    @classmethod
    def negotiate(cls, given: Mapping[str, Any], header: Header) -> Negotiated | None:
        last_id = header("Last-Event-ID") or ""
        if last_id.endswith(_END_OF_EVENTS):
            return None
        period = last_id.split("~")[1:]
        resumed = {bound: moment for bound, moment in zip(_PERIOD, period, strict=False) if moment}
        pins_period = bool(resumed) or any(is_relative(given.get(bound)) for bound in _PERIOD)
        if last_id:
            resumed["cursor"] = last_id
            given = {name: value for name, value in given.items() if name != "last"}
        return {**given, **resumed}, functools.partial(cls, pins_period=pins_period)

    @property
    def checkpoint_style(self) -> Hashable | None:
        # No two would have the same period.
        return None if self._pins_period else (super().checkpoint_style, self._id_suffix)

    def check_resumption(self, cursor: str) -> None:
        """A browser would put the calls that follow under the names that it first got."""
        for digest in cursor.split("~")[3:4]:
            if self._samples_part not in ("", f"~{digest}"):
                detail = "the stream now has other samples than it had at this event"
                raise StreamError("terms_changed", detail)

    def make_sink(self) -> _native.Sink:
        return _native.EventSink(self.query.cursors, self._id_suffix)

    def control(self, record: dict[str, Any]) -> list[Buffer]:
        name = record["_stream"]
        suffix = _END_OF_EVENTS if name == "end" else self._id_suffix
        event_id = f"id: {record['cursor']}{suffix}\n".encode() if "cursor" in record else b""
        if not self.has_control:
            # An event without data moves the browser's id, and reaches no listener.
            return [event_id + b"\n"] if event_id else []
        return [b"event: %b\n%bdata: %b\n\n" % (name.encode(), event_id, dump_json(record))]
