"""Regions are parsed as users write them, and matched to the contigs that they mean."""

import functools
import itertools
import re
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from streamapi import _native
from streamapi.errors import StreamError

# Past any POS or end that the core accepts.
FAR = 1 << 61
_MITOCHONDRION = ("chrM", "MT", "chrMT", "M")
# No index tells apart places that are closer than this.
_NEAR_BASES = 1 << 14
_LONGEST_SHORT_LIST = 2000
_NUMBER = "([0-9][0-9,]{0,23})"
_BOUNDED = re.compile(rf"(.+):{_NUMBER}(?:(-){_NUMBER}?)?", re.DOTALL)


class Region(NamedTuple):
    """Its bounds are 1-based and inclusive. POS 0 marks a telomere, where a whole contig starts."""

    contig: str
    first: int = 0
    last: int = FAR


def spellings(contig: str, known: Container[str]) -> list[str]:
    """Returns it with and without `chr`, and M as MT, but for a name that the files keep apart."""
    other = contig.removeprefix("chr") if contig.startswith("chr") else f"chr{contig}"
    others = _MITOCHONDRION if contig in _MITOCHONDRION else [other] if other else []
    return [
        contig,
        *(name for name in others if name != contig and not (contig in known and name in known)),
    ]


def parse_region(text: str, known: Container[str]) -> Region:
    """Takes `22`, `22:100`, `22:100-` or `22:100-200`.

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


class RegionSet:
    """It has regions under every name of their contigs, arranged for the core and for indexes."""

    def __init__(self, regions: Iterable[Region], known: Container[str]) -> None:
        exact: list[tuple[str, int, int]] = []
        self.contigs: list[str] = []  # as they were written
        self.outlines: dict[str, list[Region]] = {}  # by contig, with near neighbours joined
        for contig, group in itertools.groupby(sorted(regions), lambda region: region.contig):
            self.contigs.append(contig)
            bounds = [(first, last) for _, first, last in group]
            outline = _joined(bounds)
            for name in spellings(contig, known):
                exact += ((name, first, last) for first, last in bounds)
                self.outlines.setdefault(name, []).extend(Region(name, *each) for each in outline)
        self.sizes = {
            name: sum(last - first + 1 for _, first, last in outline)
            for name, outline in self.outlines.items()
        }
        self.native = _native.Regions(exact)

    def lies_apart_from(self, other: "RegionSet") -> bool:
        """It goes by the outlines, so a region between two near neighbours is not apart."""
        for contig in self.outlines.keys() & other.outlines.keys():
            both = sorted([*self.outlines[contig], *other.outlines[contig]])
            if any(after.first <= before.last for before, after in itertools.pairwise(both)):
                return False
        return True


def _joined(bounds: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    joined = [bounds[0]]
    for first, last in bounds:
        if first <= joined[-1][1] + _NEAR_BASES:
            joined[-1] = (joined[-1][0], max(joined[-1][1], last))
        else:
            joined.append((first, last))
    return joined


def _parse_all(texts: tuple[str, ...], known: frozenset[str]) -> RegionSet:
    return RegionSet((parse_region(text, known) for text in texts), known)


# Apart, so that many users' short lists cannot push out a long one.
_short_lists, _long_lists = (functools.lru_cache(size)(_parse_all) for size in (1024, 32))


def granted_regions(texts: tuple[str, ...], known: frozenset[str]) -> RegionSet:
    """An exome has 200,000, so they are read once for all of a grant's requests."""
    return (_long_lists if len(texts) > _LONGEST_SHORT_LIST else _short_lists)(texts, known)


def worth_reading(demands: Sequence[RegionSet]) -> list[Region]:
    """Returns regions that hold every variant which overlaps a region of each demand.

    They are not the intersection, since a long deletion can overlap two regions that lie apart.
    """
    return [
        region
        for contig in demands[-1].outlines
        if all(contig in demand.outlines for demand in demands)
        for region in min(demands, key=lambda demand: demand.sizes[contig]).outlines[contig]
    ]
