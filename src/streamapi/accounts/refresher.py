"""A thread keeps a copy of something remote fresh."""

import math
import threading
import time
from collections.abc import Callable

from streamapi.accounts.outage import Outage


class Refresher:
    """It calls `refresh` each `period`, or sooner when hurried, but not twice within `gap`."""

    def __init__(
        self, subject: str, refresh: Callable[[], None], period: float, gap: float
    ) -> None:
        self.outage = Outage(subject)
        self._refresh, self._period, self._gap = refresh, period, gap
        self._changed = threading.Condition()
        self._subject = subject
        self._is_started = False
        self._is_stopped = self._is_hurried = False
        self._hurried_at = self._fresh_from = -math.inf

    @property
    def is_running(self) -> bool:
        return self._is_started and not self._is_stopped

    def start(self) -> None:
        if not self._is_started:
            self._is_started = True
            threading.Thread(target=self._run, name=self._subject, daemon=True).start()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()

    def hurry(self, patience: float) -> bool:
        """Waits for a refresh that begins from now on, unless the gap puts it past `patience`."""
        now = time.monotonic()
        with self._changed:
            self._is_hurried = True
            self._changed.notify_all()
            if not self.is_running or self._hurried_at + self._gap > now + patience:
                return False
            return self._changed.wait_for(lambda: self._fresh_from >= now, patience)

    def _run(self) -> None:
        while not self._is_stopped:
            with self._changed:
                began = time.monotonic()
                if self._is_hurried:
                    self._is_hurried, self._hurried_at = False, began
            try:
                self._refresh()
                self.outage.end()
            except Exception as error:  # Whatever went wrong, the next attempt must still come.
                self.outage.begin(error)
            with self._changed:
                self._fresh_from = began
                self._changed.notify_all()
                while not self._is_stopped and (left := self._due(began) - time.monotonic()) > 0:
                    self._changed.wait(left)

    def _due(self, last: float) -> float:
        period = min(self._period, max(self._gap, 1)) if self.outage.is_on else self._period
        return min(last + period, self._hurried_at + self._gap if self._is_hurried else math.inf)
