"""Files on this machine. The standard glob is of no use here, because it hides every error."""

import fnmatch
import glob
import os
import re
import stat
import weakref
from collections.abc import Sequence
from pathlib import Path

from streamapi.errors import StreamError
from streamapi.sources.storage.base import INDEX_SUFFIXES, Inode, Listing, Stamp, StorageError

_ABSENT = (FileNotFoundError, NotADirectoryError)


def _unavailable(path: str, error: OSError) -> StorageError:
    """Users see the detail, so it names no folder above the file."""
    return StorageError("unavailable", f"{Path(path).name or '.'}: {error.strerror}")


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except _ABSENT:
        return None
    except OSError as error:
        raise _unavailable(path, error) from None


def _stamp(status: os.stat_result) -> Stamp:
    inode = (status.st_dev, status.st_ino)
    return Stamp(inode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class DiskFile:
    """Closes only when the last reference goes.

    Were it closed while a pool thread still had its descriptor, that thread could read whichever
    file was opened next, and send it under the wrong grant.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self.descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except _ABSENT as error:
            raise FileNotFoundError(error.errno, error.strerror, path) from None
        except OSError as error:
            raise _unavailable(path, error) from None
        weakref.finalize(self, os.close, self.descriptor)
        mode = os.fstat(self.descriptor).st_mode
        if not stat.S_ISREG(mode):
            name = Path(path).name
            advice = (
                f"for the files in a folder, use a glob such as '{name}/*'"
                if stat.S_ISDIR(mode)
                else "a pipe cannot seek, so save its data to a file first"
            )
            raise StreamError("bad_file", f"{name} is not a regular file; {advice}")

    def stamp(self) -> Stamp:
        try:
            return _stamp(os.fstat(self.descriptor))
        except OSError as error:
            raise _unavailable(self._path, error) from None

    def read(self, offset: int, size: int) -> bytes:
        try:
            return os.pread(self.descriptor, size, offset)
        except OSError as error:
            raise _unavailable(self._path, error) from None

    def read_into(self, offset: int, view: memoryview) -> int:
        try:
            return os.preadv(self.descriptor, [view], offset)
        except OSError as error:
            raise _unavailable(self._path, error) from None


class Disk:
    is_remote = False

    def find(self, pattern: str, folder: Path) -> Listing:
        literal = folder / pattern
        if stamp := self.stamp(str(literal)):
            return Listing(
                {str(literal): stamp}, {str(literal.parent): self.stamp(str(literal.parent))}
            )
        walk, path = _Walk(), Path(pattern)
        walk.match(folder / path.anchor, path.parts[bool(path.anchor) :])
        return walk.listing

    def stamp(self, path: str) -> Stamp | None:
        status = _status(path)
        return None if status is None else _stamp(status)

    def open(self, path: str, listed: Stamp | None = None) -> DiskFile:
        return DiskFile(path)


DISK = Disk()


class _Walk:
    def __init__(self) -> None:
        self.listing = Listing({}, {})
        self._descended: set[tuple[Inode, int]] = set()

    def match(self, folder: Path, parts: Sequence[str]) -> None:
        if not parts:
            return
        part, *rest = parts
        if rest and not glob.has_magic(part):
            self.match(folder / part, rest)
            return
        # The stamp comes first, so that a change during the listing leaves it out of date.
        stamp = self.listing.folders.setdefault(str(folder), DISK.stamp(str(folder)))
        if stamp is None:
            return
        if part == "**":
            # A link may lead back to a folder above it.
            if (stamp.inode, len(rest)) not in self._descended:
                self._descended.add((stamp.inode, len(rest)))
                self.match(folder, rest or ["*"])
                for name in _names(folder, "*", only_folders=True):
                    self.match(folder / name, parts)
        elif rest:
            for name in _names(folder, part, only_folders=True):
                self.match(folder / name, rest)
        else:
            self._add_files(folder, _names(folder, part) if glob.has_magic(part) else [part])

    def _add_files(self, folder: Path, names: Sequence[str]) -> None:
        prefix = str(folder / "_")[:-1]
        for name in names:
            status = None if name.endswith(INDEX_SUFFIXES) else _status(prefix + name)
            if status is not None and not stat.S_ISDIR(status.st_mode):
                self.listing.files[prefix + name] = _stamp(status)


def _names(folder: Path, pattern: str, *, only_folders: bool = False) -> list[str]:
    """As in a shell, a wildcard does not match a leading dot."""
    matches, shows_hidden = re.compile(fnmatch.translate(pattern)).match, pattern.startswith(".")
    try:
        with os.scandir(folder) as entries:
            return [
                entry.name
                for entry in entries
                if matches(entry.name) and (shows_hidden or entry.name[0] != ".")
                if not only_folders or entry.is_dir()
            ]
    except _ABSENT:
        return []
    except OSError as error:
        raise _unavailable(str(folder), error) from None
