"""These checks decide by which hosts, and from which pages, a browser may reach the server."""

from urllib.parse import urlsplit

from streamapi.config.server import is_loopback
from streamapi.errors import StreamError
from streamapi.server.exchange import RequestHead


def _host_of(authority: str) -> str:
    try:
        return urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


def allowed_origin(request: RequestHead) -> str | None:
    origin, allowed = request.header("Origin"), request.service.config.server.cors_origins
    return origin if origin in allowed else "*" if "*" in allowed else None


def check_host(request: RequestHead) -> None:
    """A page from elsewhere must not borrow what a browser on this machine may do without a key."""
    host = request.header("Host")
    if request.service.site.is_open and host and not is_loopback(_host_of(host)):
        raise StreamError("forbidden", "a server with no users answers only to localhost")


def check_origin(request: RequestHead) -> None:
    """Guards what a browser lets any page do, which is a POST or a WebSocket."""
    origin = request.header("Origin")
    if origin is not None and not _is_own(origin, request) and not allowed_origin(request):
        raise StreamError("forbidden", "this origin is not among cors_origins")


def _is_own(origin: str, request: RequestHead) -> bool:
    """A proxy may have replaced Host, and then only public_url tells."""
    if origin.partition("://")[2] == (request.header("Host") or "").lower():
        return True
    public = urlsplit(request.service.config.server.public_url or "")
    authority = public.netloc.lower().removesuffix(":443" if public.scheme == "https" else ":80")
    return bool(authority) and origin == f"{public.scheme}://{authority}"
