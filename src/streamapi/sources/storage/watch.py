"""Hears from the kernel what has changed in some folders, which saves listing them."""

import contextlib
import logging
import sys
from collections import defaultdict

log = logging.getLogger("streamapi")


class Watch:
    """Hears only of what this machine does, so on a shared folder it is no more than a help."""

    def __init__(self) -> None:
        from inotify_simple import INotify, flags

        self._inotify = INotify(nonblocking=True)
        self._renaming = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
        self._mask = self._renaming | flags.MODIFY | flags.ATTRIB
        self._overflow = flags.Q_OVERFLOW
        self._numbers: dict[str, int] = {}
        self._folders: dict[int, set[str]] = defaultdict(set)  # Links give a folder several paths.
        self._has_complained = False

    @classmethod
    def start(cls) -> "Watch | None":
        try:
            return cls() if sys.platform == "linux" else None
        except OSError as error:
            _complain(error)
            return None

    def __del__(self) -> None:
        with contextlib.suppress(AttributeError):  # It could not be made.
            self._inotify.close()

    def add(self, folder: str) -> None:
        try:
            number = self._inotify.add_watch(folder, self._mask)
        except FileNotFoundError:
            return
        except OSError as error:
            if not self._has_complained:
                _complain(error)
            self._has_complained = True
            return
        if self._numbers.get(folder) != number:
            self.remove(folder)
            self._numbers[folder] = number
            self._folders[number].add(folder)

    def remove(self, folder: str) -> None:
        if (number := self._numbers.pop(folder, None)) is not None:
            self._folders[number].discard(folder)
            if not self._folders[number]:
                del self._folders[number]
                with contextlib.suppress(OSError):  # A deleted folder has lost its watch already.
                    self._inotify.rm_watch(number)

    def drain(self) -> tuple[set[str], set[str]] | None:
        """Returns the paths that were touched, and the folders in which names came or went.

        None means that there were more than the kernel could keep.
        """
        paths, folders = set(), set()
        for event in self._inotify.read(timeout=0):
            if event.mask & self._overflow:
                return None
            for folder in self._folders.get(event.wd, ()) if event.name else ():
                paths.add(folder + event.name)
                if event.mask & self._renaming:
                    folders.add(folder)
        return paths, folders


def _complain(error: OSError) -> None:
    log.warning(
        "warning: folders cannot be watched (%s), so changes to old ones are seen later;"
        " raise the sysctl limits under fs.inotify",
        error.strerror,
    )
