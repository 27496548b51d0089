"""A grant shows some variants, samples and fields, and a query gets some of those."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from streamapi import _native
from streamapi.config import Grant, suggest
from streamapi.config.base import names_within
from streamapi.errors import StreamError
from streamapi.query.consent import columns_of, consent_of, fingerprint
from streamapi.query.expression import ItemName, ListName, Node, Test, check_numeric_bound
from streamapi.query.families import SampleList, permitted_list
from streamapi.query.params import Query
from streamapi.query.regions import (
    Region,
    RegionSet,
    granted_regions,
    parse_region,
    spellings,
    worth_reading,
)
from streamapi.query.variant_fields import COUNTS, GROUPS, FieldSet
from streamapi.query.variant_lists import (
    CALL_TRAITS,
    SAMPLE_LISTS,
    call_name,
    check_choice,
    with_sample_lists,
)
from streamapi.sources.base import Hints
from streamapi.sources.variants.vcf_header import MEMBERS, MetaLine, VcfLayout

# native/parsers/vcf/redactor.cpp keeps these, even if a hidden sample is called so.
_NEVER_NAMES = {"filter.PASS", "info.END", "info.SVLEN", "info.CHR2", "calls.GT"}


def _source_of(field: str) -> str:
    """Returns the field of the record from which a list, or a name inside one, is read."""
    if isinstance(field, ListName):
        return "calls" if field.written == "trios" else field.written
    if call := call_name(field):
        return call.source
    return field.owner if isinstance(field, ItemName) else field


def _is_of_trios(field: str) -> bool:
    return isinstance(field, ListName) and field.written == "trios"


def _shows_trios(grant: Grant) -> bool:
    return "trios" not in grant.hide and (grant.fields is None or "trios" in grant.fields)


class VariantAccess:
    def __init__(
        self,
        grant: Grant,
        layout: VcfLayout,
        withdrawn: tuple[str, ...] = (),
        families: tuple[str, ...] | None = None,
    ) -> None:
        self._families = families
        self.layout = layout
        self.grant = grant
        self.consent = consent_of(grant, withdrawn, layout.cohort)
        self.shown = self.consent.shown
        self._permitted = self.consent.columns
        self._listed = self._all_listed = permitted_list(
            layout.cohort, self.consent, families or ()
        )
        self._regions: RegionSet | None = None
        self._asked: RegionSet | None = None
        if grant.regions is not None:
            self._regions = granted_regions(grant.regions, layout.contig_names)
        for field in (*grant.hide, *(grant.fields or ())):
            if field != "trios":
                self._check_name(field)
        self._check_hidden_keys()

    @property
    def samples(self) -> list[str]:
        """Returns those whose names and calls the grant shows, in the files' order."""
        return list(self.consent.named)

    @property
    def contigs(self) -> dict[str, int | None]:
        """Returns those of the headers and indexes that the grant touches, with their lengths."""
        if not self.shown.has("chrom"):
            return {}
        return {name: size for name, size in self.layout.contigs.items() if self.touches(name)}

    @functools.cached_property
    def keys(self) -> dict[str, dict[str, MetaLine]]:
        """Gives the declared keys, as if the files never had those that the core removes."""
        return {
            group: {key: line for key, line in lines.items() if not self.removes(group, key)}
            for group, lines in self.layout.keys.items()
        }

    def removes(self, member: str, name: str) -> bool:
        """Says whether records lose a key or a filter, because it names a hidden sample."""
        field = f"{member}.{name}"
        is_kept = field in _NEVER_NAMES or self._is_recounted(field)
        return not is_kept and self.consent.hides_name_in(name)

    def chosen_samples(self, query: Query) -> list[str]:
        """Returns them in the order of the lists under `calls`."""
        if not self.sent(query).has("calls"):
            return []
        return self.samples if query.samples is None else list(dict.fromkeys(query.samples))

    def sent(self, query: Query) -> FieldSet:
        sent = self.shown if query.fields is None else self.shown.only(query.fields)
        return sent if query.calls and self._permitted else sent.without(["calls"])

    def check_visible(self, field: str) -> None:
        if _is_of_trios(field) and not _shows_trios(self.grant):
            raise StreamError("forbidden", "your grant does not show the field 'trios'")
        self._check_shown(_source_of(field))
        self.check_exists(field)

    def shows_all_of(self, field: str) -> bool:
        return self.shown.has(field)

    def check_exists(self, field: str) -> None:
        self._check_name(_source_of(field))
        if isinstance(field, ListName):
            self._check_list(field.written)
        elif isinstance(field, ItemName):
            self._check_item(field)
        elif field in GROUPS:
            raise StreamError("bad_query", f"name a key under {field}, as in {field}.DP")

    def _check_list(self, name: str) -> None:
        if name == "trios" and self._families is None:
            raise StreamError("bad_query", "where: trios needs a dataset with a families setting")
        if name not in SAMPLE_LISTS and name not in self.layout.annotations:
            raise self._no_list(name)

    def _no_list(self, name: str) -> StreamError:
        lists = ", ".join([*SAMPLE_LISTS, *self._shown_annotations()])
        detail = f"where: {name[:80]!r} is not a list of objects; here those are {lists}"
        return StreamError("bad_query", detail)

    def _shown_annotations(self) -> dict[str, Any]:
        names = set(self._field_names())
        return {key: parts for key, parts in self.layout.annotations.items() if key in names}

    def _check_item(self, field: ItemName) -> None:
        self._check_list(field.owner)
        parts = self.layout.annotations.get(field.owner)
        if parts and field.own_name not in parts:
            detail = f"where: {field.owner} has no subfield {field.own_name[:80]!r}"
            raise StreamError("bad_query", detail + suggest(field.own_name, parts))

    def declares(self, field: str) -> bool:
        group, _, key = _source_of(field).partition(".")
        return not key or key in self.keys.get(group, ()) or self._is_recounted(field)

    def suggest(self, field: str) -> str:
        if call := call_name(field):
            keys = [key for key in self.keys["calls"] if self.shown.has(f"calls.{key}")]
            return suggest(call.name, [*CALL_TRAITS, *keys])
        return suggest(field, self._field_names())

    def interpret(self, test: Test) -> Test:
        if test.operator == "list" and isinstance(test.field, ItemName):
            raise self._no_list(test.field)
        if (call := call_name(test.field)) and call.is_trait:
            check_choice(call.name, test)
            return test
        if test.field == "chrom" and test.operator in ("=", "!="):
            names = (
                name for text in test.literals for name in spellings(text, self.layout.contigs)
            )
            return test._replace(literals=tuple(names))
        group, _, key = (call.source if call else test.field).partition(".")
        line = self.keys.get(group, {}).get(key)
        is_declared_so = line and line.attributes.get("Type", "").lower() in ("integer", "float")
        if is_declared_so or test.field in ("pos", "end", "qual") or self._is_recounted(test.field):
            check_numeric_bound(test)
        return test

    def arrange(self, node: Node, *, is_asked: bool) -> Node:
        """A query's `samples` must not change what a grant's or a token's rule lets through."""
        return with_sample_lists(node, "asked" if is_asked else "permitted")

    def dead_ends(self, test: Test) -> list[str]:
        if test.operator == "list" and _is_of_trios(test.field) and not self._listed.has_trios:
            return ["where: no trio has all three of its members among your samples"]
        if (call := call_name(test.field)) and call.name == "sample" and test.operator == "=":
            strangers = (name for name in test.literals if name not in self._listed.places)
            return [f"where: {name[:80]!r} is not among your samples" for name in strangers]
        if test.field != "chrom" or test.operator not in ("=", "!=") or not self.layout.contigs:
            return []
        if not (test.literals and (contigs := self.contigs).keys().isdisjoint(test.literals)):
            return []
        name = test.literals[0]
        return [f"where: your dataset lists no contig {name[:80]!r}{suggest(name, contigs)}"]

    def misses_regions(self) -> bool:
        return bool(self._regions and self._asked and self._asked.lies_apart_from(self._regions))

    def _is_recounted(self, field: str) -> bool:
        group, _, key = field.partition(".")
        return self.consent.recounts and group == "info" and key in COUNTS

    def restrict(self, plan: _native.Plan, query: Query, hints: Hints) -> Hints:
        for field in query.fields or ():
            self._check_shown(field)
        chosen = self._permitted if query.samples is None else self._choose(query.samples)
        demands = [] if self._regions is None else [self._regions]
        if query.region:
            self._asked = self._resolve(query.region)
            demands.append(self._asked)
        sent, consent = self.sent(query), self.consent
        plan.kind_rules = rules = _native.VariantRules(
            shown=self.shown.members,
            permitted=self._permitted,
            recounts=consent.recounts,
            carriers_only=consent.is_subset and not self.grant.all_sites,
            sent=sent.members,
            info_keys=sent.keys["info"],
            call_keys=sent.keys["calls"],
            chosen=chosen if sent.has("calls") else (),
            regions=[demand.native for demand in demands],
        )
        rules.set_cohort(self.layout.cohort.roster, consent.native)
        if query.samples is not None:
            self._listed = SampleList(self.layout.cohort, chosen, self._families or ())
        rules.set_lists(self._listed.native, self._all_listed.native)
        rules.is_subset = consent.is_subset
        rules.hides_lengths = not self.shown.has("calls.LEN")
        regions = worth_reading(demands) if demands else None
        needless_files = consent.needless_files if consent.is_subset else None
        return dataclasses.replace(hints, regions=regions, needless_files=needless_files)

    def audit_fields(self, query: Query) -> dict[str, Any]:
        """Says whose calls a stream sends and, where there are others, whose data it draws on."""
        consent, chosen = self.consent, self.chosen_samples(query)
        if len(chosen) == len(consent.permitted):
            return {"samples": consent.fingerprint}
        return {"samples": fingerprint(chosen), "permitted_samples": consent.fingerprint}

    def start_facts(self, query: Query) -> dict[str, Any]:
        return {"samples": self.chosen_samples(query)}

    def describe(self) -> dict[str, Any]:
        names, annotations = self._field_names(), self._shown_annotations()
        facts = {"fields": names, "contigs": [*self.contigs], "samples": self.samples}
        return facts | {"annotations": annotations} if annotations else facts

    def _field_names(self) -> list[str]:
        keys = self.keys
        counts = sorted(COUNTS) if self.consent.recounts else ()
        names = [
            *(member for member in MEMBERS if member not in GROUPS),
            *(f"info.{key}" for key in dict.fromkeys((*counts, *keys["info"]))),
            *(f"calls.{key}" for key in (keys["calls"] if self._permitted else ())),
        ]
        return list(filter(self.shown.has, names))

    def _check_name(self, field: str) -> None:
        member, dot, key = field.partition(".")
        # A key with a space or an invisible character could be a hidden one in disguise.
        is_key = key and key.isprintable() and key == key.strip() and member in GROUPS
        if member not in MEMBERS or (dot and not is_key):
            names = self._field_names()
            in_groups = [name for name in names if name.partition(".")[2] == field]
            hint = suggest(field, names) or suggest(f"info.{field}", names)
            hint = f"; did you mean {in_groups[0]!r}?" if in_groups else hint
            raise StreamError("bad_query", f"a variant has no field {field[:80]!r}{hint}")

    def _check_shown(self, field: str) -> None:
        self._check_name(field)
        if not self.shown.has(field):
            raise StreamError("forbidden", f"your grant does not show the field {field[:80]!r}")

    def _check_hidden_keys(self) -> None:
        """Any key may be hidden, declared or not; but `info.af` would leave AF in view."""
        for field in self.grant.hide:
            group, _, key = field.partition(".")
            declared = self.layout.keys[group] if key else {}
            # Any single word may be a key that no header declares.
            if key not in declared and names_within(key, key.__ne__) != [key]:
                raise ValueError(f"hide: {field!r} is read as one name, so give several as a list")
            if key not in declared and (whole := self._whole_of(field)):
                raise ValueError(f"hide: {field!r} cannot be hidden alone; hide {whole!r}")
            for other in () if key in declared else declared:
                if other.lower() == key.lower() and f"{group}.{other}" not in self.grant.hide:
                    raise ValueError(f"hide: no {field!r} is declared; did you mean {other!r}?")

    def _whole_of(self, field: str) -> str | None:
        """Returns the shown field that holds a subfield, or that gives a trait of calls away."""
        traits = {"calls.zygosity": "calls.GT", "calls.sample": "calls"}
        owners = (name for name in self.layout.annotations if field.startswith(f"{name}."))
        whole = traits.get(field) or next(owners, None)
        return whole if whole and self.shown.has(whole) else None

    def _choose(self, samples: Sequence[str]) -> list[int]:
        if self.consent.is_subset or not self.shown.has("calls"):
            visible = set(self.samples)
            for name in samples:
                if name not in visible:
                    detail = f"your grant does not show the sample {name[:80]!r}"
                    raise StreamError("forbidden", detail)
        return columns_of(self.layout.cohort, samples)

    def touches(self, contig: str) -> bool:
        return self._regions is None or contig in self._regions.outlines

    def _resolve(self, texts: Sequence[str]) -> RegionSet:
        if not all(map(self.shown.has, ("chrom", "pos", "end"))):
            detail = "region uses chrom, pos and end, and your grant does not show them all"
            raise StreamError("forbidden", detail)
        return RegionSet(map(self._find, dict.fromkeys(texts)), self.layout.contigs)

    def _find(self, text: str) -> Region:
        known = self.layout.contigs
        region = parse_region(text, known)
        # The whole text may be the name, with colons, of a contig that only the data has.
        for reading in dict.fromkeys((region, Region(text))):
            names = spellings(reading.contig, known)
            # Outside the grant, a contig is empty whether or not it exists.
            if not any(map(self.touches, names)) and reading is region:
                return region
            if any(name in known for name in names) or self.layout.has_records_on(names):
                return reading
        hint = suggest(region.contig, self.contigs)
        if ":" in region.contig:
            hint = "; a region is like 22 or 22:100-200"
        raise StreamError("bad_query", f"region: there is no contig {region.contig[:80]!r}{hint}")
