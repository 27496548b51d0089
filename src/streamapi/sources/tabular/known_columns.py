"""Knows the columns of formats that have no header, which a file's suffix tells."""

from collections.abc import Sequence
from pathlib import PurePath

_BED = ("chrom", "chromStart", "chromEnd", "name", "score", "strand", "thickStart", "thickEnd")
_BED_BLOCKS = ("itemRgb", "blockCount", "blockSizes", "blockStarts")
GFF = ("seqid", "source", "type", "start", "end", "score", "strand", "phase", "attributes")
_BY_SUFFIX = {
    ".bed": (*_BED, *_BED_BLOCKS),
    ".bedgraph": (*_BED[:3], "value"),
    **dict.fromkeys((".gff", ".gff3", ".gtf"), GFF),
}
_BOUNDS = frozenset({"chromStart", "chromEnd", "start", "end"})


def known_columns(file_name: str) -> tuple[str, ...]:
    suffixes = (suffix.lower() for suffix in PurePath(file_name).suffixes)
    return next(filter(None, map(_BY_SUFFIX.get, suffixes)), ())


def is_known_record(file_name: str, cells: Sequence[str]) -> bool:
    """Says whether it has numbers where the file's format has a feature's start and end."""
    named = zip(known_columns(file_name), cells, strict=False)
    return sum(column in _BOUNDS and cell.isdigit() for column, cell in named) == 2
