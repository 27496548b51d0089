"""Lists files once, for work that needs no catalog: telling their kind, sampling and checking."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from streamapi.config import DatasetSettings
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.order import oldest_first
from streamapi.sources.storage import Stamp, Storage, storage_for


class Found(NamedTuple):
    path: str
    storage: Storage
    stamp: Stamp

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def open(self) -> Handle:
        return Handle(self.path, self.storage, self.stamp)


def find_files(
    settings: DatasetSettings, folder: Path, patterns: Sequence[str] | None = None
) -> list[Found]:
    """Returns what the dataset's patterns, or these, stand for: oldest first, objects first."""
    found = {}
    for pattern in settings.path if patterns is None else patterns:
        storage = storage_for(pattern, settings)
        for path, stamp in storage.find(pattern, folder).items():
            found[path] = Found(path, storage, stamp)
    return sorted(map(found.__getitem__, oldest_first(found)), key=_is_on_disk)


def _is_on_disk(file: Found) -> bool:
    return not file.storage.is_remote
