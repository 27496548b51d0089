"""A download can continue its file, whenever and however the last run stopped.

FILE.streamapi names a place in the stream, and how many bytes of FILE lie before it. Data reaches
the disk before the state that counts it, and the state is replaced in one step. So after a crash
FILE is at most ahead of the state, and the next run cuts the excess off and fetches it again.
Before it cuts or appends, checksums of FILE's two ends show that it is still the same file.
"""

import os
import sys
import time
import zlib
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import filelock
import orjson

from streamapi.client.download import DownloadBatch, Place
from streamapi.errors import ConfigError

_IS_WINDOWS = sys.platform == "win32"
_VERSION = 2
_READABLE_VERSIONS = (1, 2)  # 1 has no fingerprint
_SAVE_INTERVAL = 1.0
_SAMPLE = 4096  # at most a page, which a killed process writes whole or not at all


@dataclass(frozen=True)
class _State:
    query: str
    place: Place = field(default_factory=Place)
    head_size: int = 0
    head_crc: int = 0
    tail_crc: int = 0
    writing: bool = False  # bytes past `place.size` are a killed run's, not somebody else's
    version: int = _VERSION


class ResumableFile:
    def __init__(self, path: Path, query: str) -> None:
        self._path = path
        self._state_path = path.with_name(path.name + ".streamapi")
        self._state = _State(query)
        self._saved: _State | None = None
        self._saved_at = 0.0

    @property
    def place(self) -> Place:
        return self._state.place

    def __enter__(self) -> Self:
        self._created = not self._path.exists()
        with ExitStack() as undo:
            self._file = undo.enter_context(self._path.open("a+b", buffering=0))
            if not self._lock(undo):
                raise ConfigError(f"another download is writing {self._path}")
            undo.callback(self._remove_if_unused)
            self._adopt(self._load())
            self._held = undo.pop_all()
        return self

    def write(self, batch: DownloadBatch) -> None:
        if batch.data and not self.place.size:
            head = batch.data[:_SAMPLE]
            self._state = replace(self._state, head_size=len(head), head_crc=zlib.crc32(head))
            self._save(writing=True)
        rest = memoryview(batch.data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._state = replace(self._state, place=batch.place)
        if self._saved is None or time.monotonic() - self._saved_at >= _SAVE_INTERVAL:
            self._save(writing=True)

    def __exit__(self, *exc_info: object) -> None:
        with self._held:
            if self._saved is not None:
                self._file.truncate(self.place.size)  # an interrupt or a full disk tears a batch
                self._save(writing=False)

    def _lock(self, held: ExitStack) -> bool:
        if not _IS_WINDOWS:
            return filelock.lock_descriptor(self._file.fileno(), blocking=False)
        # There a lock on the file itself would keep out its readers too, even the indexer.
        try:
            held.enter_context(filelock.FileLock(f"{self._state_path}-lock", blocking=False))
        except filelock.Timeout:
            return False
        return True

    def _remove_if_unused(self) -> None:
        if self._created and self._saved is None:
            if _IS_WINDOWS:  # which removes no open file
                self._file.close()
            self._path.unlink(missing_ok=True)

    def _load(self) -> _State | None:
        try:
            saved = orjson.loads(self._state_path.read_bytes())
            state = _State(**{**saved, "place": Place(**saved["place"])})
            place = state.place
            counts = (place.size, place.records, state.head_size)
            sound = all(type(count) is int and count >= 0 for count in counts)
            sound &= isinstance(place.times, dict) and isinstance(place.terms, dict)
            if sound and state.version in _READABLE_VERSIONS:
                return replace(state, version=_VERSION)
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError):
            pass
        raise self._refusal(f"{self._state_path} is damaged, or from another version of streamapi")

    def _adopt(self, state: _State | None) -> None:
        size = os.fstat(self._file.fileno()).st_size
        if size == 0:
            # With nothing to lose, start over, unless this very download has yet to see a record.
            waiting = state and state.query == self._state.query and not state.place.size
            if state and waiting and not self._created:
                self._state = state
            return
        if state is None:
            raise self._refusal(f"{self._path} exists, and no {self._state_path.name} is beside it")
        if state.query != self._state.query:
            raise self._refusal(f"{self._path} holds a different query, {state.query}")
        if not (
            (size >= state.place.size if state.writing else size == state.place.size)
            and state.head_size
            and state.head_crc == self._crc_before(state.head_size)
            and state.tail_crc == self._crc_before(state.place.size)
        ):
            raise self._refusal(f"{self._path} has changed since it was downloaded")
        self._file.truncate(state.place.size)
        self._state = state

    def _refusal(self, why: str) -> ConfigError:
        return ConfigError(f"{why}; choose another output file, or remove it to start over")

    def _crc_before(self, end: int) -> int:
        start = self._file.seek(max(0, end - _SAMPLE))  # writes go to the end regardless
        return zlib.crc32(self._file.read(end - start))

    def _save(self, *, writing: bool) -> None:
        state = replace(self._state, writing=writing, tail_crc=self._crc_before(self.place.size))
        if state == self._saved:
            return
        os.fsync(self._file.fileno())
        draft = self._state_path.with_name(self._state_path.name + "-new")
        with draft.open("wb") as file:
            file.write(orjson.dumps(state, option=orjson.OPT_APPEND_NEWLINE))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._state_path)
        self._saved, self._saved_at = state, time.monotonic()
