"""A stream of variants becomes a matrix of allele counts."""

import re
from dataclasses import dataclass
from typing import Any

from streamapi import extras
from streamapi.client.link import Query
from streamapi.client.records import Record
from streamapi.commas import split_commas
from streamapi.errors import StreamError

_SITE_FIELDS = ("chrom", "pos", "ref", "alt")
_MISSING = 0xFF  # -1 as an int8
_MOST_ALLELES = 127


@dataclass(frozen=True, eq=False)
class Genotypes:
    """`matrix` has a row for each of `sites`, and a column for each of `samples`."""

    matrix: Any
    samples: list[str]
    sites: list[Record]


class _AltCounts(dict[str | None, int]):
    """A cohort has few distinct calls, so each is worked out once."""

    def __missing__(self, call: str | None) -> int:
        alleles = re.split(r"[/|]", (call or ".").lstrip("/|"))
        is_known = all(allele.isdecimal() for allele in alleles) and len(alleles) <= _MOST_ALLELES
        self[call] = sum(int(allele) > 0 for allele in alleles) if is_known else _MISSING
        return self[call]


def genotype_query(query: Query) -> Query:
    extras.require("numpy", "numpy")
    if query.get("calls") in (False, "false") or query.get("format") not in (None, "ndjson"):
        raise StreamError("bad_query", "genotypes() needs the calls, and takes no format")
    if query.get("follow") in (True, "true") and query.get("limit") is None:
        raise StreamError("bad_query", "a matrix with follow needs a limit, or it never ends")
    more = query.get("fields") or []
    more = split_commas(more) if isinstance(more, str) else more
    return {**query, "fields": list(dict.fromkeys([*_SITE_FIELDS, *more, "calls.GT"]))}


class MatrixBuilder:
    def __init__(self, start: Record) -> None:
        self._samples: list[str] = start.get("samples") or []
        if not self._samples:
            raise StreamError("bad_query", "the dataset has no samples that this key may see")
        self._sites: list[Record] = []
        self._cells = bytearray()
        self._counts = _AltCounts()

    def add(self, site: Record) -> None:
        others = site.pop("calls", {})
        calls = others.pop("GT", None) or [None] * len(self._samples)
        self._cells.extend(map(self._counts.__getitem__, calls))
        self._sites.append(site | {"calls": others} if others else site)

    def finish(self) -> Genotypes:
        import numpy

        cells = numpy.frombuffer(self._cells, numpy.int8)
        return Genotypes(cells.reshape(-1, len(self._samples)), self._samples, self._sites)
