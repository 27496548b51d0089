"""The audit log has a JSON line for each stream that ends, each change and each refusal."""

import logging
import ssl
import threading
import time
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from http import HTTPStatus

import orjson

from streamapi.accounts.meter import Meter
from streamapi.engine.formats import dump_json
from streamapi.engine.requester import Requester
from streamapi.engine.service import Session
from streamapi.errors import StreamError
from streamapi.query.variants import VariantAccess

_log = logging.getLogger("streamapi.audit")
_LONGEST_QUERY = 4096
_LONGEST_DETAIL = 300
_WINDOW_SECONDS = 10
_LINES_PER_CODE = 20


def _write(event: str, fields: Mapping[str, object]) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    line = dump_json({"event": event, "time": now, **fields}).decode()
    if _log.isEnabledFor(logging.INFO):  # `info` would also search the stack for its caller.
        _log.handle(_log.makeRecord(_log.name, logging.INFO, "", 0, line, (), None))


def log_stream(session: Session) -> None:
    stream, requester = session.stream, session.caller.requester
    query = dump_json(stream.plan.query.model_dump(exclude_defaults=True))
    is_short = len(query) <= _LONGEST_QUERY
    cut_query = query[:_LONGEST_QUERY].decode(errors="ignore")
    fields = {
        **(requester.audit_fields() if requester else {}),
        "user": session.caller.name,
        "dataset": session.dataset.name,
        "query": orjson.Fragment(query) if is_short else cut_query,
        "records": stream.counts.records,
        "bytes": stream.counts.bytes,
        "skipped": stream.counts.skipped,
        "seconds": round(time.monotonic() - session.opened_at, 3),
        "ended": stream.ending,
        "cursor": stream.cursor(),
    }
    if isinstance(access := stream.plan.access, VariantAccess):
        fields |= access.audit_fields(stream.plan.query)
    _write("stream", fields)


def log_change(requester: Requester, action: str, subject: Mapping[str, object]) -> None:
    _write("change", {**requester.audit_fields(), "action": action, **subject})


def log_unsaved_usage(meter: Meter) -> None:
    """What a process could not save before it ends can still be billed from these lines."""
    for row, may_be_saved in meter.unsaved_rows():
        _write("unsaved_usage", {**row._asdict(), "may_be_saved": may_be_saved})


class RefusalLog:
    """Anybody can be refused at any rate, so past a few lines of one code it only counts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._window_ends_at = 0.0

    def add(
        self,
        requester: Requester,
        error: StreamError,
        route: str | None = None,
        dataset: str | None = None,
        cause: str | None = None,
    ) -> None:
        """`route`, `dataset` and `cause` must be our own words, since a URL may hold a key."""
        with self._lock:
            if not self._counts:
                self._window_ends_at = time.monotonic() + _WINDOW_SECONDS
            self._counts[error.code] += 1
            if self._counts[error.code] > _LINES_PER_CODE:
                return
        # The other details may quote the request.
        is_quotable = error.retry or error.status == HTTPStatus.UNAUTHORIZED
        fields = {
            **requester.audit_fields(),
            "route": route,
            "dataset": dataset,
            "status": error.status,
            "code": error.code,
            "detail": error.detail[:_LONGEST_DETAIL] if is_quotable else cause,
        }
        _write("refusal", {name: value for name, value in fields.items() if value is not None})

    def add_failed_handshake(self, requester: Requester, error: OSError) -> None:
        """A client that only connects and leaves, as a health check does, was not refused."""
        if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
            self.add(requester, StreamError("bad_request", "TLS failed"), cause=error.reason)

    def tick(self) -> None:
        if time.monotonic() >= self._window_ends_at:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            counts, self._counts = self._counts, Counter()
        for code, count in counts.items():
            if count > _LINES_PER_CODE:
                _write("refusals_omitted", {"code": code, "count": count - _LINES_PER_CODE})


# There is one for the process, as there is one log.
refusals = RefusalLog()
