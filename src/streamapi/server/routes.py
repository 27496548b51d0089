"""A route that is not listed here does not exist."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote, unquote

from streamapi.accounts.tokens import TokenRequest
from streamapi.compat import htsget
from streamapi.config import Kind, User
from streamapi.engine.formats import FORMATS
from streamapi.errors import StreamError
from streamapi.query.params import PageQuery, StreamQuery
from streamapi.server import account, admin, downloads, endpoints, explorer, genomics, summaries
from streamapi.server.audit import refusals
from streamapi.server.exchange import Request, RequestHead, Response
from streamapi.server.openapi import TEXT, Operation, list_of, make_document, record_of
from streamapi.server.problems import PROBLEM_TYPE, problem_document
from streamapi.server.readiness import readiness


def _problem(error: StreamError) -> Response:
    return Response(problem_document(error), PROBLEM_TYPE, error.status)


@dataclass(frozen=True)
class Route:
    methods: tuple[str, ...]
    path: str  # each {name} is one segment, and an argument of the endpoint
    endpoint: Callable[..., Response]
    refuse: Callable[[StreamError], Response] = _problem
    about: Operation = field(default_factory=Operation)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(self.path)) + "/?")

    def arguments(self, path: str) -> dict[str, str] | None:
        match = self._pattern.fullmatch(path)
        return match.groupdict() if match else None


def _not_found(request: Request) -> Response:
    raise StreamError("not_found", f"there is no such route; start at {request.prefix}/v1/datasets")


def _to_explorer(request: Request) -> Response:
    """The page's links are relative, so its address must end in a slash."""
    return Response(status=308, headers={"Location": f"{request.prefix}/"})


def _openapi(request: Request) -> Response:
    operations = (
        (method, route.path, route.about, route.refuse is _problem)
        for route in ROUTES
        for method in route.methods
    )
    # A relative URL is read from where the document is, which holds behind any proxy.
    server_url = request.service.config.server.public_url or "."
    return request.json_response(make_document(operations, server_url))


_JSON = "application/json"
_DATASET = record_of(
    name=TEXT, kind={"enum": [kind.value for kind in Kind]}, live={"type": "boolean"}
)
_PAGE = record_of(
    records=list_of({"type": "object"}),
    warnings=list_of(record_of(code=TEXT, detail=TEXT)),
    cursor=TEXT,
    next={"type": ["string", "null"]},
)
_COUNT = {"type": "integer"}
_USAGE = record_of(
    usage=list_of(
        record_of(user=TEXT, dataset=TEXT, day=TEXT, requests=_COUNT, records=_COUNT, bytes=_COUNT)
    )
)
_OWN_USAGE = {**_USAGE, "required": ()}  # A token's bearer is told none.

