"""Finds names under a feed's `hide` that look misspelt, and so hide nothing.

A server asks at each start and reload. So this reads little, and starts no thread that a fork
would lose. `streamapi check` reads all the data.
"""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from streamapi.config import Config, DatasetSettings, PlacedGrant, suggest
from streamapi.errors import StreamError
from streamapi.sources.files.found import find_files
from streamapi.sources.tabular.line_fields import fields_of_line
from streamapi.sources.tabular.spelling import read_head

_NEWEST_FILES = 3
_LINES = 1000
_BYTES = 1 << 20
_MOST_FIELDS = 1000


def misspelt_hides(config: Config, grants: Sequence[PlacedGrant]) -> Iterator[str]:
    for name, settings in config.datasets.items():
        hides = {at: grant.hide for at, dataset, grant in grants if dataset == name and grant.hide}
        if settings.kind.has_header or not hides:
            continue
        seen = {*settings.extract, *_sampled_fields(settings, config.folder)}
        for place, hidden in hides.items():
            for field in hidden:
                if field not in seen and (hint := suggest(field, seen.difference(hidden))):
                    yield f"{place}.hide: {field!r} hides nothing in the records sampled{hint}"


def _sampled_fields(settings: DatasetSettings, folder: Path) -> list[str]:
    fields: dict[str, object] = {}
    files = []
    unreadable = contextlib.suppress(OSError, StreamError)  # Streams report that.
    with unreadable:
        files = find_files(settings, folder)
    for file in files[-_NEWEST_FILES:]:
        with unreadable:
            head = read_head(file.open(), settings.encoding, _LINES, _BYTES)
            for line in head.lines.texts:
                fields |= fields_of_line(line, settings)
    return list(fields)[:_MOST_FIELDS]
