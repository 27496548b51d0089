"""Every route. A route that is not here does not exist."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from streamapi.errors import StreamError
from streamapi.server import endpoints
from streamapi.server.exchange import Request, Response
from streamapi.server.problems import PROBLEM_TYPE, problem_document


def _problem(error: StreamError) -> Response:
    return Response(problem_document(error), PROBLEM_TYPE, error.status)


@dataclass(frozen=True)
class Route:
    methods: tuple[str, ...]
    path: str  # each {name} is one segment, and an argument of the endpoint
    endpoint: Callable[..., Response]
    refuse: Callable[[StreamError], Response] = _problem

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(self.path)) + "/?")

    def arguments(self, path: str) -> dict[str, str] | None:
        match = self._pattern.fullmatch(path)
        return match.groupdict() if match else None


def _not_found(request: Request) -> Response:
    raise StreamError("not_found", "there is no such route; start at /v1/datasets")


NO_ROUTE = Route(("GET", "POST"), "", _not_found)
ROUTES = [
    Route(("GET",), "/healthz", endpoints.health),
    Route(("GET",), "/v1/datasets", endpoints.list_datasets),
    Route(("GET",), "/v1/datasets/{name}", endpoints.describe_dataset),
    Route(("GET", "POST"), "/v1/datasets/{name}/stream", endpoints.stream),
    Route(("GET",), "/v1/datasets/{name}/records", endpoints.records),
    Route(("POST",), "/v1/datasets/{name}/publish", endpoints.publish),
]


def find_route(path: str) -> tuple[Route, dict[str, str]]:
    """The first that fits."""
    for route in ROUTES:
        if (arguments := route.arguments(path)) is not None:
            return route, arguments
    return NO_ROUTE, {}


def stream_path(dataset: str) -> str:
    return f"/v1/datasets/{quote(dataset)}/stream"
