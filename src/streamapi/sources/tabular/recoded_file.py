"""Feeds and tables share this base, as they come in many encodings and many forms of time."""

from streamapi.sources.base import Hints
from streamapi.sources.files.datafile import Scanner
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.text_file import TextFile
from streamapi.sources.tabular.encoding import BOM, Head
from streamapi.sources.tabular.row_scanner import Recoder, RowScanner


class RecodedFile(TextFile):
    recoder: Recoder | None = None  # None where each line is a record that the core can read

    def scan(self, handle: Handle, address: int, hints: Hints) -> Scanner:
        if self.recoder is None:
            return super().scan(handle, address, hints)
        return RowScanner(self, handle, self.recoder).start_at(address)

    def boundary_before(self, handle: Handle, address: int | None) -> int:
        if self.recoder is None:
            return super().boundary_before(handle, address)
        return RowScanner(self, handle, self.recoder).boundary_before(address)

    def identify_by_lines(self, head: Head, lines: list[int]) -> None:
        """The last of these is where the first record starts."""
        texts = [head.lines.texts[line].removeprefix(BOM).rstrip("\r\n") for line in lines]
        # A line past the limit is read only in part, and how much of it may vary.
        self.identify(head.encoding.to_utf8(text)[: self.limits.line_bytes] for text in texts)
        self.is_first_record_whole = head.is_whole(lines[-1])
