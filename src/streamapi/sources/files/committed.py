"""Shows a file as readers must see it while it is published to. journal.py has the theory."""

import contextlib
import fcntl
import functools
import io
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from streamapi.errors import StreamError
from streamapi.sources.files import gaps, journal
from streamapi.sources.files.journal import Intent, JournalEnd
from streamapi.sources.files.stored_text import StoredText
from streamapi.sources.storage import Blob, Stamp

PATIENCE_SECONDS = 2
_POLL_SECONDS = 0.0005


class Patch(NamedTuple):
    address: int
    text: bytes


def _apply(patches: Sequence[Patch], address: int, view: memoryview) -> None:
    for start, text in patches:
        first, last = max(start, address), min(start + len(text), address + len(view))
        if first < last:
            view[first - address : last - address] = text[first - start : last - start]


@contextlib.contextmanager
def _excluding_publishers(folder: Path) -> Iterator[bool]:
    """Yields False, and excludes nobody, if a publisher is at work."""
    with contextlib.ExitStack() as stack:
        try:
            lock = stack.enter_context((folder / journal.LOCK_NAME).open("rb"))
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (FileNotFoundError, BlockingIOError) as error:
            is_idle = isinstance(error, FileNotFoundError)
        else:
            is_idle = True
        yield is_idle


def _is_appending_to(intent: Intent, name: str, stamp: Stamp) -> bool:
    return name == intent.file if intent.version == 1 else stamp.inode[1] == intent.inode


@functools.lru_cache(maxsize=64)
def _known_patches(stamp: Stamp) -> dict[gaps.Gap, Patch | None]:
    """Remembers an archive's patches, since it must be read up to a gap to find one."""
    return {}


@functools.lru_cache(maxsize=1024)
def _split(path: str) -> tuple[Path, str]:
    """Each request opens its files anew, and pathlib is slow."""
    return Path(path).parent, Path(path).name


def _patch(gap: gaps.Gap, text: StoredText) -> Patch:
    return Patch(gap.begin, gap.cover(text.read(gap.begin, gap.end - gap.begin)))


class _View(NamedTuple):
    size: int
    patches: Sequence[Patch] = ()  # over the text, which for an archive is the decompressed text
    is_compressed: bool = False
    basis: tuple[JournalEnd, Stamp] | None = None  # what it was judged from


class CommittedFile:
    """This Blob shows a torn batch as recovery will leave it."""

    def __init__(self, blob: Blob, path: str) -> None:
        self._blob = blob
        self._folder, self._name = _split(path)
        self._view: _View | None = None

    def stamp(self) -> Stamp:
        return self._blob.stamp()

    def size(self, *, is_final: bool = False) -> int:
        """`is_final` says that the reader will not come back, so a batch in flight is awaited."""
        view = self._view
        if is_final or view is None or view.size != self.stamp().size:
            view = self._view = self._look(is_final)
        return view.size

    def is_archive_with_gaps(self) -> bool:
        return self._present_view().is_compressed

    def cover(self, address: int, text: bytes) -> bytes:
        if not (patches := self._present_view().patches):
            return text
        covered = bytearray(text)
        _apply(patches, address, memoryview(covered))
        return bytes(covered)

    def read(self, offset: int, size: int) -> bytes:
        seen = self._view or self._present_view()
        stored = self._blob.read(offset, size)
        return self.cover(offset, stored) if seen.patches and not seen.is_compressed else stored

    def read_into(self, offset: int, view: memoryview) -> int:
        seen = self._present_view()
        count = self._blob.read_into(offset, view)
        if not seen.is_compressed:
            _apply(seen.patches, offset, view[:count])
        return count

    def _present_view(self) -> _View:
        if self._view is None:
            self._view = self._look(is_final=False)
        return self._view

    def _look(self, is_final: bool) -> _View:
        folder, name = self._folder, self._name
        try:
            return self._look_in(folder, name, is_final)
        except OSError as error:
            detail = f"the journal beside {name} cannot be read: {error.strerror}"
            raise StreamError("unavailable", detail) from None

    def _look_in(self, folder: Path, name: str, is_final: bool) -> _View:
        awaited, deadline = None, time.monotonic() + PATIENCE_SECONDS
        while True:
            stamp = self.stamp()
            if (tail := JournalEnd.read(folder)) is None:
                return _View(stamp.size)
            # A size belongs with a tail that was the same before and after it was taken.
            stamp = self.stamp()
            if self._view and self._view.basis == (tail, stamp):
                return self._view
            intent = tail.open_intent()
            with _excluding_publishers(folder) if intent else contextlib.nullcontext() as is_idle:
                if JournalEnd.read(folder) != tail:
                    continue
                if not intent or is_idle or not _is_appending_to(intent, name, stamp):
                    return self._judge(folder, name, stamp, intent)._replace(basis=(tail, stamp))
            # A new reader may hold a cursor among lines that others wrote since the intent.
            must_wait = is_final or (self._view is None and stamp.size > intent.begin)
            awaited = intent.begin if awaited is None else awaited
            must_wait &= awaited == intent.begin  # A later batch began after this call did.
            if must_wait and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            elif must_wait and is_final:
                raise StreamError("unavailable", f"a batch is still being published to {name}")
            else:
                view = self._view
                # The same turn may have recorded a gap before this batch, since the last look.
                if view is None or view.size < intent.begin:
                    view = self._judge(folder, name, stamp, None)._replace(size=intent.begin)
                return view._replace(size=min(stamp.size, view.size), basis=None)

    def _judge(self, folder: Path, name: str, stamp: Stamp, intent: Intent | None) -> _View:
        text = StoredText(self._blob, stamp)
        size, known = stamp.size, _known_patches(stamp) if text.is_compressed else {}
        for gap in gaps.read_gaps(folder):
            if gap.kind == "deleted":
                size = min(size, gap.begin) if gap.is_in(text) else size
            elif gap not in known:
                known[gap] = _patch(gap, text) if gap.is_in(text) else None
        patches = list(filter(None, known.copy().values()))
        if intent and not intent.is_draft and gaps.may_hold(intent, stamp):
            trace = gaps.find(intent, journal.read_spool(folder, intent), text, name)
            if trace and not trace.is_whole:
                if trace.extent.is_last and not text.is_compressed:
                    size = min(size, trace.extent.begin)  # What comes next decides its cover.
                else:
                    patches.append(_patch(trace.extent, text))
        return _View(size, patches, bool(patches) and text.is_compressed)


class CoveredStream(io.RawIOBase):
    """Reads an archive's text from its start, with its gaps covered."""

    def __init__(self, stream: io.BufferedIOBase, file: CommittedFile) -> None:
        self._stream = stream
        self._file = file
        self._address = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        text = self._file.cover(self._address, self._stream.read1(len(buffer)))
        buffer[: len(text)] = text
        self._address += len(text)
        return len(text)
