"""Reads files whose content, once decompressed, is lines that the core can read as they are."""

from streamapi.config import DatasetSettings, Limits
from streamapi.sources.base import Hints
from streamapi.sources.files.compressed import CompressedScanner, compressed_boundary_before
from streamapi.sources.files.datafile import DataFile, Scanner
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.plain import PlainScanner, line_start_before


class TextFile(DataFile):
    def __init__(self, handle: Handle, settings: DatasetSettings, limits: Limits) -> None:
        super().__init__(handle, settings, limits)
        self.opening = handle.read(0, min(self.size, 1024))

    def scan(self, handle: Handle, address: int, hints: Hints) -> Scanner:
        if address < self.first_address:
            raise self.not_a_record_start()
        if self.compression:
            return CompressedScanner(self, handle, address)
        return PlainScanner(self, handle, address)

    def boundary_before(self, handle: Handle, address: int | None) -> int:
        if self.compression:
            return compressed_boundary_before(self, handle, address)
        size = handle.size()
        boundary = line_start_before(handle, size if address is None else min(address, size))
        if address is None and boundary < size and self.settings.trusts_last_line:
            return size + 1
        return max(boundary, self.first_address)
