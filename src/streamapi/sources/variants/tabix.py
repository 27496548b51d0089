"""Reads .tbi and .csi indexes.

Both sort each record into the smallest bin that holds it. Bin 0 covers the contig, and every bin
has eight children, down to bins of 2**min_shift bases. A bin lists spans of virtual offsets.

    .tbi  magic | contigs: 4 | columns: 24 | names | each contig: bins, floors
    .csi  magic | min_shift: 4 | depth: 4 | length: 4 | columns: 24, names | contigs: 4 | bins
    bins  count: 4 | each: number: 4, in .csi a floor: 8, count: 4, spans: 16 each

A floor is an offset before which no record reaches a stretch: in .tbi each 16,384 bases have one.
The .csi of a BCF file has no columns or names.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_COUNT = struct.Struct("<I")
_COLUMNS = struct.Struct("<H2xII12xI")
_VCF_COLUMNS = (2, 1, 2)  # the preset, and the columns of contig and position
_TBI_BIN = struct.Struct("<II")
_CSI_BIN = struct.Struct("<I8xI")
_OFFSET = struct.Struct("<Q")
_SPAN = struct.Struct("<QQ")
# Reading through a gap of this many bytes of the file costs less than starting again after it.
_SHORT_GAP = 2048


class Span(NamedTuple):
    """Holds the virtual offsets where a record starts, and just past where one ends."""

    begin: int
    end: int


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.begin >> 16 <= (result[-1].end >> 16) + _SHORT_GAP:
            result[-1] = Span(result[-1].begin, max(result[-1].end, span.end))
        else:
            result.append(span)
    return result


class _Contig(NamedTuple):
    bins_at: int
    floors_at: int
    extent: Span


class Index:
    """Takes an index's inflated bytes. Raises ValueError for one that makes no sense."""

    def __init__(self, content: bytes, names_in_header: Sequence[str] | None) -> None:
        self._content = content
        self._is_csi = content.startswith(b"CSI\x01")
        self._bin = _CSI_BIN if self._is_csi else _TBI_BIN
        self._contigs: dict[str, _Contig] = {}
        self._bins: dict[str, dict[int, int]] = {}
        try:
            self._read_contigs(*self._read_head(names_in_header))
        except struct.error:
            raise ValueError("it is cut short") from None

    @property
    def extents(self) -> dict[str, Span]:
        """Says where the records of each contig that has any lie."""
        return {name: contig.extent for name, contig in self._contigs.items()}

    def spans(self, name: str, first: int, last: int) -> Iterator[Span]:
        """They hold every record that overlaps the bases, which are 1-based and inclusive."""
        contig = self._contigs.get(name)
        if contig is None:
            return
        if name not in self._bins:
            self._bins[name] = {number: at for number, at, _ in self._walk(contig.bins_at)}
        bins = self._bins[name]
        top = (1 << self._min_shift + 3 * self._depth) - 1
        low, high = (min(max(base - 1, 0), top) >> self._min_shift for base in (first, last))
        floor = self._floor(contig, bins, low)
        for level in range(self._depth + 1):
            shift, leftmost = 3 * (self._depth - level), _first_bin(level)
            wanted = range(leftmost + (low >> shift), leftmost + (high >> shift) + 1)
            for number in wanted if len(wanted) < len(bins) else bins:
                if number in bins and number in wanted:
                    for begin, end in self._spans_at(bins[number]):
                        if end > floor:
                            yield Span(max(begin, floor), end)

    def record_start_before(self, offset: int) -> int:
        """Returns the nearest one that the index lists, or 0."""
        return max(
            (
                begin
                for contig in self._contigs.values()
                if contig.extent.begin < offset <= contig.extent.end
                for begin, _ in self._all_spans(contig.bins_at)[0]
                if begin < offset
            ),
            default=0,
        )

    def _floor(self, contig: _Contig, bins: dict[int, int], leaf: int) -> int:
        if not self._is_csi:
            count = self._count(contig.floors_at)
            at = contig.floors_at + 4 + 8 * min(leaf, count - 1)
            return int(_OFFSET.unpack_from(self._content, at)[0]) if count else 0
        number = _first_bin(self._depth) + leaf
        while number and number not in bins:
            number = (number - 1) >> 3
        return int(_OFFSET.unpack_from(self._content, bins[number] + 4)[0]) if number in bins else 0

    def _read_head(self, names_in_header: Sequence[str] | None) -> tuple[Sequence[str], int, int]:
        """Returns the contigs' names, how many are indexed, and where the first starts."""
        if self._is_csi:
            self._min_shift, self._depth, length = struct.unpack_from("<III", self._content, 4)
            if self._depth > 10 or self._min_shift > 32:
                raise ValueError("its bins are impossible")
            names = self._read_names(16)[0] if names_in_header is None else names_in_header
            return names, self._count(16 + length), 20 + length
        if not self._content.startswith(b"TBI\x01") or names_in_header is not None:
            raise ValueError("it is no index of this kind of file")
        self._min_shift, self._depth = 14, 5
        names, at = self._read_names(8)
        return names, self._count(4), at

    def _read_names(self, at: int) -> tuple[list[str], int]:
        *columns, length = _COLUMNS.unpack_from(self._content, at)
        if tuple(columns) != _VCF_COLUMNS:
            raise ValueError("it was not made with `tabix -p vcf`")
        at += _COLUMNS.size
        return self._content[at : at + length].decode(errors="replace").split("\0")[
            :-1
        ], at + length

    def _read_contigs(self, names: Sequence[str], count: int, at: int) -> None:
        for index in range(count):
            bins_at = at
            spans, at = self._all_spans(bins_at)
            if spans:
                if index >= len(names) or names[index] in self._contigs:
                    raise ValueError("its contigs are not the file's")
                extent = Span(min(spans)[0], max(end for _, end in spans))
                self._contigs[names[index]] = _Contig(bins_at, at, extent)
            if not self._is_csi:
                at += 4 + 8 * self._count(at)
        if at > len(self._content):
            raise ValueError("it is cut short")

    def _all_spans(self, bins_at: int) -> tuple[list[tuple[int, int]], int]:
        """Returns a contig's spans, and where its bins end."""
        last_bin = _first_bin(self._depth + 1) - 1  # a later one holds statistics
        spans: list[tuple[int, int]] = []
        end = bins_at + 4
        for number, at, end in self._walk(bins_at):  # noqa: B007
            if number <= last_bin:
                spans += self._spans_at(at)
        return spans, end

    def _walk(self, at: int) -> Iterator[tuple[int, int, int]]:
        """Yields the number, start and end of each bin of a contig."""
        count, at = self._count(at), at + 4
        for _ in range(count):
            number, spans = self._bin.unpack_from(self._content, at)
            end = at + self._bin.size + _SPAN.size * spans
            yield number, at, end
            at = end

    def _spans_at(self, bin_at: int) -> Iterator[tuple[int, int]]:
        at = bin_at + self._bin.size
        return _SPAN.iter_unpack(self._content[at : at + _SPAN.size * self._count(at - 4)])

    def _count(self, at: int) -> int:
        return int(_COUNT.unpack_from(self._content, at)[0])


def _first_bin(level: int) -> int:
    return ((1 << 3 * level) - 1) // 7
