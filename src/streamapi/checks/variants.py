"""Checks the records of a VCF or BCF against its header and the specification."""

import re

from streamapi import _native
from streamapi.checks.base import Fault
from streamapi.checks.vcf_header import RESERVED
from streamapi.config import Level, Limits
from streamapi.sources.variants.vcf_header import VcfHeader

_NEVER_NEGATIVE = {"INFO": {"AC", "AF", "AN", "DP", "END", "MQ0", "NS"}, "FORMAT": set()}


def _rules(header: VcfHeader, kind: str) -> dict[str, tuple[str, str, bool]]:
    """Returns each key's Number and Type, and whether it is never negative."""
    shapes = dict(RESERVED[kind])
    for key, line in header.declared(kind).items():
        shapes[key] = line.attributes.get("Number", "."), line.attributes.get("Type", "String")
    return {
        key: (number, type_name, key in _NEVER_NEGATIVE[kind])
        for key, (number, type_name) in shapes.items()
        if kind == "INFO" or type_name != "Flag"
    }


class VariantChecker:
    def __init__(self, header: VcfHeader, limits: Limits, level: Level) -> None:
        self._samples = header.samples
        self._shapes = header.shapes()
        self._advised: set[str] = set()
        self._native = _native.VariantChecks(
            limits.line_bytes,
            level != "required",
            level == "recursive",
            _rules(header, "INFO"),
            _rules(header, "FORMAT"),
        )

    def check(self, block: _native.Block) -> list[Fault]:
        return [
            Fault(offset, field, cause, None if sample < 0 else self._samples[sample])
            for offset, field, cause, sample in self._native.run(block)
        ]

    def correction(self, fault: Fault) -> tuple[str, str] | None:
        """Returns the entry of `types` that allows a fault which would stop an Arrow stream."""
        group, key = ("calls", fault.field)
        if fault.sample is None:
            group, _, key = fault.field.replace("INFO.", "info.", 1).partition(".")
        if key not in self._shapes.get(group, {}):
            return None
        declared, is_list = self._shapes[group][key]
        has_more = not is_list and re.match(r"has \d+ values", fault.cause)
        if declared.name not in ("integer", "number") or not re.fullmatch(r"[\w.+-]+", key):
            return None
        if fault.cause == "not an integer":
            return f"{group}.{key}", "number"
        return (f"{group}.{key}", "string") if fault.cause == "not a number" or has_more else None

    def advise(self, fault: Fault) -> Fault:
        """Adds the correction to the first fault of each key."""
        name, declared = self.correction(fault) or ("", "")
        if not name or name in self._advised:
            return fault
        self._advised.add(name)
        advice = f'format=arrow stops here, unless types has "{name}" = "{declared}"'
        return fault._replace(cause=f"{fault.cause}; {advice}")
