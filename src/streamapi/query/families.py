"""`any`, `all` and `count` go through lists of samples and trios."""

from collections.abc import Sequence

from streamapi import _native
from streamapi.config import Grant
from streamapi.ped import Person
from streamapi.query.consent import Consent
from streamapi.query.references import FAMILIES
from streamapi.sources.variants.cohort import Cohort


def families_under(grant: Grant) -> tuple[str, ...] | None:
    """Returns the people of the dataset's PED file, which come with the grant as its lists do."""
    families = dict(grant.bindings).get(FAMILIES)
    return families if isinstance(families, tuple) else None


class SampleList:
    """It has only those trios whose three members are all in `columns`."""

    def __init__(self, cohort: Cohort, columns: Sequence[int], families: tuple[str, ...]) -> None:
        people = cohort.derived(_people, families)
        self.places = places = {cohort.names[column]: at for at, column in enumerate(columns)}

        def member(name: str) -> tuple[int, str, str]:
            person = people.get(name)
            return (places[name], person.sex, person.affected) if person else (places[name], "", "")

        trios = [
            (member(child.name), member(child.mother), member(child.father))
            for child in map(people.get, places)
            if child and child.mother in places and child.father in places
        ]
        self.has_trios = bool(trios)
        self.native = _native.SampleList(cohort.roster, columns, trios)


def _people(_: Cohort, families: tuple[str, ...]) -> dict[str, Person]:
    return {person.name: person for person in (Person(*line.split("\t")) for line in families)}


def _permitted(cohort: Cohort, consent: Consent, families: tuple[str, ...]) -> SampleList:
    return SampleList(cohort, consent.columns, families)


def permitted_list(cohort: Cohort, consent: Consent, families: tuple[str, ...]) -> SampleList:
    return cohort.derived(_permitted, consent, families)
