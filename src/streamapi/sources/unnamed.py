"""Keeps the names of files from a user of only some samples, as a file may be another patient's."""

import contextlib
from collections.abc import Iterator

from streamapi.errors import StreamError
from streamapi.sources.base import Hints, Layout, Reader, Source
from streamapi.sources.cursor import Position

_UNREADABLE = "a file of the dataset cannot be read; `streamapi check` tells its operator why"
_DETAILS = {
    "bad_file": _UNREADABLE,
    "unavailable": _UNREADABLE,
    "data_changed": "a file of the dataset was rewritten, replaced or removed",
}


def unnamed(fault: StreamError) -> StreamError:
    """Returns a fault without its cause, which may name a file or its samples."""
    return StreamError(fault.code, _DETAILS[fault.code]) if fault.code in _DETAILS else fault


@contextlib.contextmanager
def _unnaming() -> Iterator[None]:
    try:
        yield
    except StreamError as fault:
        raise unnamed(fault) from None


class UnnamingSource:
    """Any of these calls may look at any file. A reader itself names only those that it needs."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @_unnaming()
    def layout(self) -> Layout:
        return self._source.layout()

    @_unnaming()
    def open(self, position: Position, hints: Hints, *, follow: bool = False) -> Reader:
        return self._source.open(position, hints, follow=follow)

    @_unnaming()
    def end(self, hints: Hints | None = None) -> Position:
        return self._source.end(hints)

    @_unnaming()
    def before(self, position: Position, distance: int) -> Position:
        return self._source.before(position, distance)

    @_unnaming()
    def order_of(self, position: Position) -> tuple[str, int]:
        return self._source.order_of(position)
