"""Listing a bucket is slow and costs money, so this decides when it is done."""

import math
import threading
import time

from streamapi.errors import StreamError, copy_of
from streamapi.sources.files.listing import Listing, Objects

_SHARE_OF_TIME = 0.2
_SHORTEST_PAUSE = 0.5
# A bucket that nobody has asked about for this long is left alone.
_IDLE_SECONDS = 60
_MOST_SOUGHT = 10_000


class BucketLister:
    """`lock` guards the listing."""

    def __init__(self, listing: Listing, lock: threading.Lock) -> None:
        self._listing, self._lock = listing, lock
        self.asked_at = -math.inf  # when a request last came
        self._relisting, self._next_relisting = threading.Lock(), -math.inf
        self._sought: dict[bytes, None] = {}  # the identities for which buckets were listed
        self._outage: tuple[float, StreamError] | None = None

    def is_stale(self, asked_at: float) -> bool:
        """Says whether the last listing is too old for a request."""
        trusted = 2 * self._pause() + self._listing.seconds_to_list_objects
        return self._listing.objects_listed_at < asked_at - trusted

    def is_due(self, now: float) -> bool:
        """Says whether they should be listed in the background."""
        is_old = now >= self._listing.objects_listed_at + self._pause()
        return is_old and now < self.asked_at + _IDLE_SECONDS

    def list_now(self, asked_at: float) -> None:
        """Its caller holds the lock."""
        self._listing.set_objects(*self._fetch_listing(asked_at))

    def seek(self, identity: bytes) -> None:
        """Lists once for an unknown file, and holds the lock only to take in what it found."""
        asked_at, listing = time.monotonic(), self._listing
        if listing.buckets and identity not in self._sought:
            with self._relisting:
                if listing.objects_listed_at < asked_at:
                    time.sleep(max(0, self._next_relisting - time.monotonic()))
                if listing.objects_listed_at < asked_at:
                    self._next_relisting = time.monotonic() + _SHORTEST_PAUSE
                    listed = self._fetch_listing(asked_at)
                    with self._lock:
                        listing.set_objects(*listed)
                self._sought[identity] = None
                if len(self._sought) > _MOST_SOUGHT:
                    del self._sought[next(iter(self._sought))]

    def _fetch_listing(self, asked_at: float) -> tuple[float, Objects]:
        # Requests that queued behind one that failed do not each wait for a failure of their own.
        if self._outage and self._outage[0] > asked_at:
            raise copy_of(self._outage[1])
        try:
            return self._listing.list_objects()
        except StreamError as error:
            self._outage = time.monotonic(), copy_of(error)
            raise

    def _pause(self) -> float:
        seconds = self._listing.seconds_to_list_objects / _SHARE_OF_TIME
        return max(_SHORTEST_PAUSE, seconds)
