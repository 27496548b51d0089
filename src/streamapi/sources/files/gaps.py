"""Finds what became of a batch in a file, and covers a torn one. journal.py has the theory."""

import bisect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from streamapi.sources.files import journal
from streamapi.sources.files.journal import Intent, digest_of
from streamapi.sources.files.stored_text import StoredText
from streamapi.sources.storage import Stamp

CAN = b"\x18"  # The core takes a line that starts or ends with it for malformed.
ANCHOR_BYTES = 256
_CONTEXT_BYTES = 64
# How much other writers may have appended between a publisher's last look and its write.
_SEARCHED_BYTES = 16 << 20
_BLANK_LINE = re.compile(rb"[ \t]*\n")
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def anchor_at(text: StoredText, address: int) -> str:
    return _head_digest(text, address) + _near_digest(text, address)


def _head_digest(text: StoredText, address: int) -> str:
    return digest_of(text.read(0, min(address, ANCHOR_BYTES)))[:16]


def _near_digest(text: StoredText, address: int) -> str:
    start = max(0, address - ANCHOR_BYTES)
    return digest_of(text.read(start, address - start))[:16]


def is_anchored(text: StoredText, address: int, anchor: str) -> bool:
    """The head is tried first, because an archive must be read up to the address."""
    return anchor[:16] == _head_digest(text, address) and anchor[16:] == _near_digest(text, address)


class Gap(NamedTuple):
    """Marks bytes that are no records, in whichever file has them after the same anchor."""

    begin: int
    end: int
    # "own" bytes are a publisher's, and only these are ever written over. Readers see "unproven"
    # ones as blank too, and each "suspect" line as malformed. A "deleted" file ends at `begin`.
    kind: Literal["own", "unproven", "suspect", "deleted"]
    splits_line: bool = False  # it landed in the middle of another writer's line
    cancels_next: bool = False
    is_last: bool = False  # the file ends with it
    is_erased: bool = False  # so that it is kept only a while, for stray copies
    anchor: str = ""
    digest: str = ""  # of the gap and what follows it
    digested_bytes: int = 0
    # A deleted file is known by these, and by its anchor.
    inode: int = 0
    modified_ns: int = 0

    def identified(self, text: StoredText) -> "Gap":
        stored = text.read(self.begin, self.end - self.begin + _CONTEXT_BYTES)
        anchor = anchor_at(text, self.begin)
        return self._replace(anchor=anchor, digest=digest_of(stored), digested_bytes=len(stored))

    def is_in(self, text: StoredText) -> bool:
        if self.kind == "deleted":
            stamp = text.stamp
            is_same = stamp.inode[1] == self.inode and stamp.modified_ns < self.modified_ns
            return is_same and is_anchored(text, self.begin, self.anchor)
        return is_anchored(text, self.begin, self.anchor) and self.digest == digest_of(
            text.read(self.begin, self.digested_bytes + self.is_last)
        )

    def cover(self, stored: bytes) -> bytes:
        """Returns what stands for the gap's bytes, at the same length."""
        if self.kind == "suspect":
            return re.sub(rb"(?m)^.", CAN, stored)
        opening = CAN + b"\n" if self.splits_line else b""
        closing = b"\n" + CAN if self.cancels_next or self.splits_line else b"\n"
        closed = (stored.translate(_BLANKS)[: -len(closing)] + closing)[-len(stored) :]
        return (opening + closed[len(opening) :])[: len(stored)]


def read_gaps(folder: Path) -> list[Gap]:
    lines = journal.read_if_present(folder / journal.GAPS_NAME).splitlines()
    return [
        Gap(**{name: entry[name] for name in Gap._fields if name in entry})
        for entry in map(journal.parse_entry, lines)
        if entry
    ]


class Trace(NamedTuple):
    """This is the part of a batch that a file holds. Unless it is whole, it is a gap."""

    extent: Gap
    is_whole: bool = False


def may_hold(intent: Intent, stamp: Stamp) -> bool:
    # Some archivers keep a file's time only to the second.
    in_seconds = intent.modified_ns - intent.modified_ns % 10**9
    is_late_enough = stamp.modified_ns >= intent.modified_ns or stamp.modified_ns == in_seconds
    return is_late_enough or stamp.inode[1] == intent.inode


