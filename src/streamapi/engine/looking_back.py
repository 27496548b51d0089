"""A stream may search data other than what it sends, and retention may remove that at any moment.

Such a loss is not the client's, so it must never be told of one. If its own cursor has gone too,
it finds that out when it resumes.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from streamapi.errors import StreamError

T = TypeVar("T")
_ATTEMPTS = 8


def _is_loss(error: Exception) -> bool:
    return isinstance(error, StreamError) and error.code in ("data_gone", "data_changed")


def without_loss(error: Exception) -> Exception:
    return _unsettled() if _is_loss(error) else error


def look_back(attempt: Callable[[], T]) -> T:
    """Begins again, with the data that is left, when some goes from under it."""
    [result] = look_back_in_steps(lambda: [attempt()])
    return result


def look_back_in_steps(attempt: Callable[[], Iterable[T]]) -> Iterator[T]:
    """Begins again as `look_back` does, so some steps may come twice."""
    for _ in range(_ATTEMPTS):
        try:
            yield from attempt()
            return
        except StreamError as error:
            if not _is_loss(error):
                raise
    raise _unsettled()


def _unsettled() -> StreamError:
    return StreamError("unavailable", "the dataset's files changed while they were being searched")
