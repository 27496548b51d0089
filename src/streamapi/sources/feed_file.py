"""Key/value TSV files."""

from collections.abc import Sequence

from streamapi import _native
from streamapi.config import DatasetSettings, Limits
from streamapi.sources.base import Layout
from streamapi.sources.datafile import DataFile
from streamapi.sources.handle import Handle
from streamapi.sources.text_file import TextFile, apply_settings


class FeedFile(TextFile):
    def __init__(self, handle: Handle, settings: DatasetSettings, limits: Limits) -> None:
        super().__init__(handle, settings, limits)
        self.format = _native.FeedFormat()
        apply_settings(self.format, settings)
        if first := next(self.head_lines(handle), None):
            text, _, self.is_first_record_whole = first
            self.identify([text])

    @classmethod
    def layout_of(cls, files: Sequence[DataFile]) -> Layout:
        return Layout((), is_exhaustive=False)
