"""Finds settings that can never take effect, which a server passes over in silence."""

from collections.abc import Iterator

from streamapi.config import DatasetSettings, suggest
from streamapi.sources.base import Layout
from streamapi.sources.variants.vcf_header import VcfLayout


def check_settings(settings: DatasetSettings, layout: Layout) -> Iterator[str]:
    if not layout.is_exhaustive:
        return
    known = [*layout.fields, *settings.extract]
    if isinstance(layout, VcfLayout):
        known = [f"{group}.{key}" for group, keys in layout.keys.items() for key in keys]
    for name in settings.types:
        if name not in known and not settings.json_root(name):
            yield f"types: there is no column {name!r}{suggest(name, known)}"
    for origin, _ in settings.extracts.values():
        if origin not in layout.fields and not settings.json_root(origin):
            yield f"extract: there is no column {origin!r}{suggest(origin, layout.fields)}"
