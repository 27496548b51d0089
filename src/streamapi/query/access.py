"""A grant shows some of a dataset's fields, and a query may use only those."""

from typing import Any, Protocol

from streamapi import _native
from streamapi.config import DatasetSettings, Grant, suggest, suggest_field
from streamapi.config.base import names_within
from streamapi.errors import StreamError
from streamapi.query import dead_ends
from streamapi.query.consent import withdrawn_under
from streamapi.query.expression import Node, Test, check_numeric_bound
from streamapi.query.families import families_under
from streamapi.query.params import Query
from streamapi.query.variants import VariantAccess
from streamapi.sources.base import Hints, Layout
from streamapi.sources.timestamps import normalise_timestamp
from streamapi.sources.variants.vcf_header import VcfLayout


class Access(Protocol):
    """This is the part of a plan that depends on the kind of data."""

    def check_visible(self, field: str) -> None:
        """Raises `forbidden` for a hidden field, even an absent one, or as `check_exists` does."""

    def shows_all_of(self, field: str) -> bool:
        """Says whether it is shown, with every member that it may have."""

    def check_exists(self, field: str) -> None:
        """Raises `bad_query` for a field that the data cannot have."""

    def declares(self, field: str) -> bool:
        """Says whether a header or a setting names a field, so that no record need show it."""

    def suggest(self, field: str) -> str:
        """Returns the end of a message about an unknown field, from those that the grant shows."""

    def interpret(self, test: Test) -> Test:
        """Returns what a test means for this data, or raises `bad_query` if that is nonsense."""

    def arrange(self, node: Node, *, is_asked: bool) -> Node:
        """Readies an interpreted condition's lists. `is_asked` is for the query's own `where`."""

    def dead_ends(self, test: Test) -> list[str]:
        """Returns messages for an interpreted test whose values are unlikely to be in the data."""

    def misses_regions(self) -> bool:
        """Says whether all the regions that `restrict` was asked for lie outside the grant's."""

    def restrict(self, plan: _native.Plan, query: Query, hints: Hints) -> Hints:
        """Adds masking, projection and this kind's own rules; returns the hints with its own."""

    def start_facts(self, query: Query) -> dict[str, Any]:
        """Returns what the start record says besides the dataset and the cursor."""

    def describe(self) -> dict[str, Any]:
        """Returns what /v1/datasets/{name} says of the fields."""


def forbidden(field: str) -> StreamError:
    return StreamError("forbidden", f"your grant does not show the field {field[:80]!r}")


def _with_stored_times(test: Test, *, is_zoned: bool) -> Test:
    """A stored timestamp is compared as text, so each literal is spelt as that text would be."""
    try:
        texts = [normalise_timestamp(text, is_zoned=is_zoned) for text in test.literals]
    except (ValueError, OverflowError):
        detail = f"where: {test.field[:80]!r} holds timestamps; write one as 2024-03-05T14:30:00Z"
        raise StreamError("bad_query", detail) from None
    return test._replace(literals=tuple(texts), is_quoted=True)


