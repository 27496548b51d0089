"""Something that the server depends on may be down, and known users then get a time of grace."""

import logging
import math
import time

log = logging.getLogger("streamapi")
# How long known users go on after the store or the provider was last heard from.
GRACE_SECONDS = 15 * 60


class Outage:
    """It logs when an outage begins and when it ends, and nothing between."""

    def __init__(self, subject: str) -> None:
        self.is_on = False
        self._subject = subject
        self._heard_at = time.monotonic()

    @property
    def is_past_grace(self) -> bool:
        return time.monotonic() - self._heard_at > GRACE_SECONDS

    def end_grace(self) -> None:
        self._heard_at = -math.inf

    def begin(self, error: Exception) -> None:
        if not self.is_on:
            log.error("%s failed: %s", self._subject, getattr(error, "cause", error))
        self.is_on = True

    def end(self) -> None:
        if self.is_on:
            log.info("%s works again", self._subject)
        self.is_on, self._heard_at = False, time.monotonic()
