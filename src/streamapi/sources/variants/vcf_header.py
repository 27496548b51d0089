"""Parses the header of a VCF or BCF, and merges the headers of a dataset."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streamapi import _native
from streamapi.errors import StreamError
from streamapi.sources.base import Layout
from streamapi.sources.variants.cohort import Cohort
from streamapi.sources.variants.spreads import spreads, subfields

FIXED_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO")
MEMBERS = ("chrom", "pos", "end", "id", "ref", "alt", "qual", "filter", "info", "calls")

_ATTRIBUTE = re.compile(r'\s*+([^=,]*+)=?("(?:[^"\\]|\\.)*+"|\[[^][,]*+\]|[^,]*+)[^,]*+,?')
_VERSION = re.compile(r"##fileformat=VCFv(\d{1,4})\.(\d{1,4})", re.IGNORECASE)
_TYPES = {"integer": "integer", "float": "number", "flag": "boolean"}
_VCF_TYPES = {"integer": "Integer", "number": "Float", "boolean": "Flag", "string": "String"}
GROUP_KINDS = {"info": "INFO", "calls": "FORMAT"}
_DECLARING = frozenset({"contig", "INFO", "FORMAT", "FILTER", "ALT"})


class MetaLine(NamedTuple):
    """Holds a `##kind=...` line. Only lines that declare something for records have attributes."""

    text: str
    kind: str
    attributes: Mapping[str, str]

    @property
    def id(self) -> str | None:
        return self.attributes.get("ID")


def parse_meta_line(text: str) -> MetaLine:
    kind, _, value = text[2:].partition("=")
    attributes: dict[str, str] = {}
    if kind in _DECLARING and (value := value.strip()).startswith("<"):
        for name, given in _ATTRIBUTE.findall(value[1:].removesuffix(">")):
            attributes.setdefault(name.strip(), given.strip().strip('"'))
    return MetaLine(text, kind, attributes)


@dataclass(frozen=True)
class VcfHeader:
    version: tuple[int, int]
    lines: Sequence[MetaLine]  # all but ##fileformat and #CHROM
    samples: Sequence[str]

    def declared(self, kind: str) -> dict[str, MetaLine]:
        """Returns the lines of one kind by ID. As in htslib, the first of two counts."""
        found: dict[str, MetaLine] = {}
        for line in self.lines:
            if line.kind == kind and line.id:
                found.setdefault(line.id, line)
        return found

    @functools.cached_property
    def annotations(self) -> dict[str, list[str]]:
        """Gives the subfields of each INFO key that describes some."""
        lines = self.declared("INFO").items()
        each = {key: subfields(line.attributes.get("Description", "")) for key, line in lines}
        return {key: names for key, names in each.items() if names}

    def shapes(self) -> dict[str, dict[str, tuple[_native.Type, bool]]]:
        """Returns each key's type and whether it is a list, under `info` and `calls`."""
        info = {key: _shape(line) for key, line in self.declared("INFO").items()}
        calls = {key: _shape(line) for key, line in self.declared("FORMAT").items()}
        calls = {key: shape for key, shape in calls.items() if shape[0] != _type("boolean")}
        calls["GT"] = (_type("string"), False)
        return {"info": info, "calls": calls}

    def retyped(self, types: Mapping[str, str]) -> "VcfHeader":
        """Returns a header whose keys, such as info.AF, have the types that the settings give."""
        lines = list(self.lines)
        for name, declared in types.items():
            group, _, key = name.partition(".")
            kind = GROUP_KINDS[group]
            if (old := self.declared(kind).get(key)) is None:
                continue
            attributes = old.attributes
            number = attributes.get("Number", ".")
            number = "0" if declared == "boolean" else "1" if number == "0" else number
            description = attributes.get("Description", "")
            # Stripping its quotes may have taken an escaped one.
            description += '"' * (len(description) - len(description.rstrip("\\")) & 1)
            shape = f"ID={key},Number={number},Type={_VCF_TYPES[declared]}"
            new = parse_meta_line(f'##{kind}=<{shape},Description="{description}">')
            lines = [new if line is old else line for line in lines]
        return VcfHeader(self.version, lines, self.samples)

    def make_parser(self) -> _native.VcfParser:
        info, calls = self.shapes().values()
        info_spreads, call_spreads = (
            spreads(kind, {key: line.attributes for key, line in self.declared(kind).items()})
            for kind in ("INFO", "FORMAT")
        )
        samples, has_escapes = _native.Roster(self.samples), self.version >= (4, 3)
        made = _native.VcfParser(info, calls, info_spreads, call_spreads, samples, has_escapes)
        made.subfields = {
            f"{key}.{name}": place
            for key, names in self.annotations.items()
            for place, name in enumerate(names)
        }
        return made


