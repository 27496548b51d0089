"""Turns a file's addresses into the line numbers that an editor shows."""

from collections.abc import Iterator

from streamapi.sources.cursor import Space
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.tabular.recoded_file import RecodedFile
from streamapi.sources.variants import bgzf

_STEP = 1 << 16


class LineCounter:
    """Reads the file once more, but only as far as it is asked: a sound file costs nothing."""

    def __init__(self, file: DataFile, handle: Handle) -> None:
        recoder = file.recoder if isinstance(file, RecodedFile) else None
        self._newline = recoder.encoding.newline if recoder else b"\n"
        is_bgzf = file.space == Space.VIRTUAL
        self._stretches = _members(handle) if is_bgzf else _content(handle, len(self._newline))
        self._address, self._text = 0, b""
        self._counted = 0  # bytes of the text
        self._line = 1

    def line_at(self, address: int) -> int:
        """Addresses must not descend."""
        while address > self._address + len(self._text):
            self._count_to(len(self._text))
            if not (stretch := next(self._stretches, None)):
                return self._line
            (self._address, self._text), self._counted = stretch, 0
        self._count_to(address - self._address)
        return self._line

    def _count_to(self, end: int) -> None:
        text, width = self._text[self._counted : max(0, end)], len(self._newline)
        self._counted += len(text)
        if width == 1:
            self._line += text.count(self._newline)
        else:
            # The halves of two wide characters can look like a newline.
            units = (text[at : at + width] for at in range(0, len(text), width))
            self._line += sum(unit == self._newline for unit in units)


def _members(handle: Handle) -> Iterator[tuple[int, bytes]]:
    for member in bgzf.members(handle, 0):
        yield member.offset << 16, bgzf.inflate(handle, member)


def _content(handle: Handle, width: int) -> Iterator[tuple[int, bytes]]:
    """Cuts no character of this width in two."""
    content, raw = handle.content()
    address, rest = 0, b""
    with handle.naming_faults(raw):
        # read1 hands over what it has before it meets a fault, where read would lose it.
        while more := content.read1(_STEP):
            text = rest + more
            cut = len(text) - len(text) % width
            yield address, text[:cut]
            address, rest = address + cut, text[cut:]
