"""Takes one stream through a dataset's files."""

import functools
import itertools
import math
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from streamapi.errors import StreamError, StreamWarning, copy_of
from streamapi.sources.base import Chunk, DataGone, Hints, PendingChunk
from streamapi.sources.cursor import BEGINNING, Position, Space
from streamapi.sources.files.bookmark import Bookmark
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.files.datafile import DataFile, Scanner
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.neighbours import is_bad, times_around
from streamapi.sources.files.snapshot import Entry, Snapshot, entry_reach, overlaps
from streamapi.sources.files.stored import StoredFile
from streamapi.sources.index import skipping
from streamapi.sources.storage import Inode
from streamapi.sources.storage.forks import will_fork
from streamapi.sources.unnamed import unnamed

_SHORTEST_LISTING_PAUSE = 0.005
_LISTING_SHARE_OF_TIME = 0.01
# A follower outlasts a short lack of descriptors, or a bucket's bad moment.
_PATIENCE_SECONDS = 5.0
_MOST_FETCHED_AHEAD = 16
_FETCHED_BYTES = 256 << 10
_fetchers = ThreadPoolExecutor(2 * _MOST_FETCHED_AHEAD, "read-ahead")


def locate(catalog: Catalog, position: Position) -> tuple[Snapshot, Entry, int]:
    snapshot = catalog.servable()
    place = catalog.locate(snapshot, position) or catalog.locate(
        snapshot := catalog.look_for(position), position
    )
    if place is None:
        oldest = next((entry for entry in snapshot.entries if not entry.fault), None)
        if oldest is None:
            raise DataGone(BEGINNING, "")
        later = catalog.first_after(snapshot, position)
        past_gap = _start_of(later) if later and later.key != oldest.key else None
        raise DataGone(*_start_of(oldest), past_gap)
    entry, address = place
    if entry.position().prefix[:2] != position.prefix[:2]:
        raise catalog.open(entry)[0].not_a_record_start()
    return snapshot, entry, address


def _start_of(entry: Entry) -> tuple[Position, str]:
    name, first = entry.stored.name, entry.stored.facts.first_time
    return entry.position(), name if first is None else f"{name}, time {first:.15g}"


