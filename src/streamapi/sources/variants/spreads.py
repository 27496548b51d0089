"""Finds how the parts of an INFO or FORMAT value go with a line's alleles."""

import re
from collections.abc import Mapping

from streamapi._native import Spread, SpreadKind

_BY_NUMBER = {
    "1": SpreadKind.one,
    "A": SpreadKind.per_alt,
    "R": SpreadKind.per_allele,
    "G": SpreadKind.per_genotype,
}
# For headers that leave these out, or give them `Number=.` as older callers do.
_USUAL_KEYS = {
    "INFO": {
        "1": "AN DP END NS SVTYPE CHR2",
        "A": "AC AF MLEAC MLEAF SVLEN SVCLAIM CIGAR",
        "R": "AD ADF ADR",
    },
    "FORMAT": {"1": "DP GQ PS LEN", "A": "EC", "R": "AD ADF ADR", "G": "PL GL GP PP"},
}
_SUBFIELDS = re.compile(r"(?:Format|annotations):\s*'?([^'\"]*\|[^'\"]*)", re.IGNORECASE)


def subfields(description: str) -> list[str]:
    """Returns the names that VEP, SnpEff or bcftools csq gives the parts of an annotation."""
    match = _SUBFIELDS.search(description)
    return [name.replace("[*]", "").strip(" []") for name in match[1].split("|")] if match else []


def spreads(kind: str, declared: Mapping[str, Mapping[str, str]]) -> dict[str, Spread]:
    """Takes the attributes of each INFO or FORMAT key. One that is left out is not understood."""
    found = {
        key: Spread(_BY_NUMBER[number])
        for number, keys in _USUAL_KEYS[kind].items()
        for key in keys.split()
    }
    for key, attributes in declared.items():
        if spread := _spread(kind, key, attributes):
            found[key] = spread
    return found


def _spread(kind: str, key: str, attributes: Mapping[str, str]) -> Spread | None:
    names = subfields(attributes.get("Description", "")) if kind == "INFO" else []
    number = attributes.get("Number", ".")
    if number in ("A", "R", "G"):
        return Spread(_BY_NUMBER[number])
    if "Allele" in names or "ALLELE_NUM" in names:
        places = {name: place for place, name in enumerate(names)}
        name_place = places.get("Allele", len(names))
        return Spread(SpreadKind.by_allele_name, name_place, places.get("ALLELE_NUM"))
    if "dna_change" in names:
        return Spread(SpreadKind.by_change, names.index("dna_change"))
    # GATK packs a value for each allele into one text.
    if names or key.startswith("AS_") or not number.isdigit():
        return None
    return Spread(_BY_NUMBER.get(number, SpreadKind.fixed))
