"""Opens a listed file, and makes sure that it is still the one that was listed."""

import copy
import hashlib
import threading
from weakref import WeakKeyDictionary

from streamapi.config import DatasetSettings, Limits
from streamapi.errors import StreamError
from streamapi.sources.base import Layout
from streamapi.sources.files import times
from streamapi.sources.files.datafile import DataFile, Unfinished
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.stored import Facts, Moved, StoredFile
from streamapi.sources.storage import Denied

# A file's parsed head takes a few kilobytes, and parsing it again a fraction of a millisecond.
_MOST_KEPT_PARSED = 10_000
_FETCHED_AT_ONCE = 64 << 10


class Opener:
    def __init__(
        self, file_class: type[DataFile], settings: DatasetSettings, limits: Limits
    ) -> None:
        self._file_class, self._settings, self._limits = file_class, settings, limits
        # Each append to a live file makes a new version, which must not outlast its snapshots.
        self._kept: WeakKeyDictionary[StoredFile, None] = WeakKeyDictionary()  # the oldest first
        self._keeping = threading.Lock()

    def inspect(self, stored: StoredFile) -> None:
        """Sets its facts, or else a fault of its own. Raises one that any file could meet."""
        try:
            handle = self.handle(stored)
            file = self._file_class(handle, self._settings, self._limits)
            first_time = times.first_time(file, handle) if file.identity else None
            layout = file.layout_of([file])
            # Such an object has been downloaded whole by now.
            is_at_hand = stored.storage.is_remote and stored.stamp.size <= _FETCHED_AT_ONCE
            if file.period:
                stored.span = times.TimeSpan(*file.period, file.end_address)
            elif is_at_hand and file.identity and self._settings.time:
                stored.span = times.measure(file, handle)
        except StreamError as error:
            if error.code == "data_changed":
                raise Moved(stored.path) from None
            if error.code != "bad_file" and not isinstance(error, Denied):
                raise
            # logrotate makes the new file first, and lets others read it after.
            if stored.stamp.size or error.code == "bad_file":
                kind = Unfinished if isinstance(error, Unfinished) else StreamError
                stored.fault = kind(error.code, _naming(stored, error.detail))
            return
        # A layout of any other class holds more than its fields, so each file has a share in it.
        described = repr(layout) if type(layout) is Layout else stored.path
        stored.facts = Facts(
            file.identity,
            file.is_first_record_whole,
            file.space.value,
            file.first_address,
            file.compression is not None,
            hashlib.blake2b(described.encode(errors="replace"), digest_size=8).hexdigest(),
            first_time,
            file.end_address,
        )
        self._keep(stored, file)

    def handle(self, stored: StoredFile) -> Handle:
        try:
            handle = Handle(stored.path, stored.storage, stored.stamp, stored.name)
        except FileNotFoundError:
            raise Moved(stored.path) from None
        except StreamError as error:
            raise type(error)(error.code, _naming(stored, error.detail)) from None
        if handle.inode != stored.stamp.inode:
            raise Moved(stored.path)
        return handle

    def open(self, stored: StoredFile, identity: bytes | None) -> tuple[DataFile, Handle]:
        handle, file = self.handle(stored), stored.parsed
        stamp = handle.first_stamp
        # A deleted file's inode is soon used again, so only growth passes without another look.
        is_fixed = stored.facts.is_compressed or stored.facts.end_address is not None
        if stamp != stored.stamp and (
            stamp.size <= stored.stamp.size or not self._settings.live or is_fixed
        ):
            raise Moved(stored.path)
        if file and stamp != stored.stamp and handle.read(0, len(file.opening)) != file.opening:
            raise Moved(stored.path)
        if file is None:
            try:
                file = self._file_class(handle, self._settings, self._limits)
            except StreamError as error:
                raise Moved(stored.path) if error.code == "data_changed" else error from None
            if file.identity != stored.facts.origin:
                raise Moved(stored.path)
            self._keep(stored, file)
        if identity and file.identity != identity:
            file = stored.parsed = copy.copy(file)
            file.identity = identity
        return file, handle

    def _keep(self, stored: StoredFile, file: DataFile) -> None:
        stored.parsed = file
        with self._keeping:
            self._kept[stored] = None
            if len(self._kept) > _MOST_KEPT_PARSED and (oldest := next(iter(self._kept), None)):
                del self._kept[oldest]
                oldest.parsed = None


def _naming(stored: StoredFile, detail: str) -> str:
    """A storage knows a file only by its base name."""
    base = stored.name.rpartition("/")[2]
    return stored.name + detail.removeprefix(base) if detail.startswith(base) else detail
