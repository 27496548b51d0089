"""Files of one value a line, and BED files, are read as people save them."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from streamapi.errors import ConfigError
from streamapi.ped import PedReader

Form = Literal["values", "samples", "withdrawn", "regions", "families"]

_LINE = re.compile("^.*", re.MULTILINE)
_NOT_PLAIN = re.compile(r'[\x00-\x1f\x7f,"#+\u200b-\u200f\u2060\ufeff]')
_INVISIBLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\u200b-\u200f\u2060\ufeff]")
_COMMENT = re.compile(r'^#.*|\s+#(\s[^"]*)?$')
_SCIENTIFIC = re.compile(r"[0-9](\.[0-9]+)?[eE]\+[0-9]{2}[,\s]*")
_BED_PREAMBLE = re.compile(r"#|(track|browser)(\s|$)")
_SAMPLE_HEADER = re.compile(
    r"(sample|participant|individual|subject|patient|person)s?[ _.-]?(id|name)?s?|[ie]?ids?|names?",
    re.IGNORECASE,
)
_CONTIG_HEADER = re.compile(r'"?(chr|chrom|chromosome|contig|seqid|seqnames?)"?', re.IGNORECASE)


def is_sample_header(text: str) -> bool:
    return bool(_SAMPLE_HEADER.fullmatch(text))


class ListFile:
    """It holds a list's file as it was when read. Its use decides how its lines are understood."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}") from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise ConfigError(f"{path}:{line}: not UTF-8; save it as UTF-8") from None

    def parse(self, form: Form) -> list[str]:
        """Raises ConfigError with the file and line, and without its text, which may be private."""
        if form == "families":
            return list(self._each_line(PedReader().read))
        return list(self._regions()) if form == "regions" else self._values(form)

    def each_value(self) -> Iterator[str]:
        return self._each_line(_value)

    def _each_line(self, parse: Callable[[str], str]) -> Iterator[str]:
        for number, line in enumerate(_LINE.finditer(self.text), 1):
            try:
                # Files that were joined may each have brought a byte order mark.
                if value := parse(line[0].removeprefix("\ufeff").strip()):
                    yield value
            except (ValueError, csv.Error) as error:
                raise ConfigError(f"{self.path}:{number}: {error}") from None

    def _values(self, form: Form) -> list[str]:
        values = list(self.each_value())
        # Dropping a name from the other forms could share what they block, so theirs stays.
        has_header = form == "samples" and values and is_sample_header(values[0])
        return values[1:] if has_header else values

    def _regions(self) -> Iterator[str]:
        is_first = True

        def region(line: str) -> str:
            nonlocal is_first
            if not line or _BED_PREAMBLE.match(line):
                return ""
            cells = line.split(None, 3)
            if len(cells) < 3:
                raise ValueError("a BED line needs a contig, a start and an end, parted by tabs")
            may_be_header, is_first = is_first, False
            if may_be_header and _is_bed_header(*cells[:2]):
                return ""
            return _region(*cells[:3])

        return self._each_line(region)


def _value(line: str) -> str:
    if not _NOT_PLAIN.search(line):
        return line
    line = _COMMENT.sub("", line)
    if _INVISIBLE.search(line):
        raise ValueError("holds an invisible character; save the file as plain UTF-8")
    if not line.startswith('"') and re.search(r"\s#", line):
        raise ValueError("put a space after # to start a comment, or else quote the value")
    if _SCIENTIFIC.fullmatch(line):
        raise ValueError("looks like an id that a spreadsheet rounded; write all its digits")
    first, *others = next(csv.reader([line], strict=True)) or [""]
    if any(others) or "\t" in first:
        raise ValueError("has several columns; give one value a line, quoted if it holds a comma")
    return first.strip()


def _is_bed_header(contig: str, start: str) -> bool:
    is_named = bool(_CONTIG_HEADER.fullmatch(contig)) and start.strip('"')[:1].isalpha()
    return is_named or "start" in start.lower()


def _region(contig: str, start: str, end: str) -> str:
    """Words a 0-based, half-open interval as a grant's `regions` would."""
    if not all(bound.isascii() and bound.isdigit() and len(bound) < 19 for bound in (start, end)):
        raise ValueError("a BED line's start and end must be whole numbers")
    if int(end) < int(start):
        raise ValueError("the region ends before it starts")
    if not contig.isprintable():
        raise ValueError("holds an invisible character; save the file as plain UTF-8")
    contig = contig.strip('"')
    return f"{{{contig}}}:{int(start) + 1}-{end}" if int(end) > int(start) else ""
