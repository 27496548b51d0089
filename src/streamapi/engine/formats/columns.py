"""Arrow and CSV have fixed columns, whose names and types come from the plan."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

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


class MapOf(NamedTuple):
    key: "Shape"
    value: "Shape"


class Stored(NamedTuple):
    """This scalar keeps the pyarrow type that a file stores it as."""

    type: Any


# A str is a type as the `types` setting names it, and a dict is a struct.
Shape = str | ListOf | MapOf | Stored | dict[str, "Shape"]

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
_USUAL = {"string": "string", "int64": "integer", "double": "number", "bool": "boolean"}
_RECOUNTED: dict[str, Shape] = {"AC": ListOf("integer"), "AN": "integer", "AF": ListOf("number")}


def columns_of(plan: Plan) -> dict[str, Shape]:
    """Returns only what the grant shows and the query asks for."""
    if len(plan.query.fields or ()) > _MOST_NAMED_FIELDS:
        raise StreamError("bad_query", f"fields: format=arrow takes at most {_MOST_NAMED_FIELDS}")
    if isinstance(plan.access, VariantAccess):
        columns = dict(variant_columns(plan, plan.access))
    elif plan.layout.columns:
        columns = _stored_columns(plan)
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
    if isinstance(shape, MapOf):
        return _native.ArrowShape.map(native_shape(shape.key), native_shape(shape.value))
    if isinstance(shape, Stored):
        return _native.ArrowShape.stored_as(shape.type.__arrow_c_schema__())
    return _native.ArrowShape.struct([(name, native_shape(each)) for name, each in shape.items()])


def field_names(plan: Plan, format: str) -> list[str]:
    """Returns the fields that the query asks for, or else the header's that the grant shows."""
    if plan.query.fields is not None:
        return plan.query.fields
    names: list[str] = plan.access.describe()["fields"]
    if not plan.settings.kind.has_header:
        example = ",".join(names[:3]) or "NAME,NAME"
        need = f"format={format} needs fields, as in fields={example}"
        raise StreamError("bad_query", f"this dataset has no fixed columns, so {need}")
    return names


def _stored_columns(plan: Plan) -> dict[str, Shape]:
    """Returns the files' own types, less each member that does not go out."""
    import pyarrow

    settings, mask = plan.settings, _native.Mask(plan.native, projects=True)

    def shape_of(stored: Any, path: str, is_keyed: bool = False) -> Shape | None:
        """With `is_keyed` it lies in a map, where a member's path depends on the data."""
        sight = _native.Sight.whole if is_keyed else mask.sight(path, 0)
        if sight == _native.Sight.nothing:
            return None
        if pyarrow.types.is_list(stored):
            element = shape_of(stored.value_type, path, is_keyed)
            return None if element is None else ListOf(element)
        if pyarrow.types.is_struct(stored):
            shapes = {f.name: shape_of(f.type, f"{path}.{f.name}", is_keyed) for f in stored}
            return {name: shape for name, shape in shapes.items() if shape is not None} or None
        if pyarrow.types.is_map(stored):
            key, value = (shape_of(each, "", True) for each in (stored.key_type, stored.item_type))
            return MapOf(
                key if isinstance(key, Stored) or key == "integer" else "string", value or "json"
            )
        if not is_keyed and (path in settings.types or path in settings.extract):
            return settings.types.get(path, "string")
        if getattr(stored, "extension_name", "") == "arrow.json":
            return "json"
        return "string" if str(stored) == "null" else _USUAL.get(str(stored), Stored(stored))

    types = dict(plan.layout.columns) | dict.fromkeys(settings.extract, pyarrow.string())
    names = (
        name
        for field in field_names(plan, "arrow")
        for name in ([field] if field in types else types)
        if f"{field}.".startswith(f"{name}.")
    )
    shapes = {outward(name): shape_of(types[name], name) for name in names}
    return {name: shape for name, shape in shapes.items() if shape is not None}


def _cell_columns(plan: Plan) -> dict[str, Shape]:
    settings = plan.settings
    columns: dict[str, Shape] = {}
    for name in field_names(plan, "arrow"):
        if name not in plan.layout.fields and name not in settings.extract:
            name = settings.json_root(name) or name
        is_path = settings.kind.is_typed and name not in settings.extract
        first, *rest = name.split(".", _DEEPEST_STRUCT) if is_path else [name]
        _add_column(columns, [outward(first), *rest], settings.types.get(name, "string"))
    return columns


def _add_column(members: dict[str, Shape], path: list[str], shape: Shape) -> None:
    """A dotted name gives a struct, unless the whole of its object is asked for as well."""
    name, *rest = path
    if not rest:
        members[name] = shape
    elif isinstance(inner := members.setdefault(name, {}), dict):
        _add_column(inner, rest, shape)


def outward(name: str) -> str:
    return f"_{name}" if re.fullmatch("_+(stream|cursor)", name) else name


def variant_columns(plan: Plan, access: VariantAccess) -> Iterator[tuple[str, Shape]]:
    sent = access.sent(plan.query)
    named = [field.partition(".") for field in plan.query.fields or ()]
    for member in sent.members:
        if member not in GROUPS:
            yield member, _FIXED[member]
            continue
        shapes: dict[str, Shape] = {
            key: ListOf(kind.name) if is_list and kind.name != "boolean" else kind.name
            for key, (kind, is_list) in access.layout.header.shapes()[member].items()
            if not access.removes(member, key)
        }
        if member == "info" and access.consent.recounts:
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
