"""Which columns an Arrow stream has, and of what types."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from streamapi import _native
from streamapi.errors import StreamError
from streamapi.query.plan import Plan
from streamapi.query.variant_fields import GROUPS
from streamapi.query.variants import VariantAccess

# Each column costs every batch a little, also that of a follower on the thread that all share.
_MOST_NAMED_FIELDS = 4096
_DEEPEST_STRUCT = 32  # Arrow's readers refuse 64.


class ListOf(NamedTuple):
    element: "Shape"


# A type as the `types` setting names it, a list, or a struct.
Shape = str | ListOf | dict[str, "Shape"]

_FIXED: dict[str, Shape] = {
    "chrom": "string",
    "pos": "integer",
    "end": "integer",
    "id": ListOf("string"),
    "ref": "string",
    "alt": ListOf("string"),
    "qual": "number",
    "filter": ListOf("string"),
}
_RECOUNTED: dict[str, Shape] = {"AC": ListOf("integer"), "AN": "integer", "AF": ListOf("number")}


def columns_of(plan: Plan) -> dict[str, Shape]:
    """Only what the grant shows and the query asks for."""
    if len(plan.query.fields or ()) > _MOST_NAMED_FIELDS:
        raise StreamError("bad_query", f"fields: format=arrow takes at most {_MOST_NAMED_FIELDS}")
    if isinstance(plan.access, VariantAccess):
        columns = dict(_variant_columns(plan, plan.access))
    else:
        columns = _cell_columns(plan)
    if not columns:
        raise StreamError("bad_query", "format=arrow needs at least one column, and there is none")
    if any("\0" in name for name in (*columns, *(plan.query.fields or ()))):
        raise StreamError("bad_query", "an Arrow column's name cannot hold a NUL character")
    return columns | {"_cursor": "string"} if plan.query.cursors else columns


def native_shape(shape: Shape) -> _native.ArrowShape:
    if isinstance(shape, str):
        return _native.ArrowShape.scalar(_native.Type.__members__[shape])
    if isinstance(shape, ListOf):
        return _native.ArrowShape.list(native_shape(shape.element))
    return _native.ArrowShape.struct([(name, native_shape(each)) for name, each in shape.items()])


def _cell_columns(plan: Plan) -> dict[str, Shape]:
    settings = plan.settings
    if not settings.kind.has_header and plan.query.fields is None:
        detail = "a feed has no fixed columns, so format=arrow needs fields, as in fields=ident,alt"
        raise StreamError("bad_query", detail)
    names = plan.access.describe()["fields"] if plan.query.fields is None else plan.query.fields
    columns: dict[str, Shape] = {}
    for name in names:
        if name not in plan.layout.fields and name not in settings.extract:
            name = settings.json_root(name) or name
        is_path = settings.kind.is_typed and name not in settings.extract
        first, *rest = name.split(".", _DEEPEST_STRUCT) if is_path else [name]
        _add_column(columns, [_outward(first), *rest], settings.types.get(name, "string"))
    return columns


def _add_column(members: dict[str, Shape], path: list[str], shape: Shape) -> None:
    """A dotted name gives a struct, unless the whole of its object is asked for as well."""
    name, *rest = path
    if not rest:
        members[name] = shape
    elif isinstance(inner := members.setdefault(name, {}), dict):
        _add_column(inner, rest, shape)


def _outward(name: str) -> str:
    return f"_{name}" if re.fullmatch("_+(stream|cursor)", name) else name


def _variant_columns(plan: Plan, access: VariantAccess) -> Iterator[tuple[str, Shape]]:
    sent = access.sent(plan.query)
    named = [field.partition(".") for field in plan.query.fields or ()]
    for member in sent.members:
        if member not in GROUPS:
            yield member, _FIXED[member]
            continue
        shapes: dict[str, Shape] = {
            key: ListOf(kind.name) if is_list and kind.name != "boolean" else kind.name
            for key, (kind, is_list) in access.layout.header.shapes()[member].items()
        }
        if member == "info" and plan.grant.samples is not None:
            shapes |= _RECOUNTED
        keys = [*(key for group, _, key in named if group == member and key), *shapes]
        shapes = {
            key: shapes.get(key, "string")
            for key in keys
            if sent.keys[member].has(key) and "\0" not in key
        }
        if member == "calls":
            shapes = {key: ListOf(shape) for key, shape in shapes.items()}
        if shapes:  # DuckDB and Parquet refuse a struct without members.
            yield member, shapes
