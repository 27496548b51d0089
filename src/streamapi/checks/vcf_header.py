"""Checks a VCF's `##` lines, which streams read leniently."""

import re
from collections.abc import Iterable, Iterator

from streamapi.checks.base import Fault
from streamapi.config import Level


def _shapes(keys_by_shape: dict[tuple[str, str], str]) -> dict[str, tuple[str, str]]:
    return {key: shape for shape, keys in keys_by_shape.items() for key in keys.split()}


# The Number and Type of the keys that the specification reserves. It has fixed them since 4.3.
RESERVED = {
    "INFO": _shapes(
        {
            ("0", "Flag"): "DB H2 H3 SOMATIC VALIDATED 1000G",
            ("1", "Integer"): "AN DP END MQ0 NS",
            ("1", "Float"): "BQ MQ",
            ("1", "String"): "AA",
            ("A", "Integer"): "AC",
            ("A", "Float"): "AF",
            ("A", "String"): "CIGAR",
            ("R", "Integer"): "AD ADF ADR",
        }
    ),
    "FORMAT": _shapes(
        {
            ("1", "Integer"): "DP GQ MQ PQ PS",
            ("1", "String"): "FT GT",
            ("2", "Integer"): "HQ",
            ("A", "Integer"): "EC",
            ("R", "Integer"): "AD ADF ADR",
            ("G", "Integer"): "PL",
            ("G", "Float"): "GL GP",
        }
    ),
}
_NEEDED = {
    "INFO": ("ID", "Number", "Type", "Description"),
    "FORMAT": ("ID", "Number", "Type", "Description"),
    "FILTER": ("ID", "Description"),
    "ALT": ("ID", "Description"),
    "contig": ("ID",),
    "META": ("ID", "Values"),
    "SAMPLE": ("ID",),
    "PEDIGREE": (),
}
_VERSION = re.compile(r"##fileformat=VCFv(4\.\d)")
_ATTRIBUTE = re.compile(r' *+([^=,"\s]++)=("(?:[^"\\]|\\.)*+"|\[[^]]*+\]|[^,"][^,]*+)(?:,(?!$)|$)')
_FORMS = {
    "ID": (r"[^\s,<>]+", "has a space, comma or angle bracket"),
    "Number": (r"\d+|[ARGPM.]|L[ARG]", "is not a count, A, R, G or a dot"),
    "Type": ("Integer|Float|Flag|Character|String", "is not a type of VCF"),
    "Description": ('".*"', "is not in double quotes"),
    "Values": (r"\[.*\]", "is not in square brackets"),
    "length": (r"\d+", "is not a count"),
}


def check_header(lines: Iterable[bytes], level: Level) -> Iterator[Fault]:
    """Takes a file's lines from the first, and places faults by line number."""
    version = ""
    for number, raw in enumerate(lines, 1):
        line = raw.decode("utf-8-sig", errors="replace").rstrip("\r\n")
        if number == 1:
            if found := _VERSION.fullmatch(line):
                version = found[1]
                continue
            yield Fault(1, "fileformat", "the first line must be like ##fileformat=VCFv4.3")
        if line.upper().startswith("#CHROM"):
            return
        kind, _, value = line.removeprefix("##").partition("=")
        if not line.startswith("#") and line.strip():
            yield Fault(number, "", "not a header line, yet before #CHROM")
            return
        if not (line.startswith("##") and kind and value):
            yield Fault(number, "", "not of the form ##key=value")
        elif kind in _NEEDED:
            fixes_reserved = level != "required" and version >= "4.3"
            for cause in _declaration_faults(kind, value.rstrip(), fixes_reserved):
                yield Fault(number, kind, cause)
        elif value.startswith("<") and not value.rstrip().endswith(">"):
            yield Fault(number, kind, "< is not closed")


def _attributes(value: str) -> dict[str, str] | None:
    if not (value.startswith("<") and value.endswith(">")):
        return None
    attributes, at, end = {}, 1, len(value) - 1
    while at < end:
        if not (found := _ATTRIBUTE.match(value, at, end)):
            return None
        attributes[found[1]], at = found[2], found.end()
    return attributes


def _declaration_faults(kind: str, value: str, fixes_reserved: bool) -> Iterator[str]:
    attributes = _attributes(value)
    if attributes is None:
        yield 'not of the form <key=value,key="text",...>'
        return
    yield from (f"has no {name}" for name in _NEEDED[kind] if name not in attributes)
    for name, (pattern, cause) in _FORMS.items():
        if name in attributes and not re.fullmatch(pattern, attributes[name]):
            yield f"{name} {cause}"
    if kind == "FORMAT" and attributes.get("Type") == "Flag":
        yield "a sample's value cannot be a Flag"
    key = attributes.get("ID", "")
    reserved = RESERVED.get(kind, {}).get(key)
    if (
        fixes_reserved
        and reserved
        and reserved != (attributes.get("Number"), attributes.get("Type"))
    ):
        yield f"{key} is reserved, with Number={reserved[0]} and Type={reserved[1]}"
