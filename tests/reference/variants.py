"""What variants mean, in plain Python that shares nothing with the product."""

import math
import re

ESCAPES = re.compile("%(3A|3B|3D|25|2C|0D|0A|09)")
INTEGER = re.compile(r"[-+]?[0-9]+")
DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
NON_FINITE = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
DECLARATION = re.compile(r"##(INFO|FORMAT)=<ID=([^,]+),Number=([^,]+),Type=(\w+)")


class Vcf:
    """A well-formed file."""

    def __init__(self, text):
        lines = text.removesuffix("\n").split("\n")
        self.decodes = lines[0] >= "##fileformat=VCFv4.3"
        self.declared = {}
        for match in filter(None, map(DECLARATION.match, lines)):
            self.declared.setdefault(match.group(1, 2), match.group(3, 4))
        self.samples = next(line for line in lines if line.startswith("#CHROM")).split()[9:]
        self.variants = [self._variant(line.split("\t")) for line in lines if line[0] != "#"]

    def _scalar(self, text, type):
        if text == "." or (text == "" and type in ("Integer", "Float")):
            return None
        if type in ("Integer", "Float") and INTEGER.fullmatch(text):
            return int(text)
        if type == "Float" and DECIMAL.fullmatch(text) and math.isfinite(float(text)):
            return float(text)
        if type == "Float" and NON_FINITE.fullmatch(text):
            return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(float(text))]
        return ESCAPES.sub(lambda match: chr(int(match[1], 16)), text) if self.decodes else text

    def _value(self, kind, key, text):
        number, type = self.declared.get((kind, key), ("1", None))
        if type == "Flag" or (text is None and type is None):
            return True
        if text in (None, "."):
            return None
        if number == "1":
            return self._scalar(text, type)
        return [self._scalar(part, type) for part in text.split(",")] if text else []

    def _variant(self, cells):
        def names(text, separator):
            return [] if text == "." else text.split(separator)

        parts = [entry.partition("=") for entry in names(cells[7], ";") if entry]
        info = {key: text if equals else None for key, equals, text in parts}
        variant = {
            "chrom": cells[0],
            "pos": int(cells[1]),
            "end": _end(int(cells[1]), cells[3], names(cells[4], ","), info),
            "id": names(cells[2], ";"),
            "ref": cells[3],
            "alt": names(cells[4], ","),
            "qual": self._scalar(cells[5], "Float"),
            "filter": names(cells[6], ";"),
            "info": {key: self._value("INFO", key, text) for key, text in info.items()},
        }
        if self.samples:
            keys = names(cells[8], ":")
            rows = [dict(zip(keys, cell.split(":"), strict=False)) for cell in cells[9:]]
            variant["calls"] = {
                key: [self._value("FORMAT", key, row.get(key, ".")) for row in rows] for key in keys
            }
        return variant

    def select(self, grant, query, test=lambda variant: True):
        """`test` stands for the query's `where`."""
        permitted = [name for name in self.samples if name in grant.get("samples", self.samples)]
        for raw in self.variants:
            if not all(_overlaps(raw, r) for r in (grant.get("regions"), query.get("region"))):
                continue
            variant = _with_samples(raw, self.samples, permitted)
            if "samples" in grant or "info" in grant:
                keys = {*grant.get("info", ()), "END", "SVTYPE", "SVLEN"}
                variant["info"] = {key: v for key, v in raw["info"].items() if key in keys}
            if "samples" in grant:
                counts = _counts(variant)
                if not (any(counts.get("AC", ())) or grant.get("all_sites")):
                    continue
                rest = {k: v for k, v in variant["info"].items() if k not in ("AC", "AN", "AF")}
                variant["info"] = rest | counts
            variant = _keeping(variant, lambda field: field not in grant.get("hide", ()))
            if test(variant):
                chosen = query.get("samples", permitted) if query.get("calls", True) else []
                yield _projected(_with_samples(variant, permitted, chosen), query.get("fields"))


def _end(pos, ref, alt, info):
    if INTEGER.fullmatch(info.get("END") or "") and int(info["END"]) >= pos:
        return int(info["END"])
    spans = [bool(re.match("<(DEL|DUP|INV|CNV)[:>]", allele)) for allele in alt]
    texts = (info.get("SVLEN") or "").split(",")
    meant = spans if len(spans) == len(texts) else [any(spans)] * len(texts)
    pairs = zip(texts, meant, strict=True)
    lengths = [abs(int(text)) for text, counts in pairs if counts and INTEGER.fullmatch(text)]
    return pos + max([len(ref) - 1, *lengths])


def _overlaps(variant, regions):
    if regions is None:
        return True
    for region in regions:
        contig, _, bounds = region.partition(":")
        first, last = map(int, bounds.split("-")) if bounds else (0, math.inf)
        same = contig.removeprefix("chr") == variant["chrom"].removeprefix("chr")
        if same and variant["pos"] <= last and variant["end"] >= first:
            return True
    return False


def _with_samples(variant, present, wanted):
    rest = {member: value for member, value in variant.items() if member != "calls"}
    if not wanted or "calls" not in variant:
        return rest
    places = [present.index(name) for name in wanted]
    return rest | {"calls": {k: [v[at] for at in places] for k, v in variant["calls"].items()}}


def _counts(variant):
    genotypes = "/".join(filter(None, variant.get("calls", {}).get("GT", ())))
    called = [int(allele) for allele in re.findall("[0-9]+", genotypes)]
    counts = [called.count(index + 1) for index in range(len(variant["alt"]))]
    total = called.count(0) + sum(counts)
    if not counts:
        return {"AN": total}
    shares = [count / total if total else None for count in counts]
    return {"AC": counts, "AN": total, "AF": None if shares == [None] else shares}


def _keeping(variant, keeps):
    return {
        member: {key: v for key, v in value.items() if keeps(f"{member}.{key}")}
        if isinstance(value, dict)
        else value
        for member, value in variant.items()
        if keeps(member)
    }


def _projected(variant, fields):
    if fields is None:
        return variant
    members = {field.partition(".")[0] for field in fields}
    return _keeping(variant, lambda f: f in fields or f in members or f.partition(".")[0] in fields)
