"""Settles an intent whose publisher died, failed, or met a rotation."""

import contextlib
import logging
import os
import time
from pathlib import Path
from typing import NamedTuple

from streamapi.errors import StreamError
from streamapi.sources.appender.folder import (
    ROTATION_SECONDS,
    Folder,
    LocalText,
    has_just_changed,
    is_matched,
)
from streamapi.sources.appender.ledger import Ledger, replace_durably, sync_folder
from streamapi.sources.files import gaps, journal
from streamapi.sources.files.gaps import Gap, Trace
from streamapi.sources.files.journal import Intent

log = logging.getLogger("streamapi")

_LONGEST_WAIT_SECONDS = 30
_POLL_SECONDS = 0.005
_PAGE_BYTES = 4096
_KEPT_FOR_COPIES = 16


class _Sighting(NamedTuple):
    name: str | None  # None for a file that has left the folder
    text: LocalText
    trace: Trace | None


def _path_of(descriptor: int) -> Path:
    """Returns a path that leads to an open file wherever it has gone."""
    return Path(f"/dev/fd/{descriptor}")


class Recovery:
    """`descriptor` is the file that was written to, if this process wrote it."""

    def __init__(
        self, folder: Folder, ledger: Ledger, intent: Intent, descriptor: int | None = None
    ) -> None:
        self._folder = folder
        self._ledger = ledger
        self._intent = intent
        self._descriptor = descriptor
        self._payload = journal.read_spool(folder.path, intent)
        self._started = time.monotonic()

    def settle(self) -> bool:
        """Returns whether the batch is committed."""
        if self._intent.is_draft:
            return self._settle_draft()
        if self._intent.version > 1 and not self._payload:
            self._ledger.conclude(False)
            return False
        original, copies = self._survey()
        # While the original is as it was, a file that is merely like it must not answer for it.
        is_intact = original and self._is_visible(original) and self._is_untruncated(original)
        witnesses = [original] if is_intact else [original, *copies]
        holder = next((each for each in witnesses if each and self._holds(each)), None)
        if holder:
            os.fsync(holder.text.descriptor)
            sync_folder(self._folder.path)
        else:
            for sighting in filter(None, [original, *copies]):
                self._cover(sighting, may_write=True)
        for copy in copies if holder else ():
            if copy.trace and not copy.trace.is_whole:
                self._cover(copy, may_write=not is_intact)
        if not any(self._is_anchored(each) for each in (original, *copies) if each):
            self._end_deleted_file()
        trace = original and original.trace
        self._ledger.conclude(bool(holder), trace.extent.end if trace else None)
        return bool(holder)

    def _settle_draft(self) -> bool:
        draft = self._folder.path / journal.DRAFT_NAME
        is_done = not draft.exists() or draft.stat().st_nlink > 1
        is_done = is_done or any(map(self._holds, self._look_around(None)))
        sync_folder(self._folder.path)
        self._ledger.conclude(is_done, self._intent.end if is_done else None)
        self._ledger.sync()  # Until then, a missing draft would mean that it was linked.
        draft.unlink(missing_ok=True)
        return is_done

    def _survey(self) -> tuple[_Sighting | None, list[_Sighting]]:
        """Returns the file that was written to and its likely copies, once rotation has ended."""
        while True:
            before = self._folder.state()
            original = self._find_original()
            if original and original.name and self._is_anchored(original):
                if not self._is_rotating(original) and self._is_unchanged(original):
                    if original.name == self._intent.file and self._is_untruncated(original):
                        return original, []
                    return original, self._look_around(original)
            else:
                copies = self._look_around(original)
                if self._folder.state() == before:
                    return original, copies
            if time.monotonic() - self._started > _LONGEST_WAIT_SECONDS:
                raise StreamError("unavailable", "the feed's file is still being rotated")
            time.sleep(_POLL_SECONDS)

    def _find_original(self) -> _Sighting | None:
        intent = self._intent
        if intent.version == 1:
            return self._look_at(intent.file)
        name = self._folder.name_of(intent.inode, intent.file)
        if self._descriptor is not None:
            text = LocalText(_path_of(self._descriptor))
            return _Sighting(name, text, gaps.find(intent, self._payload, text, ""))
        sighting = self._look_at(name) if name else None
        is_same = sighting and sighting.text.stamp.inode[1] == intent.inode
        return sighting if sighting and is_same and not sighting.text.is_compressed else None

    def _look_at(self, name: str) -> _Sighting | None:
        with contextlib.suppress(FileNotFoundError):
            text = LocalText(self._folder.path / name)
            return _Sighting(name, text, gaps.find(self._intent, self._payload, text, name))
        return None

    def _look_around(self, original: _Sighting | None) -> list[_Sighting]:
        sightings = []
        for name in self._folder.names() if self._intent.version > 1 else ():
            stamp = self._folder.stamp_of(name)
            if not stamp or (original and stamp.inode == original.text.stamp.inode):
                continue
            is_readable = is_matched(name, self._intent.pattern) or os.access(
                self._folder.path / name, os.R_OK
            )
            if is_readable and gaps.may_hold(self._intent, stamp):
                sighting = self._look_at(name)
                if sighting and (sighting.trace or self._is_anchored(sighting)):
                    sightings.append(sighting)
        return sightings

    def _is_anchored(self, sighting: _Sighting) -> bool:
        intent = self._intent
        return intent.version == 1 or gaps.is_anchored(sighting.text, intent.begin, intent.anchor)

    def _is_untruncated(self, original: _Sighting) -> bool:
        """A file that was empty has no anchor to lose, so only the batch itself can tell."""
        return self._is_anchored(original) and bool(self._intent.begin or original.trace)

    def _is_visible(self, sighting: _Sighting) -> bool:
        return sighting.name is not None and is_matched(sighting.name, self._intent.pattern)

    def _holds(self, sighting: _Sighting) -> bool:
        return bool(sighting.trace and sighting.trace.is_whole) and self._is_visible(sighting)

    def _is_rotating(self, original: _Sighting) -> bool:
        assert original.name
        stamp, head = original.text.stamp, original.text.read(0, gaps.ANCHOR_BYTES)
        # An archiver may have read a renamed file before it shows any output.
        is_early = time.monotonic() - self._started < ROTATION_SECONDS
        if is_early and original.name != self._intent.file and has_just_changed(stamp):
            return True
        return self._folder.is_being_copied(original.name, int(stamp.inode[1]), head)

    def _is_unchanged(self, original: _Sighting) -> bool:
        """A rotation may have ended between the first look and the search for its copy."""
        assert original.name
        again = self._look_at(original.name)
        is_same = again is not None and again.text.stamp.inode == original.text.stamp.inode
        return is_same and again is not None and self._extent(again) == self._extent(original)

    @staticmethod
    def _extent(sighting: _Sighting) -> Gap | None:
        return sighting.trace and sighting.trace.extent._replace(is_last=False)

    def _cover(self, sighting: _Sighting, may_write: bool) -> None:
        if not sighting.trace:
            return
        text, gap = sighting.text, sighting.trace.extent.identified(sighting.text)
        name = sighting.name or self._intent.file
        log.warning("%s, byte %d: a batch was cut short, and is left out", name, gap.begin)
        if gap.kind == "own" and may_write and not text.is_compressed:
            with contextlib.suppress(PermissionError):
                _write_over(text, gap)
                with contextlib.suppress(OSError):  # It is only for a copy made a moment ago.
                    self._record(gap._replace(is_erased=True))
                return
        self._record(gap._replace(is_last=False) if gap.kind == "unproven" else gap)
        if gap.kind == "unproven":
            with _path_of(text.descriptor).open("ab") as feed:
                feed.write(b"\n")

    def _end_deleted_file(self) -> None:
        """A reader may still have it open."""
        intent = self._intent
        gap = Gap(intent.begin, intent.begin, "deleted", anchor=intent.anchor, inode=intent.inode)
        if intent.version > 1:
            self._record(gap._replace(modified_ns=time.time_ns(), is_erased=True))

    def _record(self, gap: Gap) -> None:
        recorded = [*gaps.read_gaps(self._folder.path), gap]
        lasting = [each for each in recorded if not each.is_erased]
        passing = [each for each in recorded if each.is_erased][-_KEPT_FOR_COPIES:]
        entries = (each._asdict() for each in lasting + passing)
        replace_durably(self._folder.path / journal.GAPS_NAME, entries)


def _write_over(text: LocalText, gap: Gap) -> None:
    """Goes backwards a page at a time, so that a kill leaves a shorter torn batch."""
    stored = text.read(gap.begin, gap.end - gap.begin)
    if len(stored) != gap.end - gap.begin or not gap._replace(is_last=False).is_in(text):
        raise StreamError("unavailable", "the feed's file is being rotated")
    cover, end = gap.cover(stored), gap.end
    with _path_of(text.descriptor).open("r+b", buffering=0) as feed:
        # A limit on file sizes would cut a write short, and leave the batch without its start.
        os.pwrite(feed.fileno(), stored[-1:], end - 1)
        while end > gap.begin:
            begin = max(gap.begin, (end - 1) // _PAGE_BYTES * _PAGE_BYTES)
            part = slice(begin - gap.begin, end - gap.begin)
            if os.pread(feed.fileno(), end - begin, begin) != stored[part]:
                raise StreamError("unavailable", "the feed's file is being rotated")
            if os.pwrite(feed.fileno(), cover[part], begin) != end - begin:
                raise StreamError("unavailable", "the feed's file cannot be written")
            end = begin
        os.fdatasync(feed.fileno())
