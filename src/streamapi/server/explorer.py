"""The explorer's files hold no data, so they need no key."""

import functools
from pathlib import Path

import orjson

from streamapi.errors import StreamError
from streamapi.server.coastlines import coastlines
from streamapi.server.exchange import Request, Response

_FOLDER = Path(__file__).parent.parent / "web"
MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".ts": "text/plain",
}
# With no trusted types, the browser refuses to parse any string as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-src 'self'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


def page(request: Request) -> Response:
    return _send(_FOLDER / "index.html", "text/html")


def asset(request: Request, file: str) -> Response:
    if file == "coastlines.json":
        return request.json_response(orjson.Fragment(coastlines()))
    if not (path := _assets().get(file)):
        raise StreamError("not_found", "the explorer has no such file")
    return _send(path, MEDIA_TYPES[path.suffix])


@functools.cache
def _assets() -> dict[str, Path]:
    """A request only picks from these, and never becomes part of a path."""
    return {path.name: path for path in _FOLDER.iterdir() if path.suffix in MEDIA_TYPES}


def _send(path: Path, media_type: str) -> Response:
    headers = {"Content-Security-Policy": _POLICY}
    return Response(path.read_bytes(), f"{media_type}; charset=utf-8", headers=headers)