def _type(name: str) -> _native.Type:
    return _native.Type.__members__[name]


def _shape(line: MetaLine) -> tuple[_native.Type, bool]:
    """Returns a key's type, and whether it is a list."""
    name = _TYPES.get(line.attributes.get("Type", "").lower(), "string")
    return _type(name), line.attributes.get("Number") != "1"


def parse_header(name: str, lines: Iterable[bytes]) -> VcfHeader:
    """Takes lines, without their ends, up to and including `#CHROM`, and no further."""
    version = (4, 2)
    meta: list[MetaLine] = []
    for line in lines:
        if not line.startswith(b"#"):
            break
        text = line.decode(errors="replace")
        if "\r#CHROM" in text.upper() or (text.upper().startswith("#CHROM") and "\r" in text):
            cause = "its lines end in CR alone, and VCF needs LF or CRLF"
            raise StreamError("bad_file", f"{name}: {cause}")
        if text.upper().startswith("#CHROM"):
            return VcfHeader(version, meta, _parse_samples(name, text))
        if match := _VERSION.match(text):
            version = (int(match[1]), int(match[2]))
        elif text.startswith("##") and not text.startswith("##fileformat"):
            meta.append(parse_meta_line(text))
    raise StreamError("bad_file", f"{name} is not a VCF: no #CHROM line comes before its records")


def _parse_samples(name: str, line: str) -> list[str]:
    columns = line.rstrip("\t ").split("\t")
    expected = (*FIXED_COLUMNS, "FORMAT")[: max(8, len(columns))]
    if tuple(column.upper() for column in columns[:9]) != expected:
        cause = f"the #CHROM line must start with {' '.join(expected)}, separated by tabs"
        raise StreamError("bad_file", f"{name}: {cause}")
    samples = columns[9:]
    # The message can reach any user, so it counts columns and names no sample.
    if "" in samples:
        raise StreamError("bad_file", f"{name}: sample {samples.index('') + 1} has no name")
    if len(set(samples)) < len(samples):
        place = samples.index(Counter(samples).most_common(1)[0][0]) + 1
        raise StreamError("bad_file", f"{name}: the name of sample {place} is used twice")
    return samples


def merge_headers(headers: Sequence[VcfHeader]) -> VcfHeader:
    """Lines and samples come in the order in which the files first have them."""
    lines: dict[object, MetaLine] = {}
    for header in headers:
        for line in header.lines:
            lines.setdefault((line.kind, line.id) if line.id else line.text, line)
    samples = dict.fromkeys(itertools.chain.from_iterable(header.samples for header in headers))
    version = max(header.version for header in headers)
    return VcfHeader(version, list(lines.values()), list(samples))


@dataclass(frozen=True)
class VcfLayout(Layout):
    header: VcfHeader
    # Those that headers or indexes name, with their lengths where declared.
    contigs: Mapping[str, int | None]
    # Whether any record lies on one of these contigs. May read files that have no index.
    has_records_on: Callable[[Sequence[str]], bool]
    samples_by_file: Mapping[bytes, Sequence[str]]
    # The subfields that any file gives to a key such as info.CSQ.
    annotations: Mapping[str, Sequence[str]]

    @functools.cached_property
    def cohort(self) -> Cohort:
        return Cohort(self.header.samples, self.samples_by_file)

    @functools.cached_property
    def contig_names(self) -> frozenset[str]:
        return frozenset(self.contigs)

    @functools.cached_property
    def keys(self) -> dict[str, dict[str, MetaLine]]:
        """Gives the declarations under `info` and under `calls`."""
        return {"info": self.header.declared("INFO"), "calls": self.header.declared("FORMAT")}


def make_layout(
    headers: Sequence[tuple[bytes | None, VcfHeader]],
    indexed_contigs: Iterable[str],
    has_records_on: Callable[[Sequence[str]], bool],
) -> VcfLayout:
    """Takes each file's identity, if it has records, and its header."""
    header = merge_headers([header for _, header in headers])
    contigs: dict[str, int | None] = {}
    for name, line in header.declared("contig").items():
        length = line.attributes.get("length", "")
        contigs[name] = int(length) if re.fullmatch(r"[0-9]{1,18}", length) else None
    contigs |= {name: None for name in indexed_contigs if name not in contigs}
    samples = {identity: each.samples for identity, each in headers if identity}
    annotations: dict[str, list[str]] = {}
    for _, each in headers:
        for key, names in each.annotations.items():
            known = annotations.get(f"info.{key}", [])
            annotations[f"info.{key}"] = list(dict.fromkeys(known + names))
    return VcfLayout(MEMBERS, True, header, contigs, has_records_on, samples, annotations)
