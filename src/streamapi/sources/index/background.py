"""Keeps a server's indexes up to date, on one thread that gives way to streams."""

import contextlib
import logging
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from streamapi.errors import StreamError
from streamapi.sources.cache import cache_folder, remove_unused
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.files.snapshot import Entries, Entry
from streamapi.sources.files.stored import Moved
from streamapi.sources.index import build, sites, spans
from streamapi.sources.storage import Inode, Stamp

log = logging.getLogger("streamapi")
ROUND_SECONDS = 5.0
# A smaller file is read about as quickly as its index is opened.
SMALLEST_BYTES = 256 << 10
_BUSY_SHARE_OF_TIME = 0.1
# So that files which never stop changing do not keep the thread at work.
_MOST_SHARE_OF_TIME = 0.2
_LONGEST_PAUSE = 60
_STOP_SECONDS = 0.2
# Anyone may delete an index, and one that is not used is removed in the end.
_REVIEW_SECONDS = 3600
_SAVING_SHARE_OF_TIME = 0.002


class _Stopped(Exception):
    pass


@dataclass
class _Progress:
    """Records how far one dataset has been indexed."""

    indexed: dict[tuple[Inode, bytes | None], Stamp] = field(default_factory=dict)
    finished: Entries | None = None  # files among which nothing is left to do
    next_save: float = 0


class Indexer:
    def __init__(
        self, catalogs: Callable[[], Iterable[Catalog]], is_busy: Callable[[], bool]
    ) -> None:
        self._catalogs = catalogs  # A reload may change them.
        self._is_busy = is_busy
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._progress = weakref.WeakKeyDictionary[Catalog, _Progress]()
        self._next_review = 0.0
        self._has_written = False
        self._has_complained = False
        self._resumed = 0.0  # the thread's own time when it last gave way

    def start(self) -> None:
        # One that was made before a fork could not be joined after it.
        self._thread = threading.Thread(target=self._run, name="indexer", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Waits only for the block in hand. A draft left behind is taken over by the next run."""
        self._stopping.set()
        if self._thread:
            self._thread.join(_STOP_SECONDS)

    def _run(self) -> None:
        try:
            while True:
                started = time.thread_time()
                self._round()
                pause = (time.thread_time() - started) / _MOST_SHARE_OF_TIME
                self._pause(ROUND_SECONDS + min(pause, _LONGEST_PAUSE))
        except _Stopped:
            pass
        except Exception:
            log.exception("indexing has stopped; streams will scan what is not indexed")

    def _round(self) -> None:
        if time.monotonic() >= self._next_review or (self._has_written and _is_cache_gone()):
            self._next_review, self._has_written = time.monotonic() + _REVIEW_SECONDS, False
            self._progress.clear()
            remove_unused()
        catalogs = list(self._catalogs())
        for catalog in catalogs:
            catalog.start_refreshing()
        for catalog in catalogs:
            # Streams and /readyz report a dataset's faults.
            with contextlib.suppress(StreamError):
                entries = catalog.refresh().entries
                if catalog.settings.index:
                    self._index(catalog, entries, self._progress.setdefault(catalog, _Progress()))

    def _index(self, catalog: Catalog, entries: Entries, progress: _Progress) -> None:
        self._resumed = time.thread_time()
        if entries is not progress.finished:
            spans.measure_all(catalog, lambda entry: not _is_large(entry), self._give_way)
            self._save(catalog, progress)
            indexed, is_finished = {}, True
            # The newest files are the most sought in.
            for entry in filter(_is_large, entries.before()):
                key = entry.stored.stamp.inode, entry.identity
                if stamp := self._visit(catalog, entry, progress.indexed.get(key)):
                    indexed[key] = stamp
                is_finished &= stamp is not None
            progress.indexed = indexed
            spans.measure_all(
                catalog, lambda e: (e.stored.stamp.inode, e.identity) in indexed, self._give_way
            )
            progress.finished = entries if is_finished else None
        self._save(catalog, progress)

    def _visit(self, catalog: Catalog, entry: Entry, last: Stamp | None) -> Stamp | None:
        """Returns the stamp at which the file was last indexed."""
        stamp = entry.stored.stamp
        only_appended = last is not None and catalog.settings.live
        is_little_longer = last and 0 < stamp.size - last.size < build.BLOCK_BYTES
        if stamp == last or (only_appended and is_little_longer):
            return last
        self._give_way()
        # One bad file must not keep the others from being indexed. Streams report it.
        with contextlib.suppress(StreamError, Moved), self._writing():
            file, handle = catalog.open(entry)
            if not file.has_own_index and build.is_indexed(file):
                build.update(file, handle, self._give_way, only_appended=only_appended)
                self._has_written = True
            if sites.is_wanted(file):
                sites.update(file, handle, self._give_way)
                self._has_written = True
            return stamp
        return None

    def _save(self, catalog: Catalog, progress: _Progress) -> None:
        if catalog.has_unsaved_changes and time.monotonic() >= progress.next_save:
            started = time.thread_time()
            with self._writing():
                catalog.save()
                self._has_written = True
            pause = (time.thread_time() - started) / _SAVING_SHARE_OF_TIME
            progress.next_save = time.monotonic() + pause

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BlockingIOError:
            pass  # Another process is at it.
        except (OSError, RuntimeError) as error:
            if not self._has_complained:
                log.warning("%s; streams will scan instead", build.explain(error))
            self._has_complained = True

    def _give_way(self, share: float = 0) -> None:
        spent = time.thread_time() - self._resumed
        self._pause(spent * (1 / _BUSY_SHARE_OF_TIME - 1) if self._is_busy() else 0)
        self._resumed = time.thread_time()

    def _pause(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise _Stopped


def _is_large(entry: Entry) -> bool:
    return entry.stored.stamp.size >= SMALLEST_BYTES and not entry.fault


def _is_cache_gone() -> bool:
    try:
        return not any(cache_folder().iterdir())
    except OSError as error:
        return isinstance(error, FileNotFoundError)
