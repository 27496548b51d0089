"""Reads key/value TSV files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from streamapi import _native
from streamapi.config import DatasetSettings, Limits
from streamapi.sources.base import Layout
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.parsers import line_parser
from streamapi.sources.tabular.dates import find_date_order
from streamapi.sources.tabular.encoding import Encoding, Head, Lines, is_blank, read_head
from streamapi.sources.tabular.line_fields import fields_of_line
from streamapi.sources.tabular.recoded_file import RecodedFile

_MALFORMED = "a key without a value"


@dataclass(frozen=True)
class _FeedRecoder:
    encoding: Encoding
    parser: _native.Parser = field(compare=False)
    quoting = None

    def recode(self, lines: Lines, *, is_last: bool) -> Iterator[tuple[str, int]]:
        for after, line in enumerate(lines.texts, 1):
            text = line.rstrip("\r\n")
            yield text if line and "\n" not in text else _MALFORMED, after


class FeedFile(RecodedFile):
    def __init__(self, handle: Handle, settings: DatasetSettings, limits: Limits) -> None:
        super().__init__(handle, settings, limits)
        self.parser = line_parser(settings)
        if not self.size:
            return
        head = read_head(handle, settings.encoding, 1, limits.line_bytes, allows_cr=False)
        # A value may hold a CR, so CR ends lines only where no LF does and none is still to come.
        if settings.trusts_last_line and len(head.lines.texts) == 1:
            head = read_head(handle, settings.encoding, 1, limits.line_bytes)
        self.check_head(head)
        texts = head.lines.texts
        times = _times(texts[: len(texts) - (not head.is_last_line_whole)], settings)
        self.parser.date_order = find_date_order(self.name, times, settings)
        if not head.encoding.is_native:
            self.recoder = _FeedRecoder(head.encoding, self.parser)
        first = next((at for at, text in enumerate(texts) if not is_blank(text)), None)
        if first is not None:
            self.identify_by_lines(head, [first])

    def check_head(self, head: Head) -> None:
        """Raises where the first lines show that the whole file is something else."""

    @classmethod
    def layout_of(cls, files: Sequence[DataFile]) -> Layout:
        return Layout((), is_exhaustive=False)


def _times(lines: Iterable[str], settings: DatasetSettings) -> Iterator[str]:
    if settings.time:
        for line in lines:
            time = fields_of_line(line, settings).get(settings.time)
            if isinstance(time, str | int | float):
                yield str(time)
