"""Knows a dataset's files as they are now, in order, each known by how it starts.

A request sees what was there when it came, and yet costs the same with any number of files. A small
dataset is simply looked at whole. In a large one a request hears what the kernel has seen, and
looks at the newest files and their folders; a thread looks over the rest, for what another machine
has done to a shared folder. That thread also lists buckets, which is too slow for each request.
"""

import contextlib
import logging
import math
import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from streamapi.config import DatasetSettings, Limits
from streamapi.errors import StreamError, copy_of
from streamapi.sources.base import Layout
from streamapi.sources.cursor import Position
from streamapi.sources.files.catalog_cache import CatalogCache
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.listing import Listing, Objects
from streamapi.sources.files.opener import Opener
from streamapi.sources.files.order import COMPRESSION_SUFFIXES
from streamapi.sources.files.snapshot import Departure, Entry, Snapshot
from streamapi.sources.files.snapshot_builder import SnapshotBuilder
from streamapi.sources.files.stored import Moved, StoredFile
from streamapi.sources.storage import Inode

log = logging.getLogger("streamapi")
T = TypeVar("T")
SMALL = 24  # files and folders
_ATTEMPTS = 50
_KEEP_MOVING = "the dataset's files keep moving"
_REMOTE_THREADS = 16
_REFRESH_SECONDS = 0.25
_SWEEP_SHARE_OF_TIME = 0.005
_BUCKET_SHARE_OF_TIME = 0.2
_SHORTEST_BUCKET_PAUSE = 0.5
# Listings cost money, so a bucket that nobody has asked about for this long is left alone.
_IDLE_SECONDS = 60
_MOST_SOUGHT = 10_000
_RETRY_PAUSE = 5.0
_RETRIED_FIRST = 10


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
        self._inspected: dict[str, StoredFile] = {}  # but not yet in a snapshot
        self.has_unsaved_changes = False
        self._asked_at = self._next_sweep = self._next_retry = -math.inf
        self._relisting, self._next_relisting = threading.Lock(), -math.inf
        self._sought: dict[bytes, None] = {}  # the identities for which buckets were listed
        self._outage: tuple[float, StreamError] | None = None
        self._refreshed_by = self._watched_by = 0  # processes, since a fork takes no thread along

    @property
    def latest(self) -> Snapshot:
        """This is the last snapshot that was made, so it costs nothing."""
        return self._builder.snapshot

    def snapshot(self) -> Snapshot:
        """Returns the files as they are now; of buckets, as they were a moment ago."""
        asked_at = self._asked_at = time.monotonic()
        with self._lock:
            listing = self._listing
            trusted = 2 * self._bucket_pause() + listing.seconds_to_list_objects
            if listing.buckets and listing.objects_listed_at < asked_at - trusted:
                # The disk comes first, or a file that moves in between is found in neither place.
                listing.tree.check(self._likely_changed())
                self._list_objects(asked_at)
            return self._refresh()

    def look_for(self, position: Position) -> Snapshot:
        """Takes a snapshot for a cursor into no known file, which another replica may have listed.

        Such cursors share one listing, which holds up no other request, and each gets only one.
        """
        asked_at, listing = time.monotonic(), self._listing
        if listing.buckets and position.identity not in self._sought:
            with self._relisting:
                if listing.objects_listed_at < asked_at:
                    time.sleep(max(0, self._next_relisting - time.monotonic()))
                if listing.objects_listed_at < asked_at:
                    self._next_relisting = time.monotonic() + _SHORTEST_BUCKET_PAUSE
                    listed = self._fetch_listing(asked_at)
                    with self._lock:
                        listing.set_objects(*listed)
                self._sought[position.identity] = None
                if len(self._sought) > _MOST_SOUGHT:
                    del self._sought[next(iter(self._sought))]
        return self.snapshot()

    def refresh(self) -> Snapshot:
        """Takes a snapshot for work in the background, which must not keep buckets being listed."""
        with self._lock:
            return self._refresh()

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
        for _ in range(_ATTEMPTS):
            try:
                return attempt()
            except Moved as moved:
                with self._lock:
                    self._suspect(moved.args[0])
                self.snapshot()
        raise StreamError("unavailable", _KEEP_MOVING)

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
            self.has_unsaved_changes = True

    def save(self) -> None:
        """Writes its cache. Raises as cache.drafting does."""
        with self._lock:
            builder, self.has_unsaved_changes = self._builder, False
            known = (
                [*builder.files.values()],
                dict(builder.identities.heirs),
                {**builder.departures},
            )
        try:
            self._cache.save(*known)
        except BaseException:
            self.has_unsaved_changes = True
            raise

    def start_refreshing(self) -> None:
        """Starts the thread, if the dataset needs one. A process that will fork must not."""
        if self._refreshed_by != os.getpid() and (self._listing.buckets or self._is_large()):
            with self._lock:
                is_first, self._refreshed_by = self._refreshed_by != os.getpid(), os.getpid()
            if is_first:
                arguments = (weakref.ref(self),)
                threading.Thread(
                    target=_keep_refreshing, args=arguments, name="catalog", daemon=True
                ).start()

    def _is_large(self) -> bool:
        return len(self._listing.tree) > SMALL

    def _likely_changed(self) -> list[str] | None:
        """Returns the newest files, or None if every file must be looked at."""
        is_watched = self._watched_by == os.getpid() and self._is_large()
        return self._builder.newest if is_watched else None

    def _refresh(self) -> Snapshot:
        builder, listing = self._builder, self._listing
        for _ in range(_ATTEMPTS):
            try:
                if self._look() and (listing.changed or builder.is_unfinished):
                    self._edit()
            except Moved as moved:
                self._suspect(moved.args[0])
                continue
            if not listing.changed:
                if (missing := listing.missing()) != builder.snapshot.missing:
                    builder.snapshot = replace(builder.snapshot, missing=missing)
                return builder.snapshot
        raise StreamError("unavailable", _KEEP_MOVING)

    def _suspect(self, path: str) -> None:
        self._inspected.pop(path, None)
        # It is read again even if its stamp is the same, which a change within a tick leaves.
        self._listing.changed.add(path)
        if path.startswith("/"):
            self._listing.tree.suspect([path, path.rpartition("/")[0] + "/"])
        else:
            self._listing.objects_listed_at = -math.inf

    def _look(self) -> bool:
        """Brings the listing up to date. Returns False if files were on the move meanwhile.

        A listing made during a rotation can miss a file, and a reader would step over it.
        """
        listing, newest = self._listing, self._likely_changed()
        listing.tree.check(newest)
        if moves := self._moves():
            lost = moves.keys() & self._builder.files.keys()
            listing.tree.suspect(
                twin
                for path in lost
                for suffix in COMPRESSION_SUFFIXES
                if (twin := path + suffix) in listing.tree.files
            )
            listing.tree.check(newest)
            if (again := self._moves()) != moves:
                listing.tree.check(newest)
                # New files may come faster than they can be listed, and they hide no older one.
                latest = self._moves()
                others = (path for path, _ in latest.items() ^ again.items())
                if any(path in again or path in self._builder.files for path in others):
                    return False
        # A file that has left the disk may have gone to a bucket.
        if listing.buckets and (self._has_lost_a_file() or listing.objects_listed_at == -math.inf):
            self._list_objects(time.monotonic())
        return True

    def _has_lost_a_file(self) -> bool:
        """It may be one that was listed, but is in no snapshot yet."""
        listing = self._listing
        is_gone = any(path.startswith("/") and not listing.find(path) for path in listing.changed)
        return is_gone or not self._builder.files.keys().isdisjoint(self._moves())

    def _moves(self) -> dict[str, Inode | None]:
        """Returns the paths on disk that lead to another file than in the last snapshot."""
        moves = {}
        for path in self._listing.changed:
            stamp, known = self._listing.tree.files.get(path), self._builder.files.get(path)
            inode = stamp.inode if stamp else None
            if path.startswith("/") and inode != (known.stamp.inode if known else None):
                moves[path] = inode
        return moves

    def _list_objects(self, asked_at: float) -> None:
        self._listing.set_objects(*self._fetch_listing(asked_at))

    def _fetch_listing(self, asked_at: float) -> tuple[float, Objects]:
        # Requests that queued behind one that failed do not each wait for a failure of their own.
        if self._outage and self._outage[0] > asked_at:
            raise copy_of(self._outage[1])
        try:
            return self._listing.list_objects()
        except StreamError as error:
            self._outage = time.monotonic(), copy_of(error)
            raise

    def _edit(self) -> None:
        listing, builder = self._listing, self._builder
        changes: dict[str, StoredFile | None] = dict.fromkeys(listing.changed)
        unread = []
        for path in changes:
            if found := listing.find(path):
                stored = self._inspected.get(path)
                if stored is None or stored.stamp != found[1]:
                    stored = StoredFile(path, listing.name(path), *found)
                    if not self._cache.recall(stored):
                        unread.append(stored)
                    else:
                        self._inspected[path] = stored
                changes[path] = stored
        self._inspect(unread)
        self.has_unsaved_changes |= any(stored.path not in builder.files for stored in unread) or (
            None in changes.values()
        )
        builder.edit(changes)
        listing.changed.clear()
        self._inspected = {}
        self._cache.forget_rows()

    def _inspect(self, files: Iterable[StoredFile]) -> None:
        def inspect(stored: StoredFile) -> None:
            self._opener.inspect(stored)
            self._inspected[stored.path] = stored

        remote = []
        for stored in files:
            if stored.storage.is_remote:
                remote.append(stored)
            else:
                inspect(stored)
        if remote:
            with ThreadPoolExecutor(_REMOTE_THREADS, "catalog") as pool:
                list(pool.map(inspect, remote))

    def _bucket_pause(self) -> float:
        seconds = self._listing.seconds_to_list_objects / _BUCKET_SHARE_OF_TIME
        return max(_SHORTEST_BUCKET_PAUSE, seconds)

    def _refresh_in_background(self) -> None:
        listing, now = self._listing, time.monotonic()
        if self._is_large() and self._watched_by != os.getpid():
            with self._lock:
                listing.tree.watch()
                self._watched_by = os.getpid()
                self._refresh()
        elif self._is_large() and now >= self._next_sweep:
            started, self._next_sweep = time.thread_time(), now + 1
            suspects = list(listing.tree.differences())
            with self._lock:
                listing.tree.suspect(suspects)
                self._refresh()
            self._next_sweep += (time.thread_time() - started) / _SWEEP_SHARE_OF_TIME
        is_due = now >= listing.objects_listed_at + self._bucket_pause()
        if listing.buckets and is_due and now < self._asked_at + _IDLE_SECONDS:
            started, found = listing.list_objects()
            self._inspect(
                StoredFile(path, listing.name(path), listing.buckets[pattern], stamp)
                for pattern, objects in found.items()
                for path, stamp in objects.items()
                if not (known := listing.find(path)) or known[1] != stamp
            )
            with self._lock:
                listing.set_objects(started, found)
                self._refresh()
            if now >= self._next_retry:
                self._retry_denied()

    def _retry_denied(self) -> None:
        """An object that is restored, or allowed again, is listed just as it was before."""
        with self._lock:
            denied = self._builder.denied()
        self._next_retry = time.monotonic() + _RETRY_PAUSE
        again = [StoredFile(each.path, each.name, each.storage, each.stamp) for each in denied]
        random.shuffle(again)
        self._inspect(tried := again[:_RETRIED_FIRST])
        # One mended policy may have let thousands in.
        if all(stored.fault for stored in tried):
            return
        self._inspect(again[_RETRIED_FIRST:])
        if restored := [stored.path for stored in again if not stored.fault]:
            with self._lock:
                self._listing.changed.update(restored)
                self._refresh()


def _keep_refreshing(reference: weakref.ref[Catalog]) -> None:
    """Holds the catalog only while at work, so that the thread ends when the dataset does."""
    while catalog := reference():
        try:
            # A request then looks for itself, and reports what it meets.
            with contextlib.suppress(StreamError, Moved):
                catalog._refresh_in_background()
        except Exception:
            log.exception("a dataset's files are no longer looked over in the background")
            catalog._watched_by = 0
            return
        del catalog
        time.sleep(_REFRESH_SECONDS)
