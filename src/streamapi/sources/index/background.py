"""Keeps a server's indexes up to date, on one thread that gives way to streams."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterable

from streamapi.errors import StreamError
from streamapi.sources.cache import remove_unused
from streamapi.sources.files.catalog import Catalog, Entry, Moved, open_listed
from streamapi.sources.index import build
from streamapi.sources.storage import Stamp

log = logging.getLogger("streamapi")
ROUND_SECONDS = 5.0
# A smaller file is read about as quickly as its index is opened.
SMALLEST_BYTES = 256 << 10
_BUSY_SHARE_OF_TIME = 0.1
# So that files which never stop changing do not keep the thread at work.
_MOST_SHARE_OF_TIME = 0.2
_LONGEST_PAUSE = 60
_STOP_SECONDS = 0.2


class _Stopped(Exception):
    pass


class Indexer:
    def __init__(
        self, catalogs: Callable[[], Iterable[Catalog]], is_busy: Callable[[], bool]
    ) -> None:
        self._catalogs = catalogs  # A reload may change them.
        self._is_busy = is_busy
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="indexer", daemon=True)
        self._done: dict[object, Stamp] = {}
        self._has_complained = False
        self._resumed = 0.0  # the thread's own time when it last gave way

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Waits only for the block in hand. A draft left behind is taken over by the next run."""
        self._stopping.set()
        if self._thread.is_alive():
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
        done: dict[object, Stamp] = {}
        for catalog in self._catalogs():
            if not catalog.settings.index:
                continue
            # Streams report a dataset's faults. The newest files are the most sought in.
            with contextlib.suppress(StreamError, Moved, OSError):
                for entry in reversed(catalog.entries()):
                    key = (id(catalog), entry.file.inode, entry.file.identity)
                    if entry.file.size >= SMALLEST_BYTES and (stamp := self._visit(entry, key)):
                        done[key] = stamp
        if done.keys() - self._done.keys():
            remove_unused()
        self._done = done

    def _visit(self, entry: Entry, key: object) -> Stamp | None:
        """The stamp at which the file was last indexed."""
        self._pause(0)
        file, last = entry.file, self._done.get(key)
        if file.has_own_index or not build.is_indexed(file):
            return None
        handle = open_listed(entry.path, file.inode)
        stamp = handle.stamp()
        only_appended = last is not None and file.settings.live
        if last and only_appended and 0 < stamp.size - last.size < build.BLOCK_BYTES:
            return last
        if stamp == last and build.has_entry(file):
            return last
        try:
            self._resumed = time.thread_time()
            build.update(file, handle, self._give_way, only_appended=only_appended)
        except BlockingIOError:
            return last
        except (OSError, RuntimeError) as error:
            if not self._has_complained:
                log.warning("%s; streams will scan instead", build.explain(error))
            self._has_complained = True
            return None
        return stamp

    def _give_way(self, share: float) -> None:
        spent = time.thread_time() - self._resumed
        self._pause(spent * (1 / _BUSY_SHARE_OF_TIME - 1) if self._is_busy() else 0)
        self._resumed = time.thread_time()

    def _pause(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise _Stopped
