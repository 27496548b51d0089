"""Knows a dataset's files as they are now, in order, each known by how it starts.

A request sees what was there when it came, and yet costs the same with any number of files. A small
dataset is simply looked at whole. In a large one a request hears what the kernel has seen, and
looks at the newest files and their folders; a thread looks over the rest, for what another machine
has done to a shared folder. That thread also lists buckets, which is too slow for each request.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from streamapi.config import DatasetSettings, Limits
from streamapi.errors import StreamError, copy_of
from streamapi.sources.base import Layout
from streamapi.sources.cursor import Position
from streamapi.sources.files.bucket_lister import BucketLister
from streamapi.sources.files.catalog_cache import CatalogCache
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.listing import Listing
from streamapi.sources.files.opener import Opener
from streamapi.sources.files.snapshot import Departure, Entry, Snapshot
from streamapi.sources.files.snapshot_builder import SnapshotBuilder
from streamapi.sources.files.stored import Moved
from streamapi.sources.files.sweeper import Sweeper
from streamapi.sources.files.updater import ATTEMPTS, KEEP_MOVING, Updater

T = TypeVar("T")


class Catalog:
    def __init__(
        self, settings: DatasetSettings, folder: Path, limits: Limits, file_class: type[DataFile]
    ) -> None:
        self.settings = settings
        self._lock = threading.Lock()
        self._listing = Listing(settings, folder)
        self._opener = Opener(file_class, settings, limits)
        self._builder = SnapshotBuilder(settings, self._listing, file_class, self._opener)
        self._cache = CatalogCache(settings, folder, limits)
        if settings.index:
            self._cache.load()
        self._builder.identities.heirs.update(self._cache.heirs)
        self._builder.departures.update(self._cache.departures)
        listing, builder = self._listing, self._builder
        self._buckets = BucketLister(listing, self._lock)
        self._updater = Updater(listing, self._buckets, self._opener, builder, self._cache)
        self._sweeper = Sweeper(listing, self._buckets, builder, self._updater, self._lock)

    @property
    def has_unsaved_changes(self) -> bool:
        return self._updater.has_unsaved_changes

    @property
    def latest(self) -> Snapshot:
        """This is the last snapshot that was made, so it costs nothing."""
        return self._builder.snapshot

    def snapshot(self) -> Snapshot:
        """Returns the files as they are now; of buckets, as they were a moment ago."""
        asked_at = self._buckets.asked_at = time.monotonic()
        with self._lock:
            listing = self._listing
            if listing.buckets and self._buckets.is_stale(asked_at):
                # The disk comes first, or a file that moves in between is found in neither place.
                listing.tree.check(self._updater.likely_changed())
                self._buckets.list_now(asked_at)
            return self._updater.update()

    def look_for(self, position: Position) -> Snapshot:
        """Takes a snapshot for a cursor into no known file, which another replica may have listed.

        Such cursors share one listing, which holds up no other request, and each gets only one.
        """
        self._buckets.seek(position.identity)
        return self.snapshot()

    def refresh(self) -> Snapshot:
        """Takes a snapshot for work in the background, which must not keep buckets being listed."""
        with self._lock:
            return self._updater.update()

    def servable(self) -> Snapshot:
        """Takes a snapshot, and raises unless a stream can be opened."""
        snapshot = self.snapshot()
        if snapshot.fault:
            raise copy_of(snapshot.fault)
        if snapshot.missing:
            raise self.absence(snapshot.missing)
        return snapshot

    def unmatched_patterns(self) -> list[str]:
        """Returns those that stood for no file at the last look, unless that look failed."""
        with self._lock:
            listing = self._listing
            if listing.buckets and listing.objects_listed_at == -math.inf:
                return []
            return [pattern for pattern, count in listing.matches().items() if not count]

    def absence(self, pattern: str) -> StreamError:
        return StreamError("unavailable", f"no file matches {self._listing.describe(pattern)}")

    def layout(self) -> Layout:
        # Publishing needs a layout too, and makes a live feed's missing file anew.
        snapshot = self.snapshot() if self.settings.live else self.servable()
        if snapshot.fault:
            raise copy_of(snapshot.fault)
        return snapshot.layout

    def open(self, entry: Entry) -> tuple[DataFile, Handle]:
        """Raises Moved, after which a new snapshot tells what has become of the file."""
        return self._opener.open(entry.stored, entry.identity)

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Runs what takes a snapshot and opens its files, until none has moved in between."""
        for _ in range(ATTEMPTS):
            try:
                return attempt()
            except Moved as moved:
                with self._lock:
                    self._updater.suspect(moved.args[0])
                self.snapshot()
        raise StreamError("unavailable", KEEP_MOVING)

    def locate(self, snapshot: Snapshot, position: Position) -> tuple[Entry, int] | None:
        """Returns the file and the address at which a cursor resumes."""
        identity = position.identity
        if entry := snapshot.find(identity):
            return entry, position.address
        with self._lock:
            identities = self._builder.identities
            candidates = identities.candidates(identity)
        for stored, ours in candidates:
            if identities.answers_to(stored, identity) and (entry := snapshot.find(ours)):
                return entry, position.address
        departure = self._departure(snapshot, identity)
        is_at_end = departure and departure.end in (position.address, position.address - 1)
        if departure and is_at_end and (entry := snapshot.find(departure.successor)):
            return entry, entry.stored.facts.first_address
        return None

    def first_after(self, snapshot: Snapshot, position: Position) -> Entry | None:
        """Returns the first file that is left after a cursor's, if that one was seen to go."""
        identity, passed = position.identity, set()
        while identity not in passed and (departure := self._departure(snapshot, identity)):
            passed.add(identity)
            if entry := snapshot.find(identity := departure.successor):
                return entry
        return None

    def _departure(self, snapshot: Snapshot, identity: bytes) -> Departure | None:
        while identity in snapshot.heirs:
            identity = snapshot.heirs[identity]
        return self._builder.departures.get(identity)

    def note_spans(self, measured: Sequence[Entry]) -> None:
        with self._lock:
            self._builder.republish(measured)
            self._updater.has_unsaved_changes = True

    def save(self) -> None:
        """Writes its cache. Raises as cache.drafting does."""
        with self._lock:
            builder, self._updater.has_unsaved_changes = self._builder, False
            known = (
                [*builder.files.values()],
                dict(builder.identities.heirs),
                {**builder.departures},
            )
        try:
            self._cache.save(*known)
        except BaseException:
            self._updater.has_unsaved_changes = True
            raise

    def start_refreshing(self) -> None:
        """Starts the thread, if the dataset needs one and the process will not fork."""
        self._sweeper.start()
