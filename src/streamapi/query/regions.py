"""Regions as users write them, and the contigs that they mean."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from streamapi.errors import StreamError

# Past any POS or end that the core accepts.
FAR = 1 << 61
_MITOCHONDRION = ("chrM", "MT", "chrMT", "M")
_NUMBER = "([0-9][0-9,]{0,23})"
_BOUNDED = re.compile(rf"(.+):{_NUMBER}(?:(-){_NUMBER}?)?", re.DOTALL)


class Region(NamedTuple):
    """1-based and inclusive. POS 0 marks a telomere, so a whole contig starts there."""

    contig: str
    first: int = 0
    last: int = FAR


def spellings(contig: str, known: Container[str]) -> list[str]:
    """With and without `chr`, and M as MT. Two that the files both have are two contigs."""
    other = contig.removeprefix("chr") if contig.startswith("chr") else f"chr{contig}"
    others = _MITOCHONDRION if contig in _MITOCHONDRION else [other] if other else []
    return [
        contig,
        *(name for name in others if name != contig and not (contig in known and name in known)),
    ]


def parse_region(text: str, known: Container[str]) -> Region:
    """`22`, `22:100`, `22:100-` or `22:100-200`.

    A name may hold colons. Text that is a known contig's name is that contig, and braces, as in
    `{HLA-A*01}:1`, settle it the other way.
    """
    text = text.strip()
    if not text or not text.isprintable():
        raise StreamError("bad_query", "region: must be like 22 or 22:100-200")
    match = _BOUNDED.fullmatch(text)
    if not match or any(name in known for name in spellings(text, known)):
        return Region(_without_braces(text))
    contig, start, dash, stop = match.groups()
    first = _position(start)
    last = _position(stop) if stop else FAR if dash else first
    if last < first:
        raise StreamError("bad_query", f"region: {text[:80]!r} ends before it starts")
    return Region(_without_braces(contig), first, last)


def _position(digits: str) -> int:
    return min(int(digits.replace(",", "")), FAR)


def _without_braces(contig: str) -> str:
    return contig[1:-1] if contig.startswith("{") and contig.endswith("}") else contig


def in_all_spellings(regions: Sequence[Region], known: Container[str]) -> list[Region]:
    return [
        region._replace(contig=name)
        for region in regions
        for name in spellings(region.contig, known)
    ]


def worth_reading(demands: Sequence[Sequence[Region]]) -> list[Region]:
    """Regions that hold every variant which overlaps a region of each demand.

    Not their intersection: a long deletion can overlap two regions that lie apart.
    """
    sizes: list[Counter[str]] = [Counter() for _ in demands]
    for size, regions in zip(sizes, demands, strict=True):
        for region in regions:
            size[region.contig] += region.last - region.first + 1
    return [
        region
        for size, regions in zip(sizes, demands, strict=True)
        for region in regions
        if size is min(sizes, key=lambda other: other[region.contig])
    ]
