"""The meter counts what users take, saves it, and holds them to their quotas."""

import secrets
import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from streamapi.accounts.ledger import Ledger, UsageRow, UsageUpdate
from streamapi.errors import StreamError

_DAY_SECONDS = 86400


class Meter:
    """A user's month is the ledger's total, as last read, and what this process has not saved."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._lock = threading.Lock()
        self._saving = threading.Lock()
        self._pending: dict[tuple[str, str, str], list[int]] = {}
        self._update: UsageUpdate | None = None  # on its way to the ledger
        self._last_update: UsageUpdate | None = None
        self._unsaved: Counter[str] = Counter()  # this month's bytes, in the two above
        self._saved: dict[str, int] = {}
        self._revision = 0
        self._day, self._day_ends_at = "", 0.0

    @property
    def month(self) -> str:
        with self._lock:
            return self._today()[:7]

    def add(self, user: str, dataset: str, requests: int, records: int, size: int) -> None:
        with self._lock:
            counts = self._pending.setdefault((user, dataset, self._today()), [0, 0, 0])
            counts[0] += requests
            counts[1] += records
            counts[2] += size
            self._unsaved[user] += size

    def bytes_this_month(self, user: str) -> int:
        with self._lock:
            self._today()
            return self._saved.get(user, 0) + self._unsaved[user]

    def quota_error(self, user: str, quota: int | None) -> StreamError | None:
        if quota is None or self.bytes_this_month(user) < quota:
            return None
        now = datetime.fromtimestamp(time.time(), UTC)
        renewal = (datetime(now.year, now.month, 28, tzinfo=UTC) + timedelta(4)).replace(day=1)
        detail = f"your quota of {quota:,} bytes a month is spent; it renews on {renewal:%Y-%m-%d}"
        return StreamError("quota", detail, retry_after=(renewal - now).total_seconds())

    def save(self) -> None:
        """It also learns what other processes have saved. What fails is kept for the next call."""
        with self._saving:
            if self._update:
                self._exchange()
            with self._lock:
                pending, self._pending = self._pending, {}
            if pending:
                # The writer is named this late because workers are forked with a copy of this.
                last = self._last_update or UsageUpdate(secrets.token_hex(16), 0, ())
                self._update = UsageUpdate(last.writer, last.number + 1, _as_rows(pending))
                self._last_update = self._update._replace(rows=())
            self._exchange()

    def unsaved_rows(self) -> list[tuple[UsageRow, bool]]:
        """Each comes with whether it was sent to the ledger, which may then have it after all."""
        with self._lock:
            sent = self._update.rows if self._update else ()
            return [(row, True) for row in sent] + [(row, False) for row in _as_rows(self._pending)]

    def _exchange(self) -> None:
        with self._lock:
            month, since = self._today()[:7], self._revision
        totals = self.ledger.save(self._update, month, since)
        with self._lock:
            update, self._update = self._update, None
            if self._today()[:7] != month:
                return
            self._revision = totals.revision
            self._saved |= totals.bytes
            for row in update.rows if update else ():
                if row.day[:7] == month:
                    self._unsaved[row.user] -= row.bytes
                    if not self._unsaved[row.user]:
                        del self._unsaved[row.user]

    def _today(self) -> str:
        if (now := time.time()) >= self._day_ends_at:
            day = time.strftime("%Y-%m-%d", time.gmtime(now))
            if day[:7] != self._day[:7]:
                self._saved, self._unsaved, self._revision = {}, Counter(), 0
            self._day, self._day_ends_at = day, (now // _DAY_SECONDS + 1) * _DAY_SECONDS
        return self._day


def _as_rows(counts: dict[tuple[str, str, str], list[int]]) -> list[UsageRow]:
    return [UsageRow._make((*at, *each)) for at, each in counts.items()]
