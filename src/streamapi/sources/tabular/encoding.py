"""Finds how a file encodes its text and ends its lines, and reads its first lines."""

import bisect
import itertools
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from streamapi.errors import StreamError
from streamapi.sources.files.handle import Handle
from streamapi.sources.storage import StorageError

BOM = "\ufeff"
# UTF-32's little-endian mark starts with UTF-16's.
_MARKED = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
_WITHOUT_MARK = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook; save it as CSV",
    b"PAR1\x15": "a Parquet file; export it as CSV",
    b"BZh91AY": "compressed with bzip2; use gzip or zstd",
    b"\xfd7zXZ": "compressed with xz; use gzip or zstd",
}
_HEAD_BYTES = 64 << 10
_STRETCH_BYTES = 4 << 10  # a multiple of every encoding's unit


def unreadable(name: str, cause: str) -> StreamError:
    return StreamError("bad_file", f"{name}: {cause}")


def not_utf8(name: str) -> StreamError:
    return unreadable(name, "not UTF-8; set encoding (--encoding), such as cp1252")


class Lines(NamedTuple):
    texts: list[str]  # each with its line end; empty where it cannot be decoded
    offsets: list[int]  # where each starts in the bytes, and then where the last one ends


@dataclass(frozen=True)
class Encoding:
    codec: str
    newline: bytes

    @property
    def is_native(self) -> bool:
        """Says whether the core can read the bytes as they are."""
        return self.codec == "utf-8" and self.newline == b"\n"

    def first_line_end(self, data: bytes, start: int = 0) -> int:
        """Returns the offset just past the first newline from `start` on, or 0."""
        found = data.find(self.newline, start)
        while found > 0 and found % len(self.newline):  # the halves of two wide characters
            found = data.find(self.newline, found + 1)
        return 0 if found < 0 else found + len(self.newline)

    def whole_lines(self, data: bytes) -> Lines:
        offsets = [0]
        while end := self.first_line_end(data, offsets[-1]):
            offsets.append(end)
        texts = [self._decode(data[begin:end]) for begin, end in itertools.pairwise(offsets)]
        return Lines(texts, offsets)

    def terminated(self, data: bytes) -> bytes:
        return data + bytes(-len(data) % len(self.newline)) + self.newline

    def to_utf8(self, text: str) -> bytes:
        return text.encode("utf-8", self._errors)

    @property
    def _errors(self) -> str:
        # Either handler keeps bad bytes bad, so that the core warns of those that it sends.
        return "surrogateescape" if self.codec == "utf-8" else "surrogatepass"

    def _decode(self, line: bytes) -> str:
        try:
            return line.decode(self.codec, self._errors)
        except UnicodeError:
            return ""


class Head(NamedTuple):
    """Holds the first lines of a file's content."""

    encoding: Encoding
    lines: Lines
    is_last_line_whole: bool

    def is_whole(self, line: int) -> bool:
        return self.is_last_line_whole or line + 1 < len(self.lines.texts)


def is_blank(line: str) -> bool:
    return bool(line) and not line.strip(BOM + " \t\r\n")


def read_head(
    handle: Handle,
    configured: str | None,
    line_count: int,
    line_bytes: int,
    allows_cr: bool = True,
    comments: tuple[str, ...] = (),
) -> Head:
    """Reads at least `line_count` lines beside blanks and comments, as far as the limit allows."""
    size = _HEAD_BYTES
    while True:
        data, omitted = _read_start(handle, size)
        encoding = _find_encoding(handle.name, data, configured, allows_cr)
        lines = encoding.whole_lines(data)
        if lines.offsets[-1] == len(data) < size:
            is_whole = True
        elif len(data) < size:
            lines, is_whole = encoding.whole_lines(encoding.terminated(data)), False
        elif sum(not (is_blank(t) or t.startswith(comments)) for t in lines.texts) >= line_count:
            is_whole = True
        elif size > line_bytes + _HEAD_BYTES:
            lines, is_whole = encoding.whole_lines(encoding.terminated(data)), True
        else:
            size = min(4 * size, line_bytes + 2 * _HEAD_BYTES)
            continue
        for place, count in reversed(omitted.items()):
            first = bisect.bisect(lines.offsets, place)
            lines.offsets[first:] = [offset + count for offset in lines.offsets[first:]]
        return Head(encoding, lines, is_whole)


def _read_start(handle: Handle, size: int) -> tuple[bytes, Counter[int]]:
    """Leaves out the middle of each long run of blank lines, and says how many bytes and where."""
    content, raw = handle.content()
    data, omitted = bytearray(), Counter[int]()
    middle = _HEAD_BYTES
    try:
        with handle.naming_faults(raw):
            while len(data) < size and (more := content.read1(size - len(data))):
                data += more
                while middle + 2 * _STRETCH_BYTES <= len(data):
                    if all(
                        _is_blank_stretch(data, middle + n * _STRETCH_BYTES) for n in (1, 0, -1)
                    ):
                        del data[middle : middle + _STRETCH_BYTES]
                        omitted[middle] += _STRETCH_BYTES
                    else:
                        middle += _STRETCH_BYTES
    except StorageError:
        raise
    except StreamError:
        # What lies before a fault is still served, and the scan then reports it.
        if b"\n" not in data:
            raise
        del data[data.rfind(b"\n") + 1 :]
    return bytes(data), omitted


def _is_blank_stretch(data: bytearray, start: int) -> bool:
    """NULs are the other halves of wide characters."""
    stretch = data[start : start + _STRETCH_BYTES]
    return (b"\n" in stretch or b"\r" in stretch) and not stretch.translate(None, b" \t\r\n\0")


def _find_encoding(name: str, data: bytes, configured: str | None, allows_cr: bool) -> Encoding:
    for magic, cause in _NOT_TEXT.items():
        if data.startswith(magic):
            raise unreadable(name, cause)
    marked = next((codec for codec in _MARKED if data.startswith(BOM.encode(codec))), None)
    if not (marked or configured) and re.match(rb"(?:[^\0]\0){3}|(?:\0[^\0]){3}", data):
        guess = "utf-16-le" if data[0] else "utf-16-be"
        raise unreadable(name, f"not UTF-8; set encoding (--encoding), perhaps to {guess}")
    codec = marked or _WITHOUT_MARK.get(configured or "", configured) or "utf-8"
    text = data.decode(codec, "replace")
    newline = "\r" if allows_cr and _ends_lines_with_cr(text) else "\n"
    return Encoding(codec, newline.encode(codec))


def _ends_lines_with_cr(text: str) -> bool:
    """Spreadsheets for the Macintosh do so, and still break lines within a cell with LF."""
    first_line = text.partition("\n")[0].rstrip("\r")
    if "\r" not in first_line or "\r\n" in text or text.endswith("\n"):
        return False
    return "\n" not in text or '"' in first_line.rpartition("\r")[2]
