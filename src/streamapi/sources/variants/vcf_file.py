"""Reads VCF files, as text, gzip, BGZF or BCF."""

import codecs
import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence

from streamapi import _native
from streamapi.config import DatasetSettings, Limits
from streamapi.errors import StreamError, StreamWarning
from streamapi.sources.base import Chunk, Hints, Layout, PendingChunk, describe_byte
from streamapi.sources.cursor import Space
from streamapi.sources.files.datafile import DataFile, Scanner, read_chunks
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.text_file import TextFile
from streamapi.sources.variants import bgzf, bgzf_scanner
from streamapi.sources.variants.bcf import Bcf, BcfScanner, is_bcf
from streamapi.sources.variants.seeking import WHOLE_FILE, Seeker
from streamapi.sources.variants.tabix import Span
from streamapi.sources.variants.vcf_header import make_layout, parse_header

_SCAN_BYTES = 1 << 20


class VcfFile(TextFile):
    # All the contigs that have records, where an index says so.
    indexed_contigs: Sequence[str] | None = None

    def __init__(self, handle: Handle, settings: DatasetSettings, limits: Limits) -> None:
        super().__init__(handle, settings, limits)
        self._reopen = functools.partial(
            Handle, handle.path, handle.storage, handle.stamp(), handle.name
        )
        self._search_lock = threading.Lock()
        self._contigs_met: set[bytes] = set()
        self._is_searched = False
        self._bcf = Bcf(handle, limits.line_bytes) if is_bcf(handle) else None
        if bgzf.is_bgzf(handle):
            self.space = Space.VIRTUAL
        head, record = self._read_head(handle)
        self.header = parse_header(self.name, head).retyped(settings.types)
        self.parser = parser = self.header.make_parser()
        parser.is_ragged = bool(settings.ragged)
        self._seeker: Seeker | None = None
        if record is not None:
            self.identify([*head, record])
            self._contigs_met.add(record.partition(b"\t")[0])
            if self.space == Space.VIRTUAL:
                self._prepare_seeking(handle)

    @classmethod
    def layout_of(cls, files: Sequence[DataFile]) -> Layout:
        vcfs = [file for file in files if isinstance(file, cls)]

        def has_records_on(contigs: Sequence[str]) -> bool:
            wanted = {contig.encode(errors="replace") for contig in contigs}
            # With a file for each chromosome, first records answer before any file is read.
            return any(wanted & file._contigs_met for file in vcfs) or any(
                file._search(wanted) for file in vcfs
            )

        return make_layout(
            [(file.identity, file.header) for file in vcfs],
            [contig for file in vcfs for contig in file.indexed_contigs or ()],
            has_records_on,
        )

    def scan(self, handle: Handle, address: int, hints: Hints) -> Scanner:
        if not self._bcf and self.space == Space.BYTES:
            return super().scan(handle, address, hints)
        if not self._is_record_start(handle, address):
            raise self.not_a_record_start()
        if hints.regions is None or self._seeker is None:
            return self._scan_spans(handle, WHOLE_FILE, address)
        spans, warnings = self._seeker.spans(handle, hints.regions)
        return _AfterWarnings(warnings, self._scan_spans(handle, spans, address))

    def describe(self, address: int) -> str:
        if self._bcf:
            return self._bcf.describe(address)
        return bgzf.describe(address) if self.space == Space.VIRTUAL else describe_byte(address)

    def boundary_before(self, handle: Handle, address: int | None) -> int:
        if self._bcf or (self.space == Space.VIRTUAL and address is not None):
            return DataFile.boundary_before(self, handle, address)
        if self.space == Space.VIRTUAL:
            return bgzf.end_of_content(handle) + 1
        return super().boundary_before(handle, address)

    def _read_head(self, handle: Handle) -> tuple[list[bytes], bytes | None]:
        """Returns the header's lines and the first record, and sets `first_address`."""
        if self._bcf:
            self.first_address = self._bcf.first_address
            return self._bcf.header.splitlines(), self._bcf.first_line(handle)
        is_virtual = self.space == Space.VIRTUAL
        lines = self._lines(handle)
        head = []
        for text, self.first_address in lines:
            head.append(text)
            if not text.startswith(b"#") or text[:6].upper() == b"#CHROM":
                break
        if is_virtual and head:
            self.first_address = bgzf.virtual_offset_of(handle, self.first_address - 1) + 1
        return head, next((text for text, _ in lines), None)

    def _lines(self, handle: Handle) -> Iterator[tuple[bytes, int]]:
        """Yields each line that is not blank, and the offset after it in the content."""
        content, raw = handle.content()
        content, offset = bgzf.content(handle) if self.space == Space.VIRTUAL else content, 0
        with handle.naming_faults(raw):
            while self.size and (line := content.readline(self.limits.line_bytes + 1)):
                offset += len(line)
                if (text := line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")).strip(b" \t"):
                    yield text, offset

    def _prepare_seeking(self, handle: Handle) -> None:
        keys = self.header.declared("INFO")
        has_lengths = "SVLEN" in keys or "LEN" in self.header.declared("FORMAT")
        # From VCF 4.4 on, lengths take over from END.
        expects_lengths = has_lengths and ("END" not in keys or self.header.version >= (4, 4))
        self._seeker = Seeker(
            functools.partial(self._scan_spans, address=self.first_address),
            self._bcf.contigs if self._bcf else None,
            expects_lengths=expects_lengths,
        )
        if index := self._seeker.index(handle)[0]:
            self.indexed_contigs = list(index.extents)
            self.has_own_index = True

    def _is_record_start(self, handle: Handle, address: int) -> bool:
        if address <= self.first_address:
            return address == self.first_address
        if not self._bcf:
            return bgzf_scanner.is_past_newline(handle, address)
        index = self._seeker.index(handle)[0] if self._seeker else None
        known_start = index.record_start_before(address) if index else 0
        return self._bcf.is_record_start(handle, address, known_start)

    def _scan_spans(self, handle: Handle, spans: Sequence[Span], address: int) -> Scanner:
        if self._bcf:
            return BcfScanner(self, self._bcf, handle, address, spans)
        return bgzf_scanner.BgzfScanner(self, handle, address, spans)

    def _search(self, contigs: set[bytes]) -> bool:
        """Reads until one of these contigs turns up. A file is read to its end at most once."""
        if self.indexed_contigs is not None or self.identity is None:
            return False
        with self._search_lock:
            if not (self._is_searched or contigs & self._contigs_met):
                scanner = self.scan(self._open_again(), self.first_address, Hints())
                for chunk in read_chunks(scanner, _SCAN_BYTES, is_final=True):
                    if block := chunk.block:
                        self._contigs_met = self._contigs_met | _native.find_contigs(block)
                    if contigs & self._contigs_met:
                        return True
                self._is_searched = True
            return bool(contigs & self._contigs_met)

    def _open_again(self) -> Handle:
        with contextlib.suppress(FileNotFoundError):
            if (handle := self._reopen()).inode == self.inode:
                return handle
        raise StreamError("unavailable", f"{self.name} has just been moved")


class _AfterWarnings:
    def __init__(self, warnings: Sequence[StreamWarning], scanner: Scanner) -> None:
        self._warnings = warnings
        self._scanner = scanner
        self.skip_to = scanner.skip_to

    @property
    def address(self) -> int:
        return self._scanner.address

    def next(self, size: int, *, is_final: bool) -> PendingChunk | None:
        warnings, self._warnings = self._warnings, ()
        if warnings:
            return lambda: Chunk("", warnings=warnings)
        return self._scanner.next(size, is_final=is_final)
