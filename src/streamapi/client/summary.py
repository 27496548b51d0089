"""Waits for a summary, which may come after any number of blank lines."""

import time
from typing import Any

import orjson

from streamapi.client.backoff import Backoff
from streamapi.client.transport import Transport
from streamapi.errors import StreamError

HEARTBEAT = 1


def fetch_summary(transport: Transport, path: str, body: bytes) -> dict[str, Any]:
    backoff = Backoff()
    while True:
        try:
            return _attempt(transport, path, body)
        except StreamError as error:
            time.sleep(backoff.delay_after(error, transport.patience))


def _attempt(transport: Transport, path: str, body: bytes) -> dict[str, Any]:
    headers = {"Content-Type": "application/json"}
    # Closing it stops the server's pass, should the caller be interrupted.
    with transport.open(path, body, headers, heartbeat=HEARTBEAT) as response:
        text = next(filter(bytes.strip, transport.whole_lines(response)), None)
    if text is None:
        raise StreamError("unavailable", f"the summary from {transport.url} broke off")
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        document = None
    match document:
        case {"count": _}:
            return dict(document)
        case {"_stream": "error", "code": code, "detail": detail, "retry": retry}:
            raise transport.renewing(StreamError(code, detail, retry=retry))
    raise transport.unexpected("did not answer with a summary")
