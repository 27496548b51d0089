"""Asks the disk about a path."""

import os
from pathlib import Path

from streamapi.sources.storage.base import Denied, Stamp, StorageError

ABSENT = (FileNotFoundError, NotADirectoryError)


def unavailable(path: str, error: OSError) -> StorageError:
    """Users see the detail, so it names no folder above the file."""
    kind = Denied if isinstance(error, PermissionError) else StorageError
    return kind("unavailable", f"{Path(path).name or '.'}: {error.strerror}")


def status_at(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except ABSENT:
        return None
    except OSError as error:
        raise unavailable(path, error) from None


def stamp_of(status: os.stat_result) -> Stamp:
    inode = (status.st_dev, status.st_ino)
    return Stamp(inode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def stamp_at(path: str) -> Stamp | None:
    status = status_at(path)
    return None if status is None else stamp_of(status)
