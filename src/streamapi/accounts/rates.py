"""requests_per_minute is a bucket that holds a minute's requests and refills evenly."""

import mmap
import threading
import time

from streamapi.errors import StreamError

_SLOTS = 1 << 18
_PROBES = 16


class Rates:
    """The buckets lie in memory that workers share once they are forked.

    Workers take no lock between them, since a killed one would keep it. So two that count one user
    in the same microsecond may let one request too many through.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = memoryview(mmap.mmap(-1, 8 * _SLOTS)).cast("q")
        self._full_at = memoryview(mmap.mmap(-1, 8 * _SLOTS)).cast("d")

    def take(self, user: str, per_minute: int) -> None:
        with self._lock:
            now, slot = time.monotonic(), self._slot_of(hash(user))
            debt = max(self._full_at[slot] - now, 0) + 60 / per_minute
            if (excess := debt - 60) > 1e-9:
                detail = f"your limit of {per_minute:,} requests a minute is reached"
                raise StreamError("rate_limit", detail, retry_after=excess)
            self._full_at[slot] = now + debt

    def _slot_of(self, user: int) -> int:
        """A user with no slot takes over the nearby one whose bucket is fullest."""
        first = user % (_SLOTS - _PROBES)
        slots = range(first, first + _PROBES)
        for slot in slots:
            if self._users[slot] == user:
                return slot
        slot = min(slots, key=self._full_at.__getitem__)
        self._users[slot], self._full_at[slot] = user, 0.0
        return slot
