"""Tracks the files on disk that some patterns stand for, without listing them all again.

The standard glob is of no use here, because it hides every error. A folder's path is always kept
with its last slash.
"""

import glob
import os
import re
import stat
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from streamapi.sources.storage.base import INDEX_SUFFIXES, Stamp, name_matcher
from streamapi.sources.storage.status import ABSENT, stamp_at, stamp_of, status_at, unavailable
from streamapi.sources.storage.watch import Watch

_BUSY_FOLDERS = 4
# It lies at the top of most volumes, and only root may list it.
_RECOVERED_FILES = "lost+found"


class _Rule(NamedTuple):
    pattern: str
    parts: tuple[str, ...]  # what is left of the pattern below a folder


@dataclass(slots=True)
class _Folder:
    rules: frozenset[_Rule]
    inodes: dict[str, int] = field(default_factory=dict)  # by name
    stamp: Stamp | None = None  # at which `inodes` is known to hold
    listed: Stamp | None = None  # at which it was last listed, whatever the watch has said since


class Tree:
    """A check that fails leaves what it has not yet seen to the next one."""

    def __init__(self, patterns: Sequence[str], folder: Path) -> None:
        self.files: dict[str, Stamp] = {}
        self.changed: set[str] = set()  # paths that came, went or were written to, until cleared
        self.matches = Counter(dict.fromkeys(patterns, 0))
        self.roots: dict[str, str] = {}  # each pattern's folder before its first wildcard
        self.named: dict[str, list[str]] = {}  # the paths that patterns spell out
        self._root_rules: dict[str, frozenset[_Rule]] = {}
        for pattern in self.matches:
            self._add_pattern(pattern, folder)
        self._folders = {root: _Folder(rules) for root, rules in self._root_rules.items()}
        self._busy: deque[str] = deque(maxlen=_BUSY_FOLDERS)
        self._suspects: set[str] = set()
        self._doubts_all = True
        self._watch: Watch | None = None

    def _add_pattern(self, pattern: str, folder: Path) -> None:
        literal, path = (folder / pattern).absolute(), Path(pattern)
        fixed = next((at for at, part in enumerate(path.parts) if glob.has_magic(part)), None)
        # A name that exists is never taken for a glob.
        if fixed is None or os.path.lexists(literal):
            self.named.setdefault(str(literal), []).append(pattern)
            self.roots[pattern] = _as_folder(literal.parent)
        else:
            root = self.roots[pattern] = _as_folder(folder.joinpath(*path.parts[:fixed]))
            rules = _with_shortcuts([_Rule(pattern, path.parts[fixed:])])
            self._root_rules[root] = self._root_rules.get(root, frozenset()) | rules

    def __len__(self) -> int:
        return len(self.files) + len(self._folders)

    def watch(self) -> None:
        """The next check looks at everything, and from then on the kernel tells of changes."""
        self._watch = Watch.start()
        for path in self._folders if self._watch else ():
            assert self._watch
            self._watch.add(path)
        self._doubts_all = True

    def suspect(self, paths: Iterable[str]) -> None:
        """The next check looks at these files or folders."""
        self._suspects.update(paths)

    def check(self, newest: Sequence[str] | None) -> None:
        """Looks where changes are likely, given the newest files, or else everywhere."""
        heard = self._watch.drain() if self._watch else (set(), set())
        self._doubts_all |= heard is None
        touched, renamed = heard or (set(), set())
        self._suspects |= touched
        for path in list(self._suspects):
            self._check_path(path)
            self._suspects.discard(path)
        for path in renamed:
            if (folder := self._folders.get(path)) and folder.stamp:
                folder.stamp = stamp_at(path)
        if newest is None or self._doubts_all:
            folders, files = list(self._folders), [*self.named, *self.files]
        else:
            above = {parent for path in newest for parent in _parents(path)}
            folders = list(self._folders.keys() & {*self._root_rules, *self._busy, *above})
            files = [*newest, *(self.named if len(self.named) <= _BUSY_FOLDERS else ())]
        for path in folders:
            if (folder := self._folders.get(path)) and not _holds(folder.stamp, stamp_at(path)):
                self._list(path, folder)
        for path in files:
            if stamp_at(path) != self.files.get(path):
                self._check_path(path)
        self._doubts_all = False

    def differences(self) -> Iterator[str]:
        """Yields what a check of everything would look into. It may run beside other calls."""
        for path, folder in self._folders.copy().items():
            if not _holds(folder.listed, stamp_at(path)):
                yield path
        for path in [*self.files, *(self.named.keys() - self.files.copy().keys())]:
            if stamp_at(path) != self.files.get(path):
                yield path

    def _check_path(self, path: str) -> None:
        if path in self.named:
            self._set(path, stamp_at(path), self.named[path])
        parent, name = _split(path)
        if folder := self._folders.get(parent):
            if name:
                self._check_name(parent, folder, name)
            else:
                self._list(parent, folder)

    def _list(self, path: str, folder: _Folder) -> None:
        if self._watch:
            self._watch.add(path)
        # The stamp comes first, so that a change during the listing leaves it out of date.
        now, stamp = time.time_ns(), stamp_at(path)
        if folder.listed and stamp and folder.listed.inode != stamp.inode:
            self._empty(path, folder)
        folder.stamp = None
        try:
            with os.scandir(path) as entries:
                inodes = {entry.name: entry.inode() for entry in entries}
        except ABSENT:
            inodes = {}
        except OSError as error:
            raise unavailable(path, error) from None
        for name in {name for name, _ in inodes.items() ^ folder.inodes.items()}:
            self._check_name(path, folder, name, inodes.get(name))
        folder.listed = stamp
        if stamp and stamp.is_settled(now):
            folder.stamp = stamp
        if path not in self._busy and not self._doubts_all:
            self._busy.append(path)

    def _check_name(self, parent: str, folder: _Folder, name: str, inode: int | None = 0) -> None:
        path = parent + name
        patterns, below = _apply(folder.rules, name)
        status = status_at(path) if patterns or below else None
        is_folder = status is not None and stat.S_ISDIR(status.st_mode)
        if patterns and path not in self.named:
            self._set(path, None if is_folder or not status else stamp_of(status), patterns)
        if below and status and is_folder and not self._is_loop(parent, stamp_of(status)):
            self._enter(path + "/", below)
        elif below:
            self._leave(path + "/")
        if status or (inode and not (patterns or below)):
            folder.inodes[name] = inode or (status.st_ino if status else 0)
        else:
            folder.inodes.pop(name, None)

    def _is_loop(self, parent: str, stamp: Stamp) -> bool:
        """Tells whether a link leads back to a folder above it."""
        above = (path for path in _parents(parent) if path in self._folders)
        return any((other := stamp_at(path)) and other.inode == stamp.inode for path in above)

    def _enter(self, path: str, rules: frozenset[_Rule]) -> None:
        rules |= self._root_rules.get(path, frozenset())
        folder = self._folders.setdefault(path, _Folder(rules))
        if folder.rules != rules:
            self._empty(path, folder)
            folder.rules = rules
        if not _holds(folder.stamp, stamp_at(path)):
            self._list(path, folder)

    def _leave(self, path: str) -> None:
        if folder := self._folders.get(path):
            self._empty(path, folder)
            if path not in self._root_rules:
                del self._folders[path]
            if self._watch:
                self._watch.remove(path)

    def _empty(self, path: str, folder: _Folder) -> None:
        for name in folder.inodes:
            if path + name not in self.named:
                self._set(path + name, None, _apply(folder.rules, name)[0])
            self._leave(f"{path}{name}/")
        folder.inodes, folder.stamp, folder.listed = {}, None, None

    def _set(self, path: str, stamp: Stamp | None, patterns: Iterable[str]) -> None:
        old = self.files.get(path)
        if stamp == old:
            return
        self.changed.add(path)
        if stamp:
            self.files[path] = stamp
        else:
            del self.files[path]
        if path in self.named and (folder := self._folders.get(_split(path)[0])):
            patterns = [*patterns, *_apply(folder.rules, _split(path)[1])[0]]
        for pattern in patterns:
            self.matches[pattern] += (stamp is not None) - (old is not None)


