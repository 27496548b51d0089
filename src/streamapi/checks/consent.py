"""Finds withdrawals that withdraw nobody, and grants on variants that defeat themselves."""

import re
from collections.abc import Iterable, Iterator, Sequence

from streamapi.config import DatasetSettings, Grant, suggest_subject
from streamapi.ped import Person
from streamapi.query.consent import Consent, absent_samples, consent_of, taken_for, withdrawn_under
from streamapi.query.expression import fields_in
from streamapi.query.references import granted_condition
from streamapi.query.variant_fields import COUNTS
from streamapi.sources.variants.vcf_header import VcfLayout

_MOST_NAMED = 10
_MOST_SUGGESTED_FROM = 20_000  # Comparing a name with more would hold up a start.
_SPELLING_OUT_GT = "AD ADF ADR PL GL GP PP DS HDS EC PGT SB VAF AF AO RO LAD LPL DR DV"
# Such as AC, EUR_AF, AC_Hom, MLEAC and nhomalt_afr.
_COUNT_KEY = re.compile(r"(^|_)((MLE|M)?A[CF]|AN|NS|GTC|nhomalt|N_HET|N_HOMALT)($|_)")


def unknown_withdrawals(withdrawn: Sequence[str], layout: VcfLayout) -> Iterator[str]:
    known = layout.cohort.columns
    unknown = [name for name in dict.fromkeys(withdrawn) if name not in known]
    for name in unknown[-_MOST_NAMED:]:  # The newest are the likeliest to be misspelt.
        if twins := taken_for(name, layout.cohort):
            yield f"no file has the sample {name[:80]!r}, so it withdraws {_some_of(twins)}"
            continue
        hint = suggest_subject(name, known) if len(known) <= _MOST_SUGGESTED_FROM else ""
        yield f"no file has the sample {name[:80]!r}; if misspelt, they are still shared{hint}"
    if len(unknown) > _MOST_NAMED:
        yield f"no file has {len(unknown) - _MOST_NAMED:,} more of its samples"


def ended_withdrawals(
    before: Sequence[str], now: Sequence[str], layout: VcfLayout
) -> Iterator[str]:
    """A list that was overwritten in place of being added to looks like any other."""
    if ended := sorted((layout.cohort.columns.keys() & before).difference(now)):
        yield f"samples that were withdrawn are shared again: {_some_of(ended)}"


def unknown_samples(grant: Grant, withdrawn: Sequence[str], layout: VcfLayout) -> Iterator[str]:
    gone = frozenset(withdrawn)
    if absent := [name for name in absent_samples(grant, layout.cohort) if name not in gone]:
        yield f"samples: listed names that no file has are left out: {_some_of(absent)}"


def _some_of(names: Sequence[str]) -> str:
    some = ", ".join(repr(name[:80]) for name in names[:_MOST_NAMED])
    return some if len(names) <= _MOST_NAMED else f"{some} and {len(names) - _MOST_NAMED:,} more"


def unknown_relatives(families: Sequence[str], layout: VcfLayout) -> Iterator[str]:
    known = layout.cohort.columns
    people = (Person(*line.split("\t")) for line in families)
    trios = [
        (each.name, each.father, each.mother) for each in people if each.father and each.mother
    ]
    # A PED file often lists more people than were sequenced, so only a near miss is reported.
    absent = [[name for name in trio if name not in known] for trio in trios]
    if lone := [names[0] for names in absent if len(names) == 1]:
        yield f"trios left out for lack of one sample: {len(lone):,}, such as {lone[0][:80]!r}"
    elif all(absent):
        yield "it names no child who is in the files with both parents"


def self_defeating_rules(
    settings: DatasetSettings, grant: Grant, layout: VcfLayout, deepest: int
) -> Iterator[str]:
    """Each message starts with the name of the rule."""
    consent = consent_of(grant, withdrawn_under(settings, grant, layout.cohort), layout.cohort)
    yield from _sending_nothing(grant, consent, layout)
    yield from _showing_genotypes(grant, consent, layout)
    condition = granted_condition(settings, grant, deepest)
    tested = [field.removeprefix("info.") for field in fields_in(condition)] if condition else []
    if consent.is_subset and (keys := _counts_among(tested)):
        yield (
            f"where: it tests the whole cohort's {keys}, so the sites that come tell of hidden"
            " samples, and may be rare among the permitted ones; min_count counts only those"
        )
    if consent.recounts and (keys := _counts_among(k for k in grant.info or () if k not in COUNTS)):
        yield f"info: {keys} will not be recounted, and may tell of hidden samples or rare alleles"
    if consent.withdrawn and grant.all_sites and grant.min_count is None:
        yield "all_sites: it shows the places at which only the withdrawn samples vary"
    if grant.min_count == 1:
        yield "min_count: 1 withholds no allele that a permitted sample carries"


def _counts_among(keys: Iterable[str]) -> str:
    return ", ".join([key for key in dict.fromkeys(keys) if _COUNT_KEY.search(key)][:_MOST_NAMED])


def _sending_nothing(grant: Grant, consent: Consent, layout: VcfLayout) -> Iterator[str]:
    has_samples, has_genotypes = bool(layout.header.samples), "GT" in layout.keys["calls"]
    lacking = "the header declares no GT, and without it no site has a carrier"
    if grant.samples and not consent.permitted:
        is_withdrawn = consent.withdrawn.issuperset(grant.samples)
        yield f"samples: all of them are withdrawn{'' if is_withdrawn else ' or in no file'}"
    elif grant.min_count is not None:
        if has_samples and not has_genotypes:
            yield f"min_count: {lacking} and none is sent"
        if not has_samples and not layout.keys["info"].keys() >= {"AC", "AN"}:
            yield "min_count: with no samples it needs AC and AN, which the header does not declare"
    elif consent.permitted and not has_genotypes:
        if grant.trim_alleles or consent.withdrawn:
            yield f"trim_alleles: {lacking}, so every ALT allele is dropped"
        elif consent.is_subset and not grant.all_sites:
            yield f"samples: {lacking} and none is sent; set all_sites = true to send them all"


def _showing_genotypes(grant: Grant, consent: Consent, layout: VcfLayout) -> Iterator[str]:
    declared, shown = layout.keys["calls"], consent.shown
    if "GT" in declared and not shown.has("calls.GT"):
        keys = [key for key in _SPELLING_OUT_GT.split() if key in declared]
        if telling := ", ".join(key for key in keys if shown.has(f"calls.{key}")):
            rule = "hide" if "calls.GT" in grant.hide else "fields"
            yield f"{rule}: GT is hidden, but it can be worked out from {telling}; hide those too"
