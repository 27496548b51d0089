"""Proposes `types` from a sample, and tries them on the rest, since Arrow stops at a misfit."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from streamapi import _native
from streamapi.checks.variants import VariantChecker
from streamapi.cli import inference
from streamapi.cli.dialects import delimiter_of
from streamapi.cli.scan import Scan, settings_of
from streamapi.sources.tabular.headless import MISSING
from streamapi.sources.tabular.line_fields import parse_json
from streamapi.sources.variants.vcf_file import VcfFile

Table = dict[str, Any]
Misfits = Mapping[str, Iterable[str]]

_GROUPINGS = (None, ".", ",", "'", " ", "\u00a0", "\u202f", "\u2019")
# These mean other things in a column of text, where `nulls` would hold too.
_SIGNS = frozenset("-.?") | {"none"}
_DATABASE_NULL = "\\N"


class TextTypes:
    """It proposes the types of a feed or table. Only a table has `nulls` and marks."""

    def __init__(self, table: Table, records: list[dict[str, Any]], untyped: set[str | None]):
        self._untyped = untyped
        self._settings = settings_of(table)
        self._is_table = "nulls" in self._settings.kind.traits.own_settings
        self._delimiter = delimiter_of(table) if self._is_table else None
        self._texts: dict[str, set[str]] = defaultdict(set)
        for record in records:
            for field, text in record.items():
                self._texts[field].update([text] if text else ())
        self.proposal = self._propose()

    def learn(self, misfits: Misfits) -> None:
        decimal = self.proposal.get("decimal", self._settings.decimal) or "."
        for field, texts in misfits.items():
            # A number comes from the core without its marks.
            self._texts[field] |= {re.sub(r"(?<=\d)\.(?=\d+$)", decimal, text) for text in texts}
        before, self.proposal = self.proposal, self._propose()
        if self.proposal == before:
            self._untyped |= misfits.keys()
            self.proposal = self._propose()

    def _propose(self) -> Table:
        absent = {field: set(filter(_is_missing, texts)) for field, texts in self._texts.items()}
        columns = {
            field: list(values)
            for field, texts in self._texts.items()
            if (values := texts - absent[field]) and field not in self._untyped
        }
        marks = self._choose_marks(columns) if self._is_table else {}
        plain = _unmarker(**marks)
        types = {f: inference.infer_type(f, list(map(plain, columns[f]))) for f in columns}
        types = {field: name for field, name in types.items() if name != "string"}
        in_text = {text for field in absent.keys() - types.keys() for text in absent[field]}
        kept = {text for text in in_text if text.strip().lower() in _SIGNS}
        types = {
            field: name
            for field, name in types.items()
            if not (absent[field] & kept if self._is_table else absent[field])
        }
        nulls = {text for field in types for text in absent[field]}
        nulls |= in_text & {_DATABASE_NULL} if self._is_table else set()
        given = self._settings.nulls or []
        listed = {"nulls": [*given, *sorted(nulls - set(given))]} if nulls else {}
        return marks | listed | {"types": types}

    def _choose_marks(self, columns: inference.Columns) -> Table:
        """Returns the decimal and thousands marks with which the most columns are numbers."""
        given = self._settings
        # 37,000 fits both. Files with decimal commas are mostly parted by semicolons.
        decimals = ",." if self._delimiter == ";" else ".,"
        choices: list[Table] = [{}] if not (given.decimal or given.thousands) else []
        for decimal in given.decimal or decimals:
            for thousands in [given.thousands] if given.thousands else _GROUPINGS:
                pair = {"decimal": decimal if decimal != "." else None, "thousands": thousands}
                if thousands != decimal:
                    choices.append({name: mark for name, mark in pair.items() if mark})
        marked = [
            values
            for values in columns.values()
            if all(re.fullmatch(r"[-+\d\s.,'\u2019eE]+", value) for value in values)
            and not all(map(str.isdigit, values))
        ]

        def numeric_columns(marks: Table) -> int:
            plain = _unmarker(**marks)
            return sum(all(inference.is_number(plain(v)) for v in values) for values in marked)

        return max(choices, key=numeric_columns)


def _is_missing(text: str) -> bool:
    return text.strip().lower() in MISSING


def _unmarker(decimal: str = ".", thousands: str = "") -> Callable[[str], str]:
    """Returns a function that takes the marks out of a number, and spoils misplaced ones."""
    if (decimal, thousands) == (".", ""):
        return str
    mark = re.escape(thousands)
    groups = rf"[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}|" if thousands else ""
    number = re.compile(rf"-?(?:{groups}\d+)(?:{re.escape(decimal)}\d+)?(?:[eE][-+]?\d+)?")

    def plain(text: str) -> str:
        if not number.fullmatch(text):
            return f"{text} x" if inference.is_number(text) else text
        return text.replace(thousands, "").replace(decimal, ".")

    return plain


class OwnTypes:
    """It proposes the types for a kind whose values bring their own."""

    def __init__(self, records: list[dict[str, Any]]) -> None:
        self.proposal: Table = {"types": inference.own_types(records)}

    def learn(self, misfits: Misfits) -> None:
        types = dict(self.proposal["types"])
        for field, texts in misfits.items():
            are_numbers = all(type(parse_json(text)) in (int, float) for text in texts)
            if types.pop(field) == "integer" and are_numbers:
                types[field] = "number"
        self.proposal = {"types": types}


def try_on_all(table: Table, typing: TextTypes | OwnTypes) -> bool:
    """Returns whether there was time for every record."""
    if not typing.proposal["types"]:
        return True
    scan = Scan(lambda: table | typing.proposal)
    for file, _, block in scan:
        types = {f: _native.Type.__members__[name] for f, name in file.settings.types.items()}
        if not types:
            break
        checks = _native.CellChecks(file.limits.line_bytes, [], types, None, [])
        checks.opens_misfits = True
        misfits = defaultdict(set)
        for _, field, text in checks.run(block)[1]:
            misfits[field].add(text.decode(errors="replace"))
        if misfits:
            typing.learn(misfits)
    return scan.is_whole


def infer_variant_settings(table: Table) -> Table:
    """Returns the settings that make up for a header which does not fit its records."""
    found: Table = {}
    for _ in range(2):  # Integers that become numbers are tried again.
        before = found
        for file, _, block in Scan(lambda: found | table):  # noqa: B023
            assert isinstance(file, VcfFile)
            checker = VariantChecker(file.header, file.limits, "recursive")
            for fault in checker.check(block):
                if fault.cause.endswith("set ragged"):
                    found = found | {"ragged": True}
                elif correction := checker.correction(fault):
                    name, declared = correction
                    if found.get("types", {}).get(name) != "string":
                        found = found | {"types": found.get("types", {}) | {name: declared}}
        if found == before:
            break
    return found
