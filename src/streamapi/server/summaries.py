"""This route answers with a summary.

A pass that ends within a heartbeat is answered like any request. A longer one sends its headers and
then blank lines, which JSON ignores, so that no client or proxy takes it for dead.
"""

import contextlib
import time
from collections.abc import Generator, Iterator

from streamapi.engine.formats import Buffer, dump_json
from streamapi.engine.summary import Summary
from streamapi.errors import StreamError, error_record
from streamapi.query.params import parse_query
from streamapi.query.summary import SummaryQuery
from streamapi.server.exchange import Request, Response
from streamapi.server.openapi import TEXT, Operation, Schema, list_of, record_of


def summary(request: Request, name: str) -> Response:
    request.service.find(request.caller, name)
    query = parse_query(SummaryQuery, request.parameters())
    work = Summary(request.service, request.caller, name, query)
    beats = _heartbeats(work, request, query.heartbeat)
    if (first := next(beats, None)) is None:
        return request.json_response(work.answer())

    def body() -> Iterator[list[Buffer]]:
        try:
            yield first
            yield from beats
            yield [dump_json(work.answer()), b"\n"]
        except StreamError as error:
            # No cursor: a summary cannot be resumed.
            yield [dump_json(error_record(error) | {"cursor": None}), b"\n"]
            request.abort_after_error()

    headers = {"X-Accel-Buffering": "no"}
    return Response(body(), "application/json", headers=headers, on_close=beats.close)


def _heartbeats(
    work: Summary, request: Request, seconds: float
) -> Generator[list[Buffer], None, None]:
    due = time.monotonic() + seconds
    with contextlib.closing(work.run()) as steps:
        for _ in steps:
            if request.wire.has_left():
                raise StreamError("bad_request", "the client closed its side of the connection")
            if time.monotonic() >= due:
                yield [b"\n"]
                due = time.monotonic() + seconds


def _by_field(schema: Schema) -> Schema:
    return {"type": "object", "additionalProperties": schema}


_COUNT: Schema = {"type": "integer"}
_NUMBER: Schema = {"type": "number"}
_ESTIMATES = _by_field(record_of(estimate=_NUMBER, error=_NUMBER))
_ALWAYS = record_of(
    count=_COUNT, skipped=_COUNT, warnings=list_of(record_of(code=TEXT, detail=TEXT))
)
_ON_REQUEST = {
    "distinct": _ESTIMATES,
    "top": _by_field(list_of(record_of(value={}, count=_COUNT, error=_COUNT))),
    "histogram": _by_field(
        record_of(
            width=_NUMBER, bins=list_of(record_of(start=_NUMBER, count=_COUNT)), unparsed=_COUNT
        )
    ),
    "repeats": _ESTIMATES,
    "overlap": _ESTIMATES,
}
ABOUT = Operation(
    "Counts, histograms and estimates over a query",
    SummaryQuery,
    {"application/json": {**_ALWAYS, "properties": _ALWAYS["properties"] | _ON_REQUEST}},
)