def _holds(known: Stamp | None, present: Stamp | None) -> bool:
    return known is not None and known == present


def _as_folder(path: Path) -> str:
    return os.path.join(path.absolute(), "")  # noqa: PTH118


def _split(path: str) -> tuple[str, str]:
    cut = path.rfind("/") + 1
    return path[:cut], path[cut:]


def _parents(path: str) -> list[str]:
    return [path[: slash.end()] for slash in re.finditer("/", path)]


def _with_shortcuts(rules: Iterable[_Rule]) -> frozenset[_Rule]:
    """Adds the rules that hold where `**` stands for no folder at all."""
    found = set()
    for pattern, parts in rules:
        found.add(_Rule(pattern, parts))
        while parts[0] == "**":
            parts = parts[1:] or ("*",)
            found.add(_Rule(pattern, parts))
    return frozenset(found)


def _apply(rules: frozenset[_Rule], name: str) -> tuple[set[str], frozenset[_Rule]]:
    """Returns the patterns that a file of this name matches, and the rules for such a folder."""
    patterns, below = set(), []
    for rule in rules:
        if name_matcher(rule.parts[0])(name) and name != _RECOVERED_FILES:
            if rule.parts[0] == "**":
                below.append(rule)
            elif len(rule.parts) > 1:
                below.append(_Rule(rule.pattern, rule.parts[1:]))
            elif not name.endswith(INDEX_SUFFIXES):
                patterns.add(rule.pattern)
    return patterns, _with_shortcuts(below)
