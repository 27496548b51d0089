"""Files with a header row."""

from collections.abc import Sequence

from streamapi import _native
from streamapi.config import DatasetSettings, Limits
from streamapi.sources.base import Layout
from streamapi.sources.datafile import DataFile
from streamapi.sources.handle import Handle
from streamapi.sources.text_file import TextFile, apply_settings


class TableFile(TextFile):
    columns: Sequence[str] = ()

    def __init__(self, handle: Handle, settings: DatasetSettings, limits: Limits) -> None:
        super().__init__(handle, settings, limits)
        lines = self.head_lines(handle)
        if not (first := next(lines, None)):
            return
        header, self.first_address, _ = first
        self.columns = header.decode(errors="replace").split("\t")
        self.format = _native.TableFormat(self.columns, len(self.columns), "\t", is_packed=False)
        apply_settings(self.format, settings)
        if record := next(lines, None):
            text, _, self.is_first_record_whole = record
            self.identify([header, text])

    @classmethod
    def layout_of(cls, files: Sequence[DataFile]) -> Layout:
        names = [name for file in files if isinstance(file, cls) for name in file.columns]
        return Layout(list(dict.fromkeys(names)), is_exhaustive=bool(names))
