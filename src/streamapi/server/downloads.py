"""This route sends a stream as a file that a browser saves by itself.

A form can set no header, and a URL would leave the key in logs and history, so the body holds both
the key and the query.
"""

from urllib.parse import quote

from streamapi.errors import StreamError
from streamapi.server import endpoints
from streamapi.server.exchange import Request, Response
from streamapi.server.openapi import TEXT, Operation, record_of

ABOUT = Operation(
    "A stream as an attachment, for an HTML form with a key and a query in JSON",
    gives={"*/*": {}},
    takes={"application/x-www-form-urlencoded": record_of(key=TEXT, query=TEXT)},
    refuses_in="text/plain",
)


def download(request: Request, name: str) -> Response:
    request.read_form()
    format = request.parameters().get("format", "ndjson")
    response = endpoints.stream(request, name)
    file_name = quote(f"{name}.{format}", safe="")
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{file_name}"
    return response


def refusal(error: StreamError) -> Response:
    """A browser shows plain text, where it might save a problem document as if it were the data."""
    text = f"{error.code}: {error.detail}\n"
    return Response(text.encode(errors="replace"), "text/plain; charset=utf-8", error.status)
