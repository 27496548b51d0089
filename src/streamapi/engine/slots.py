"""Open streams are counted, and held to the user's limit and the server's."""

import contextlib
import fcntl
import os
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import orjson

from streamapi.errors import StreamError


class Slots:
    """Counts the streams of one process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._taken: Counter[str] = Counter()

    def take(self, user: str, users_most: int | None, servers_most: int) -> None:
        with self._lock, self._changing(user, 1) as elsewhere:
            taken = self._taken + elsewhere if elsewhere else self._taken
            if users_most is not None and taken[user] >= users_most:
                detail = f"your limit of {users_most} open streams is reached"
                raise StreamError("user_stream_limit", detail)
            if taken.total() >= servers_most:
                raise StreamError(
                    "server_stream_limit", "the server has no room for another stream"
                )

    def release(self, user: str) -> None:
        """It never fails. If the others cannot be told, they learn of it with the next change."""
        with self._lock:
            try:
                with self._changing(user, -1):
                    pass
            except StreamError:
                self._count(user, -1)

    def total(self) -> int:
        """Returns how many streams this process has open."""
        with self._lock:
            return self._taken.total()

    @contextlib.contextmanager
    def _changing(self, user: str, change: int) -> Iterator[Counter[str]]:
        """Gives what other processes have taken, and makes the change unless anything raises."""
        yield Counter()
        self._count(user, change)

    def _count(self, user: str, change: int) -> None:
        """Users who have nothing open are forgotten, or each request would cost more with each."""
        self._taken[user] += change
        if not self._taken[user]:
            del self._taken[user]


class SharedSlots(Slots):
    """Counts the streams of all workers. Each keeps its own in a file of a shared folder."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._own = folder / f"{os.getpid()}.slots"  # The supervisor removes a dead worker's.

    @contextlib.contextmanager
    def _changing(self, user: str, change: int) -> Iterator[Counter[str]]:
        try:
            with (self._folder / "lock").open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                elsewhere: Counter[str] = Counter()
                # Only taking needs the others' counts.
                for path in set(self._folder.glob("*.slots")) - {self._own} if change > 0 else ():
                    # A worker that has just died may leave no file, or half of one.
                    with contextlib.suppress(FileNotFoundError, orjson.JSONDecodeError):
                        elsewhere.update(orjson.loads(path.read_bytes()))
                yield elsewhere
                changed = {**self._taken, user: self._taken[user] + change}
                self._own.write_bytes(orjson.dumps(changed))
        except OSError as error:
            detail = f"open streams cannot be counted: {error.strerror}"
            raise StreamError("unavailable", detail) from None
        self._count(user, change)
