"""Orders files by their names, in natural order but for rotated names, which come by age.

    a.tsv.2  a.tsv.1  a.tsv             logrotate, log4j 1, Python's RotatingFileHandler
    a.2.tsv  a.1.tsv  a.tsv             logrotate's `extension`, a fixed window in log4j
    a-1.tsv  a-2.tsv  a.tsv             log4j 2, which counts upwards
    a.tsv-20240131  a.tsv               logrotate's `dateext`, log4j 1, TimedRotatingFileHandler
    a-2024-01-31T00-00-00.tsv  a.tsv    lumberjack; with a count after the date, log4j 2
    a-01-31-2024-1.tsv  a.tsv           log4j 2's manual

What a name means may depend on its neighbours: without the *active* file a.tsv, a.1.tsv and a.2.tsv
are parts in a sequence. What has been learnt is kept, since a.tsv is absent during a rotation.
"""

import os
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

T = TypeVar("T")
# The last two cannot be read, but out of its place such a file would also stop the live one.
COMPRESSION_SUFFIXES = (".gz", ".bgz", ".zst", ".zstd", ".xz", ".bz2")
_DATE = r"\d{4}-?\d\d-?\d\d[-_T\d]*|(?:19|20)\d\d-\d\d"
_AFTER_EXTENSION = re.compile(
    rf"(?P<base>.+?)(?:\.(?P<count>\d{{1,5}})|[-._](?P<date>(?:{_DATE})(?:-?[AP]M)?))", re.S
)
_YEAR_LAST = r"(?P<one>[0-3]\d)-(?P<other>[0-3]\d)-(?P<year>(?:19|20)\d\d)"
_BEFORE_EXTENSION = re.compile(
    rf"(?P<stem>.+?)(?:(?P<mark>[-._])(?:{_YEAR_LAST}|{_DATE})[-_.\d]*"
    r"|-[1-9]\d{0,4}|\.(?P<count>0|[1-9]\d{0,4}))",
    re.S,
)
# The server starts a_000001.tsv after a.tsv, so it follows wherever that has been moved.
_PUBLISHED = re.compile(r"(.+)_\d{6}", re.S)
_NUMBER = re.compile(r"0*([0-9]+)")
_DATED, _COUNTED, _ACTIVE = "012"
_PAST_EXTENSION = chr(ord(".") + 1)


def without_compression(path: str) -> str:
    return path.rpartition(".")[0] if path.endswith(COMPRESSION_SUFFIXES) else path


def _natural(text: str) -> str:
    """Returns a text that sorts as this one would with its numbers read as numbers."""
    text = text if text.isascii() else unicodedata.normalize("NFD", text)
    return _NUMBER.sub(lambda number: f"\1{chr(len(number[1]))}{number[1]}", text) + "\0"


class _Name(NamedTuple):
    folder: str
    root: str
    extension: str
    counter: str | None  # after the extension, as is the date
    date: str | None
    inner: re.Match[str] | None  # of the root, where a count or date comes before the extension

    @property
    def family(self) -> tuple[str, str]:
        """Gives the root and extension of the active file that it would be a rotation of."""
        return self.inner["stem"] if self.inner else self.root, self.extension

    @property
    def is_active(self) -> bool:
        return not (self.counter or self.date or self.inner)


def _parse(path: str) -> _Name:
    folder, slash, name = without_compression(path).rpartition("/")
    outer = _AFTER_EXTENSION.fullmatch(name) if name[-1:] in "0123456789M" else None
    root, extension = os.path.splitext(outer["base"] if outer else name)  # noqa: PTH122
    if outer:
        return _Name(folder + slash, root, extension, outer["count"], outer["date"], None)
    return _Name(folder + slash, root, extension, None, None, _BEFORE_EXTENSION.fullmatch(root))


def is_counted(path: str) -> bool:
    """Tells whether the next rotation may give this name to another file."""
    name = _parse(path)
    return bool(name.counter or (name.inner and not name.inner["mark"]))


def is_rotation_of(path: str, active: str) -> bool:
    one, other = _parse(path), _parse(active)
    return not one.is_active and other.is_active and one.family == other.family


class NameOrder:
    def __init__(self, paths: Iterable[str] = ()) -> None:
        # Each of these is by family. An active name's folder is None once it is in several.
        self._homes: dict[tuple[str, str], str | None] = {}
        self._active: set[tuple[str, tuple[str, str]]] = set()
        # For each folder with rotated files, a root that none of theirs comes after.
        self._ends: dict[tuple[str, str], dict[str, str]] = {}
        self._padded: set[tuple[str, tuple[str, str]]] = set()
        self._past_999: set[tuple[str, str]] = set()
        self._day_first: set[tuple[str, str]] = set()
        for path in paths:
            self.learn(path)

    def learn(self, path: str) -> bool:
        """Returns whether the keys of other names may have changed."""
        name = _parse(path)
        family, folder, inner = name.family, name.folder, name.inner
        if name.is_active:
            if not _add(self._active, (folder, family)):
                return False
            self._homes[family] = None if family in self._homes else folder
            return family in self._ends
        is_news = False
        if name.counter and name.counter[0] == "0" and name.counter != "0":
            return _add(self._padded, (folder, family))
        if name.counter == "999":
            is_news |= _add(self._past_999, family)
        if inner and int(inner["one"] or 0) > 12:
            is_news |= _add(self._day_first, family)
        end = _natural(folder + family[0])
        if inner and not inner["count"]:
            end = _natural(folder + family[0] + (inner["mark"] or "-"))[:-1] + "\2"
        ends = self._ends.setdefault(family, {})
        if end > ends.get(folder, ""):
            ends[folder] = end
            is_news |= family in self._homes or end.endswith("_\2")
        return is_news

    def key(self, path: str) -> str:
        name = _parse(path)
        folder, root, extension, count, date, inner = name
        family = name.family
        has_active = (folder, family) in self._active or bool(self._homes.get(family))
        if count and (
            (folder, family) in self._padded or (len(count) > 3 and family not in self._past_999)
        ):
            # Beside a.09, a.10 is the next in a sequence, as split writes; a.2024 is a year.
            return _natural(folder + root + extension) + _natural("." + count) + _ACTIVE
        if inner and inner["count"] and has_active:
            root, count = inner["stem"], inner["count"]
        elif inner:
            if inner["year"]:
                day_first = family in self._day_first
                month, day = inner.group(*(("other", "one") if day_first else ("one", "other")))
                before, after = root[: inner.start("one")], root[inner.end("year") :]
                root = f"{before}{inner['year']}-{month}-{day}{after}"
            return _natural(folder + root) + _natural(extension) + _ACTIVE
        start = _natural(folder + root)
        if (folder, family) in self._active and (ends := self._ends.get(family)):
            # The only active file of its name also follows what was rotated into other folders.
            others = ends.values() if self._homes[family] else [ends.get(folder, "")]
            start = max(start, *others)
        elif (numbered := _PUBLISHED.fullmatch(root)) and not (count or date):
            end = self._ends.get((numbered[1], extension), {}).get(folder, "")
            start = end + _PAST_EXTENSION + start if end > start else start
        age = f"{_COUNTED}{99999 - int(count):05}" if count else _ACTIVE
        return start + _natural(extension) + (_DATED + _natural(date) if date else age)


def _add(known: set[T], fact: T) -> bool:
    is_new = fact not in known
    known.add(fact)
    return is_new


def oldest_first(paths: Iterable[str]) -> list[str]:
    paths = sorted(paths)
    return sorted(paths, key=NameOrder(paths).key)
