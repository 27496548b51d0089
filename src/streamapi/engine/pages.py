"""A page is a short stream, gathered."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from streamapi import _native
from streamapi.engine.events import Batch, End
from streamapi.engine.options import StreamOptions
from streamapi.engine.service import Caller, Service
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError, StreamWarning
from streamapi.query.params import PageQuery, parse_query

# A page is held in memory, so it also ends early at either of these.
_MOST_BYTES = 32 << 20
_MOST_WARNINGS = 1000
# When memory is short it ends earlier still, but not before this.
_LEAST_BYTES = 256 << 10
# Making the body takes this many copies of the records.
_COPIES = 3
_SHORT_SECONDS = 0.01


@dataclass
class Page:
    lines: bytearray = field(default_factory=bytearray)
    warnings: list[StreamWarning] = field(default_factory=list)
    cursor: str = ""
    has_more: bool = True

    def json_array(self) -> bytes:
        return b"".join((b"[", memoryview(self.lines.replace(b"\n", b","))[:-1], b"]"))


def open_page(service: Service, caller: Caller, name: str, parameters: Mapping[str, Any]) -> Stream:
    """Opens the stream that `read_page` gathers into a page of records."""
    dataset, grant = service.find(caller, name)
    query = parse_query(PageQuery, parameters)
    if query.page_size > service.limits.page_size:
        raise StreamError("bad_query", f"page_size: at most {service.limits.page_size}")
    options = StreamOptions(
        lambda: _native.NdjsonSink(query.cursors), query.page_size, look_ahead=True
    )
    plan = service.plans.get(caller.name, dataset, grant, query)
    return service.open(caller, dataset, plan, options)


def read_page(stream: Stream, is_abandoned: Callable[[], bool] = lambda: False) -> Page:
    """`stream` has a limit, and looks ahead. Close it once the page has been sent."""
    page, patient_until = Page(), time.monotonic() + _SHORT_SECONDS
    while not isinstance(event := stream.step(), End):
        if isinstance(event, Batch):
            for buffer in event.buffers:
                page.lines += buffer
            page.warnings += event.warnings
        if (size := len(page.lines)) > _LEAST_BYTES:
            stream.keep("body", _COPIES * size)
        is_crowded = size > _LEAST_BYTES and size >= stream.allowance // (2 * _COPIES)
        if size >= _MOST_BYTES or is_crowded:
            break
        # What has been charged for is delivered, and it is the next page that is refused.
        is_spent = stream.interruption is not None and stream.interruption.code == "quota"
        if len(page.warnings) >= _MOST_WARNINGS or is_spent:
            break
        if time.monotonic() > patient_until and is_abandoned():
            break
    else:
        page.has_more = event.reason == "limit"
    stream.halt()
    page.cursor = stream.cursor()
    return page
