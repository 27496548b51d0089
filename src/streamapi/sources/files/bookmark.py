"""Keeps a reader's place among a dataset's files while they come, go and are renamed."""

from collections.abc import Callable

from streamapi.errors import StreamError, StreamWarning
from streamapi.sources.base import Layout
from streamapi.sources.files.snapshot import Diff, Entry, Snapshot, entry_reach, has_grown, overlaps

_REMEMBERED_SIZES = 64


class Bookmark:
    """`needless_files` is as in Hints. Given that, its warnings name no file."""

    def __init__(
        self,
        snapshot: Snapshot,
        period: tuple[float, float] | None,
        needless_files: Callable[[Layout], frozenset[bytes]] | None,
    ) -> None:
        self.entry: Entry | None = None  # the file that is being read; None before the first
        # The file being read has been removed, and `entry` is the one that came after it.
        self.is_before_entry = False
        self.warnings: list[StreamWarning] = []
        self.fault: StreamError | None = None
        self._diff = snapshot.diff
        self._period = period
        self._needless_files, self._layout = needless_files, snapshot.layout
        self._needless = needless_files(snapshot.layout) if needless_files else frozenset()
        self._sizes_read: dict[bytes | None, int] = {}
        self._warned_of: set[bytes | None] = set()

    def move_to(self, entry: Entry, *, size_read: int | None = None) -> None:
        """`size_read` is that of the file being left, which the catalog may not have seen yet."""
        if self.entry and size_read is not None and not self.is_before_entry:
            self._sizes_read[self.entry.identity] = size_read
            if len(self._sizes_read) > _REMEMBERED_SIZES:
                del self._sizes_read[next(iter(self._sizes_read))]
        self.entry, self.is_before_entry = entry, False

    def is_needed(self, entry: Entry) -> bool:
        return entry.stored.facts.origin not in self._needless

    def catch_up(self, snapshot: Snapshot) -> None:
        if self._needless_files and snapshot.layout is not self._layout:
            self._needless |= self._needless_files(snapshot.layout)
            self._layout = snapshot.layout
        while self._diff is not snapshot.diff and self._diff.next:
            if self.entry and not self.fault:
                self._apply(self._diff, self.entry, snapshot)
            self._diff = self._diff.next
        if self.entry and not self.fault:
            self.entry = snapshot.find(self.entry.identity) or self.entry

    def _apply(self, diff: Diff, before: Entry, snapshot: Snapshot) -> None:
        fates = {was.key: now for was, now in diff.changes if was}
        after = fates.get(before.key, before)
        if after is None and not self.is_before_entry and before.key in diff.successors:
            before, self.is_before_entry = diff.successors[before.key], True
            after = fates.get(before.key, before)
        if after is None or after.fault:
            self._fail(before, _UNREACHED if self.is_before_entry else _LEFT)
            return
        self.entry = after
        for was, now in diff.changes:
            was_ahead = was is not None and was.key > before.key
            if (was and was.key == before.key) or not self.is_needed(was or now or before):
                continue
            if now is None:
                if was and was_ahead and self._is_wanted(was):
                    self._fail(was, _UNREACHED)
            elif now.key > after.key:
                if was and not was_ahead:
                    self._fail(now, "has changed its place in the order of the files")
            elif was is None or was_ahead:
                self._warn("late_file", now, "turned up behind this stream, and was not sent")
            elif has_grown(was, now) and self._has_unread(now, snapshot):
                self._warn("late_data", now, "has grown behind this stream; its end was not sent")

    def _is_wanted(self, entry: Entry) -> bool:
        return self._period is None or overlaps(entry_reach(entry), self._period)

    def _has_unread(self, entry: Entry, snapshot: Snapshot) -> bool:
        identity = entry.identity
        sizes = (
            size
            for known, size in self._sizes_read.items()
            if known == identity or (known and snapshot.heirs.get(known) == identity)
        )
        return entry.stored.stamp.size > next(sizes, 0)

    def _warn(self, code: str, entry: Entry, what: str) -> None:
        if entry.identity not in self._warned_of:
            self._warned_of.add(entry.identity)
            name = "a file" if self._needless_files else entry.stored.name
            self.warnings.append(StreamWarning(code, f"{name} {what}"))

    def _fail(self, entry: Entry, what: str) -> None:
        self.fault = self.fault or StreamError("data_changed", f"{entry.stored.name} {what}")


_LEFT = "was removed, replaced or renamed out of the dataset's path"
_UNREACHED = "was removed or replaced before this stream reached it"
