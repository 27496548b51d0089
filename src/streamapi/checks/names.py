"""Finds fields and paths in a configuration that look misspelt, where nothing can refuse them.

A server asks at each start and reload. So this reads little, and starts no thread that a fork
would lose. `streamapi check` reads all the data.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from streamapi.config import Config, DatasetSettings, Limits, PlacedGrant, suggest_field
from streamapi.config.base import names_within
from streamapi.errors import StreamError
from streamapi.query.expression import fields_in
from streamapi.query.references import parse_configured
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.files.found import find_files
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.order import is_rotation_of
from streamapi.sources.tabular.encoding import read_head
from streamapi.sources.tabular.line_fields import fields_of_line

_NEWEST_FILES = 3
_LINES = 1000
_BYTES = 1 << 20
_MOST_FIELDS = 1000


def where_fields(text: str | None, limits: Limits) -> list[str]:
    return list(fields_in(parse_configured(text, limits.expression_depth))) if text else []


def settings_fields(settings: DatasetSettings, limits: Limits) -> dict[str, list[str]]:
    """Returns the fields that each of a dataset's settings names."""
    return {
        "time": [settings.time] if settings.time else [],
        "key": [settings.key] if settings.key else [],
        "topic": re.findall(r"\{([^{}]+)\}", settings.topic or ""),
        "throttle": where_fields(settings.throttle, limits),
        "where": where_fields(settings.where, limits),
        "types": [name for name in settings.types if name.partition(".")[0] == name],
        "extract": [origin for origin, _ in settings.extracts.values()],
        "sources": ["pedigree"] if settings.sources else [],
    }


def configured_fields(
    config: Config, grants: Sequence[PlacedGrant], name: str
) -> dict[str, list[str]]:
    """Returns the fields that a dataset's settings and grants name, by the place that does."""
    limits = config.server.limits
    own = settings_fields(config.datasets[name], limits)
    named = {f"datasets.{name}.{setting}": fields for setting, fields in own.items()}
    return named | _granted_fields(grants, name, limits)


def _granted_fields(
    grants: Sequence[PlacedGrant], name: str, limits: Limits
) -> dict[str, list[str]]:
    named = {}
    for place, dataset, grant in grants:
        if dataset == name:
            named[f"{place}.hide"] = [*grant.hide]
            named[f"{place}.fields"] = list(grant.fields or ())
            named[f"{place}.where"] = where_fields(grant.where, limits)
    return named


def absent_fields(place: str, fields: Sequence[str], seen: Collection[str]) -> list[str]:
    """Returns the names at a place that no record has. In `hide`, a text may hold several."""
    absent = [field for field in fields if field not in seen]
    if place.endswith(".hide"):
        absent = [name for field in absent for name in names_within(field) if name not in seen]
    return list(dict.fromkeys(absent))


def unmatched_paths(catalogs: Mapping[str, Catalog]) -> Iterator[str]:
    """A live dataset is served without such a path, since its files may be yet to come."""
    for name, catalog in catalogs.items():
        for pattern in catalog.unmatched_patterns() if catalog.settings.live else ():
            yield f"datasets.{name}.path: no file matches yet: {pattern}"


def missed_rotations(config: Config, catalogs: Mapping[str, Catalog]) -> Iterator[str]:
    """Each rotation takes a file out of a live dataset whose path misses the rotated names."""
    for name, catalog in catalogs.items():
        settings, newest = catalog.settings, catalog.latest.last
        if not settings.live or not newest or newest.stored.storage.is_remote:
            continue
        active = Path(newest.stored.path)
        with contextlib.suppress(OSError, StreamError):
            beside = {str(each) for each in active.parent.iterdir()}
            rotated = {each for each in beside if is_rotation_of(each, str(active))}
            if rotated - {entry.stored.path for entry in catalog.latest.entries}:
                matched = find_files(settings, config.folder, settings.paths_on_disk)
                if missed := rotated - {file.path for file in matched}:
                    yield (
                        f"datasets.{name}.path: {Path(min(missed)).name} looks like a rotation of "
                        f"{active.name}, but is not matched, so streams will break at each "
                        f"rotation; add a pattern for it"
                    )


def misspelt_fields(
    config: Config, grants: Sequence[PlacedGrant], catalogs: Mapping[str, Catalog]
) -> Iterator[str]:
    for name, catalog in catalogs.items():
        named = configured_fields(config, grants, name)
        del named[f"datasets.{name}.types"]
        yield from _misspelt(named, catalog)


def misspelt_in_grants(
    grants: Sequence[PlacedGrant], catalogs: Mapping[str, Catalog], limits: Limits
) -> Iterator[str]:
    """Leaves the datasets' own settings out, for grants that come after the start."""
    for name, catalog in catalogs.items():
        yield from _misspelt(_granted_fields(grants, name, limits), catalog)


def _misspelt(named: Mapping[str, Sequence[str]], catalog: Catalog) -> Iterator[str]:
    """A field may be rare, so it is suspect only beside a like one, or as `time` or `key`."""
    if catalog.settings.kind.has_header or not any(named.values()):
        return
    if not (sampled := _sampled_fields(catalog)):
        return
    seen = frozenset([*sampled, *catalog.settings.extract])
    hint_for = functools.cache(suggest_field)
    for place, fields in named.items():
        setting = place.rpartition(".")[2]
        for field in absent_fields(place, fields, seen):
            hint = hint_for(field, seen, seen.intersection(fields))
            if hint or setting in ("time", "key"):
                verb = "hides" if setting == "hide" else "names"
                yield f"{place}: {field!r} {verb} nothing in the records sampled{hint}"


def _sampled_fields(catalog: Catalog) -> list[str]:
    fields: dict[str, object] = {}
    for entry in itertools.islice(catalog.latest.entries.before(), _NEWEST_FILES):
        try:
            handle = Handle(entry.stored.path, entry.stored.storage, entry.stored.stamp)
            for line in read_head(handle, catalog.settings.encoding, _LINES, _BYTES).lines.texts:
                fields |= fields_of_line(line, catalog.settings)
        except (OSError, StreamError):  # Streams report that.
            if entry.stored.storage.is_remote:
                break  # A bucket that is down would be waited for again.
    return list(fields)[:_MOST_FIELDS]
