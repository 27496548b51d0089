"""VCF files."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

from streamapi import _native
from streamapi.config import DatasetSettings, Limits
from streamapi.sources.base import Hints, Layout
from streamapi.sources.catalog import Moved, open_listed, restless
from streamapi.sources.datafile import DataFile
from streamapi.sources.handle import Handle
from streamapi.sources.text_file import TextFile
from streamapi.sources.vcf_header import make_layout, parse_header

_SCAN_BYTES = 1 << 20


class VcfFile(TextFile):
    # All the contigs that have records, where an index says so.
    indexed_contigs: Sequence[str] | None = None

    def __init__(self, handle: Handle, settings: DatasetSettings, limits: Limits) -> None:
        super().__init__(handle, settings, limits)
        self._path = handle.path
        self._search_lock = threading.Lock()
        self._contigs_met: set[bytes] = set()
        self._is_searched = False
        lines = self.head_lines(handle)
        head: list[bytes] = []

        def header_lines() -> Iterator[bytes]:
            for text, self.first_address, _ in lines:
                head.append(text)
                yield text

        self.header = parse_header(self.name, header_lines())
        self.format = self.header.make_format()
        if record := next(lines, None):
            self.identify([*head, record[0]])
            self._contigs_met.add(record[0].partition(b"\t")[0])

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
            [(file.name, file.header) for file in vcfs],
            [contig for file in vcfs for contig in file.indexed_contigs or ()],
            has_records_on,
        )

    def _search(self, contigs: set[bytes]) -> bool:
        """Reads until one of these contigs turns up. A file is read to its end at most once."""
        if self.indexed_contigs is not None or self.identity is None:
            return False
        with self._search_lock, contextlib.suppress(Moved):
            if not (self._is_searched or contigs & self._contigs_met):
                handle = open_listed(self._path, self.inode)
                scanner = self.scan(handle, self.first_address, Hints())
                while piece := scanner.next(_SCAN_BYTES, is_final=True):
                    if block := piece().block:
                        self._contigs_met = self._contigs_met | _native.find_contigs(block)
                    if contigs & self._contigs_met:
                        return True
                self._is_searched = True
            return bool(contigs & self._contigs_met)
        raise restless()
