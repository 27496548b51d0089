"""A stream counts what it has sent, for its end record, its audit line and the metrics."""

import threading

from streamapi import _native


class Counts:
    """Its stream adds to the attributes. While the fan-out sends for it, a tally counts instead."""

    __slots__ = ("_lock", "_tally", "bytes", "denied", "records", "skipped")

    def __init__(self) -> None:
        self.records = self.bytes = self.skipped = self.denied = 0
        self._tally: _native.Tally | None = None
        self._lock = threading.Lock()

    def totals(self) -> dict[str, int]:
        """Any thread may ask, at any time."""
        with self._lock:
            tally = self._tally
            return {
                "records": self.records + (tally.records if tally else 0),
                "bytes": self.bytes + (tally.bytes if tally else 0),
                "denied": self.denied + (tally.denied if tally else 0),
                "skipped": self.skipped,
            }

    def shared_at(self) -> float:
        """Returns when the fan-out last sent anything to the stream's present audience."""
        return self._tally.sent_at if self._tally else 0

    def share(self, tally: _native.Tally) -> None:
        with self._lock:
            self._add(tally, -1)
            self._tally = tally

    def stop_sharing(self) -> None:
        with self._lock:
            if self._tally:
                self._add(self._tally, 1)
            self._tally = None

    def _add(self, tally: _native.Tally, sign: int) -> None:
        self.records += sign * tally.records
        self.bytes += sign * tally.bytes
        self.denied += sign * tally.denied
