"""Publishers take turns, and remember keys, through this side of the journal."""

import contextlib
import fcntl
import itertools
import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import orjson

from streamapi.errors import StreamError
from streamapi.sources.files.journal import JOURNAL_NAME, LOCK_NAME, VERSION, Intent, parse_entry

REMEMBERED_KEYS = 100_000
_RECEIPT = ("key", "digest")


class LastWrite(NamedTuple):
    file: str
    end: int
    other_writer_seen: int


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_durably(path: Path, entries: Iterable[dict[str, Any]]) -> None:
    new = path.with_name(f"{path.name}.new")
    with new.open("wb") as out:
        out.writelines(orjson.dumps(entry) + b"\n" for entry in entries)
        out.flush()
        os.fsync(out.fileno())
    new.replace(path)
    sync_folder(path.parent)


class Ledger:
    """Holds what has been read of the journal, which other processes extend and compact."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / JOURNAL_NAME
        self._lock = threading.Lock()
        self._journal: BinaryIO
        self._first_line = b""
        self._read_bytes = self._read_lines = 0
        self.digests: dict[str, str] = {}
        self.open_intent: Intent | None = None
        self.last_writes: dict[str, LastWrite] = {}  # by pattern: datasets may share a folder

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Everything else here is for use during a turn."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._lock, (self._folder / LOCK_NAME).open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            is_long = self._read_lines > 4 * REMEMBERED_KEYS
            if is_long or not self._path.exists():
                self._compact()
            with self._path.open("rb") as self._journal:
                self._catch_up()
                yield

    def intend(self, intent: Intent) -> None:
        defaults = Intent._field_defaults
        fields = intent._asdict().items()
        self._note({name: value for name, value in fields if value != defaults.get(name, ...)})

    def conclude(self, is_done: bool, end: int | None = None) -> None:
        """`end` is where the publisher's bytes end, if it left any."""
        self._note({"done": is_done} | ({} if end is None else {"end": end}))

    def sync(self) -> None:
        os.fdatasync(self._journal.fileno())

    def _note(self, entry: dict[str, Any]) -> None:
        size = os.fstat(self._journal.fileno()).st_size
        is_torn = os.pread(self._journal.fileno(), 1, max(0, size - 1)) not in b"\n"
        with self._path.open("ab") as out:
            out.write(b"\n" * is_torn + orjson.dumps(entry) + b"\n")
        self._catch_up()

    def _catch_up(self) -> None:
        journal = self._journal
        journal.seek(0)
        if (first_line := journal.readline()) != self._first_line:
            self._first_line, self.digests, self.open_intent = first_line, {}, None
            self._read_bytes = self._read_lines = 0
        journal.seek(self._read_bytes)
        for line in journal:
            self._take(parse_entry(line))
            self._read_lines += 1
            self._read_bytes += len(line)

    def _take(self, entry: dict[str, Any]) -> None:
        if entry.get("version", 1) > VERSION:
            raise StreamError("bad_file", "the journal is from a newer version of streamapi")
        if "file" in entry:
            self.open_intent = Intent.of(entry)
        elif "done" in entry:
            intent, self.open_intent = self.open_intent, None
            key, digest = (intent.key, intent.digest) if intent else map(entry.get, _RECEIPT)
            if entry["done"] and key and digest:
                self.digests[key] = digest
            if intent and "end" in entry:
                last = LastWrite(intent.file, entry["end"], intent.other_writer_seen)
                self.last_writes[intent.pattern] = last

    def _compact(self) -> None:
        """Its first line is new each time, which tells other processes to read it afresh."""
        if self._path.exists():
            with self._path.open("rb") as self._journal:
                self._catch_up()
            if self.open_intent or self._read_lines <= 4 * REMEMBERED_KEYS:
                return
        else:
            self.digests = {}
        forgotten = max(0, len(self.digests) - REMEMBERED_KEYS)
        kept = itertools.islice(self.digests.items(), forgotten, None)
        receipts = ({"done": True, "key": key, "digest": digest} for key, digest in kept)
        edition = {"version": VERSION, "edition": os.urandom(8).hex()}
        replace_durably(self._path, [edition, *receipts])
