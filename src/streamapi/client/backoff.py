import logging
import random
import time

from streamapi.errors import StreamError

log = logging.getLogger("streamapi.client")

FIRST_DELAY = 0.05
LONGEST_DELAY = 5.0


class Backoff:
    """Spaces out attempts. Its clock runs from the first failure since the last progress."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._failing_since: float | None = None
        self._delay = FIRST_DELAY

    def delay_after(self, error: StreamError, patience: float) -> float:
        """Returns the seconds to wait before the next attempt, or raises if there is to be none."""
        if not error.retry:
            raise error
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        spent = now - self._failing_since
        asked = error.retry_after
        if spent + asked >= patience:
            why = f"asked to wait {asked:.0f} s" if asked else f"no progress for {spent:.0f} s"
            final = StreamError(error.code, f"{error.detail} (gave up: {why})", retry=True)
            final.status, final.retry_after = error.status, asked
            raise final from error
        # Jitter keeps the clients of a restarted server from all returning at once.
        delay = min(asked + self._delay * random.uniform(0.5, 1), patience - spent)
        self._delay = min(2 * self._delay, LONGEST_DELAY)
        log.info("%s; trying again in %.1f s", error, delay)
        return delay
