"""Serves many files as one stream."""

import functools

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

    def end(self) -> Position:
        return self.catalog.retrying(self._end)

    def before(self, position: Position, distance: int) -> Position:
        if position == BEGINNING:
            return position
        return self.catalog.retrying(functools.partial(self._step_back, position, distance))

    def order_of(self, position: Position) -> tuple[str, int]:
        if position == BEGINNING:
            return "", -1
        _, entry, address = locate(self.catalog, position)
        return entry.key, address

    def _end(self) -> Position:
        last = self.catalog.servable().last
        return last.position(self._boundary_before(last, None)) if last else BEGINNING

    def _step_back(self, position: Position, distance: int) -> Position:
        snapshot, entry, address = locate(self.catalog, position)
        address -= distance
        for earlier in snapshot.entries.before(entry.key):
            if address > 0:
                break
            if not earlier.fault:
                entry = earlier
                address += entry.stored.end or self._boundary_before(entry, None)
        return entry.position(self._boundary_before(entry, address)) if address > 0 else BEGINNING

    def _boundary_before(self, entry: Entry, address: int | None) -> int:
        file, handle = self.catalog.open(entry)
        return file.boundary_before(handle, address)
