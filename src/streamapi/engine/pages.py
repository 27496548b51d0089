"""A page is a short stream, gathered."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from streamapi.engine.events import Batch, End
from streamapi.engine.stream import Stream
from streamapi.errors import StreamWarning

# A page is held in memory, so it also ends early at either of these.
_MOST_BYTES = 32 << 20
_MOST_WARNINGS = 1000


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
    with contextlib.closing(stream):
        while not isinstance(event := stream.step(), End):
            if isinstance(event, Batch):
                for part in event.parts:
                    page.lines += part
                page.warnings += event.warnings
            is_full = len(page.lines) >= _MOST_BYTES or len(page.warnings) >= _MOST_WARNINGS
            # What has been charged for is delivered, and it is the next page that is refused.
            is_spent = stream.interruption is not None and stream.interruption.code == "quota"
            if is_full or is_spent or is_abandoned():
                break
        else:
            page.has_more = event.reason == "limit"
    page.cursor = stream.cursor()
    return page