NO_ROUTE = Route(("GET", "POST"), "", _not_found)
_BARE_PREFIX = Route(("GET",), "", _to_explorer)
ROUTES = [
    Route(("GET",), "/", explorer.page, about=Operation("The explorer", gives={"text/html": TEXT})),
    Route(
        ("GET",),
        "/web/{file}",
        explorer.asset,
        about=Operation(
            "A file of the explorer, such as client.js",
            gives=dict.fromkeys(explorer.MEDIA_TYPES.values(), TEXT) | {_JSON: {}},
        ),
    ),
    Route(("GET",), "/healthz", endpoints.health, about=Operation("Whether the server is up")),
    Route(("GET",), "/readyz", readiness, about=Operation("Whether every dataset can be served")),
    Route(
        ("GET",),
        "/metrics",
        endpoints.metrics,
        about=Operation("Prometheus metrics", gives={"text/plain": TEXT}),
    ),
    Route(("GET",), "/openapi.json", _openapi, about=Operation("This document")),
    Route(
        ("GET",),
        "/v1/datasets",
        endpoints.list_datasets,
        about=Operation("Your datasets", gives={_JSON: record_of(datasets=list_of(_DATASET))}),
    ),
    Route(
        ("GET",),
        "/v1/datasets/{name}",
        endpoints.describe_dataset,
        about=Operation("A dataset, as far as you may see it", gives={_JSON: _DATASET}),
    ),
    Route(
        ("GET", "POST"),
        "/v1/datasets/{name}/stream",
        endpoints.stream,
        about=Operation(
            "Records, with checkpoints to resume from",
            StreamQuery,
            {each.media_type.partition(";")[0]: {} for each in FORMATS.values()},
            headers=("Last-Event-ID",),
        ),
    ),
    Route(
        ("POST",),
        "/v1/datasets/{name}/download",
        downloads.download,
        downloads.refusal,
        downloads.ABOUT,
    ),
    Route(
        ("GET",),
        "/v1/datasets/{name}/records",
        endpoints.records,
        about=Operation("A page of records", PageQuery, {_JSON: _PAGE}),
    ),
    Route(("GET", "POST"), "/v1/datasets/{name}/summary", summaries.summary, about=summaries.ABOUT),
    Route(
        ("POST",),
        "/v1/datasets/{name}/publish",
        endpoints.publish,
        about=Operation(
            "Append records to a live feed, all or none",
            gives={_JSON: record_of(records={"type": "integer"}, repeated={"type": "boolean"})},
            takes={"application/x-ndjson": TEXT, "text/plain": TEXT},
            headers=("Idempotency-Key",),
        ),
    ),
    Route(
        ("POST",),
        "/v1/tokens",
        account.make_token,
        about=Operation(
            "A token that works as your key, for less and for a while",
            TokenRequest,
            {_JSON: record_of(token=TEXT, expires=TEXT)},
        ),
    ),
    Route(
        ("GET",),
        "/v1/usage",
        account.own_usage,
        about=Operation("Your usage, plan and limits", account.UsageQuery, {_JSON: _OWN_USAGE}),
    ),
    Route(
        ("GET",),
        "/v1/admin/usage",
        account.all_usage,
        about=Operation(
            "Everybody's usage", account.AllUsageQuery, {_JSON: _USAGE, "text/csv": TEXT}
        ),
    ),
    Route(("GET",), "/v1/admin/users", admin.list_users, about=Operation("The stored users")),
    Route(
        ("GET", "PUT", "DELETE"),
        "/v1/admin/users/{name}",
        admin.user,
        about=Operation("A stored user", body=User),
    ),
    Route(
        ("POST",),
        "/v1/admin/users/{name}/keys",
        admin.make_key,
        about=Operation("A new key, shown this once", gives={_JSON: record_of(id=TEXT, key=TEXT)}),
    ),
    Route(
        ("DELETE",),
        "/v1/admin/users/{name}/keys/{id}",
        admin.revoke_key,
        about=Operation("Revoke a key"),
    ),
    Route(
        ("POST",), "/v1/admin/reload", admin.reload, about=Operation("Read the configuration again")
    ),
    Route(
        ("POST",),
        "/ga4gh/{collection}/search",
        genomics.ga4gh_search,
        genomics.ga4gh_refusal,
        Operation("A page of a GA4GH collection", takes={_JSON: {"type": "object"}}),
    ),
    Route(
        ("GET",),
        "/ga4gh/{collection}/{id}",
        genomics.ga4gh_get,
        genomics.ga4gh_refusal,
        Operation("One item of a GA4GH collection"),
    ),
    Route(
        ("GET",),
        "/htsget/variants/service-info",
        genomics.htsget_service_info,
        genomics.htsget_refusal,
        Operation("What this htsget service offers"),
    ),
    Route(
        ("GET", "POST"),
        "/htsget/variants/{name}",
        lambda request, name: genomics.htsget_ticket(request, name, stream_path(name)),
        genomics.htsget_refusal,
        Operation(
            "An htsget ticket",
            htsget.TicketQuery,
            {htsget.MEDIA_TYPE: {}},
            body=htsget.TicketBody,
        ),
    ),
]


def find_route(request: RequestHead) -> tuple[Route, dict[str, str]]:
    """Returns the first that fits, whether or not a proxy took off the path of public_url."""
    paths = [request.path]
    if (prefix := unquote(request.prefix)) and request.path.startswith(f"{prefix}/"):
        paths.insert(0, request.path.removeprefix(prefix))
    for path in paths:
        for route in ROUTES:
            if (arguments := route.arguments(path)) is not None:
                return route, arguments
    return _BARE_PREFIX if prefix and request.path == prefix else NO_ROUTE, {}


def log_refusal(request: RequestHead, error: StreamError) -> None:
    route, arguments = find_route(request)
    name = None if "/admin/" in route.path else arguments.get("name")
    dataset = name if name in request.service.datasets else None
    refusals.add(request.requester, error, route.path or None, dataset)


def stream_path(dataset: str) -> str:
    return f"/v1/datasets/{quote(dataset)}/stream"
