"""All exceptions are in one tree, and each code that a caller can meet is listed here."""

from collections.abc import Mapping
from typing import Any

# The HTTP status of each code. A fault in mid-stream carries the code alone.
STATUS_OF_CODE: Mapping[str, int] = {
    "bad_query": 400,
    "bad_cursor": 400,
    "bad_record": 400,
    "bad_request": 400,
    "bad_range": 400,  # htslib takes a 416 for the end of the file
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "data_changed": 409,
    "idempotency_key_reused": 409,
    "terms_changed": 409,
    "data_gone": 410,
    "too_large": 413,
    "user_stream_limit": 429,
    "rate_limit": 429,
    "quota": 429,
    "malformed_line": 500,
    "bad_file": 500,
    "internal": 500,
    "server_stream_limit": 503,
    "reconfigured": 503,
    "shutting_down": 503,
    "unavailable": 503,
}


def _sendable(detail: str) -> str:
    """It may name a file whose name is not UTF-8."""
    return detail.encode(errors="replace").decode()


class Error(Exception):
    """Everything that streamapi raises derives from this."""


class ConfigError(Error):
    """The configuration, or the options that stand in for it, cannot be used."""


class StreamError(Error):
    """A request was refused, or its stream broke.

    `code` is stable, `retry` says whether the same request may succeed soon, `retry_after` is
    how many seconds the server asked to wait, and `cursor` is where a broken stream resumes.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        retry: bool | None = None,
        cursor: str | None = None,
        retry_after: float = 0.0,
    ) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = _sendable(detail)
        self.status = STATUS_OF_CODE.get(code, 500)
        is_passing = self.status in (429, 503) and code != "quota"
        self.retry = is_passing if retry is None else retry
        self.retry_after = retry_after
        self.cursor = cursor

    def __str__(self) -> str:
        return self.detail


class StreamWarning(UserWarning):
    """Something in the data was skipped or mended, and the stream went on."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = _sendable(detail)

    def __str__(self) -> str:
        return self.detail


def copy_of(error: StreamError) -> StreamError:
    """Returns it without its traceback, which holds open files, and without its cursor."""
    return StreamError(error.code, error.detail, retry=error.retry, retry_after=error.retry_after)


def error_record(error: StreamError) -> dict[str, Any]:
    """Returns the control record that reports a fault in a stream."""
    return {
        "_stream": "error",
        "code": error.code,
        "detail": error.detail,
        "retry": error.retry,
        "cursor": error.cursor,
    }
