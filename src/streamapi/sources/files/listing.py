"""Tracks what a dataset's patterns stand for now, on disk and in buckets, and in what order."""

import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from streamapi.config import DatasetSettings
from streamapi.sources.files.order import NameOrder, without_compression
from streamapi.sources.storage import DISK, Stamp, Storage, storage_for
from streamapi.sources.storage.tree import Tree

Objects = dict[str, dict[str, Stamp]]  # by pattern, and then by path


class Listing:
    def __init__(self, settings: DatasetSettings, folder: Path) -> None:
        self._is_live, self._folder = settings.live, folder
        storages = {pattern: storage_for(pattern, settings) for pattern in settings.path}
        self.buckets = {pattern: each for pattern, each in storages.items() if each.is_remote}
        self.tree = Tree([pattern for pattern in storages if pattern not in self.buckets], folder)
        self.changed = self.tree.changed
        self._objects: Objects = {pattern: {} for pattern in self.buckets}
        self.objects_listed_at = -float("inf")
        self.seconds_to_list_objects = 0.0
        roots = {*self.tree.roots.values(), *map(_fixed_prefix, self.buckets)}
        self._roots = sorted(roots, key=len)
        on_disk = set(self.tree.roots.values())
        self._top = os.path.commonpath(on_disk).rstrip("/") + "/" if on_disk else "/"
        self._has_been_there: set[str] = set()
        self._order = NameOrder()
        self._learnt = 0
        self._roots_by_shape: dict[str, str] = {}
        self._shapes_of_objects: set[str] = set()

    def __len__(self) -> int:
        return len(self.tree.files) + sum(map(len, self._objects.values()))

    def find(self, path: str) -> tuple[Storage, Stamp] | None:
        if stamp := self.tree.files.get(path):
            return DISK, stamp
        for pattern, objects in self._objects.items():
            if path in objects:
                return self.buckets[pattern], objects[path]
        return None

    def list_objects(self) -> tuple[float, Objects]:
        """Returns when it began, and what it found. It is slow, and may run beside other calls."""
        started = time.monotonic()
        found = {each: bucket.find(each, self._folder) for each, bucket in self.buckets.items()}
        self.seconds_to_list_objects = time.monotonic() - started
        return started, found

    def set_objects(self, started: float, found: Objects) -> None:
        if started > self.objects_listed_at:
            for pattern, objects in found.items():
                if objects != self._objects[pattern]:
                    differences = objects.items() ^ self._objects[pattern].items()
                    self.changed.update(path for path, _ in differences)
            self._objects, self.objects_listed_at = found, started

    def matches(self) -> dict[str, int]:
        """Returns how many files each pattern stands for."""
        return {**self.tree.matches, **{each: len(them) for each, them in self._objects.items()}}

    def missing(self) -> str | None:
        """Returns a pattern that should match something and does not.

        A live dataset's files may be yet to come, and retention may empty its folder. But a file
        that it names, or the folder itself, does not go away once it has been there.
        """
        for pattern, count in self.matches().items():
            if count:
                self._has_been_there.add(pattern)
            elif not self._is_live:
                return pattern
            elif pattern in self._has_been_there and pattern in self.tree.roots:
                is_named = any(pattern in patterns for patterns in self.tree.named.values())
                if is_named or not DISK.stamp(self.tree.roots[pattern]):
                    return pattern
        return None

    def name(self, path: str) -> str:
        """Returns the path within the dataset, which is all that users are told of it."""
        return path.removeprefix(self._top) if path.startswith("/") else self.below_root(path)

    def below_root(self, path: str) -> str:
        return path.removeprefix(next(root for root in self._roots if path.startswith(root)))

    def describe(self, pattern: str) -> str:
        """Returns a pattern as users may see it."""
        if pattern in self.buckets:
            return self.below_root(pattern)
        return self.name(str((self._folder / pattern).absolute()))

    def learn(self, paths: Iterable[str]) -> bool:
        """Takes note of new names, and returns whether the keys of others may have changed."""
        paths, is_news = list(paths), False
        for path in paths if self.buckets else ():
            if path.startswith("/") and (shape := self._shape(path)) not in self._roots_by_shape:
                self._roots_by_shape[shape] = path.removesuffix(self.below_root(path))
                is_news |= shape in self._shapes_of_objects
        self._shapes_of_objects.update(self._shape(p) for p in paths if not p.startswith("/"))
        self._learnt += len(paths)
        if is_news or self._learnt > 4 * len(self) + 10_000:
            # Starting afresh also forgets the names that retention has taken.
            objects = (path for each in self._objects.values() for path in each)
            self._order = NameOrder(map(self._as_ordered, [*self.tree.files, *objects]))
            self._learnt = len(self)
            return True
        return any([self._order.learn(self._as_ordered(path)) for path in paths])  # noqa: C419

    def key(self, path: str) -> str:
        return f"{self._order.key(self._as_ordered(path))}\0{self.name(path)}"

    def _as_ordered(self, path: str) -> str:
        """Objects come before the files on disk, or among them if they are named alike."""
        if path.startswith("/"):
            return "/" + self.name(path)
        root = self._roots_by_shape.get(self._shape(path))
        return "/" + self.name(root + self.below_root(path)) if root else "." + path

    def _shape(self, path: str) -> str:
        return re.sub(r"\d+", "0", without_compression(self.below_root(path)))


def _fixed_prefix(pattern: str) -> str:
    return re.split(r"[*?[]", pattern)[0].rpartition("/")[0] + "/"