def find(intent: Intent, payload: bytes, text: StoredText, name: str) -> Trace | None:
    """Gives the same answer however many lines are appended, unless the gap `is_last`."""
    if intent.version == 1:
        return _find_by_name(intent, text) if name == intent.file else None
    is_original = text.stamp.inode[1] == intent.inode and not text.is_compressed
    if not payload or not may_hold(intent, text.stamp):
        return None
    if intent.is_draft:
        is_whole = text.read(0, len(payload)) == payload
        return Trace(Gap(0, len(payload), "own"), is_whole) if is_whole else None
    has_anchor = is_anchored(text, intent.begin, intent.anchor)
    if intent.landed is not None:
        is_this_file = has_anchor if intent.landed >= intent.begin else is_original
        return _find_written(intent, payload, text) if is_this_file else None
    if has_anchor:
        return _search(intent, payload, text, intent.begin, is_original or intent.begin > 0)
    # It may have been truncated just before the write. Only a lead can tell.
    return _search(intent, payload, text, 0, False) if is_original and intent.lead else None


def _find_by_name(intent: Intent, text: StoredText) -> Trace | None:
    begin, length = intent.begin, intent.end - intent.begin
    stored = text.read(begin, length)
    if not stored or _is_mid_line(text, begin):
        return None
    gap = Gap(begin, begin + len(stored), "suspect")
    if len(stored) < length and not stored.endswith(b"\n"):
        return Trace(gap._replace(kind="unproven", is_last=True))
    return Trace(gap, is_whole=digest_of(stored) == intent.digest)


def _find_written(intent: Intent, payload: bytes, text: StoredText) -> Trace | None:
    assert intent.landed is not None
    begin, stored = intent.landed, text.read(intent.landed, intent.written + 1)
    own = stored[: intent.written]
    if not own or not payload.startswith(own):
        # Blanking goes backwards, so what it has left is a shorter torn batch.
        return _compare(payload, text, begin, stored) if own[:1] == payload[:1] else None
    gap = Gap(begin, begin + len(own), "own", _is_mid_line(text, begin), is_last=own == stored)
    return Trace(gap, is_whole=own == payload and not gap.splits_line)


def _search(
    intent: Intent, payload: bytes, text: StoredText, start: int, trusts_first_byte: bool
) -> Trace | None:
    stored = text.read(start, len(payload) + _SEARCHED_BYTES)
    for offset in _beginnings(intent, payload, stored, trusts_first_byte):
        return _compare(payload, text, start + offset, stored[offset : offset + len(payload) + 1])
    return None


def _beginnings(
    intent: Intent, payload: bytes, stored: bytes, trusts_first_byte: bool
) -> Iterator[int]:
    """Yields the places where the write may have begun, the surest first."""
    lines = b"\n" + stored
    if intent.lead:
        sure = stored.find(payload[: intent.lead])
        unsure = re.search(rb"\n [ \t]*(?:[^ \t\n]|\Z)", lines)  # a lead that was itself torn
    else:
        # One line alone might be another writer's heartbeat.
        sure = lines.find(b"\n" + b"".join(payload.splitlines(keepends=True)[:2]))
        unsure = re.match(re.escape(b"\n" + payload[:1]), lines)
    if sure >= 0:
        yield sure
    if unsure and trusts_first_byte:
        yield unsure.start()


def _compare(payload: bytes, text: StoredText, begin: int, stored: bytes) -> Trace | None:
    """`stored` starts like the payload, and goes at least a byte past the tear if the file does."""
    alike = bisect.bisect(
        range(1, min(len(payload), len(stored)) + 1),
        False,
        key=lambda length: stored[:length] != payload[:length],
    )
    gap = Gap(begin, begin + alike, "own", _is_mid_line(text, begin), is_last=alike == len(stored))
    if alike == len(payload) or gap.is_last:
        return Trace(gap, is_whole=alike == len(payload) and not gap.splits_line)
    # Where the last line is alike, the bytes may be the publisher's or the next writer's.
    whole_lines = payload.rfind(b"\n", 0, alike) + 1
    is_suspect = alike > whole_lines and not _BLANK_LINE.match(stored, whole_lines)
    if whole_lines:
        return Trace(gap._replace(end=begin + whole_lines, cancels_next=is_suspect))
    return Trace(Gap(begin, begin + 1, "suspect")) if is_suspect else None


def _is_mid_line(text: StoredText, address: int) -> bool:
    return address > 0 and text.read(address - 1, 1) != b"\n"
