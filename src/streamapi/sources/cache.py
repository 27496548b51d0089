"""Keeps files in the user's cache folder, which any process may write and anyone may delete."""

import contextlib
import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import orjson
import platformdirs

from streamapi.errors import StreamError
from streamapi.sources.storage.disk import DiskFile

_UNUSED_SECONDS = 30 * 86400


def cache_folder() -> Path:
    """Raises RuntimeError if the user has no home folder."""
    return platformdirs.user_cache_path("streamapi") / "index"


def cache_name(*facts: object) -> str:
    """The name gives away none of the facts."""
    return hashlib.blake2b(orjson.dumps(facts), digest_size=16).hexdigest()


def open_cached(name: str) -> DiskFile | None:
    """Returns None if there is no such file, or it is somebody else's."""
    try:
        file = DiskFile(str(cache_folder() / name))
        return file if os.fstat(file.descriptor).st_uid == os.geteuid() else None
    except (OSError, RuntimeError, StreamError):
        return None


def mark_used(file: DiskFile) -> None:
    with contextlib.suppress(OSError):
        os.utime(file.descriptor)


@contextlib.contextmanager
def drafting(name: str) -> Iterator[BinaryIO]:
    """Writes a file beside its place and renames it in, so that a reader sees all of one version.

    Raises BlockingIOError while another process is at it.
    """
    path = cache_folder() / name
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    part = path.with_suffix(".part")
    with os.fdopen(os.open(part, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb") as output:
        fcntl.flock(output, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            # The last holder of the lock may have renamed what was opened here.
            is_ours = os.path.samestat(os.fstat(output.fileno()), part.stat())
        except FileNotFoundError:
            is_ours = False
        if not is_ours:
            raise BlockingIOError
        output.truncate()
        yield output
        output.flush()
        part.replace(path)


def remove_unused() -> None:
    """Cached files outlive their data and settings, and nothing else would clear them away."""
    with contextlib.suppress(OSError):
        for path in cache_folder().iterdir():
            if path.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                path.unlink()
