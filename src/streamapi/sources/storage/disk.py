"""Lists and opens files on this machine."""

import os
import stat
import weakref
from pathlib import Path

from streamapi.errors import StreamError
from streamapi.sources.storage.base import Stamp
from streamapi.sources.storage.status import ABSENT, stamp_at, stamp_of, unavailable
from streamapi.sources.storage.tree import Tree


class DiskFile:
    """Closes only when the last reference goes.

    Were it closed while a pool thread still had its descriptor, that thread could read whichever
    file was opened next, and send it under the wrong grant.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self.descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except ABSENT as error:
            raise FileNotFoundError(error.errno, error.strerror, path) from None
        except OSError as error:
            raise unavailable(path, error) from None
        weakref.finalize(self, os.close, self.descriptor)
        mode = os.fstat(self.descriptor).st_mode
        if not stat.S_ISREG(mode):
            name = Path(path).name
            advice = (
                f"for the files in a folder, use a glob such as '{name}/*' or '{name}/**/*'"
                if stat.S_ISDIR(mode)
                else "a pipe cannot seek, so save its data to a file first"
            )
            raise StreamError("bad_file", f"{name} is not a regular file; {advice}")

    def stamp(self) -> Stamp:
        try:
            return stamp_of(os.fstat(self.descriptor))
        except OSError as error:
            raise unavailable(self._path, error) from None

    def read(self, offset: int, size: int) -> bytes:
        try:
            return os.pread(self.descriptor, size, offset)
        except OSError as error:
            raise unavailable(self._path, error) from None

    def read_into(self, offset: int, view: memoryview) -> int:
        try:
            return os.preadv(self.descriptor, [view], offset)
        except OSError as error:
            raise unavailable(self._path, error) from None


class Disk:
    is_remote = False

    def find(self, pattern: str, folder: Path) -> dict[str, Stamp]:
        tree = Tree([pattern], folder)
        tree.check(None)
        return tree.files

    def stamp(self, path: str) -> Stamp | None:
        return stamp_at(path)

    def open(self, path: str, listed: Stamp | None = None) -> DiskFile:
        return DiskFile(path)


DISK = Disk()
