"""Each row of a Parquet file counts as a line of ROW_BYTES, so an address is a multiple of it."""

import re
from collections.abc import Sequence
from typing import Any

from streamapi._native import ROW_BYTES
from streamapi.config import DatasetSettings, Limits
from streamapi.sources.base import Hints, Layout
from streamapi.sources.cursor import Space
from streamapi.sources.files.datafile import DataFile, Scanner
from streamapi.sources.files.handle import Handle
from streamapi.sources.parquet.footer import Footer
from streamapi.sources.parquet.scanner import ParquetScanner
from streamapi.sources.parquet.schema import columns_of, joint_layout
from streamapi.sources.parquet.statistics import Statistics

# What Spark and its like leave beside a table's files.
_MARKER = re.compile(r"_(SUCCESS|metadata|common_metadata|(started|committed)_\d+)|\..*\.crc")


class ParquetFile(DataFile):
    """Keeps little of the footer, which can take megabytes. Each scanner reads it again."""

    space = Space.ROWS

    def __init__(self, handle: Handle, settings: DatasetSettings, limits: Limits) -> None:
        super().__init__(handle, settings, limits)
        self.columns: dict[str, Any] = {}
        self.end_address = 0
        if _MARKER.fullmatch(handle.path.rpartition("/")[2]):
            return
        footer = Footer(handle)
        with footer.naming_faults():
            self.columns = columns_of(footer.schema)
        self._digest, self.end_address = footer.digest, footer.starts[-1] * ROW_BYTES
        if not self.end_address:
            return
        self.identify([footer.digest])
        statistics = Statistics(footer, self.columns, settings)
        periods = [statistics.period(group) for group in range(len(footer.starts) - 1)]
        if len(known := list(filter(None, periods))) == len(periods):
            self.period = min(each[0] for each in known), max(each[1] for each in known)

    @classmethod
    def layout_of(cls, files: Sequence[DataFile]) -> Layout:
        return joint_layout({file.name: file.columns for file in files if isinstance(file, cls)})

    def scan(self, handle: Handle, address: int, hints: Hints) -> Scanner:
        if address % ROW_BYTES or address > self.boundary_before(handle, None):
            raise self.not_a_record_start()
        footer = Footer(handle)
        if footer.digest != self._digest:
            raise self.changed()
        return ParquetScanner(self, self.columns, footer, address, hints)

    def boundary_before(self, handle: Handle, address: int | None) -> int:
        end = self.end_address or 0
        return end if address is None else min(end, max(0, address - address % ROW_BYTES))
