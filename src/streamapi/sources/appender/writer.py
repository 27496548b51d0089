"""Appends batches to a live feed: one process at a time, durably, and once for each key."""

import contextlib
import errno
import os
import stat
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from streamapi.config import DatasetSettings, Limits
from streamapi.errors import StreamError
from streamapi.sources.appender.folder import Folder, LocalText
from streamapi.sources.appender.ledger import LastWrite, Ledger, sync_folder
from streamapi.sources.appender.recovery import Recovery
from streamapi.sources.files import gaps, journal
from streamapi.sources.files.committed import PATIENCE_SECONDS
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.journal import Intent
from streamapi.sources.files.stored_text import StoredText
from streamapi.sources.tabular.feed_file import FeedFile

_HEAD_BYTES = 64 << 10  # what readers judge a file by
_ATTEMPTS = 20
_SHARED_FOR_SECONDS = 24 * 3600
# How long another program gets to end its line, or to replace the file that it has rotated.
_COURTESY_SECONDS = 0.25
_ABANDONED_SECONDS = 60
_POLL_SECONDS = 0.002


class Receipt(NamedTuple):
    key: str | None
    digest: str  # the first 32 hex digits of the batch's SHA-256


def _new_lead() -> bytes:
    bits = f"0{int.from_bytes(os.urandom(4)):032b}"
    return bits.replace("0", " ").replace("1", "\t").encode() + b"\n"


def _ends_in_half_line(text: StoredText) -> bool:
    ending = text.read(max(0, text.stamp.size - 2), 2)
    is_utf16 = ending == b"\0\n"
    return is_utf16 or ending[-1:] not in b"\n"


