"""Finds which parts of a variant file a region query must read, by the index beside the file.

An index is used only if it fits the file. Even then it may know a record's start but not its end:
indexers long took no notice of SVLEN or LEN. So the first query also looks through the file for
records whose end only those give, wherever that is cheap or the header makes them likely.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import orjson

from streamapi import _native
from streamapi.errors import StreamError, StreamWarning
from streamapi.sources.base import Chunk
from streamapi.sources.files.datafile import Scanner, read_chunks
from streamapi.sources.files.handle import Handle
from streamapi.sources.storage import Stamp, StorageError
from streamapi.sources.variants import bgzf, tabix
from streamapi.sources.variants.tabix import Span

log = logging.getLogger("streamapi")
WHOLE_FILE = (Span(0, bgzf.END_OF_FILE),)
Region = tuple[str, int, int]
# Reads these spans of the file, from its first record on.
Scan = Callable[[Handle, Sequence[Span]], Scanner]

# A file of a few blocks is read as soon as sought in, and is too small to prove an index stale.
SMALLEST_SOUGHT_BYTES = 32 << 10
LARGEST_ALWAYS_SEARCHED_BYTES = 16 << 20
_LARGEST_INDEX_BYTES = 256 << 20
_CONTIGS_CHECKED = 4
_BLOCKS = ("<*>", "<NON_REF>")  # the alleles whose length is FORMAT LEN
_NEAR_BASES = 1 << 14


class _Reach(NamedTuple):
    """Records in `span` may overlap these bases without the index knowing."""

    first: int
    last: int
    span: Span


def indexes_beside(handle: Handle) -> dict[str, Stamp]:
    """Finds a file's indexes, the preferred one first."""
    paths = (handle.path + suffix for suffix in (".csi", ".tbi"))
    return {path: stamp for path in paths if (stamp := handle.storage.stamp(path))}


