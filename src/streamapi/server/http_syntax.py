"""HTTP and a WebSocket's handshake both need this much of RFC 9110 and 9112."""

import re

HEADERS_BYTES = 64 << 10
_ABSOLUTE_FORM = re.compile(rb"([A-Z]+ )(?i:https?|wss?)://([^/?#@\s]+)(?:/|(?=[? ]))")


def tokens(value: str | None) -> list[str]:
    """Returns the items of a header that is a list, in lower case."""
    return [token.strip().lower() for token in value.split(",")] if value else []


def to_origin_form(request: bytes) -> tuple[bytes, bytes | None]:
    """Takes scheme and authority out of the request line. The authority overrules Host."""
    if match := _ABSOLUTE_FORM.match(request):
        return match[1] + b"/" + request[match.end() :], match[2]
    return request, None
