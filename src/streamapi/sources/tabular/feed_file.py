"""Key/value TSV files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from streamapi import _native
from streamapi.config import DatasetSettings, Limits
from streamapi.sources.base import Layout
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.tabular.dates import find_date_order
from streamapi.sources.tabular.recoded_file import RecodedFile
from streamapi.sources.tabular.spelling import BOM, Lines, Spelling, is_blank, read_head

_MALFORMED = "a key without a value"


@dataclass(frozen=True)
class _FeedRecoder:
    spelling: Spelling
    format: _native.Format = field(compare=False)
    native_delimiter = None

    def recode(self, lines: Lines, *, is_last: bool) -> Iterator[tuple[str, int]]:
        for after, line in enumerate(lines.texts, 1):
            text = line.rstrip("\r\n")
            yield text if line and "\n" not in text else _MALFORMED, after


class FeedFile(RecodedFile):
    def __init__(self, handle: Handle, settings: DatasetSettings, limits: Limits) -> None:
        super().__init__(handle, settings, limits)
        self.format = self.configured(_native.FeedFormat(), _native.DateOrder.unknown)
        if not self.size:
            return
        head = read_head(handle, settings.encoding, 1, limits.line_bytes, allows_cr=False)
        # A value may hold a CR, so CR ends lines only where no LF does and none is still to come.
        if settings.trusts_last_line and len(head.lines.texts) == 1:
            head = read_head(handle, settings.encoding, 1, limits.line_bytes)
        texts = head.lines.texts
        times = _values(texts[: len(texts) - (not head.is_last_line_whole)], settings.time)
        self.format.date_order = find_date_order(self.name, times, settings)
        if not head.spelling.is_native:
            self.recoder = _FeedRecoder(head.spelling, self.format)
        first = next((at for at, text in enumerate(texts) if not is_blank(text)), None)
        if first is not None:
            self.identify_by_lines(head, [first])

    @classmethod
    def layout_of(cls, files: Sequence[DataFile]) -> Layout:
        return Layout((), is_exhaustive=False)


def split_pairs(line: str) -> dict[str, str] | None:
    """For looking at a file's first lines; None for one that is malformed."""
    cells = line.lstrip(BOM + "\0").rstrip("\r\n").split("\t")
    if len(cells) < 2 or (len(cells) % 2 and cells[-1]):
        return None
    return dict(zip(cells[::2], cells[1::2], strict=False))


def _values(lines: Iterable[str], key: str | None) -> Iterator[str]:
    for pairs in map(split_pairs, lines if key else ()):
        if pairs and key in pairs:
            yield pairs[key]