class Seeker:
    def __init__(
        self, scan: Scan, names_in_header: Sequence[str] | None, *, expects_lengths: bool
    ) -> None:
        self._scan = scan
        self._names_in_header = names_in_header
        self._expects_lengths = expects_lengths
        self._lock = threading.Lock()
        self._stamps: object = None
        self._found: tuple[tabix.Index | None, list[StreamWarning]] = (None, [])
        self._reaches: dict[str, list[_Reach]] | None = None
        self._unsearched: list[StreamWarning] = []

    def index(self, handle: Handle) -> tuple[tabix.Index | None, list[StreamWarning]]:
        """Returns the index as it is now, or why each that is there was set aside."""
        stamps = indexes_beside(handle)
        with self._lock:
            if stamps != self._stamps:
                index, warnings = None, []
                for path, stamp in stamps.items():
                    name = path.rpartition("/")[2]
                    try:
                        index = self._checked(handle, _read(Handle(path, handle.storage, stamp)))
                        break
                    except StorageError as error:
                        # On disk this lasts, as a lack of permission does.
                        if handle.storage.is_remote:
                            raise
                        warnings.append(_set_aside(name, error.detail.rpartition(": ")[2]))
                    except OSError as error:
                        warnings.append(_set_aside(name, error.strerror))
                    except (ValueError, StreamError) as error:
                        warnings.append(_set_aside(name, str(error)))
                self._stamps, self._found = stamps, (index, warnings)
            return self._found

    def spans(
        self, handle: Handle, regions: Sequence[Region]
    ) -> tuple[Sequence[Span], list[StreamWarning]]:
        index, warnings = self.index(handle)
        if index is None or handle.size() < SMALLEST_SOUGHT_BYTES:
            return WHOLE_FILE, warnings
        extents = index.extents
        spans: list[Span] = []
        for contig, first, last in _joined(regions):
            if contig in extents:
                spans += index.spans(contig, first, last)
                spans += (
                    reach.span
                    for reach in self._unindexed_reaches(handle).get(contig, ())
                    if reach.first <= last and first <= reach.last
                )
        return tabix.merged(spans), warnings + self._unsearched

    def _checked(self, handle: Handle, content: bytes) -> tabix.Index:
        index = tabix.Index(content, self._names_in_header)
        try:
            if self._fits(handle, index):
                return index
        except StorageError:
            raise
        except StreamError:
            pass
        raise ValueError("it does not fit the file, which may have changed or been damaged since")

    def _fits(self, handle: Handle, index: tabix.Index) -> bool:
        """No record lies outside the index, and some contigs start where it says."""
        extents = index.extents
        begin = min((extent.begin for extent in extents.values()), default=0)
        end = max((extent.end for extent in extents.values()), default=0)
        if end > handle.size() << 16:
            return False
        for outside in (Span(0, begin), Span(end, bgzf.END_OF_FILE)):
            if self._first_site(handle, outside) is not None:
                return False
        names = list(extents)
        for name in {*names[:: len(names) // _CONTIGS_CHECKED + 1], *names[-1:]}:
            site = self._first_site(handle, extents[name])
            if not site or site["chrom"] != name:
                return False
            spans = index.spans(name, site["pos"], site["pos"])
            if not any(span.begin == extents[name].begin for span in spans):
                return False
        return True

    def _first_site(self, handle: Handle, span: Span) -> dict[str, Any] | None:
        """Returns an empty site for a line that is no record, and None where there is no line."""
        plan = _site_plan()
        for chunk in read_chunks(self._scan(handle, [span]), 1 << 14, is_final=True):
            if chunk.block:
                sink = _native.NdjsonSink(False)
                outcome = _native.select(plan, chunk.block, sink, limit=1, stop_at_malformed=True)
                if outcome.stop != "block_end":
                    return orjson.loads(sink.take()) if outcome.records else {}
        return None

    def _unindexed_reaches(self, handle: Handle) -> dict[str, list[_Reach]]:
        if not self._expects_lengths and handle.size() > LARGEST_ALWAYS_SEARCHED_BYTES:
            return {}
        with self._lock:
            if self._reaches is None:
                self._reaches = self._find_reaches(handle)
            return self._reaches

    def _find_reaches(self, handle: Handle) -> dict[str, list[_Reach]]:
        plan = _site_plan()
        length, alt = (plan.add_field(name, raw=True) for name in ("info.SVLEN", "alt"))
        plan.grant.where = _native.Expression.any_of(
            [
                _native.Expression.has(length),
                _native.Expression.compare(alt, _native.Operator.equal, _BLOCKS, False),
            ]
        )
        reaches: dict[str, list[_Reach]] = {}
        begin = 0
        try:
            for chunk in read_chunks(self._scan(handle, WHOLE_FILE), 1 << 18, is_final=True):
                if not chunk.end:
                    continue
                span = Span(begin, chunk.end.address)
                for contig, (first, last) in _bases_given_by_length(plan, chunk).items():
                    reaches.setdefault(contig, []).append(_Reach(first, last, span))
                begin = bgzf.offset_after(handle, span.end)
        except StorageError:
            raise
        except StreamError as error:
            # What lies before the damage is known, and a query that meets it will say so.
            log.warning("%s", error)
            if self._expects_lengths:
                detail = f"{error}; a region may miss a long variant that starts after the damage"
                self._unsearched = [StreamWarning("bad_index", detail)]
        return reaches


def _joined(regions: Sequence[Region]) -> list[Region]:
    """Joins near regions, so that thousands of wide ones do not each walk the same bins."""
    joined: list[Region] = []
    for contig, first, last in sorted(regions):
        if joined and joined[-1][0] == contig and first <= joined[-1][2] + _NEAR_BASES:
            joined[-1] = (contig, joined[-1][1], max(joined[-1][2], last))
        else:
            joined.append((contig, first, last))
    return joined


def _site_plan() -> _native.Plan:
    members = ["chrom", "pos", "end", "ref", "info"]
    plan = _native.Plan()
    plan.kind_rules = _native.VariantRules(
        shown=members,
        permitted=(),
        recounts=False,
        carriers_only=False,
        sent=members,
        info_keys=(False, frozenset({"END"})),
        call_keys=(False, frozenset()),
        chosen=(),
        regions=[],
    )
    return plan


def _bases_given_by_length(plan: _native.Plan, chunk: Chunk) -> dict[str, tuple[int, int]]:
    bases: dict[str, tuple[int, int]] = {}
    at = 0
    while chunk.block and at < chunk.block.end:
        sink = _native.NdjsonSink(False)
        at = _native.select(plan, chunk.block, sink, at).consumed
        for site in map(orjson.loads, bytes(sink.take()).splitlines()):
            pos, end = site["pos"], site["end"]
            if end != site["info"].get("END") and end >= pos + len(site["ref"]):
                first, last = bases.get(site["chrom"], (pos, end))
                bases[site["chrom"]] = (min(first, pos), max(last, end))
    return bases


def _read(index: Handle) -> bytes:
    content, raw = index.content()
    parts = []
    with index.naming_faults(raw):
        while part := content.read(1 << 20):
            parts.append(part)
            if len(parts) << 20 > _LARGEST_INDEX_BYTES:
                raise ValueError("it is too large")
    return b"".join(parts)


def _set_aside(name: str, cause: str | None) -> StreamWarning:
    return StreamWarning("bad_index", f"{name} was set aside, and the whole file read: {cause}")
