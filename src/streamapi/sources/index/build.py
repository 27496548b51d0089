"""Brings one file's index up to date, a block at a time."""

import contextlib
import time
from collections.abc import Generator

import orjson

from streamapi import _native
from streamapi.config import DatasetSettings
from streamapi.errors import StreamError
from streamapi.sources import cache
from streamapi.sources.base import Chunk, Hints
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.index.access_points import Progress, needs_seek_index, update_seek_index
from streamapi.sources.index.file_index import ROW, Coverage, Draft, FileIndex, Row, index_name
from streamapi.sources.index.fingerprint import Fingerprint
from streamapi.sources.storage import Stamp, StorageError

BLOCK_BYTES = 1 << 20
# An index is published after this many blocks, and then each time that it has doubled.
FIRST_EDITION_BLOCKS = 1024
_DATA_BYTES_PER_FILTER_BYTE = 128
_MOST_CONTIGS = 100
_PLACE = ("chrom", "pos", "end")


def is_outlined(settings: DatasetSettings) -> bool:
    has_outlined_fields = settings.kind.is_variants or bool(settings.time or settings.key)
    return settings.index and has_outlined_fields and not settings.kind.traits.is_columnar


def is_indexed(file: DataFile) -> bool:
    """Says whether `update` has anything to do for such a file."""
    return is_outlined(file.settings) or (file.settings.index and needs_seek_index(file))


def explain(error: OSError | RuntimeError) -> str:
    """Describes an error of `update`. A RuntimeError says that the user has no home folder."""
    return f"cannot write the index (XDG_CACHE_HOME says where it goes): {error}"


def update(
    file: DataFile, handle: Handle, progress: Progress, *, only_appended: bool = False
) -> None:
    """Makes the file's seek index and block index. If `progress` raises, no index is lost.

    `only_appended` vouches that an index which matches the file's samples matches all of it.
    Raises OSError if the cache cannot be written, and BlockingIOError if another process is at it.
    """
    if needs_seek_index(file):
        update_seek_index(handle, progress)
    if is_outlined(file.settings):
        with contextlib.closing(_update_outlines(file, handle, only_appended)) as work:
            for share in work:
                progress(share)


def _update_outlines(
    file: DataFile, handle: Handle, only_appended: bool
) -> Generator[float, None, None]:
    while True:
        index = FileIndex.load(file)
        if index is not None and is_current(index, handle):
            index.mark_used()
            return
        with cache.drafting(name := index_name(file)) as output:
            builder = _Builder(file, handle, Draft(name, output))
            if (yield from builder.run(index, only_appended)):
                return
        only_appended = file.settings.live


def let_tick_pass(handle: Handle, stamp: Stamp) -> None:
    """A write within the same tick would leave the stamp as it is, so read only after it."""
    if not (handle.storage.is_remote or stamp.is_settled(time.time_ns())):
        time.sleep(stamp.tick_ns / 1e9)


def is_current(index: FileIndex, handle: Handle) -> bool:
    return (
        index.coverage.is_finished
        and index.describes(handle, may_grow=False)
        and all(index.detail(*row[-3:]) is not None for row in ROW.iter_unpack(index.rows))
    )


def _rules_for_places() -> _native.VariantRules:
    no_keys = (False, frozenset[str]())
    return _native.VariantRules(
        shown=_PLACE,
        permitted=(),
        recounts=False,
        carriers_only=False,
        sent=(),
        info_keys=no_keys,
        call_keys=no_keys,
        chosen=(),
        regions=(),
    )


