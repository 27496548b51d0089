"""Declares what the readers need of a place where files are kept."""

import fnmatch
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from streamapi.errors import StreamError

# These lie beside data files, and a glob never stands for them.
INDEX_SUFFIXES = (".tbi", ".csi", ".gzi", ".idx")

Inode = tuple[int, int | str]
_SECOND_NS = 10**9
TICK_NS = _SECOND_NS // 50  # longer than a tick of the clock that stamps files


@functools.cache
def name_matcher(part: str) -> Callable[[str], object]:
    """Compiles one part of a glob. As in a shell, a wildcard does not match a leading dot."""
    return re.compile(("" if part.startswith(".") else r"(?!\.)") + fnmatch.translate(part)).match


class StorageError(StreamError):
    """The bytes could not be had, which says nothing about whether the file is sound."""


class Denied(StorageError):
    """This one file may not be read, which says nothing about the others."""


class Stamp(NamedTuple):
    """No write leaves this as it was, since nobody can set the time of the last change."""

    inode: Inode  # survives a rename on disk; in a bucket, each version of an object has its own
    size: int
    modified_ns: int
    changed_ns: int

    @property
    def tick_ns(self) -> int:
        """Some file systems count whole seconds, or even pairs of them."""
        return TICK_NS if self.changed_ns % _SECOND_NS else 2 * _SECOND_NS

    def is_settled(self, taken_ns: int) -> bool:
        """Says whether any later change must show, as one within the same tick would not."""
        return abs(taken_ns - self.changed_ns) > self.tick_ns


class Blob(Protocol):
    """Gives an open file's bytes as they are stored. Any thread may read them."""

    def stamp(self) -> Stamp: ...

    def read(self, offset: int, size: int) -> bytes:
        """Returns fewer bytes only at the end."""

    def read_into(self, offset: int, view: memoryview) -> int: ...


class Storage(Protocol):
    """Only "not there" means absent. Any other failure is the StorageError `unavailable`."""

    is_remote: bool

    def find(self, pattern: str, folder: Path) -> dict[str, Stamp]:
        """Lists what a path or glob stands for. A name that exists is never taken for a glob."""

    def stamp(self, path: str) -> Stamp | None: ...

    def open(self, path: str, listed: Stamp | None = None) -> Blob:
        """Raises FileNotFoundError if it is absent. A bucket opens the version that was listed."""
