"""The header of `format=vcf` has what the records need, and nothing that the grant hides."""

from collections.abc import Iterator

from streamapi.query.params import Query
from streamapi.query.variant_fields import COUNTS, EVERYTHING, FieldSet
from streamapi.query.variants import VariantAccess
from streamapi.sources.variants.vcf_header import FIXED_COLUMNS, MetaLine, parse_meta_line

_RECOUNTED = (
    '##INFO=<ID=AC,Number=A,Type=Integer,Description="Allele count in the permitted samples">',
    '##INFO=<ID=AN,Number=1,Type=Integer,Description="Alleles called in the permitted samples">',
    '##INFO=<ID=AF,Number=A,Type=Float,Description="Allele frequency in the permitted samples">',
)
_MEMBER_OF_KIND = {"INFO": "info", "FORMAT": "calls", "FILTER": "filter"}
_REDACTED_FILTER = '##FILTER=<ID=redacted,Description="A filter whose name is withheld">'


def visible_lines(access: VariantAccess, sent: FieldSet) -> list[MetaLine]:
    """Returns the ## lines, but for ##fileformat, that go with these fields."""
    lines = list(_describing(access, sent))
    if access.shown == EVERYTHING and not access.consent.is_subset:
        return lines
    # Commands, pedigrees and other free text may name any sample, or a hidden field's values.
    lines = [line for line in lines if line.id or line.kind == "reference"]
    lines = _without_telling_ids(lines, access)
    lines = [_bare(line) if line.kind == "contig" else line for line in lines]
    prose = "\n".join(line.text for line in lines if line.kind != "contig")
    hidden = access.consent.withdrawn.union(access.layout.header.samples).difference(access.samples)
    named = [name for name in hidden if name in prose]
    return [
        _bare(line) if is_telling else line
        for line in lines
        if not (is_telling := any(name in line.text for name in named)) or line.id
    ]


def header_text(access: VariantAccess, query: Query) -> str:
    major, minor = access.layout.header.version
    samples = access.chosen_samples(query)
    lines = [
        f"##fileformat=VCFv{major}.{minor}",
        *(line.text for line in visible_lines(access, access.sent(query))),
        "\t".join((*FIXED_COLUMNS, *(("FORMAT", *samples) if samples else ()))),
    ]
    return "\n".join(lines) + "\n"


def _describing(access: VariantAccess, sent: FieldSet) -> Iterator[MetaLine]:
    contigs = access.contigs
    lines = list(access.layout.header.lines)
    if access.consent.recounts:
        lines = [line for line in lines if not (line.kind == "INFO" and line.id in COUNTS)]
        lines += map(parse_meta_line, _RECOUNTED)
    for line in lines:
        match line.kind:
            case "contig":
                is_needed = line.id in contigs
            case "INFO":
                is_needed = sent.has(f"info.{line.id}")
            case "FORMAT":
                is_needed = sent.has(f"calls.{line.id}")
            case "FILTER" | "ALT":
                is_needed = access.shown.has(line.kind.lower())
            case _:
                is_needed = True
        if is_needed:
            yield line


def _without_telling_ids(lines: list[MetaLine], access: VariantAccess) -> list[MetaLine]:
    """Records lose the keys that name a hidden sample, and have `redacted` for such filters."""
    kept: list[MetaLine] = []
    redacted = parse_meta_line(_REDACTED_FILTER)
    for line in lines:
        member = _MEMBER_OF_KIND.get(line.kind)
        if not (member and line.id and access.removes(member, line.id)):
            kept.append(line)
        elif line.kind == "FILTER" and redacted not in kept:
            kept.append(redacted)
    return kept


def _bare(line: MetaLine) -> MetaLine:
    """Returns a declaration without its free text."""
    kept = {n: v for n, v in line.attributes.items() if n in ("ID", "Number", "Type", "length")}
    parts = [f"{name}={value}" for name, value in kept.items()]
    if line.kind != "contig":
        parts.append('Description=""')
    return MetaLine(f"##{line.kind}=<{','.join(parts)}>", line.kind, kept)
