"""Makes a dataset's next snapshot from its last one, at a cost that follows what has changed."""

import heapq
import logging
import struct
from collections.abc import Iterable, Mapping
from dataclasses import replace

from streamapi.config import DatasetSettings
from streamapi.errors import StreamError
from streamapi.sources.files.datafile import DataFile, Unfinished
from streamapi.sources.files.identities import Identities
from streamapi.sources.files.layouts import Layouts
from streamapi.sources.files.listing import Listing
from streamapi.sources.files.opener import Opener
from streamapi.sources.files.order import COMPRESSION_SUFFIXES, is_counted, without_compression
from streamapi.sources.files.snapshot import Departure, Entries, Entry, Snapshot, has_grown
from streamapi.sources.files.stored import StoredFile
from streamapi.sources.files.unpacking import Unpacking

log = logging.getLogger("streamapi")
_MOST_DEPARTURES = 10_000
_NEWEST_FILES = 3
_ORDER_ADVICE = 'if the names do not tell the order, set time and order = "time"'
# Copying a folder stamps its files in the order of their names, but within moments.
_WRITTEN_APART_NS = 60 * 10**9


class SnapshotBuilder:
    def __init__(
        self,
        settings: DatasetSettings,
        listing: Listing,
        file_class: type[DataFile],
        opener: Opener,
    ) -> None:
        self._settings, self._listing = settings, listing
        self.files: dict[str, StoredFile] = {}
        self.identities = Identities(opener, settings)
        self.departures: dict[bytes, Departure] = {}
        self.snapshot = Snapshot()
        self.newest: list[str] = []  # the paths that are likeliest to be written to
        self.is_unfinished = False  # An edit failed half-way, so the next starts from nothing.
        self._layouts = Layouts(file_class, opener)
        self._unpacking = Unpacking(opener)
        self._faulty: dict[str, Entry] = {}
        self._waiting: dict[str, str] = {}  # the keys of files with no record to serve yet
        self._keys: dict[StoredFile, str] = {}  # for the length of one edit
        self._complaints: set[object] = set()

    def edit(self, changes: Mapping[str, StoredFile | None]) -> None:
        """Takes each changed path's new version, or None for one that has gone."""
        changes = self._unpacking.sift(changes, self.files)
        starts_over, self.is_unfinished = self.is_unfinished, True
        arrivals = [path for path, stored in changes.items() if stored and path not in self.files]
        starts_over |= self._listing.learn(arrivals)
        replaced = [self.files.pop(path) for path in changes if path in self.files]
        self.files.update((path, stored) for path, stored in changes.items() if stored)
        labelled = self.identities.labelled(replaced)
        misfits = self._layouts.misfits
        if starts_over:
            self._layouts.clear()
        for stored in replaced:
            self._layouts.remove(stored)
        for stored in self._in_order(self.files if starts_over else changes):
            self._layouts.add(stored)
        self._layouts.settle(self._key)
        if starts_over := starts_over or misfits != self._layouts.misfits:
            self.identities.clear()
            self._waiting = {}
        for stored in replaced:
            self.identities.remove(stored)
        faulty_before = self._faulty
        self._faulty = {} if starts_over else dict(faulty_before)
        paths = self.files.keys() if starts_over else self._affected(changes)
        self._place(paths, starts_over=starts_over)
        self.identities.record_heirs(labelled, filter(None, changes.values()))
        self._publish(faulty_before, starts_over=starts_over)
        self._keys, self.is_unfinished = {}, False

    def republish(self, measured: Iterable[Entry]) -> None:
        """Lets streams pass over the files whose spans have become known."""
        entries = self.snapshot.entries
        present = filter(None, (entries.get(entry.key) for entry in measured))
        self.snapshot = replace(self.snapshot, entries=entries.changed((), present))

    def denied(self) -> list[StoredFile]:
        """Returns the files that are faulty only because they could not be read."""
        files = (entry.stored for entry in self._faulty.values())
        return [stored for stored in files if stored.fault and stored.fault.code == "unavailable"]

    def _affected(self, changes: Iterable[str]) -> set[str]:
        packed = {path + suffix for path in changes for suffix in COMPRESSION_SUFFIXES}
        held_back = {path for path in self._waiting if path in self.files}
        return {
            *changes,
            *(path for path in packed if path in self.files),
            *(
                path
                for path in held_back
                if self.files[path].facts.origin or self.files[path].fault
            ),
        }

    def _in_order(self, paths: Iterable[str]) -> list[StoredFile]:
        return sorted(filter(None, map(self.files.get, paths)), key=self._key)

    def _key(self, stored: StoredFile) -> str:
        if (key := self._keys.get(stored)) is None:
            key = self._listing.key(stored.path)
            if self._settings.order == "time":
                time = stored.facts.first_time
                key = _sortable(stored.stamp.modified_ns / 1e9 if time is None else time) + key
            self._keys[stored] = key
        return key

    def _place(self, paths: Iterable[str], *, starts_over: bool) -> None:
        """Gives each file an identity or a fault, or leaves it waiting."""
        files = self._in_order(paths)
        for path in paths:
            self._faulty.pop(path, None)
            self._waiting.pop(path, None)
        for stored in files:
            self.identities.remove(stored)
        files = [stored for stored in files if not self._is_being_packed(stored)]
        newest = max((self._key(stored) for stored in files if stored.facts.origin), default="")
        if not starts_over:
            staying = (e for e in self.snapshot.entries.before() if self.identities.of(e.stored))
            newest = max(newest, next((entry.key for entry in staying), ""))
        for stored in files:
            key = self._key(stored)
            is_growing = self._settings.live and key == newest and not stored.storage.is_remote
            if self._settings.live and key > newest and isinstance(stored.fault, Unfinished):
                self._waiting[stored.path] = key
            elif fault := self._fault(stored, is_growing=is_growing):
                self._faulty[stored.path] = Entry(key, stored, None, fault)
            elif (
                not stored.facts.origin
                or (is_growing and not self._is_ready(stored))
                or not self.identities.add(stored, is_growing=is_growing)
            ):
                self._waiting[stored.path] = key

    def _is_being_packed(self, stored: StoredFile) -> bool:
        """While a file is there, its compressed twin may be in any state."""
        plain = self.files.get(without_compression(stored.path), stored)
        return plain is not stored and stored.facts.origin in (None, plain.facts.origin)

    def _is_ready(self, stored: StoredFile) -> bool:
        return stored.facts.is_first_record_whole and not self._lacks_time(stored)

    def _lacks_time(self, stored: StoredFile) -> bool:
        return self._settings.order == "time" and stored.facts.first_time is None

    def _fault(self, stored: StoredFile, *, is_growing: bool) -> StreamError | None:
        if cause := self._layouts.misfits.get(stored.facts.layout):
            detail = cause if stored.name in cause else f"{stored.name} is like another: {cause}"
            return StreamError("bad_file", detail)
        if stored.facts.origin and self._lacks_time(stored) and not is_growing:
            cause = 'none of its first records has a time, which order = "time" needs'
            return StreamError("bad_file", f"{stored.name}: {cause}")
        return stored.fault

    def _publish(self, faulty_before: dict[str, Entry], *, starts_over: bool) -> None:
        old = self.snapshot
        touched = self.identities.touched | (old.keys.keys() if starts_over else set())
        before = {i: old.entries.get(old.keys[i]) for i in touched if i in old.keys}
        after = {
            identity: Entry(self._key(stored), stored, identity)
            for identity in touched
            if (stored := self.identities.chosen(identity))
        }
        keys = old.keys
        if before.keys() != after.keys() or any(keys[i] != e.key for i, e in after.items()):
            keys = dict(keys)
            for identity in before:
                del keys[identity]
            keys.update((identity, entry.key) for identity, entry in after.items())
        gone = [*(old.keys[i] for i in before), *(e.key for e in faulty_before.values())]
        entries = (Entries() if starts_over else old.entries).changed(
            () if starts_over else gone, [*after.values(), *self._faulty.values()]
        )
        fault = self._layouts.fault
        if self._faulty and not keys:
            fault = next(iter(entries)).fault
        new = Snapshot(entries, keys, self.identities.heirs, self._layouts.layout, fault)
        changes = self._changes(old, new, filter(None, before.values()), after.values())
        if changes:
            old.diff.changes, old.diff.next = changes, new.diff
            old.diff.successors = self._note_departures(old, changes)
        self.snapshot = new if changes else replace(new, diff=old.diff)
        self.identities.touched = set()
        self._complain(old, changes)
        served = (entry.stored.path for entry in entries.before())
        waiting = heapq.nlargest(_NEWEST_FILES, self._waiting, key=self._waiting.__getitem__)
        newest = [*(path for path, _ in zip(served, range(_NEWEST_FILES), strict=False)), *waiting]
        newest += list(self._unpacking.held)[-_NEWEST_FILES:]
        self.newest = [path for path in newest if path.startswith("/")]

    def _changes(
        self, old: Snapshot, new: Snapshot, before: Iterable[Entry], after: Iterable[Entry]
    ) -> list[tuple[Entry | None, Entry | None]]:
        changes: list[tuple[Entry | None, Entry | None]] = []
        known = set()
        for was in before:
            now = new.find(was.identity)
            if now is None:
                there = new.entries.get(was.key)
                changes.append((was, there if there and there.fault else None))
                continue
            known.add(now.identity)
            if now.key != was.key or (has_grown(was, now) and now is not new.last):
                changes.append((was, now))
        return changes + [(None, now) for now in after if now.identity not in known]

    def _note_departures(
        self, old: Snapshot, changes: Iterable[tuple[Entry | None, Entry | None]]
    ) -> dict[str, Entry]:
        successors = {}
        for was, now in changes:
            if was and was.identity and not now:
                successor = next(old.entries.after(was.key), None)
                if successor and successor.identity:
                    successors[was.key] = successor
                    if (end := was.stored.end) is not None or was.identity not in self.departures:
                        self.departures[was.identity] = Departure(end, successor.identity)
            if len(self.departures) > _MOST_DEPARTURES:
                del self.departures[next(iter(self.departures))]
        return successors

    def _complain(
        self, old: Snapshot, changes: Iterable[tuple[Entry | None, Entry | None]]
    ) -> None:
        for entry in self._faulty.values() if not self.snapshot.fault else ():
            self._warn_once((entry.stored.path, entry.stored.stamp.inode), str(entry.fault))
        for was, now in changes:
            if was and now and has_grown(was, now) and next(old.entries.after(was.key), None):
                cause = "has grown, and streams that have left it miss its new records"
                self._warn_once(now.identity, f"{now.stored.name} {cause}; {_ORDER_ADVICE}")
            elif now and not was and "order" not in self._complaints:
                earlier = next(self.snapshot.entries.before(now.key), None)
                if earlier and self._seems_older(now.stored, earlier.stored):
                    names = f"{now.stored.name} is served after {earlier.stored.name}"
                    self._warn_once("order", f"{names}, but seems older; {_ORDER_ADVICE}")

    def _seems_older(self, later: StoredFile, earlier: StoredFile) -> bool:
        if later.facts.first_time is not None and earlier.facts.first_time is not None:
            return later.facts.first_time < earlier.facts.first_time - self._settings.max_lateness
        # Some programs count upwards and some downwards. An object's time is that of its upload.
        return (
            earlier.stamp.modified_ns - later.stamp.modified_ns > _WRITTEN_APART_NS
            and not (later.storage.is_remote or earlier.storage.is_remote)
            and (is_counted(later.path) or is_counted(earlier.path))
        )

    def _warn_once(self, topic: object, text: str) -> None:
        if topic not in self._complaints:
            self._complaints.add(topic)
            log.warning("warning: %s: %s", self._settings.path[0], text)


def _sortable(time: float) -> str:
    bits = int.from_bytes(struct.pack(">d", time + 0.0))
    return f"{bits ^ (2**64 - 1) if time < 0 else bits | 2**63:016x}"