class _Builder:
    def __init__(self, file: DataFile, handle: Handle, draft: Draft) -> None:
        self._file = file
        self._handle = handle
        self._draft = draft
        self._stamp = handle.stamp()
        self._address = file.first_address
        self._share = 0.0
        self._plan = plan = _native.Plan()
        plan.longest_line = file.limits.line_bytes
        plan.is_restricted = True  # so that a block which warns any user is read
        settings = file.settings
        plan.time, plan.key = (
            None if name is None else plan.add_field(name, raw=True)
            for name in (settings.time, settings.key)
        )
        self._place = None
        if settings.kind.is_variants:
            self._place = [plan.add_field(name, raw=True) for name in _PLACE]
            plan.kind_rules = _rules_for_places()

    def run(self, old: FileIndex | None, only_appended: bool) -> Generator[float, None, bool]:
        """Publishes one edition, and returns whether it is the last."""
        let_tick_pass(self._handle, self._stamp)
        fingerprint, kept = Fingerprint(), 0
        if old is not None and (yield from self._still_holds(old, only_appended)):
            fingerprint, kept = old.coverage.fingerprint, self._copy(old)
        fingerprint = yield from self._extend(fingerprint, self._stamp.size)
        is_finished, ends_cleanly = yield from self._scan(max(kept, FIRST_EDITION_BLOCKS))
        fingerprint = yield from self._extend(fingerprint, self._handle.size())
        self._draft.finish(Coverage(self._stamp, fingerprint, is_finished, ends_cleanly))
        return is_finished

    def _still_holds(self, old: FileIndex, only_appended: bool) -> Generator[float, None, bool]:
        if old.describes(self._handle, may_grow=only_appended):
            return True
        known = old.coverage.fingerprint
        return (
            known.samples_match(self._handle)
            and (yield from self._extend(Fingerprint(), known.size)) == known
        )

    def _extend(self, fingerprint: Fingerprint, size: int) -> Generator[float, None, Fingerprint]:
        for offset in range(fingerprint.size, size, BLOCK_BYTES):
            fingerprint = fingerprint.extended(self._handle, min(size, offset + BLOCK_BYTES))
            yield self._share
        return fingerprint.with_samples(self._handle)

    def _copy(self, old: FileIndex) -> int:
        """Copies all but the last block, which may be short or end in half a line."""
        count = max(0, len(old) - 1)
        for number in range(count):
            row = old[number]
            if (detail := old.detail(*row[-3:])) is None:
                return number
            self._draft.add(row, detail)
            self._address, self._share = row.end, row.stored_end / max(1, self._stamp.size)
        return count

    def _scan(self, most_blocks: int) -> Generator[float, None, tuple[bool, bool]]:
        """Returns whether it reached the end, and whether that end is clean."""
        try:
            scanner = self._file.scan(self._handle, self._address, Hints())
            while pending := scanner.next(BLOCK_BYTES, is_final=not self._file.settings.live):
                chunk = pending()
                if chunk.fault:
                    raise chunk.fault
                if chunk.end is None:
                    if chunk.warnings:
                        return True, False
                    continue
                self._share = chunk.progress or self._share
                self._draft.add(*self._outline(chunk, chunk.end.address))
                yield self._share
                if (most_blocks := most_blocks - 1) == 0:
                    return False, False
        except StorageError:
            raise
        except StreamError:
            return True, False  # A stream will meet the fault for itself, after the last block.
        return True, True

    def _outline(self, chunk: Chunk, end: int) -> tuple[Row, bytes]:
        sink = _native.OutlineSink(self._plan, self._place)
        may_warn, detail = bool(chunk.warnings), b""
        if block := chunk.block:
            outcome = _native.select(self._plan, block, sink, stop_at_malformed=True)
            may_warn |= outcome.stop != "block_end" or sink.has_unparsed
            if self._place and len(places := sink.places()) <= _MOST_CONTIGS:
                detail = orjson.dumps({name.hex(): bounds for name, bounds in places.items()})
            elif self._plan.key is not None:
                detail = sink.key_filter((block.end - block.begin) // _DATA_BYTES_PER_FILTER_BYTE)
        stored_end = round(self._share * self._stamp.size)
        return Row(end, stored_end, *sink.times(), may_warn, 0, 0, 0), detail
