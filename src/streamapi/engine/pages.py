"""A page is a short stream, gathered."""

from collections.abc import Callable
from dataclasses import dataclass, field

import orjson

from streamapi import _native
from streamapi.engine.events import End
from streamapi.engine.passes import Passes, Terms
from streamapi.engine.stream import Stream
from streamapi.errors import StreamWarning
from streamapi.query.plan import Plan
from streamapi.sources.base import Source
from streamapi.sources.cursor import BEGINNING

# A page is held in memory, so it also ends early at either of these.
_MOST_BYTES = 32 << 20
_MOST_WARNINGS = 1000
_SAMPLED_RECORDS = 1000
_SAMPLED_BLOCKS = 8


@dataclass
class Page:
    lines: bytearray = field(default_factory=bytearray)
    warnings: list[StreamWarning] = field(default_factory=list)
    cursor: str = ""
    has_more: bool = True

    def json_array(self) -> bytes:
        return b"[" + self.lines[:-1].replace(b"\n", b",") + b"]"


def read_page(stream: Stream, is_abandoned: Callable[[], bool] = lambda: False) -> Page:
    """`stream` has a limit, and looks ahead."""
    page = Page()
    for event in stream:
        if isinstance(event, End):
            page.has_more = event.reason == "limit"
        else:
            page.lines += event.data
            page.warnings += event.warnings
            is_full = len(page.lines) >= _MOST_BYTES or len(page.warnings) >= _MOST_WARNINGS
            if is_full or is_abandoned():
                break
    stream.close()
    page.cursor = stream.position.cursor
    return page


def sample_fields(source: Source, plan: Plan) -> list[str]:
    """The keys of the first records that the plan lets out. Even a name may be privileged."""
    names: dict[str, object] = {}
    reader = source.open(BEGINNING, plan.hints)
    passes = Passes(plan, Terms(lambda: _native.NdjsonSink(False), limit=_SAMPLED_RECORDS))
    records = 0
    for _ in range(_SAMPLED_BLOCKS):
        if records == _SAMPLED_RECORDS or not (piece := reader.next(1 << 20)):
            break
        if block := piece().block:
            outcome, lines = passes.run(block, block.begin, records)
            records += outcome.records
            for line in bytes(lines).splitlines():
                names |= orjson.loads(line)
    return list(names)
