"""Each process records how its last reload went, so that a request can ask for one and await it."""

import contextlib
import os
import signal
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import orjson

from streamapi.errors import StreamError

_WAIT_SECONDS = 60
_POLL_SECONDS = 0.02


class Outcome(NamedTuple):
    began: float  # by the monotonic clock, which a machine's processes share
    fault: str | None = None
    is_in_force: bool = True  # It is, despite a fault, if only a list was kept as it was.
    warnings: Sequence[str] = ()


class Reloads:
    """The server's first process makes it. Each worker keeps a file in a shared folder."""

    def __init__(self) -> None:
        self._first_process = os.getpid()
        self._folder: Path | None = None
        self._own = Outcome(time.monotonic())

    def share(self, folder: Path | None) -> None:
        self._folder = folder
        self.record(self._own)

    def record(self, outcome: Outcome) -> None:
        self._own = outcome
        if self._folder:
            draft = self._folder / f"{os.getpid()}.draft"
            with contextlib.suppress(OSError):  # Whoever waits for it gives up in the end.
                draft.write_bytes(orjson.dumps(tuple(outcome)))
                draft.replace(draft.with_suffix(".reload"))

    @property
    def last(self) -> Outcome:
        """The first process tries a configuration before any worker does."""
        return self._read(f"{self._first_process}.reload", self._own)[0]

    def demand(self) -> Outcome:
        """Returns once every process has read the configuration anew, or the first has failed."""
        asked_at = time.monotonic()
        os.kill(self._first_process, signal.SIGHUP)
        while time.monotonic() < asked_at + _WAIT_SECONDS:
            if (last := self.last).began > asked_at and (
                not last.is_in_force
                or all(
                    each.began > asked_at and each.is_in_force
                    for each in self._read("*.reload", last)
                )
            ):
                return last
            time.sleep(_POLL_SECONDS)
        raise StreamError("unavailable", "the reload has not finished; see the server's log")

    def _read(self, pattern: str, otherwise: Outcome) -> list[Outcome]:
        found = []
        for path in self._folder.glob(pattern) if self._folder else ():
            with contextlib.suppress(FileNotFoundError):  # Its worker has just died.
                found.append(Outcome(*orjson.loads(path.read_bytes())))
        return found or [otherwise]
