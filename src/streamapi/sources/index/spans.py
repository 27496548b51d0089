"""Finds the time range of each of a dataset's files, so that streams can pass over whole files."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from streamapi.errors import StreamError
from streamapi.sources.files import times
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.files.snapshot import Entry
from streamapi.sources.files.stored import Moved
from streamapi.sources.index.build import is_outlined
from streamapi.sources.index.file_index import FileIndex

_FILES_AT_ONCE = 64
_REMOTE_THREADS = 8


def measure_all(
    catalog: Catalog, wants: Callable[[Entry], bool], pause: Callable[[], None]
) -> None:
    """The newest files come first, but for the one that a live dataset is still writing."""
    snapshot = catalog.latest
    growing = snapshot.last if catalog.settings.live else None
    due = [
        entry
        for entry in (snapshot.entries.before() if catalog.settings.time else ())
        if entry.stored.span is None and not entry.fault and entry is not growing and wants(entry)
    ]
    with ThreadPoolExecutor(_REMOTE_THREADS, "indexer") as pool:
        for at in range(0, len(due), _FILES_AT_ONCE):
            batch = due[at : at + _FILES_AT_ONCE]
            run = pool.map if batch[0].stored.storage.is_remote else map
            for _ in run(lambda entry: _measure(catalog, entry), batch):
                pause()
            catalog.note_spans(batch)


def _measure(catalog: Catalog, entry: Entry) -> None:
    # Streams read a file that has no span, and report its faults. The next round tries it again.
    with contextlib.suppress(Moved, StreamError):
        file, handle = catalog.open(entry)
        known = None
        outlines = FileIndex.load(file) if is_outlined(file.settings) else None
        if outlines and outlines.describes(handle, may_grow=False):
            rows = [outlines[number] for number in range(len(outlines))]
            if any(row.may_warn for row in rows):
                entry.stored.span = times.TimeSpan()
                return
            earliest, latest = min(r.earliest for r in rows), max(r.latest for r in rows)
            known = times.TimeSpan(earliest, latest, rows[-1].end)
        span = times.measure(file, handle, known)
        if handle.stamp() == entry.stored.stamp:
            entry.stored.span = span
