"""Lists and opens objects in an S3 bucket, or in any store that speaks its protocol."""

import errno
import functools
import glob
import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamapi.config import StorageSettings
from streamapi.config.storage import BUCKET_SCHEME
from streamapi.sources.storage import forks
from streamapi.sources.storage.base import INDEX_SUFFIXES, Stamp, StorageError, name_matcher
from streamapi.sources.storage.ranges import RemoteFile

if TYPE_CHECKING:
    from streamapi.sources.storage.s3 import Version


class Bucket:
    is_remote = True

    def __init__(self, name: str, settings: StorageSettings) -> None:
        self._root = f"{BUCKET_SCHEME}{name}/"
        self._request: Callable[..., Any] = functools.partial(forks.request, name, settings)
        # The keys that were last found, and the indexes beside them. Without this, a region
        # query would make two requests for each file of the dataset, only to learn of no change.
        self._listed: tuple[set[str], dict[str, Version]] = (set(), {})

    def find(self, pattern: str, folder: Path) -> dict[str, Stamp]:
        if not glob.has_magic(pattern) and (stamp := self.stamp(pattern)):
            self._listed = set(), {}
            return {pattern: stamp}
        # To a request for one object, a missing bucket looks like a missing key. A listing knows.
        parts = (literal := pattern.removeprefix(self._root)).split("/")
        depth = next((at for at, part in enumerate(parts) if glob.has_magic(part)), len(parts))
        is_recursive = depth < len(parts) - 1 or parts[-1] == "**"
        versions = self._request("list", "/".join(parts[:depth]), is_recursive)
        is_literal = literal in versions and versions[literal].size
        keys = [literal] if is_literal else _matching(versions, parts)
        indexes = {key: each for key, each in versions.items() if key.endswith(INDEX_SUFFIXES)}
        self._listed = set(keys), indexes
        return {(path := self._root + key): _stamp(path, versions[key]) for key in keys}

    def stamp(self, path: str) -> Stamp | None:
        key, (found, indexes) = path.removeprefix(self._root), self._listed
        is_known = key.endswith(INDEX_SUFFIXES) and key.rpartition(".")[0] in found
        version = indexes.get(key) if is_known else self._request("head", key)
        return None if version is None else _stamp(path, version)

    def open(self, path: str, listed: Stamp | None = None) -> RemoteFile:
        if (stamp := listed or self.stamp(path)) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        fetch = functools.partial(self._fetch, path.removeprefix(self._root), str(stamp.inode[1]))
        return RemoteFile((self, stamp), stamp, fetch)

    def _fetch(self, key: str, etag: str, start: int, end: int) -> memoryview | bytes:
        name = key.rpartition("/")[2]
        try:
            data: memoryview | bytes | None = self._request("get", key, etag, start, end)
        except StorageError as error:
            raise type(error)(error.code, f"{name}: {error.detail}") from None
        if data is None:
            raise StorageError("data_changed", f"{name} was replaced or removed while being read")
        return data


def _stamp(path: str, version: "Version") -> Stamp:
    number = int.from_bytes(hashlib.blake2b(path.encode(), digest_size=7).digest())
    modified = version.modified * 10**9
    return Stamp((number, version.etag), version.size, modified, modified)


def _matching(versions: dict[str, "Version"], parts: Sequence[str]) -> list[str]:
    """Globs mean what they do on disk. A console marks a folder by an empty object of its name."""
    matchers = [None if part == "**" else name_matcher(part) for part in parts]
    matchers += [name_matcher("*")] if parts[-1] == "**" else []
    *folder_matchers, is_file_wanted = matchers
    assert is_file_wanted

    @functools.cache
    def is_wanted(folder: str) -> bool:
        return _match_folders(folder_matchers, folder.split("/") if folder else [])

    return [
        key
        for key in versions
        if is_file_wanted((split := key.rpartition("/"))[2]) and is_wanted(split[0])
        if not key.endswith(INDEX_SUFFIXES) and versions[key].size
    ]


def _match_folders(matchers: Sequence[Callable[[str], object] | None], names: list[str]) -> bool:
    if not matchers:
        return not names
    if matchers[0]:
        return bool(names and matchers[0](names[0])) and _match_folders(matchers[1:], names[1:])
    can_descend = bool(names) and not names[0].startswith(".")
    return _match_folders(matchers[1:], names) or (
        can_descend and _match_folders(matchers, names[1:])
    )