class Appender:
    def __init__(self, settings: DatasetSettings, folder: Path, limits: Limits) -> None:
        self._settings = settings
        self._limits = limits
        path = Path(settings.paths_on_disk[0])
        self._folder = Folder(folder / path.parent, path.name)
        self._ledger = Ledger(self._folder.path)

    def append(self, batch: bytes, receipt: Receipt) -> bool:
        """Returns True if a batch with this key was already committed, and nothing was written."""
        try:
            with self._ledger.turn():
                self._recover()
                if receipt.key in self._ledger.digests:
                    if self._ledger.digests[receipt.key] != receipt.digest:
                        detail = "this Idempotency-Key was used for a different batch"
                        raise StreamError("idempotency_key_reused", detail)
                    return True
                if not any(self._attempt(batch, receipt) for _ in range(_ATTEMPTS)):
                    raise StreamError("unavailable", "the feed's files keep moving")
                return False
        except OSError as error:
            raise StreamError(
                "unavailable", f"the feed cannot be written: {error.strerror}"
            ) from None

    def _recover(self) -> None:
        if intent := self._ledger.open_intent:
            Recovery(self._folder, self._ledger, intent).settle()

    @property
    def _last(self) -> LastWrite | None:
        return self._ledger.last_writes.get(self._folder.pattern)

    def _attempt(self, batch: bytes, receipt: Receipt) -> bool:
        """Returns False, with nothing left behind, if another program got in the way."""
        name, text = self._choose_file()
        self._check_head(name, text, batch)
        intent = Intent(
            name, 0, len(batch), receipt.digest, receipt.key, journal.VERSION, self._folder.pattern
        )._replace(other_writer_seen=self._other_writer_seen(text))
        return self._extend(intent, batch, text) if text else self._start_file(intent, batch)

    def _other_writer_seen(self, text: StoredText | None) -> int:
        """Returns when another writer was last seen, or 0 if not lately."""
        last, now = self._last, int(time.time())
        if last and text and text.stamp.size not in (0, last.end):
            return now
        is_recent = last and now - last.other_writer_seen < _SHARED_FOR_SECONDS
        return last.other_writer_seen if last and is_recent else 0

    def _has_other_writer(self, text: StoredText | None) -> bool:
        """Readers would leave such a file for a new one, and miss what its other writer adds."""
        if text is None or text.is_compressed or not self._other_writer_seen(text):
            return False
        is_idle = time.time() - text.stamp.modified_ns / 1e9 > _ABANDONED_SECONDS
        return not (is_idle and _ends_in_half_line(text))

    def _choose_file(self) -> tuple[str, StoredText | None]:
        """Returns a name, and the file unless it is yet to be made."""
        last_name = self._last.file if self._last else None
        deadline = time.monotonic() + _COURTESY_SECONDS
        while True:
            is_late = time.monotonic() > deadline
            newest, text = self._folder.newest(), None
            if rotated := self._folder.rotated_name(last_name):
                if is_late:
                    return rotated, None
            elif newest is None:
                break
            else:
                with contextlib.suppress(FileNotFoundError):
                    text = LocalText(self._folder.path / newest)
                if text and (is_late or text.is_compressed or not _ends_in_half_line(text)):
                    break
                if is_late:
                    raise StreamError("unavailable", "the feed's files keep moving")
            time.sleep(_POLL_SECONDS)
        # Ending a torn line would make it a record, perhaps with a shorter pedigree.
        can_append = text and not text.is_compressed and not _ends_in_half_line(text)
        if newest and text and can_append and text.stamp.size < self._settings.roll_bytes:
            return newest, text
        if not self._has_other_writer(text) and (fresh := self._folder.next_name(last_name)):
            return fresh, None
        if newest and can_append:
            return newest, text
        detail = (
            "the newest file is compressed or ends in half a line, and no new one can be started"
        )
        raise StreamError("unavailable", detail)

    def _check_head(self, name: str, text: StoredText | None, batch: bytes) -> None:
        """A start that looks like an archive, or has ambiguous dates, fails the whole dataset."""
        if text and text.stamp.size >= _HEAD_BYTES:
            return
        with tempfile.NamedTemporaryFile() as trial:
            trial.write(text.read(0, text.stamp.size) if text else b"")
            trial.write(batch[: batch.find(b"\n", _HEAD_BYTES) + 1 or None])
            trial.flush()
            try:
                FeedFile(Handle(trial.name, name=name), self._settings, self._limits)
            except StreamError as error:
                if error.retry:
                    raise
                detail = f"with this batch the feed could not be read: {error}"
                raise StreamError("bad_record", detail) from None

    def _start_file(self, intent: Intent, batch: bytes) -> bool:
        folder = self._folder.path
        draft, path = folder / journal.DRAFT_NAME, folder / intent.file
        # Readers hold back a newest file for as long as it is the same as another, which may be
        # one in a bucket.
        has_bucket = self._settings.paths_on_disk != self._settings.path
        lead = _new_lead() if has_bucket or self._folder.has_file_starting_like(batch) else b""
        intent = intent._replace(end=len(lead) + len(batch), lead=len(lead))
        self._ledger.sync()  # An earlier draft's outcome must outlast it.
        draft.unlink(missing_ok=True)
        with draft.open("xb") as out:
            out.writelines([lead, batch])
            out.flush()
            os.fsync(out.fileno())
        sync_folder(folder)
        self._ledger.intend(intent._replace(is_draft=True, modified_ns=draft.stat().st_mtime_ns))
        self._ledger.sync()
        try:
            os.link(draft, path)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP) or path.exists():
                self._recover()
                if path.exists():
                    return False
                raise
            draft.rename(path)  # This file system has no links.
        draft.unlink(missing_ok=True)
        sync_folder(folder)
        self._ledger.conclude(True, intent.end)
        return True

    def _extend(self, intent: Intent, batch: bytes, text: StoredText) -> bool:
        stamp = text.stamp
        lead = _new_lead() if intent.other_writer_seen or not stamp.size else b""
        payload = lead + batch
        intent = intent._replace(
            begin=stamp.size,
            end=stamp.size + len(payload),
            inode=int(stamp.inode[1]),
            modified_ns=stamp.modified_ns,
            anchor=gaps.anchor_at(text, stamp.size),
            lead=len(lead),
        )
        try:
            descriptor = os.open(self._folder.path / intent.file, os.O_RDWR | os.O_APPEND)
        except FileNotFoundError:
            return False
        started = time.monotonic()
        try:
            if not self._prepare(intent, payload, descriptor):
                return False
            return self._write(intent, payload, descriptor)
        finally:
            # Readers that gave up waiting will look again only if the file's stamp changes.
            if time.monotonic() - started > PATIENCE_SECONDS / 2:
                with contextlib.suppress(OSError):
                    os.utime(descriptor)
            os.close(descriptor)

    def _prepare(self, intent: Intent, payload: bytes, descriptor: int) -> bool:
        """Opens the intent, unless the file turns out to have changed since it was chosen."""
        is_ready = False
        try:
            self._ledger.intend(intent)
            self._ledger.sync()
            self._spool(payload, stat.S_IMODE(os.fstat(descriptor).st_mode))
            if not intent.begin or not self._last or self._last.file != intent.file:
                sync_folder(self._folder.path)
            is_ready = self._is_as_intended(intent, descriptor)
        finally:
            if not is_ready and self._ledger.open_intent:
                self._ledger.conclude(False, None if intent.lead else intent.begin)
        return is_ready

    def _spool(self, payload: bytes, mode: int) -> None:
        path = self._folder.path / journal.SPOOL_NAME
        is_new = not path.exists()
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as spool:  # noqa: PTH123
            # It holds records, so it is for those who may read the feed.
            if stat.S_IMODE(os.fstat(spool.fileno()).st_mode) != mode:
                with contextlib.suppress(PermissionError):
                    os.fchmod(spool.fileno(), mode)
            spool.write(payload)
            spool.truncate()
            os.fdatasync(spool.fileno())
        if is_new:
            sync_folder(self._folder.path)

    def _is_as_intended(self, intent: Intent, descriptor: int) -> bool:
        if self._folder.newest() != intent.file or not self._is_named(intent):
            return False
        status = os.fstat(descriptor)
        has_grown = status.st_size > intent.begin and bool(intent.lead)
        return status.st_ino == intent.inode and (status.st_size == intent.begin or has_grown)

    def _is_named(self, intent: Intent) -> bool:
        stamp = self._folder.stamp_of(intent.file)
        return stamp is not None and stamp.inode[1] == intent.inode

    def _write(self, intent: Intent, payload: bytes, descriptor: int) -> bool:
        try:
            written = os.write(descriptor, payload)
        except OSError:
            self._ledger.conclude(False)
            raise
        landed = os.lseek(descriptor, 0, os.SEEK_CUR) - written
        if written == len(payload) and self._is_safe(intent, payload, descriptor, landed):
            os.fdatasync(descriptor)
            with contextlib.suppress(OSError):  # A whole batch is committed even with no outcome.
                self._ledger.conclude(True, landed + written)
            return True
        intent = intent._replace(landed=landed, written=written)
        with contextlib.suppress(OSError):  # A full disk must not stop the undoing.
            self._ledger.intend(intent)
        is_done = Recovery(self._folder, self._ledger, intent, descriptor).settle()
        if written < len(payload):
            detail = "the feed cannot be written: the disk is full, or the file is at its limit"
            raise StreamError("unavailable", detail)
        return is_done

    def _is_safe(self, intent: Intent, payload: bytes, descriptor: int, landed: int) -> bool:
        """Says whether any rotation from now on will carry the batch along.

        One that began earlier either shows its copy, or has since moved or truncated the file.
        """
        head = os.pread(descriptor, gaps.ANCHOR_BYTES, 0)
        if self._folder.is_being_copied(intent.file, intent.inode, head):
            return False
        expected = b"\n" + payload if landed else payload
        stored = os.pread(descriptor, len(expected), max(0, landed - 1))
        return self._is_named(intent) and stored == expected
