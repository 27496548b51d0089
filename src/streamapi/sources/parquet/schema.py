"""Finds what a Parquet file's columns hold, and what several files' columns hold together."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow
from pyarrow import types

from streamapi.errors import StreamError
from streamapi.sources.base import Layout

_DEEPEST = 32  # Arrow's readers refuse 64.
_PLAIN = {
    "large_string": pyarrow.string(),
    "string_view": pyarrow.string(),
    "large_binary": pyarrow.binary(),
    "binary_view": pyarrow.binary(),
    "halffloat": pyarrow.float32(),
    "date64[ms]": pyarrow.date32(),
}
_KEPT_EXTENSIONS = {"arrow.json": "json", "arrow.uuid": "uuid"}
# The kinds that one column may mix across files.
_NUMBERS = {"integer", "number"}


def columns_of(schema: Any) -> dict[str, Any]:
    """Returns each column's type, in the plainest layout that holds its values.

    Raises ValueError for names that a record could not have.
    """
    return _members(schema, 0)


def _members(fields: Iterable[Any], depth: int) -> dict[str, Any]:
    members = {}
    for field in fields:
        if field.name in members:
            raise ValueError("two of its columns have the same name")
        if "\0" in field.name:
            raise ValueError("a column's name holds a NUL character")
        members[field.name] = _plain(field.type, depth)
    return members


def _plain(stored: Any, depth: int) -> Any:
    if depth > _DEEPEST:
        raise ValueError(f"a column is nested deeper than {_DEEPEST}")
    if isinstance(stored, pyarrow.BaseExtensionType):
        # Inside another value JSON stays a text, whose members no grant can hide.
        is_json_inside = depth > 0 and stored.extension_name == "arrow.json"
        is_kept = stored.extension_name in _KEPT_EXTENSIONS and not is_json_inside
        return stored if is_kept else _plain(stored.storage_type, depth)
    if types.is_dictionary(stored):
        return _plain(stored.value_type, depth)
    if types.is_struct(stored):
        return pyarrow.struct(_members(stored, depth + 1))
    if types.is_map(stored):
        return pyarrow.map_(_plain(stored.key_type, depth + 1), _plain(stored.item_type, depth + 1))
    if types.is_nested(stored):
        return pyarrow.list_(_plain(stored.value_type, depth + 1))
    return _PLAIN.get(str(stored), stored)


def _kind(plain: Any) -> str:
    """Returns the type's word in Layout.types."""
    if isinstance(plain, pyarrow.BaseExtensionType):
        return _KEPT_EXTENSIONS[plain.extension_name]
    if types.is_timestamp(plain):
        return "instant" if plain.tz else "timestamp"
    if types.is_duration(plain):
        return str(plain)  # Its text is a count, so its unit matters.
    if types.is_integer(plain):
        return "integer"
    if types.is_floating(plain) or types.is_decimal(plain):
        return "number"
    word = str(plain).partition("<")[0].partition("[")[0].rstrip("2346")
    return {"bool": "boolean", "fixed_size_binary": "binary"}.get(word, word)


def kinds_by_path(columns: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yields each dotted name, with its kind. A list stands for its elements."""
    for name, plain in columns.items():
        while types.is_list(plain):
            plain = plain.value_type
        yield prefix + name, _kind(plain)
        if types.is_struct(plain):
            yield from kinds_by_path({each.name: each.type for each in plain}, f"{prefix}{name}.")


def joint_layout(files: Mapping[str, Mapping[str, Any]]) -> Layout:
    """Takes the columns of files by their names. A column may be absent from some, or narrower."""
    joint: dict[str, Any] = {}
    first_files: dict[str, str] = {}
    for file, columns in files.items():
        for name, plain in columns.items():
            known, first = joint.setdefault(name, plain), first_files.setdefault(name, file)
            if (wider := known if known == plain else _wider(known, plain)) is None:
                conflict = f"{_type_name(plain)}, but {_type_name(known)} in {first}"
                raise StreamError("bad_file", f"{file}: the column {name[:80]!r} is {conflict}")
            joint[name] = wider
    kinds = dict(kinds_by_path(joint))
    return Layout(list(joint), is_exhaustive=bool(joint), columns=joint, types=kinds)


def _wider(one: Any, other: Any) -> Any:
    ones, others = (dict(kinds_by_path({"": plain})) for plain in (one, other))
    for path in ones.keys() & others.keys():
        kinds = {ones[path], others[path]} - {"null"}
        if len(kinds) > 1 and kinds != _NUMBERS:
            return None
    if ones == others == {"": "instant"} and types.is_timestamp(one) and types.is_timestamp(other):
        other = pyarrow.timestamp(other.unit, one.tz)  # A zone only says how to show it.
    schemas = [pyarrow.schema([("", plain)]) for plain in (one, other)]
    try:
        return pyarrow.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pyarrow.ArrowException:
        return None


def _type_name(plain: Any) -> str:
    """A user who is told of a conflict may not be one who sees a struct's members."""
    return f"a {str(plain).partition('<')[0]}" if types.is_nested(plain) else str(plain)
