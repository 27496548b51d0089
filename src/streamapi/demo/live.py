"""The demo's folder of feed files grows in real time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

from streamapi.demo.feed import feed_seconds

LINES_PER_SECOND = 50
HISTORY_SECONDS = 1200  # more than the trial user's delay
SECONDS_PER_FILE = 600
# About an hour, so that a demo left running does not fill the disk.
FILES_KEPT = 7


class FeedWriter:
    """Writes the synthetic feed from the epoch time `start`, rolling and pruning its files."""

    def __init__(self, folder: Path, start: int) -> None:
        self._folder = folder
        self._start = start
        self._seconds = feed_seconds(start, LINES_PER_SECOND)
        self._written = 0

    def write_through(self, now: float) -> None:
        while self._start + self._written <= now:
            number = self._written // SECONDS_PER_FILE
            with self._file(number).open("ab") as file:
                file.write("".join(next(self._seconds)).encode())
            self._written += 1
            if number >= FILES_KEPT:
                self._file(number - FILES_KEPT).unlink(missing_ok=True)

    def _file(self, number: int) -> Path:
        return self._folder / f"flights-{number:04}.tsv"


@contextmanager
def growing_feed(folder: Path) -> Iterator[None]:
    """Writes some history at once, then each second as it comes, until the block ends."""
    writer = FeedWriter(folder, int(time.time()) - HISTORY_SECONDS)
    writer.write_through(time.time())
    stop = Event()

    def grow() -> None:
        while not stop.wait(1 - time.time() % 1):
            writer.write_through(time.time())

    thread = Thread(target=grow, name="demo-feed")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
