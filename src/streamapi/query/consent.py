"""A grant on variants covers some people's data, and the others' is taken out of each line."""

import functools
import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

from streamapi import _native
from streamapi.config import DatasetSettings, Grant, suggest
from streamapi.config.base import names_within, phrases_in, words_in
from streamapi.config.lists import Values
from streamapi.errors import StreamError
from streamapi.list_files import is_sample_header
from streamapi.query.references import LISTED_SAMPLES, WITHDRAWN, whole_reference
from streamapi.query.variant_fields import shown_by
from streamapi.sources.base import Layout
from streamapi.sources.variants.cohort import Cohort
from streamapi.sources.variants.vcf_header import VcfLayout

_WHOLE_NUMBER = re.compile(r"0*([1-9][0-9]*|0)(\.0+)?")


def withdrawn_under(settings: DatasetSettings, grant: Grant, cohort: Cohort) -> tuple[str, ...]:
    """A list's names come with the grant, so that a change to it ends the grant's streams."""
    name = whole_reference(settings.withdrawn)
    if not (name and name[0] == "@"):
        return cohort.derived(_each_named, settings.withdrawn) if settings.withdrawn else ()
    if (names := dict(grant.bindings).get(WITHDRAWN)) is None:
        raise ValueError(f"withdrawn: {name} stands for nothing here")
    assert isinstance(names, tuple)  # Only a list for `in` is packed.
    # A first line such as `patient` is a header only if nobody has that name.
    has_header = names and is_sample_header(names[0]) and names[0] not in cohort.columns
    return cohort.derived(_each_named, _after_header(names) if has_header else names)


def _each_named(cohort: Cohort, texts: tuple[str, ...]) -> Values:
    """A text such as "A, B" stands for two people, unless somebody has that name."""
    is_known = cohort.columns.__contains__
    names = [name for text in texts for name in names_within(text, is_known)]
    return Values([*names, *(twin for name in names for twin in taken_for(name, cohort))])


def taken_for(name: str, cohort: Cohort) -> Sequence[str]:
    """Returns whom a name that nobody has may mean: its words, and 0012 for a spreadsheet's 12."""
    if name in cohort.columns:
        return ()
    samples = []
    for piece in dict.fromkeys([*phrases_in(name), *words_in(name)]):
        if piece in cohort.columns:
            samples.append(piece)
        elif number := _WHOLE_NUMBER.fullmatch(piece):
            samples += cohort.derived(_by_number).get(number[1], ())
    return samples


def _by_number(cohort: Cohort) -> dict[str, list[str]]:
    samples: dict[str, list[str]] = {}
    for name in cohort.names:
        if number := _WHOLE_NUMBER.fullmatch(name):
            samples.setdefault(number[1], []).append(name)
    return samples


@functools.lru_cache(maxsize=64)
def _after_header(names: tuple[str, ...]) -> Values:
    return Values(names[1:])


def absent_samples(grant: Grant, cohort: Cohort) -> list[str]:
    """A consent list may have people who were never sequenced, or whom a release has dropped."""
    listed = dict(grant.bindings).get(LISTED_SAMPLES, ())
    return [name for name in dict.fromkeys(listed) if name not in cohort.columns]


def fingerprint(samples: Iterable[str]) -> dict[str, Any]:
    """The digest is that of a file with the names in byte order, one a line."""
    lines = sorted(name.encode(errors="replace") for name in samples)
    digest = hashlib.sha256(b"\n".join([*lines, b""])).hexdigest()
    return {"count": len(lines), "sha256": digest}


def columns_of(cohort: Cohort, samples: Iterable[str]) -> list[int]:
    try:
        return [cohort.columns[name] for name in dict.fromkeys(samples)]
    except KeyError as error:
        [name] = error.args
    # A name that is merely near would be another person's.
    hint = suggest(name, (each for each in cohort.names if each.lower() == name.lower()))
    raise StreamError("bad_query", f"there is no sample {name[:80]!r}{hint}")


class Consent:
    def __init__(self, cohort: Cohort, grant: Grant, withdrawn: tuple[str, ...]) -> None:
        self.withdrawn = frozenset(withdrawn)
        self.is_subset = grant.samples is not None or bool(withdrawn)
        self.recounts = self.is_subset or grant.min_count is not None
        self.shown = shown_by(grant, is_subset=self.is_subset)
        granted = cohort.names if grant.samples is None else grant.samples
        left_out = self.withdrawn.union(absent_samples(grant, cohort))
        self.columns = sorted(columns_of(cohort, (s for s in granted if s not in left_out)))
        self.permitted = [cohort.names[column] for column in self.columns]
        shows_calls = self.shown.has("calls")
        self.named: Sequence[str] = self.permitted if shows_calls else []
        self._cohort = cohort
        self._needless = cohort.files_without(self.permitted) if self.is_subset else frozenset()
        least_count = grant.min_count or int(grant.trim_alleles or bool(withdrawn))
        hides_names = self.is_subset or not shows_calls
        self.native: _native.Consent | None = None
        if least_count or hides_names:
            self.native = _native.Consent(
                least_count=least_count,
                withholds_rare=grant.min_count is not None,
                hides_names=hides_names,
                named=self.columns if shows_calls else (),
                withdrawn=withdrawn,
                shown_info=self.shown.keys["info"],
            )

    def hides_name_in(self, text: str) -> bool:
        return self.native is not None and self.native.hides_name_in(text, self._cohort.roster)

    def needless_files(self, layout: Layout) -> frozenset[bytes]:
        """The layout may have files that came after this was made."""
        if isinstance(layout, VcfLayout) and layout.cohort is not self._cohort:
            return self._needless | layout.cohort.files_without(self.permitted)
        return self._needless

    @functools.cached_property
    def fingerprint(self) -> dict[str, Any]:
        return fingerprint(self.permitted)


def consent_of(grant: Grant, withdrawn: tuple[str, ...], cohort: Cohort) -> Consent:
    """Making one takes time in proportion to the cohort, which a small request should not."""
    return cohort.derived(Consent, grant, withdrawn)
