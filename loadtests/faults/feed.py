"""The program outside the server that writes the feed, and rotates, compresses and deletes it."""

import fcntl
import gzip
import itertools
import os
import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from loadtests.faults.history import History
from loadtests.faults.terms import Record, make_beacon, make_record

_NAME = re.compile(rb"(?:^|\t)n\t([^\t\n]+)", re.M)


@dataclass(frozen=True)
class Scheme:
    """`name` takes how many files came before one, and how many after."""

    glob: str
    name: Callable[[int, int], str]


def _dated(pattern: str) -> Callable[[int, int], str]:
    first = datetime(2025, 12, 31, 20)
    return lambda serial, age: f"{first + timedelta(hours=serial):{pattern}}" if age else "feed.tsv"


SCHEMES = {
    "logrotate": Scheme("feed.tsv*", lambda _, age: f"feed.tsv.{age}" if age else "feed.tsv"),
    "sequence": Scheme("feed-*.tsv*", lambda serial, _: f"feed-{serial}x.tsv"),
    "dateext": Scheme("feed.tsv*", _dated("feed.tsv-%Y%m%d%H")),
    "lumberjack": Scheme("feed*.tsv*", _dated("feed-%Y-%m-%dT%H-%M-%S.000.tsv")),
    "log4j": Scheme("feed*.tsv*", lambda _, age: f"feed.{age}.tsv" if age else "feed.tsv"),
    "python": Scheme("feed.tsv*", _dated("feed.tsv.%Y-%m-%d_%H-%M-%S")),
}


@dataclass
class _File:
    serial: int
    path: Path
    last_line: int  # the number of the outside writer's last line in this file, or before it
    appends: list[tuple[int, bytes]] = field(default_factory=list)

    @property
    def suffix(self) -> str:
        return ".gz" if self.path.suffix == ".gz" else ""


class Feed:
    def __init__(
        self, folder: Path, scheme: Scheme, history: History, chance: random.Random
    ) -> None:
        self.folder = folder
        self.lines_written = 0
        self._scheme, self._history, self._chance = scheme, history, chance
        self._serials = itertools.count()
        self._files: list[_File] = []
        folder.mkdir()
        self.rotate()

    @property
    def newest(self) -> Path:
        return self._files[-1].path

    @staticmethod
    def line_number(name: str) -> int | None:
        """Which of the outside writer's lines this record is, if any."""
        writer, _, number = name.partition("-")
        return int(number) if writer == "outside" else None

    def append(self, count: int, padding: int = 0) -> None:
        self._write([make_record(name, self._chance, padding) for name in self._names(count)])

    def append_beacon(self) -> None:
        self._write([make_beacon(name) for name in self._names(1)])

    def append_slowly(self, seconds: float) -> None:
        """Stops in mid-line. A batch would split that line, so it takes the publishers' lock."""
        with (self.folder / ".streamapi-lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._write([make_record(name, self._chance) for name in self._names(1)], seconds)

    def rotate(self) -> None:
        for age, file in zip(range(len(self._files), 0, -1), self._files, strict=True):
            name = self._scheme.name(file.serial, age) + file.suffix
            if name != file.path.name:
                file.path = file.path.rename(self.folder / name)
                self._dawdle()
        serial = next(self._serials)
        path = self.folder / self._scheme.name(serial, 0)
        self._files.append(_File(serial, path, self.lines_written - 1))
        path.touch()

    def compress(self) -> bool:
        """Takes the oldest plain file that has been rotated, in the steps that gzip takes."""
        file = next((file for file in self._files[:-1] if not file.suffix), None)
        if file is None:
            return False
        plain, file.path = file.path, Path(f"{file.path}.gz")
        with file.path.open("wb", buffering=0) as archive:
            packed = gzip.compress(plain.read_bytes(), 1)
            middle = self._chance.randrange(len(packed))
            for part in (packed[:middle], packed[middle:]):
                self._dawdle()
                archive.write(part)
        plain.unlink()
        return True

    def delete_oldest(self, keep: int, witnessed: int) -> bool:
        """Leaves a file until the witness has had a line of a later one."""
        file = self._files[0]
        if len(self._files) <= keep or witnessed <= file.last_line:
            return False
        names = (name.decode() for name in _NAME.findall(self._verified_content(file)))
        self._history.removals.update(dict.fromkeys(names, time.monotonic()))
        self._files.pop(0).path.unlink()
        return True

    def verify(self) -> None:
        for file in self._files:
            self._verified_content(file)

    def _names(self, count: int) -> list[str]:
        self.lines_written += count
        return [f"outside-{n}" for n in range(self.lines_written - count, self.lines_written)]

    def _write(self, records: list[Record], pause: float = 0) -> None:
        lines = ("\t".join(itertools.chain(*record.items())) + "\n" for record in records)
        text, file = "".join(lines).encode(), self._files[-1]
        write = self._history.begin_write(records)
        with file.path.open("a+b", buffering=0) as out:
            middle = self._chance.randrange(1, len(text)) if pause else 0
            if middle:
                out.write(text[:middle])
                time.sleep(pause)
            out.write(text[middle:])
            write.acknowledged, offset = time.monotonic(), out.tell() - len(text)
            write.is_glued = offset > 0 and os.pread(out.fileno(), 1, offset - 1) != b"\n"
        file.appends.append((offset, text))
        file.last_line = self.lines_written - 1

    def _verified_content(self, file: _File) -> bytes:
        stored = file.path.read_bytes()
        content = gzip.decompress(stored) if file.suffix else stored
        for offset, text in file.appends:
            if not content.startswith(text, offset):
                detail = f"{file.path.name} lacks the {len(text)} bytes written at {offset}"
                self._history.report("bytes removed", "outside", detail)
        return content

    def _dawdle(self) -> None:
        """Lets the server see some of the states between two steps."""
        time.sleep(self._chance.choice([0, 0, 0, 0.001, 0.008]))
