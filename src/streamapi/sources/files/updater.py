"""Brings a dataset's snapshot up to date with its files, which may be moving meanwhile."""

import math
import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from streamapi.errors import StreamError
from streamapi.sources.files.bucket_lister import BucketLister
from streamapi.sources.files.catalog_cache import CatalogCache
from streamapi.sources.files.listing import Listing
from streamapi.sources.files.opener import Opener
from streamapi.sources.files.order import COMPRESSION_SUFFIXES
from streamapi.sources.files.snapshot import Snapshot
from streamapi.sources.files.snapshot_builder import SnapshotBuilder
from streamapi.sources.files.stored import Moved, StoredFile
from streamapi.sources.storage import Inode

SMALL = 24  # files and folders
ATTEMPTS = 50
KEEP_MOVING = "the dataset's files keep moving"
_REMOTE_THREADS = 16


class Updater:
    """Its callers hold the catalog's lock, except for `is_large` and `inspect`."""

    def __init__(
        self,
        listing: Listing,
        buckets: BucketLister,
        opener: Opener,
        builder: SnapshotBuilder,
        cache: CatalogCache,
    ) -> None:
        self._listing, self._buckets, self._opener = listing, buckets, opener
        self._builder, self._cache = builder, cache
        self._inspected: dict[str, StoredFile] = {}  # but not yet in a snapshot
        self.has_unsaved_changes = False
        self.watched_by = 0  # the process in which the kernel tells of changes

    def is_large(self) -> bool:
        return len(self._listing.tree) > SMALL

    def likely_changed(self) -> list[str] | None:
        """Returns the newest files, or None if every file must be looked at."""
        is_watched = self.watched_by == os.getpid() and self.is_large()
        return self._builder.newest if is_watched else None

    def update(self) -> Snapshot:
        builder, listing = self._builder, self._listing
        for _ in range(ATTEMPTS):
            try:
                if self._look() and (listing.changed or builder.is_unfinished):
                    self._edit()
            except Moved as moved:
                self.suspect(moved.args[0])
                continue
            if not listing.changed:
                if (missing := listing.missing()) != builder.snapshot.missing:
                    builder.snapshot = replace(builder.snapshot, missing=missing)
                return builder.snapshot
        raise StreamError("unavailable", KEEP_MOVING)

    def suspect(self, path: str) -> None:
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
        listing, newest = self._listing, self.likely_changed()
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
            self._buckets.list_now(time.monotonic())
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
        self.inspect(unread)
        self.has_unsaved_changes |= any(stored.path not in builder.files for stored in unread) or (
            None in changes.values()
        )
        builder.edit(changes)
        listing.changed.clear()
        self._inspected = {}
        self._cache.forget_rows()

    def inspect(self, files: Iterable[StoredFile]) -> None:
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
