"""A thread looks where requests do not: at a large dataset's older files, and in buckets."""

import contextlib
import logging
import math
import os
import random
import threading
import time
import weakref

from streamapi.errors import StreamError
from streamapi.sources.files.bucket_lister import BucketLister
from streamapi.sources.files.listing import Listing
from streamapi.sources.files.snapshot_builder import SnapshotBuilder
from streamapi.sources.files.stored import Moved, StoredFile
from streamapi.sources.files.updater import Updater
from streamapi.sources.storage.forks import will_fork

log = logging.getLogger("streamapi")
_PAUSE_SECONDS = 0.25
_SWEEP_SHARE_OF_TIME = 0.005
_RETRY_PAUSE = 5.0
_RETRIED_FIRST = 10


class Sweeper:
    """It does its slow work outside the catalog's lock."""

    def __init__(
        self,
        listing: Listing,
        buckets: BucketLister,
        builder: SnapshotBuilder,
        updater: Updater,
        lock: threading.Lock,
    ) -> None:
        self._listing, self._buckets, self._builder = listing, buckets, builder
        self._updater, self._lock = updater, lock
        self._next_sweep = self._next_retry = -math.inf
        self._started_by = 0  # a process, since a fork takes no thread along

    def start(self) -> None:
        """Starts the thread, if the dataset needs one. A fork would catch it holding the lock."""
        if self._started_by == os.getpid() or will_fork():
            return
        if self._listing.buckets or self._updater.is_large():
            with self._lock:
                is_first, self._started_by = self._started_by != os.getpid(), os.getpid()
            if is_first:
                arguments = (weakref.ref(self),)
                threading.Thread(
                    target=_keep_sweeping, args=arguments, name="catalog", daemon=True
                ).start()

    def sweep(self) -> None:
        listing, now = self._listing, time.monotonic()
        if self._updater.is_large() and self._updater.watched_by != os.getpid():
            with self._lock:
                listing.tree.watch()
                self._updater.watched_by = os.getpid()
                self._updater.update()
        elif self._updater.is_large() and now >= self._next_sweep:
            started, self._next_sweep = time.thread_time(), now + 1
            suspects = list(listing.tree.differences())
            with self._lock:
                listing.tree.suspect(suspects)
                self._updater.update()
            self._next_sweep += (time.thread_time() - started) / _SWEEP_SHARE_OF_TIME
        if listing.buckets and self._buckets.is_due(now):
            started, found = listing.list_objects()
            self._updater.inspect(
                StoredFile(path, listing.name(path), listing.buckets[pattern], stamp)
                for pattern, objects in found.items()
                for path, stamp in objects.items()
                if not (known := listing.find(path)) or known[1] != stamp
            )
            with self._lock:
                listing.set_objects(started, found)
                self._updater.update()
            if now >= self._next_retry:
                self._retry_denied()

    def _retry_denied(self) -> None:
        """An object that is restored, or allowed again, is listed just as it was before."""
        with self._lock:
            denied = self._builder.denied()
        self._next_retry = time.monotonic() + _RETRY_PAUSE
        again = [StoredFile(each.path, each.name, each.storage, each.stamp) for each in denied]
        random.shuffle(again)
        self._updater.inspect(tried := again[:_RETRIED_FIRST])
        # One mended policy may have let thousands in.
        if all(stored.fault for stored in tried):
            return
        self._updater.inspect(again[_RETRIED_FIRST:])
        if restored := [stored.path for stored in again if not stored.fault]:
            with self._lock:
                self._listing.changed.update(restored)
                self._updater.update()


def _keep_sweeping(reference: weakref.ref[Sweeper]) -> None:
    """Holds the sweeper only while at work, so that the thread ends when the dataset does."""
    while sweeper := reference():
        try:
            # A request then looks for itself, and reports what it meets.
            with contextlib.suppress(StreamError, Moved):
                sweeper.sweep()
        except Exception:
            log.exception("a dataset's files are no longer looked over in the background")
            sweeper._updater.watched_by = 0
            return
        del sweeper
        time.sleep(_PAUSE_SECONDS)
