"""The CherryPy application does what every route has in common."""

import functools
import itertools
import re
from typing import Any

import cherrypy
from cherrypy.lib import httputil

from streamapi.engine.faults import internal
from streamapi.engine.requester import Requester
from streamapi.engine.service import Service
from streamapi.errors import StreamError
from streamapi.server.audit import refusals
from streamapi.server.exchange import Request, Response
from streamapi.server.http_syntax import tokens
from streamapi.server.metrics import Metrics
from streamapi.server.origins import allowed_origin, check_host, check_origin
from streamapi.server.problems import PROBLEM_TYPE, problem_document, problem_headers
from streamapi.server.reloads import Reloads
from streamapi.server.routes import Route, find_route, log_refusal
from streamapi.server.scheduler import Scheduler

_ALWAYS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Vary": "Origin, Accept-Encoding",
}
_OUR_HEADERS = "Authorization, Content-Type, Idempotency-Key, Last-Event-ID"
_HEADER_NAMES = re.compile(r"[\w!#$%&'*+.^`|~, -]+", re.ASCII)


def _preflight(request: Request, route: Route) -> Response:
    """The origin decides. A page that may call at all may send any header, as libraries do."""
    methods = ", ".join(route.methods)
    asked = request.header("Access-Control-Request-Headers") or ""
    headers = {
        "Allow": methods,
        "Access-Control-Allow-Methods": methods,
        "Access-Control-Allow-Headers": asked if _HEADER_NAMES.fullmatch(asked) else _OUR_HEADERS,
        "Access-Control-Max-Age": "600",
    }
    return Response(status=204, headers=headers)


def _misdirected_websocket(port: int | None) -> StreamError:
    where = f"its port is {port}" if port else "this server has no [server.websocket] listener"
    return StreamError("bad_request", f"WebSocket is not served on the HTTP port; {where}")


def _call(
    request: Request, route: Route, arguments: dict[str, str], websocket_port: int | None
) -> Response:
    check_host(request)
    if "websocket" in tokens(request.header("Upgrade")):
        raise _misdirected_websocket(websocket_port)
    if request.method == "POST":
        check_origin(request)
    if request.method == "OPTIONS":
        return _preflight(request, route)
    if ("GET" if request.method == "HEAD" else request.method) not in route.methods:
        raise StreamError("method_not_allowed", f"this route takes {', '.join(route.methods)}")
    return route.endpoint(request, **arguments)


def _answer(request: Request, websocket_port: int | None) -> Response:
    route, arguments = find_route(request)
    try:
        response = _call(request, route, arguments, websocket_port)
    except Exception as error:
        if isinstance(error, cherrypy.HTTPError):
            error = StreamError("bad_request", "a header is malformed")
        elif not isinstance(error, StreamError):
            error = internal(error, route.path)
        log_refusal(request, error)
        response = route.refuse(error)
        response.headers |= problem_headers(error)
        if error.code == "method_not_allowed":
            response.headers["Allow"] = ", ".join(route.methods)
    request.release_after(response)
    response.headers["X-Request-Id"] = request.requester.request_id
    if origin := allowed_origin(request):
        response.headers["Access-Control-Allow-Origin"] = origin
        response.headers["Access-Control-Expose-Headers"] = "Retry-After, X-Request-Id"
    return response


class _BareRequest(cherrypy._cprequest.Request):  # type: ignore[misc]
    """Leaves the headers, the query and the body to the endpoints, which know their limits.

    CherryPy would parse cookies and encoded words, and Content-Type in quadratic time. Its tools
    and its dispatcher, which are not used, would take a fifth of a page's time.
    """

    show_tracebacks = False

    def _do_respond(self, path_info: str) -> None:
        self.hooks = cherrypy._cprequest.HookMap(cherrypy._cprequest.hookpoints)
        if self.protocol >= (1, 1) and "HTTP_HOST" not in self.wsgi_environ:
            raise cherrypy.HTTPError(400, "HTTP/1.1 needs a Host header")
        response = cherrypy.serving.response
        response.body = self.app.root()
        response.finalize()


@functools.lru_cache(256)
def _encoded(name: str, value: object) -> tuple[bytes, bytes]:
    [pair] = httputil.HeaderMap.encode_header_items([(name, value)])
    return pair  # type: ignore[no-any-return]


class _Headers(httputil.HeaderMap):  # type: ignore[misc]
    def output(self) -> list[tuple[bytes, bytes]]:
        """Most of a reply's headers are those of the last."""
        return list(itertools.starmap(_encoded, self.items()))


class _BareResponse(cherrypy._cprequest.Response):  # type: ignore[misc]
    """It starts with no headers. cheroot adds the date."""

    def __init__(self) -> None:
        self.status = self.header_list = None
        self._body: list[bytes] = []
        self.headers = _Headers(Server="streamapi")


def _error_page(status: str, message: str, **_: object) -> bytes:
    cherrypy.serving.response.headers["Content-Type"] = PROBLEM_TYPE
    is_ours = status.startswith("5")
    error = StreamError("internal" if is_ours else "bad_request", message)
    refusals.add(Requester("http", cherrypy.serving.request.remote.ip), error)
    return problem_document(error)


def make_application(
    service: Service,
    scheduler: Scheduler,
    metrics: Metrics,
    reloads: Reloads,
    websocket_port: int | None,
) -> Any:
    def handle() -> Any:
        incoming, outgoing = cherrypy.serving.request, cherrypy.serving.response
        response = _answer(
            Request(incoming.wsgi_environ, service, scheduler, metrics, reloads), websocket_port
        )
        if response.on_close:
            incoming.hooks.attach("on_end_request", response.on_close)
        outgoing.status = response.status
        if response.media_type:
            outgoing.headers["Content-Type"] = response.media_type
        outgoing.headers.update(_ALWAYS | response.headers)
        outgoing.stream = not isinstance(response.body, bytes)
        return response.body

    application = cherrypy.Application(handle, "")
    application.request_class, application.response_class = _BareRequest, _BareResponse
    application.toolboxes = {}
    application.wsgiapp.pipeline.remove(("InternalRedirector", cherrypy._cpwsgi.InternalRedirector))
    _BareRequest.error_page = {"default": _error_page}
    # CherryPy's own logs hold whole URLs, and a URL may hold a key.
    cherrypy.log.screen = False
    cherrypy.log.access = lambda: None
    cherrypy.log.error_log.propagate = False
    return application
