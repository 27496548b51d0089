"""Reads the fields of single lines, for looking at the start of a file that has no header."""

from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from streamapi.config import DatasetSettings
from streamapi.sources.tabular.encoding import BOM

_LONGEST_JSON = 1 << 20  # Parsed, a giant line would take many times its size.
_LONGEST_NAME = 1000


def split_pairs(line: str) -> dict[str, str] | None:
    """Returns a feed's cells, or None for a line that is malformed."""
    cells = line.lstrip(BOM + "\0").rstrip("\r\n").split("\t")
    if len(cells) < 2 or (len(cells) % 2 and cells[-1]):
        return None
    return dict(zip(cells[::2], cells[1::2], strict=False))


def parse_json(text: str) -> Any:
    """Returns None for a text that is not JSON."""
    try:
        return orjson.loads(text.lstrip(BOM + "\0")) if len(text) <= _LONGEST_JSON else None
    except orjson.JSONDecodeError:
        return None


def dotted_members(record: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields each member at any depth, by its dotted name. A list comes before its elements."""
    waiting = [*reversed([*record.items()])]
    while waiting:
        name, value = waiting.pop()
        yield name, value
        if isinstance(value, list):
            waiting += ((name, element) for element in reversed(value))
        elif isinstance(value, dict) and len(name) < _LONGEST_NAME:
            waiting += ((f"{name}.{key}", inner) for key, inner in reversed(value.items()))


def fields_of_line(line: str, settings: DatasetSettings) -> dict[str, Any]:
    """Its values by dotted name; none for a line that is malformed."""
    if settings.kind.is_typed:
        record = parse_json(line)
    else:
        record = split_pairs(line) or {}
        record |= {
            name: parse_json(record[name]) for name in settings.json_fields if name in record
        }
    return dict(dotted_members(record)) if isinstance(record, dict) else {}