class CellAccess:
    """This serves every kind but variants."""

    def __init__(self, settings: DatasetSettings, grant: Grant, layout: Layout) -> None:
        self._layout = layout
        self._settings = settings
        self._types = {**layout.types, **settings.types}
        declared = () if layout.is_exhaustive else (*settings.types, settings.time, settings.key)
        self._known = dict.fromkeys(filter(None, (*layout.fields, *declared, *settings.extract)))
        self._hidden = set(grant.hide) | ({"views"} if settings.sources else set())
        # Where only records could tell whether "a,b" is one name or two, it hides all three.
        for field in grant.hide:
            if not (field in self._types or self.declares(field)):
                self._hidden.update(names_within(field))
        self._allowed = None if grant.fields is None else set(grant.fields)
        self._make_mask()
        # An origin may itself be hidden as an extract.
        for _ in settings.extract:
            origins = settings.extracts.items()
            self._hidden |= {name for name, (origin, _) in origins if not self.shows_all_of(origin)}
            self._make_mask()
        # A misspelt name under `hide` would show the column.
        for field in (*grant.hide, *(grant.fields or ())):
            self.check_exists(field)

    def _make_mask(self) -> None:
        self._names = names = _native.Plan()
        names.hidden, names.allowed = self._hidden, self._allowed
        self._mask = _native.Mask(names, projects=False)

    def _root(self, field: str) -> str | None:
        """Returns, for a field that may be nested, the start of its name that no dot divides."""
        if self._settings.kind.is_typed:
            return ""
        if self._types.get(field) == "json" and not self._settings.json_root(field):
            return field
        return self._settings.json_root(field)

    def _sight(self, field: str) -> _native.Sight:
        if (root := self._root(field)) is not None:
            return self._mask.sight(field, len(root.encode()))
        return _native.Sight.nothing if self._names.hides(field) else _native.Sight.whole

    def shows(self, field: str) -> bool:
        return self._sight(field) != _native.Sight.nothing

    def shows_all_of(self, field: str) -> bool:
        return self._sight(field) == _native.Sight.whole

    def declares(self, field: str) -> bool:
        return field in self._known or field in self._layout.types

    def suggest(self, field: str) -> str:
        shown = list(filter(self.shows, {**self._known, **self._layout.types}))
        if self._layout.is_exhaustive:
            return suggest_field(field, shown)
        return suggest(field, (name for name in shown if not field.startswith(f"{name}.")))

    def interpret(self, test: Test) -> Test:
        if test.operator == "list" and self._root(test.field) is None:
            detail = f"where: {test.field[:80]!r} is not a list of objects, as its type is not json"
            raise StreamError("bad_query", detail)
        if self._types.get(test.field) in ("integer", "number"):
            check_numeric_bound(test)
        if self._types.get(test.field) in ("timestamp", "instant") and test.operator != "~":
            return _with_stored_times(test, is_zoned=self._types[test.field] == "instant")
        return test

    def arrange(self, node: Node, *, is_asked: bool) -> Node:
        return node

    def dead_ends(self, test: Test) -> list[str]:
        return list(dead_ends.in_test(test))

    def misses_regions(self) -> bool:
        return False

    def check_visible(self, field: str) -> None:
        if not self.shows(field):
            raise forbidden(field)
        self.check_exists(field)

    def check_exists(self, field: str) -> None:
        is_known = self.declares(field) or self._root(field) in self._known
        if self._layout.is_exhaustive and not (is_known or self._is_in_open_column(field)):
            hint = self.suggest(field)
            raise StreamError("bad_query", f"there is no column {field[:80]!r}{hint}")

    def _is_in_open_column(self, field: str) -> bool:
        """Says whether it lies in a stored value whose members only the rows can tell."""
        flat = {name for name, stored in self._layout.columns.items() if not stored.num_fields}
        return any(
            kind == "map" or (name in flat and self._types[name] == "json")
            for name, kind in self._layout.types.items()
            if field.startswith(f"{name}.")
        )

    def restrict(self, plan: _native.Plan, query: Query, hints: Hints) -> Hints:
        if query.region or query.samples is not None or not query.calls:
            raise StreamError("bad_query", "region, samples and calls are only for variants")
        plan.hidden = self._hidden
        plan.allowed = self._allowed
        if query.fields is not None:
            for field in query.fields:
                self.check_visible(field)
            plan.set_projection(query.fields)
        return hints

    def start_facts(self, query: Query) -> dict[str, Any]:
        return {}

    def describe(self) -> dict[str, Any]:
        return {"fields": [field for field in self._known if self.shows(field)]}


def make_access(settings: DatasetSettings, grant: Grant, layout: Layout) -> Access:
    if isinstance(layout, VcfLayout):
        withdrawn = withdrawn_under(settings, grant, layout.cohort)
        return VariantAccess(grant, layout, withdrawn, families_under(grant))
    return CellAccess(settings, grant, layout)
