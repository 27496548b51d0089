"""Finds names that no record has, where there is no header against which to refuse them."""

import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from streamapi.checks.names import absent_fields
from streamapi.config import DatasetSettings, is_in_bucket, suggest_field
from streamapi.engine.local import read
from streamapi.errors import StreamWarning
from streamapi.sources.files.found import find_files
from streamapi.sources.tabular.line_fields import dotted_members

_SAMPLE_RECORDS = 2000


class Absent(NamedTuple):
    place: str
    field: str
    suggestion: str

    def __str__(self) -> str:
        return f"{self.place}: no record has the field {self.field!r}{self.suggestion}"


def find_absent(
    settings: DatasetSettings, folder: Path, named: dict[str, list[str]]
) -> Iterator[Absent]:
    """Reads the feed once, as far as it takes to meet every name."""
    if settings.kind.has_header:
        return
    # One listing of a bucket is quicker than a request for each of its objects.
    paths = [each for each in settings.path if is_in_bucket(each)]
    on_disk = settings.paths_on_disk
    paths = [each for each in paths if find_files(settings, folder, [each])]
    paths += [file.path for file in find_files(settings, folder, on_disk)]
    if not paths:
        return
    kept = {name: getattr(settings, name) for name in ("live", "encoding", "storage")}

    types = dict.fromkeys(settings.json_fields, "json")

    def records(**query: Any) -> list[dict[str, Any]]:
        with warnings.catch_warnings(action="ignore", category=StreamWarning):
            return list(read(paths, settings.kind, types=types, **kept, **query))

    seen = {
        field for record in records(limit=_SAMPLE_RECORDS) for field, _ in dotted_members(record)
    }
    if not seen:
        return
    wanted = {field for fields in named.values() for field in fields}
    wanted.update(*(absent_fields(place, fields, seen) for place, fields in named.items()))
    seen |= settings.extract.keys()
    cursor = None
    while unseen := wanted - seen:
        found = records(where=_has_any(unseen), limit=1, cursor=cursor, cursors=True)
        if not found:
            break
        cursor = found[0].pop("_cursor")
        seen |= dict(dotted_members(found[0])).keys()
    for place, fields in named.items():
        for field in absent_fields(place, fields, seen):
            yield Absent(place, field, suggest_field(field, sorted(seen), set(fields)))


def _has_any(fields: Iterable[str]) -> str:
    escaped = (re.sub(r'["\\]', r"\\\g<0>", field) for field in fields)
    return " or ".join(f'has("{field}")' for field in escaped)
