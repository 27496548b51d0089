"""An error before a stream is sent as an RFC 9457 problem document."""

import math
from http import HTTPStatus

from streamapi.engine.formats import dump_json
from streamapi.errors import StreamError

PROBLEM_TYPE = "application/problem+json"


def problem_document(error: StreamError) -> bytes:
    document = dump_json(
        {
            "type": "about:blank",
            "title": HTTPStatus(error.status).phrase,
            "status": error.status,
            "code": error.code,
            "detail": error.detail,
        }
    )
    return document + b"\n"


def problem_headers(error: StreamError) -> dict[str, str]:
    """Returns the headers that the status calls for, whatever the body's format."""
    if error.status == HTTPStatus.UNAUTHORIZED:
        return {"WWW-Authenticate": "Bearer"}
    seconds = max(1, math.ceil(error.retry_after))
    return {"Retry-After": str(seconds)} if error.status in (429, 503) else {}
