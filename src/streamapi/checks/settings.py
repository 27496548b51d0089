"""Finds settings that can never take effect, which a server passes over in silence."""

from collections.abc import Iterator

from streamapi.config import DatasetSettings, suggest
from streamapi.sources.base import Layout


def check_settings(settings: DatasetSettings, layout: Layout) -> Iterator[str]:
    if not layout.is_exhaustive:
        return
    known = [*layout.fields, *settings.extract]
    for name in settings.types:
        if name not in known and not settings.json_root(name):
            yield f"types: there is no column {name!r}{suggest(name, known)}"
    for origin, _ in settings.extracts.values():
        if origin not in layout.fields and not settings.json_root(origin):
            yield f"extract: there is no column {origin!r}{suggest(origin, layout.fields)}"
