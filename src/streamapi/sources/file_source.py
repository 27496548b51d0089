"""Serves many files as one stream."""

import functools

from streamapi.errors import StreamError
from streamapi.sources.base import Hints, Layout
from streamapi.sources.cursor import BEGINNING, Position
from streamapi.sources.file_reader import FileReader, locate
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.files.snapshot import Entry


class FileSource:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def layout(self) -> Layout:
        return self.catalog.layout()

    def open(self, position: Position, hints: Hints, *, follow: bool = False) -> FileReader:
        self.catalog.start_refreshing()
        return self.catalog.retrying(lambda: FileReader(self.catalog, position, hints, follow))

    def end(self, hints: Hints | None = None) -> Position:
        return self.catalog.retrying(functools.partial(self._end, hints))

    def before(self, position: Position, distance: int) -> Position:
        if position == BEGINNING:
            return position
        return self.catalog.retrying(functools.partial(self._step_back, position, distance))

    def order_of(self, position: Position) -> tuple[str, int]:
        if position == BEGINNING:
            return "", -1
        _, entry, address = locate(self.catalog, position)
        return entry.key, address

    def _end(self, hints: Hints | None) -> Position:
        snapshot = self.catalog.servable()
        if (last := snapshot.last) is None:
            return BEGINNING
        needless = hints.needless_files(snapshot.layout) if hints and hints.needless_files else ()
        skips = self.catalog.settings.on_bad_file == "skip" or last.stored.facts.origin in needless
        return last.position(self._boundary_before(last, None, stops_at_damage=skips))

    def _step_back(self, position: Position, distance: int) -> Position:
        """Damage is left for the stream to meet, since it may skip it or not need the file."""
        boundary_before = functools.partial(self._boundary_before, stops_at_damage=True)
        snapshot, entry, address = locate(self.catalog, position)
        address -= distance
        for earlier in snapshot.entries.before(entry.key):
            if address > 0:
                break
            if not earlier.fault:
                entry = earlier
                address += entry.stored.end or boundary_before(entry, None)
        return entry.position(boundary_before(entry, address)) if address > 0 else BEGINNING

    def _boundary_before(self, entry: Entry, address: int | None, *, stops_at_damage: bool) -> int:
        file, handle = self.catalog.open(entry)
        try:
            return file.boundary_before(handle, address)
        except StreamError as error:
            if not (stops_at_damage and error.code == "bad_file"):
                raise
        return file.boundary_before_damage(handle, address)
