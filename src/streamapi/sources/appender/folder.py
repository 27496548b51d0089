"""Keeps a publisher's listing of its folder, which is renewed only when a name comes or goes."""

import contextlib
import os
import re
import time
from pathlib import Path

from streamapi.errors import StreamError
from streamapi.sources.appender import names
from streamapi.sources.files.gaps import ANCHOR_BYTES
from streamapi.sources.files.order import oldest_first, without_compression
from streamapi.sources.files.stored_text import StoredText
from streamapi.sources.storage import DISK, Stamp
from streamapi.sources.storage.base import INDEX_SUFFIXES, name_matcher

# A rotation that shows no progress for this long is over. A large file gets longer, for its sync.
ROTATION_SECONDS = 1.0
_SYNCED_BYTES_PER_SECOND = 50 << 20
_WATCHED_NAMES = 8
_OPENING_BYTES = 256
_COUNTED_OR_WILD = re.compile(r"\d{6}|[?\[]")
_NAME_AND_ROTATIONS = re.compile(r"[^*?\[]+\.\w+\*")  # such as a.tsv*
_COPY_SUFFIXES = (".1", ".gz", ".zst")


def is_matched(name: str, pattern: str) -> bool:
    is_data = not name.endswith(INDEX_SUFFIXES)
    return name == pattern or (is_data and bool(name_matcher(pattern)(name)))


def has_just_changed(stamp: Stamp) -> bool:
    age = abs(time.time_ns() - stamp.changed_ns) / 1e9
    return age < ROTATION_SECONDS + stamp.size / _SYNCED_BYTES_PER_SECOND


def _opening(text: bytes) -> int:
    return hash(text.lstrip()[:_OPENING_BYTES].partition(b"\n")[0])


class LocalText(StoredText):
    def __init__(self, path: str | Path) -> None:
        file = DISK.open(str(path))
        super().__init__(file)
        self.descriptor = file.descriptor


class Folder:
    def __init__(self, path: Path, pattern: str) -> None:
        self.path = path
        self.pattern = pattern
        self._stamp: Stamp | None = None
        self._inodes: dict[str, int] = {}
        self._newest: str | None = None
        self._arrivals: list[str] = []  # the latest files to appear, any of which may be a copy
        self._openings: dict[tuple[str, int], int] = {}  # by name and inode

    def stamp_of(self, name: str) -> Stamp | None:
        return DISK.stamp(f"{self.path}/{name}")

    def newest(self) -> str | None:
        self._refresh()
        return self._newest

    def names(self) -> list[str]:
        """Lists every file, whether or not it is the dataset's."""
        self._refresh()
        return list(self._inodes)

    def state(self) -> tuple[Stamp | None, dict[str, int]]:
        """Two states differ if a name came or went, even within a tick, which no stamp shows."""
        self._refresh()
        return self.stamp_of("."), self._inodes

    def name_of(self, inode: int, likely: str) -> str | None:
        if (stamp := self.stamp_of(likely)) and stamp.inode[1] == inode:
            return likely
        self._refresh()
        return next((name for name, each in self._inodes.items() if each == inode), None)

    def next_name(self, last_written: str | None) -> str | None:
        """Returns a free name that comes after every file, even those that have been moved away."""
        known = [name for name in (self.newest(), last_written) if name]
        if not known and _NAME_AND_ROTATIONS.fullmatch(self.pattern):
            return self.pattern.removesuffix("*")
        return names.successor(self.pattern, oldest_first(known)[-1] if known else None)

    def rotated_name(self, last_written: str | None) -> str | None:
        """Returns the live file's name, if rotation has taken it and made no new one.

        It goes by the listing that `newest` last used, as a rotation may end between two of them.
        """
        newest = self._newest
        for name in filter(None, (last_written, self.pattern.replace("*", ""))):
            is_fixed = is_matched(name, self.pattern) and not _COUNTED_OR_WILD.search(name)
            if not is_fixed or name in self._inodes:
                continue
            if newest is None:
                return name if last_written else None
            is_rotated = newest.startswith(name.partition(".")[0] or "/")
            is_archived = name == without_compression(newest)
            if is_rotated and not is_archived and oldest_first([name, newest])[-1] == name:
                return name
        return None

    def has_file_starting_like(self, batch: bytes) -> bool:
        """Only the first call reads every file; later ones read those that are new."""
        self._refresh()
        known, self._openings = self._openings, {}
        for file in self._inodes.items():
            if file in known:
                self._openings[file] = known[file]
            elif is_matched(file[0], self.pattern):
                with contextlib.suppress(FileNotFoundError, StreamError):
                    if head := LocalText(self.path / file[0]).read(0, 2 * _OPENING_BYTES):
                        self._openings[file] = _opening(head)
        return _opening(batch) in self._openings.values()

    def is_being_copied(self, name: str, inode: int, head: bytes) -> bool:
        """Says whether a copy or archive is so new that the file may be about to go."""
        self._refresh()
        for other in {*self._arrivals, *(name + suffix for suffix in _COPY_SUFFIXES)}:
            stamp = self.stamp_of(other) if other in self._inodes else None
            if stamp is None or stamp.inode[1] == inode or not has_just_changed(stamp):
                continue
            with contextlib.suppress(FileNotFoundError):
                start = LocalText(self.path / other).read(0, ANCHOR_BYTES)
                is_related = other.startswith(name.partition(".")[0]) and other != self._newest
                if head.startswith(start) and (start or is_related):
                    return True
        return False

    def _refresh(self) -> None:
        now, stamp = time.time_ns(), DISK.stamp(str(self.path))
        if stamp is None:
            raise StreamError("unavailable", "the feed's folder has gone")
        if stamp == self._stamp:
            return
        with os.scandir(self.path) as entries:
            inodes = {
                entry.name: entry.inode()
                for entry in entries
                if not entry.name.startswith(".streamapi-") and entry.is_file()
            }
        arrived = [name for name, inode in inodes.items() if self._inodes.get(name) != inode]
        earlier, newest = self._newest, self._last_of([*arrived, *filter(None, [self._newest])])
        if newest and newest not in inodes:
            newest = self._last_of(list(inodes))
        # A file that was live under this inode is no copy, whatever its name is now.
        was_live = self._inodes.get(earlier or "")
        watched = [name for name in self._arrivals + arrived if name in inodes]
        self._arrivals = self._latest_changed(
            {name for name in watched if name != newest and inodes[name] != was_live}
        )
        self._inodes, self._newest = inodes, newest
        self._stamp = stamp if stamp.is_settled(now) else None

    def _last_of(self, candidates: list[str]) -> str | None:
        matched = {name for name in candidates if is_matched(name, self.pattern)}
        return oldest_first(matched)[-1] if matched else None

    def _latest_changed(self, candidates: set[str]) -> list[str]:
        stamps = ((self.stamp_of(name), name) for name in candidates)
        recent = sorted((s.changed_ns, name) for s, name in stamps if s and has_just_changed(s))
        return [name for _, name in recent[-_WATCHED_NAMES:]]