class FileReader:
    def __init__(self, catalog: Catalog, position: Position, hints: Hints, follow: bool) -> None:
        self._catalog, self._hints, self._follow = catalog, hints, follow
        self._period: tuple[float, float] | None = None
        if catalog.settings.index and (hints.since, hints.until) != (None, None):
            since, until = hints.since, hints.until
            self._period = (
                -math.inf if since is None else since,
                math.inf if until is None else until,
            )
        self._scanner: Scanner | None = None
        self._handle: Handle | None = None
        self._opened: StoredFile | None = None  # the handle's file, as it was listed then
        self._is_final = not catalog.settings.live
        self._has_successor = False  # when it was entered
        self._share = (0.0, 1.0)  # the progress at which this file starts, and how much it spans
        self._skipped: dict[Inode, StoredFile] = {}
        self._fetched: dict[StoredFile, Future[tuple[DataFile, Handle]]] = {}
        self._files_entered = 0
        self._next_listing = 0.0
        self._failing_since: float | None = None
        entry: Entry | None
        snapshot, entry, address = (
            (catalog.servable(), None, 0) if position == BEGINNING else locate(catalog, position)
        )
        self._bookmark = Bookmark(snapshot, self._period, hints.needless_files)
        self._is_needed = self._bookmark.is_needed
        if entry is None:
            entry = next(filter(self._is_needed, snapshot.entries), None)
            address = entry.stored.facts.first_address if entry else 0
        self.start = position
        if entry and not entry.fault:
            self.start = entry.position(address)
            is_passed = self.start == entry.position() and self._can_pass_over(snapshot, entry)
            if is_passed or not self._is_needed(entry):
                self._bookmark.move_to(entry)
            else:
                self._enter(snapshot, entry, address)

    def next(self, size: int) -> PendingChunk | None:
        if pending := self._scan(size):
            return pending
        # A follower asks many times a second.
        started = time.monotonic()
        if self._follow and started < self._next_listing:
            return None
        try:
            pending = self._catalog.retrying(functools.partial(self._leave_file, size))
        except StreamError as error:
            self._failing_since = self._failing_since or started
            is_brief = started < self._failing_since + _PATIENCE_SECONDS
            if not (self._follow and error.code == "unavailable" and is_brief):
                # On the way to the next file, the catalog may have met any other.
                raise unnamed(error) if self._hints.needless_files else error from None
        else:
            self._failing_since = None
        if pending is None:
            pause = (time.monotonic() - started) / _LISTING_SHARE_OF_TIME
            self._next_listing = started + min(max(pause, _SHORTEST_LISTING_PAUSE), 0.25)
        return pending

    def _scan(self, size: int) -> PendingChunk | None:
        if self._scanner is None:
            return None
        skips = self._catalog.settings.on_bad_file == "skip"
        try:
            pending = self._scanner.next(size, is_final=self._is_final)
        except StreamError as error:
            if not (skips and error.code == "bad_file"):
                raise
            self._scanner = None
            return _ready(Chunk("", warnings=[_skipping(error)]))
        return pending and functools.partial(_in_dataset, pending, *self._share, skips)

    def _leave_file(self, size: int) -> PendingChunk | None:
        """Returns what follows the present end of the current file."""
        bookmark, snapshot = self._bookmark, self._catalog.latest
        bookmark.catch_up(snapshot)
        # Between the files of a replay, the last snapshot will do.
        if (following := self._following(snapshot)) is None or following.fault:
            bookmark.catch_up(snapshot := self._catalog.snapshot())
            following = self._following(snapshot)
        if bookmark.warnings:
            warnings, bookmark.warnings = bookmark.warnings, []
            return _ready(Chunk("", warnings=warnings))
        if bookmark.fault:
            # The scanner may have more to give, or know that the file was rewritten in place.
            if pending := self._scan(size):
                return pending
            raise copy_of(bookmark.fault)
        if snapshot.fault:
            raise copy_of(snapshot.fault)
        self._require_same_file()
        if following is None:
            if snapshot.missing:
                raise self._catalog.absence(snapshot.missing)
            return None
        if following.fault:
            return self._scan(size) or self._meet_bad_file(following)
        # Its successor has a record, so its writer has left; but it may have grown until then.
        size_read = self._handle.stamp().size if self._handle else None
        if not self._is_final or size_read != (self._opened and self._opened.stamp.size):
            self._is_final = True
            if pending := self._scan(size):
                return pending
        self._require_no_longer_copy()
        self._enter(snapshot, following, following.stored.facts.first_address, size_read)
        move = following.position()
        # One chunk for each small file halves the work of handing them round.
        if not self._has_successor:
            return _ready(Chunk("", move))
        try:
            pending = self._scan(size)
        except StreamError as error:
            return _ready(Chunk("", move, fault=copy_of(error)))
        return functools.partial(_after_move, move, pending) if pending else _ready(Chunk("", move))

    def _following(self, snapshot: Snapshot) -> Entry | None:
        """Returns the next file that the stream needs, or a bad one that lies before that."""
        here, entries = self._bookmark.entry, snapshot.entries
        if self._bookmark.is_before_entry:
            return here
        key = here.key if here else ""
        wanted = next(
            (
                entry
                for entry in filter(self._is_needed, self._within_period(snapshot, key))
                if not (entry.fault and self._has_skipped(entry.stored))
            ),
            None,
        )
        if self._period is None or (wanted and not wanted.fault):
            return wanted
        # The stream ends where it would have ended had it read every file.
        earlier = (e for e in entries.before(wanted.key if wanted else None) if not e.fault)
        last = next(earlier, None)
        return last if last and last.key > key else wanted

    def _within_period(self, snapshot: Snapshot, key: str) -> Iterator[Entry]:
        """Yields the files after a key, but for those that have no record in the period."""
        judged_up_to: str | None = ""  # Bad files in a row have the same neighbours.
        is_reached = True
        for entry in snapshot.entries.after(key, self._period):
            if self._period and is_bad(entry):
                if judged_up_to is not None and entry.key > judged_up_to:
                    settings = self._catalog.settings
                    times, judged_up_to = times_around(snapshot.entries, entry, settings)
                    is_reached = overlaps(times, self._period)
                if not is_reached:
                    continue
            yield entry

    def _can_pass_over(self, snapshot: Snapshot, entry: Entry) -> bool:
        if self._period is None:
            return False
        if is_bad(entry):
            times, _ = times_around(snapshot.entries, entry, self._catalog.settings)
            return not overlaps(times, self._period)
        return not overlaps(entry_reach(entry), self._period) and _has_successor(snapshot, entry)

    def _require_same_file(self) -> None:
        """A follower would wait for ever at a file whose name and start another has taken."""
        entry, handle = self._bookmark.entry, self._handle
        if self._follow and entry and handle and not self._bookmark.is_before_entry:
            listed = entry.stored
            is_archive = listed.facts.is_compressed or listed.storage.is_remote
            if listed.stamp.inode != handle.inode and listed.path == handle.path and not is_archive:
                detail = f"{listed.name} was replaced by a file that starts alike"
                raise StreamError("data_changed", detail)

    def _require_no_longer_copy(self) -> None:
        """A mirror's file is replaced by a longer one, whose end the open handle cannot show."""
        entry, handle, opened = self._bookmark.entry, self._handle, self._opened
        if not (entry and handle and opened) or self._bookmark.is_before_entry:
            return
        listed = entry.stored
        is_comparable = not opened.facts.is_compressed and listed.facts.space == Space.BYTES
        if listed.stamp.inode == handle.inode or not is_comparable:
            return
        end, stamp = listed.end, handle.stamp()
        # An archive that has kept the file's time need not be read through to be measured.
        if end is None and listed.stamp.modified_ns > stamp.modified_ns:
            file, archive = self._catalog.open(entry)
            end = file.boundary_before(archive, None)
        # A last record without a newline ends one past the file.
        if end is not None and end > stamp.size + 1:
            raise StreamError("data_changed", f"{opened.name} was replaced by a longer copy")

    def _has_skipped(self, stored: StoredFile) -> bool:
        """It may have been renamed or have grown since, or another file may have its inode."""
        if (known := self._skipped.get(stored.stamp.inode)) is None:
            return False
        was, now = known.stamp, stored.stamp
        is_unwritten = (was.size, was.modified_ns) == (now.size, now.modified_ns)
        if is_same := is_unwritten or (known.path == stored.path and now.size > was.size):
            self._skipped[now.inode] = stored
        return is_same

    def _meet_bad_file(self, entry: Entry) -> PendingChunk:
        assert entry.fault
        if self._catalog.settings.on_bad_file == "error":
            raise copy_of(entry.fault)
        fault = unnamed(entry.fault) if self._hints.needless_files else entry.fault
        self._skipped[entry.stored.stamp.inode] = entry.stored
        return _ready(Chunk("", warnings=[_skipping(fault)]))

    def _enter(
        self, snapshot: Snapshot, entry: Entry, address: int, size_read: int | None = None
    ) -> None:
        fetched = self._fetched.pop(entry.stored, None)
        file, handle = fetched.result() if fetched else self._catalog.open(entry)
        self._scanner = skipping.scan(file, handle, address, self._hints)
        self._bookmark.move_to(entry, size_read=size_read)
        self._handle, self._opened = handle, entry.stored
        self._has_successor = _has_successor(snapshot, entry)
        self._is_final = not self._catalog.settings.live or self._has_successor
        self._share = snapshot.entries.share(entry)
        # A forked process would wait for ever for the pool's threads, which it does not have.
        if entry.stored.storage.is_remote and not will_fork():
            self._fetch_ahead(snapshot, entry)

    def _fetch_ahead(self, snapshot: Snapshot, entry: Entry) -> None:
        """Objects take long to open. The more files a stream has crossed, the more it opens."""
        count = min(2 * self._files_entered, _MOST_FETCHED_AHEAD)
        self._files_entered += 1
        later = filter(self._is_needed, self._within_period(snapshot, entry.key))
        coming = itertools.islice(later, count)
        self._fetched = {
            each.stored: self._fetched.get(each.stored) or _fetchers.submit(self._fetch, each)
            for each in coming
            if each.stored.storage.is_remote and not each.fault
        }

    def _fetch(self, entry: Entry) -> tuple[DataFile, Handle]:
        file, handle = self._catalog.open(entry)
        handle.read(0, min(entry.stored.stamp.size, _FETCHED_BYTES))  # The handle keeps it.
        return file, handle


def _has_successor(snapshot: Snapshot, entry: Entry) -> bool:
    following = next(snapshot.entries.after(entry.key), None)
    return following is not None and not following.fault


def _ready(chunk: Chunk) -> PendingChunk:
    return lambda: chunk


def _skipping(fault: StreamError) -> StreamWarning:
    return StreamWarning("bad_file", f"{fault.detail}; what cannot be read of it was skipped")


def _after_move(move: Position, pending: PendingChunk) -> Chunk:
    chunk = pending()
    chunk.end = chunk.end or move
    return chunk


def _in_dataset(pending: PendingChunk, before: float, span: float, skips_bad_files: bool) -> Chunk:
    try:
        chunk = pending()
    except StreamError as error:
        if not (skips_bad_files and error.code == "bad_file"):
            raise
        chunk = Chunk("", fault=error)
    if skips_bad_files and chunk.fault and chunk.fault.code == "bad_file":
        chunk.warnings, chunk.fault = [*chunk.warnings, _skipping(chunk.fault)], None
    if chunk.progress is not None:
        chunk.progress = min(1, before + span * chunk.progress)
    return chunk
