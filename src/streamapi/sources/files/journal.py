"""Describes the protocol that makes a published batch whole or absent, and the files that it keeps.

Publishers take turns through a lock. Other writers and rotation do not: at any moment they may
append whole lines, or rename, copy, truncate, compress or delete the file. So a publisher only ever
appends, in one write, and takes a batch back by blanking its own bytes. No address ever moves.

1. It syncs an *intent* to the journal, and the bytes that it will append to the *spool*. The intent
   says how long the file was, and has an *anchor*: digests of the file's first and last bytes,
   which know the file under any name, and in any copy or archive.
2. It checks that the file is still the newest. A reader waits for an open intent before it leaves a
   file, so one of the two always sees the other.
3. It appends and syncs. If the file has meanwhile been renamed, or a copy of it is being made, it
   waits for that to end, looks for the batch, and writes it again if no file of the dataset has it.
4. It notes the *outcome*, and only then replies. Until then readers stop where the file ended.

A batch that starts a file is written as a *draft* and linked into place, so it cannot be torn.

An intent with no outcome, while nobody holds the lock, is that of a publisher that died. Readers
and the next publisher then judge it alike, by comparing the file with the spool (gaps.py). A batch
that is whole is committed, with its key. Any less is a *gap*, which readers see as blank lines. A
line that starts as the batch would have gone on may be a torn line glued to another writer's, so
they see a CAN byte before it, which makes it malformed. Recovery then writes the same blanks and
CAN into the file, after which the file needs no journal. Where it cannot, as in an archive, the
gaps file keeps them for readers.

Another writer's lines may land just before the batch, and may start just like it. So once another
writer has been seen, and in a file with nothing to anchor to, a batch is led by a blank line whose
spaces and tabs are random. That tells where it began, or that it never did.

The journal is JSON lines: a first line that names its edition, then intents, each followed by its
outcome, {"done":true} or {"done":false}. An intent of version 1 has no spool and no anchor.
"""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

import orjson

VERSION = 2
JOURNAL_NAME = ".streamapi-journal"
LOCK_NAME = ".streamapi-lock"
SPOOL_NAME = ".streamapi-spool"
DRAFT_NAME = ".streamapi-draft"
GAPS_NAME = ".streamapi-gaps"
_TAIL_BYTES = 8192  # over twice the longest line


class Intent(NamedTuple):
    file: str
    begin: int  # the file's size; other writers may push the batch further on
    end: int  # `begin` plus the length of the lead and the batch
    digest: str
    key: str | None = None
    version: int = 1
    pattern: str = "*"  # the names that the dataset's readers see
    inode: int = 0
    modified_ns: int = 0  # a file that was last written before this cannot hold the batch
    anchor: str = ""
    lead: int = 0  # the length of the blank line before the batch
    is_draft: bool = False
    other_writer_seen: int = 0  # when, in seconds of the epoch
    # A publisher that meets trouble notes the intent again, with what it knows.
    landed: int | None = None
    written: int = 0

    @classmethod
    def of(cls, entry: dict[str, Any]) -> "Intent":
        return cls(**{name: entry[name] for name in cls._fields if name in entry})


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def parse_entry(line: bytes) -> dict[str, Any]:
    """Returns an empty entry for what a crash has left of a line."""
    try:
        entry = orjson.loads(line)
    except orjson.JSONDecodeError:
        return {}
    return entry if isinstance(entry, dict) else {}


class JournalEnd(NamedTuple):
    """Holds the end of a journal. Every entry that is added changes it."""

    size: int
    text: bytes

    @classmethod
    def read(cls, folder: Path) -> "JournalEnd | None":
        try:
            descriptor = os.open(f"{folder}/{JOURNAL_NAME}", os.O_RDONLY)
        except FileNotFoundError:
            return None
        try:
            size = os.fstat(descriptor).st_size
            start = max(0, size - _TAIL_BYTES)
            return cls(size, os.pread(descriptor, size - start, start))
        finally:
            os.close(descriptor)

    def open_intent(self) -> Intent | None:
        last = next(filter(None, map(parse_entry, reversed(self.text.splitlines()))), {})
        return Intent.of(last) if "file" in last else None


def read_if_present(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def read_spool(folder: Path, intent: Intent) -> bytes:
    """Returns the lead and the batch, or nothing if their publisher never got as far as writing."""
    payload = read_if_present(folder / (DRAFT_NAME if intent.is_draft else SPOOL_NAME))
    is_whole = len(payload) == intent.end - intent.begin
    return payload if is_whole and digest_of(payload[intent.lead :]) == intent.digest else b""
