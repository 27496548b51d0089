"""Finds what a dataset's files say together, and which of them disagree with the rest."""

import contextlib
from collections.abc import Callable

from streamapi.errors import StreamError, copy_of
from streamapi.sources.base import Layout
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.opener import Opener
from streamapi.sources.files.stored import Moved, StoredFile
from streamapi.sources.storage import Denied

_MOST_SIDES = 8


class Layouts:
    """Files whose heads add the same to the layout form a group, and one represents each."""

    def __init__(self, file_class: type[DataFile], opener: Opener) -> None:
        self._layout_of, self._opener = file_class.layout_of, opener
        self._groups: dict[str, dict[StoredFile, None]] = {}
        self._settled: set[str] = set()
        self._has_changed = False
        self.layout = Layout((), is_exhaustive=False)
        self.misfits: dict[str, str] = {}  # why, by group
        self.fault: StreamError | None = None  # where no side has most of the files

    def clear(self) -> None:
        self._groups, self._settled = {}, set()

    def add(self, stored: StoredFile) -> None:
        if stored.facts.layout:
            self._groups.setdefault(stored.facts.layout, {})[stored] = None
            self._has_changed = True

    def remove(self, stored: StoredFile) -> None:
        if stored in (group := self._groups.get(stored.facts.layout, {})):
            del group[stored]
            if not group:
                del self._groups[stored.facts.layout]
            self._has_changed = True

    def settle(self, key: Callable[[StoredFile], str]) -> None:
        is_told_by_groups = type(self.layout) is Layout and not (self.fault or self.misfits)
        if not self._has_changed or (is_told_by_groups and self._groups.keys() == self._settled):
            return
        representatives = sorted((next(iter(group)) for group in self._groups.values()), key=key)
        files = {each.facts.layout: self._open_one_like(each) for each in representatives}
        self.misfits, self.fault = {}, None
        try:
            self.layout = self._layout_of(list(files.values())) if files else self.layout
        except StreamError as error:
            try:
                self._side_with_most(files, error)
            except StreamError as fault:
                self.fault = copy_of(fault)
        self._settled, self._has_changed = set(files), False

    def _open_one_like(self, oldest: StoredFile) -> DataFile:
        """A file that is known from the cache may since have gone into cold storage."""
        with contextlib.suppress(Denied):
            return self._opener.open(oldest, None)[0]
        newest = next(reversed(self._groups[oldest.facts.layout]))
        try:
            return self._opener.open(newest, None)[0]
        except Denied:
            raise Moved(newest.path) from None  # A new look makes it a bad file.

    def _side_with_most(self, files: dict[str, DataFile], error: StreamError) -> None:
        """Short of a majority, the odd file might be believed, with a record for its header."""
        sides: list[list[str]] = []
        for name, file in files.items():
            side = next((p for p in sides if not self._conflict(files[p[0]], file)), None)
            if side is not None:
                side.append(name)
            elif len(sides) < _MOST_SIDES:
                sides.append([name])
            else:
                raise error
        sizes = [sum(len(self._groups[name]) for name in side) for side in sides]
        if 2 * max(sizes) <= sum(sizes):
            raise error
        most = sides.pop(sizes.index(max(sizes)))
        self.layout = self._layout_of([files[name] for name in most])
        for name in (name for side in sides for name in side):
            self.misfits[name] = self._conflict(files[most[0]], files[name]) or error.detail

    def _conflict(self, one: DataFile, other: DataFile) -> str | None:
        try:
            self._layout_of([one, other])
        except StreamError as error:
            return error.detail
        return None
