"""A grant shows some of a variant's fields, and a query sends some of those."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from streamapi.config import Grant
from streamapi.sources.variants.vcf_header import MEMBERS

GROUPS = ("info", "calls")
COUNTS = frozenset({"AC", "AN", "AF"})
_STRUCTURAL = frozenset({"END", "SVTYPE", "SVLEN"})
# Hiding a field hides those that spell it out.
_EXTENT = frozenset({"end", "info.END", "info.SVLEN"})
_GIVEN_AWAY_BY = {
    "pos": {"end", "info.END"},
    "ref": {"end", "info.END"},
    **dict.fromkeys(("info", *_EXTENT), _EXTENT),
}


class KeySet(NamedTuple):
    """It holds INFO or FORMAT keys: those listed, or all but those."""

    is_all_but: bool
    listed: frozenset[str] = frozenset()

    def has(self, key: str) -> bool:
        return (key in self.listed) != self.is_all_but

    def only(self, keys: Iterable[str]) -> "KeySet":
        return KeySet(False, frozenset(filter(self.has, keys)))

    def without(self, keys: Iterable[str]) -> "KeySet":
        combine = self.listed.union if self.is_all_but else self.listed.difference
        return KeySet(self.is_all_but, combine(keys))


EVERY_KEY = KeySet(True)
NO_KEY = KeySet(False)


def _keys_under(group: str, fields: Iterable[str]) -> set[str]:
    return {field.partition(".")[2] for field in fields if field.startswith(f"{group}.")}


class FieldSet(NamedTuple):
    members: tuple[str, ...]
    keys: dict[str, KeySet]  # for each of GROUPS

    def has(self, field: str) -> bool:
        member, _, key = field.partition(".")
        return member in self.members and (not key or self.keys[member].has(key))

    def only(self, fields: Collection[str]) -> "FieldSet":
        """The members come in the order of `fields`."""
        named = dict.fromkeys(field.partition(".")[0] for field in fields)
        return FieldSet(
            tuple(member for member in named if member in self.members),
            {
                group: keys if group in fields else keys.only(_keys_under(group, fields))
                for group, keys in self.keys.items()
            },
        )

    def without(self, fields: Collection[str]) -> "FieldSet":
        return FieldSet(
            tuple(member for member in self.members if member not in fields),
            {
                group: NO_KEY if group in fields else keys.without(_keys_under(group, fields))
                for group, keys in self.keys.items()
            },
        )


EVERYTHING = FieldSet(MEMBERS, dict.fromkeys(GROUPS, EVERY_KEY))


def shown_by(grant: Grant, *, is_subset: bool) -> FieldSet:
    """`is_subset` says that the grant leaves samples out, or that some have withdrawn."""
    shown, recounts = EVERYTHING, is_subset or grant.min_count is not None
    if grant.narrowing:
        # A token's `fields` must not name its way to counts that its maker is denied.
        shown = shown_by(grant.narrowing.makers_grant, is_subset=is_subset)
    elif recounts or grant.info is not None:
        keys = {*(grant.info or ()), *_STRUCTURAL, *(COUNTS if recounts else ())}
        shown = FieldSet(MEMBERS, {"info": EVERY_KEY.only(keys), "calls": EVERY_KEY})
    if grant.fields is not None:
        allowed = shown.only(grant.fields)
        shown = allowed._replace(members=tuple(filter(allowed.has, MEMBERS)))
    shown = shown.without(set(grant.hide).union(*(_GIVEN_AWAY_BY.get(f, ()) for f in grant.hide)))
    if grant.min_count is not None:
        return shown.without(["calls"])
    if is_subset and not shown.has("calls.GT"):
        # Counts over a few samples are their genotypes, so only naming them lets them through.
        named = {*(grant.info or ()), *_keys_under("info", grant.fields or ())}
        shown = shown.without([f"info.{key}" for key in COUNTS - named])
    return shown
