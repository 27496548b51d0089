"""Finds rules of grants and settings that the data's headers show to match nothing."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from streamapi.checks.consent import (
    ended_withdrawals,
    self_defeating_rules,
    unknown_relatives,
    unknown_samples,
    unknown_withdrawals,
)
from streamapi.checks.settings import check_settings
from streamapi.config import Config, Grant, PlacedGrant, suggest
from streamapi.errors import StreamError
from streamapi.query.consent import withdrawn_under
from streamapi.query.expression import tests_in
from streamapi.query.families import families_under
from streamapi.query.references import parse_configured
from streamapi.query.regions import granted_regions, spellings
from streamapi.query.topics import impossible_patterns
from streamapi.query.variants import VariantAccess
from streamapi.sources.base import Layout
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.variants.vcf_header import VcfLayout

_CHROMOSOME = re.compile(r"(chr)?(\d+|[XYM]|MT)")
_MOST_OF_A_RULE = 10


class Finding(NamedTuple):
    text: str
    is_fault: bool  # else it may be meant


def idle_rules(
    config: Config,
    grants: Sequence[PlacedGrant],
    wholes: Mapping[str, Grant],
    catalogs: Mapping[str, Catalog],
    *,
    is_thorough: bool,
) -> Iterator[Finding]:
    """Unless it is thorough it reads no records, so that a server starts at once.

    `wholes` has a grant of all of each dataset, with the dataset's own lists bound.
    """
    for name, catalog in catalogs.items():
        try:
            layout = catalog.layout()
            for cause in check_settings(catalog.settings, layout):
                yield Finding(f"datasets.{name}.{cause}", True)
            yield from _of_dataset(config, grants, name, layout, is_thorough, wholes[name])
        except StreamError as error:
            yield Finding(f"datasets.{name}: its grants were not checked: {error}", False)


def reinstated_samples(
    before: Config,
    wholes_before: Mapping[str, Grant],
    wholes: Mapping[str, Grant],
    catalogs: Mapping[str, Catalog],
) -> Iterator[str]:
    """Yields whose withdrawal a reload has ended."""
    for name, catalog in catalogs.items():
        if name not in before.datasets or not before.datasets[name].withdrawn:
            continue
        with contextlib.suppress(StreamError):  # `idle_rules` tells of data that cannot be read.
            if isinstance(layout := catalog.layout(), VcfLayout):
                old = withdrawn_under(before.datasets[name], wholes_before[name], layout.cohort)
                new = withdrawn_under(catalog.settings, wholes[name], layout.cohort)
                for cause in ended_withdrawals(old, new, layout):
                    yield f"datasets.{name}.withdrawn: {cause}"


def _of_dataset(
    config: Config,
    grants: Sequence[PlacedGrant],
    name: str,
    layout: Layout,
    is_thorough: bool,
    whole: Grant,
) -> Iterator[Finding]:
    settings, deepest = config.datasets[name], config.server.limits.expression_depth
    template = settings.topic
    if isinstance(layout, VcfLayout):
        withdrawn = withdrawn_under(settings, whole, layout.cohort)
        for cause in unknown_withdrawals(withdrawn, layout):
            yield Finding(f"datasets.{name}.withdrawn: {cause}", True)
        if (families := families_under(whole)) is not None:
            for cause in unknown_relatives(families, layout):
                yield Finding(f"datasets.{name}.families: {cause}", False)
    for place, dataset, grant in grants:
        if dataset == name:
            for pattern in impossible_patterns(grant.topics or (), template or ""):
                cause = f"{pattern[:80]!r} matches nothing, as topics are like {template}"
                yield Finding(f"{place}.topics: {cause}", True)
            if not isinstance(layout, VcfLayout):
                continue
            for cause in _absent_contigs(grant, layout, is_thorough)[:_MOST_OF_A_RULE]:
                yield Finding(f"{place}.regions: {cause}", True)
            for cause in (
                *unknown_samples(grant, withdrawn, layout),
                *_doubts(grant, layout, deepest),
                *self_defeating_rules(settings, grant, layout, deepest),
            ):
                yield Finding(f"{place}.{cause}", False)


def _absent_contigs(grant: Grant, layout: VcfLayout, is_thorough: bool) -> list[str]:
    known = layout.contigs

    def exists(contig: str) -> bool:
        names = spellings(contig, known)
        if any(name in known for name in names):
            return True
        if is_thorough:
            return layout.has_records_on(names)
        return not known and bool(_CHROMOSOME.fullmatch(contig))

    named = granted_regions(grant.regions or (), layout.contig_names).contigs
    usage = "; a region is like 22 or 22:100-200"
    cause = (
        "the data names no contig {!r}, so it grants nothing"
        if is_thorough
        else "no header or index names the contig {!r}, so it may grant nothing"
    )
    return [
        cause.format(contig[:80]) + (suggest(contig, known) or usage)
        for contig in named
        if not exists(contig)
    ]


def _doubts(grant: Grant, layout: VcfLayout, deepest: int) -> Iterator[str]:
    tests = tests_in(parse_configured(grant.where, deepest)) if grant.where else ()
    named = {
        "where": [test.field for test in tests],
        "hide": grant.hide,
        "fields": grant.fields or [],
        "info": [f"info.{key}" for key in grant.info or ()],
    }
    access = VariantAccess(
        Grant(samples=None if grant.samples is None else (), min_count=grant.min_count), layout
    )
    everything = VariantAccess(Grant(), layout)
    for rule, fields in named.items():
        # Only `access` has the recounts, and only `everything` the keys that name a sample.
        undeclared = [
            field
            for field in dict.fromkeys(fields)
            if not (everything.declares(field) or access.declares(field))
        ]
        for field in undeclared[:_MOST_OF_A_RULE]:
            yield f"{rule}: the header declares no {field[:80]!r}{everything.suggest(field)}"
