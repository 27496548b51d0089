"""The OpenAPI document is made from the route table and the models that validate requests."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import pydantic

from streamapi.engine.formats import FORMATS
from streamapi.errors import STATUS_OF_CODE
from streamapi.query.params import COMMA_SEPARATED
from streamapi.server.problems import PROBLEM_TYPE

Schema = Mapping[str, Any]
TEXT: Schema = {"type": "string"}


def record_of(**properties: Schema) -> Schema:
    return {"type": "object", "required": list(properties), "properties": properties}


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


@dataclass(frozen=True)
class Operation:
    """An operation describes a route for the document."""

    summary: str = ""
    query: type[pydantic.BaseModel] | None = None  # in the URL, or for POST as a JSON body
    gives: Mapping[str, Schema] = field(default_factory=lambda: {"application/json": {}})
    takes: Mapping[str, Schema] | None = None  # any other body
    headers: tuple[str, ...] = ()
    body: type[pydantic.BaseModel] | None = None  # for POST or PUT, where it differs from `query`
    refuses_in: str = "application/json"  # if its route has a refusal of its own


_PROBLEM = record_of(
    title=TEXT, status={"type": "integer"}, code={"enum": list(STATUS_OF_CODE)}, detail=TEXT
)


def _content(schemas: Mapping[str, Schema]) -> dict[str, Any]:
    return {"content": {media_type: {"schema": schema} for media_type, schema in schemas.items()}}


def _inlined(part: Any, definitions: Schema | None = None) -> Any:
    """A reference to a nested model would be read from the root of the whole document."""
    if isinstance(part, list):
        return [_inlined(item, definitions) for item in part]
    if not isinstance(part, dict):
        return part
    definitions = definitions or part.pop("$defs", {})
    if reference := part.get("$ref"):
        part = definitions[reference.rpartition("/")[2]]
    return {name: _inlined(value, definitions) for name, value in part.items()}


def _query_schema(model: type[pydantic.BaseModel]) -> dict[str, Any]:
    schema: dict[str, Any] = _inlined(model.model_json_schema())
    for name, declared in schema["properties"].items():
        # An optional parameter is one that is left out; a URL cannot say null.
        choices = [each for each in declared.pop("anyOf", ()) if each != {"type": "null"}]
        declared.update(choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {})
        if declared.get("default", "") is None:
            del declared["default"]
        if name == "format" and "enum" not in declared:
            declared["enum"] = list(FORMATS)
    return schema


def _describe(method: str, path: str, operation: Operation, is_problem: bool) -> dict[str, Any]:
    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "schema": TEXT}
        for name in re.findall(r"\{(\w+)\}", path)
    ]
    parameters += [{"name": name, "in": "header", "schema": TEXT} for name in operation.headers]
    takes = operation.takes if method in ("POST", "PUT") else None
    if (body := operation.body or operation.query) and method in ("POST", "PUT"):
        takes = {"application/json": _query_schema(body)}
    elif operation.query:
        parameters += [
            {"name": name, "in": "query", "schema": schema, "explode": name not in COMMA_SEPARATED}
            for name, schema in _query_schema(operation.query)["properties"].items()
        ]
    refusal: dict[str, Schema] = {PROBLEM_TYPE: _PROBLEM} | (
        {} if is_problem else {operation.refuses_in: {}}
    )
    described = {
        "summary": operation.summary,
        "parameters": parameters,
        "responses": {
            "200": {"description": "Success.", **_content(operation.gives)},
            "4XX": {"description": "Refused.", **_content(refusal)},
            "5XX": {"description": "Failed, or busy.", **_content(refusal)},
        },
    }
    if "Last-Event-ID" in operation.headers:
        described["responses"]["204"] = {"description": "The event stream had ended."}  # type: ignore[index]
    return described | ({"requestBody": _content(takes)} if takes else {})


def make_document(
    routes: Iterable[tuple[str, str, Operation, bool]], server_url: str
) -> dict[str, Any]:
    """Each route is a method, a path, its operation, and whether it refuses with problems."""
    paths: dict[str, dict[str, Any]] = {}
    for method, path, operation, is_problem in routes:
        paths.setdefault(path, {})[method.lower()] = _describe(method, path, operation, is_problem)
    schemes = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "key": {"type": "apiKey", "in": "query", "name": "key"},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamapi", "version": version("streamapi")},
        "servers": [{"url": server_url}],
        "paths": paths,
        "components": {"securitySchemes": schemes},
        "security": [{"bearer": []}, {"key": []}, {}],
    }
