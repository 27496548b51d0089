"""Finds restrictions that withhold nothing, since a text in them is not as the data has it.

Only the data can tell "KJFK EGLL" from "New York". So a text is judged by a sample of the records,
which is read only for a text that could be such a slip.
"""

import fnmatch
import functools
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from streamapi.checks.grants import Finding
from streamapi.config import DatasetSettings, Grant
from streamapi.config.base import is_wordy, names_within, phrases_in, words_in
from streamapi.config.lists import PackedValues
from streamapi.query.access import CellAccess
from streamapi.query.expression import Symbol, Test
from streamapi.query.references import WORDY_VARS, withholding_tests
from streamapi.sources.base import Layout

_NEWEST_OF_A_LIST = 10_000
_MOST_PHRASES = 200
_DIGITS = re.compile("[0-9]+")
_ROUNDED = re.compile(r"[0-9](\.[0-9]+)?[eE]\+[0-9]{2}")


@dataclass(frozen=True)
class Seen:
    """These are a field's values in a sample."""

    texts: frozenset[str]
    is_text: bool  # and so compared letter by letter

    def has(self, text: str) -> bool:
        return text in self.texts

    @functools.cached_property
    def matches(self) -> Callable[[str], bool]:
        """Each request asks again of the same patterns."""
        texts = self.texts
        return functools.lru_cache(4096)(lambda pattern: bool(fnmatch.filter(texts, pattern)))

    @functools.cached_property
    def has_phrases(self) -> bool:
        return any(map(is_wordy, self.texts))

    @functools.cached_property
    def has_bars(self) -> bool:
        return any(map(_has_bars, self.texts))

    @functools.cached_property
    def padded_width(self) -> int | None:
        """Returns the width to which zeros fill its whole numbers, 0 if none do, or else None."""
        numbers = [*filter(_DIGITS.fullmatch, self.texts)] if self.is_text else []
        if not any(map(_is_padded, numbers)):
            return 0 if numbers else None
        widths = set(map(len, numbers))
        return widths.pop() if len(widths) == 1 else None

    @functools.cached_property
    def has_rounded(self) -> bool:
        return self.is_text and any(map(_ROUNDED.fullmatch, self.texts))


class Sampled(Protocol):
    """Each answer is None while no record can be read."""

    def fields(self) -> frozenset[str] | None: ...

    def values(self, field: str) -> Seen | None: ...


class Slip(NamedTuple):
    cause: str
    is_refused: bool = False

    def at(self, place: str) -> Finding:
        verdict = "; the grant is refused until then" if self.is_refused else ""
        return Finding(f"{place}.{self.cause}{verdict}", self.is_refused)


def _has_bars(text: str) -> bool:
    return len(phrases_in(text)) > 1


def _is_padded(number: str) -> bool:
    return len(number) > 1 and number[0] == "0"


@functools.lru_cache(4096)
def _wordy_names(hide: tuple[str, ...]) -> list[str]:
    return [text for text in hide if any(map(is_wordy, names_within(text)))]


def may_be_refused(grant: Grant) -> bool:
    """It is cheap enough to ask at each request."""
    return bool(_wordy_names(grant.hide)) or WORDY_VARS in dict(grant.bindings)


def slips_in_hide(
    settings: DatasetSettings, grant: Grant, layout: Layout, sampled: Sampled
) -> Iterator[Slip]:
    if settings.kind.is_variants or not (texts := _wordy_names(grant.hide)):
        return  # No key of a variant has a space, so its plan refuses them all.
    access = CellAccess(
        settings, grant.narrowing.makers_grant if grant.narrowing else grant, layout
    )

    texts = [text for text in texts if not access.declares(text)]
    fields = sampled.fields() if texts else None

    def is_field(name: str) -> bool:
        return access.declares(name) or name in (fields or ())

    for text in itertools.filterfalse(is_field, texts):
        for name in itertools.filterfalse(is_field, names_within(text)):
            is_several = bool(fields) and (meant := names_within(name, is_field)) != [name]
            if not is_several:
                meant = phrases_in(name) if _has_bars(name) else words_in(name)
            shown = [*filter(access.shows, meant if is_several else [*meant, *words_in(name)])]
            if shown and (not fields or any(map(is_field, shown))):
                yield Slip(
                    f"hide: {name[:80]!r} is read as one name, which no sampled record has; give "
                    f"a list, such as {_as_list(meant)}, or declare the name under types",
                    is_several,
                )


def slips_in_vars(grant: Grant, deepest: int, sampled: Sampled) -> Iterator[Slip]:
    """A var that is a list says what it means, and so is not judged."""
    bindings = dict(grant.bindings)
    for test in withholding_tests(grant.where, deepest) if WORDY_VARS in bindings else ():
        for word in test.literals:
            if not (_refers(word, test) and word in bindings[WORDY_VARS]):
                continue
            text, seen = bindings[word][0], sampled.values(test.field)
            is_several = bool(seen and _is_several(text, test, seen))
            if is_several or not seen or _is_out_of_place(text, test, seen):
                yield Slip(
                    f"where: the var {word[1:]!r} is read as one value, which no sampled record "
                    f"has as its {test.field[:80]!r}; give it as a list, such as "
                    '["a", "b"] or ["a b"]',
                    is_several,
                )


def slips_in_values(
    setting: str, text: str | None, grant: Grant, deepest: int, sampled: Sampled
) -> Iterator[Slip]:
    """None is refused, as a quoted value or a list's line has no plainer way to be one value."""
    bindings = dict(grant.bindings)
    for test in withholding_tests(text, deepest, is_negated=setting == "throttle"):
        for word in test.literals:
            values = bindings.get(word) if _refers(word, test) else None
            if isinstance(values, PackedValues):
                if cause := _fault_in_list(values, test, sampled):
                    yield Slip(f"{setting}: in {word}, {cause}")
                continue
            # A var's words are judged by `slips_in_vars`.
            cause = _fault_in_texts([word], test, sampled) if values is None else None
            numbers = _each_shape([word] if values is None else values)
            if cause := cause or _fault_in_numbers(numbers, test, sampled):
                yield Slip(f"{setting}: {cause}")


def _refers(word: str, test: Test) -> bool:
    return isinstance(word, Symbol) or test.operator == "in"


def _fault_in_texts(texts: Sequence[str], test: Test, sampled: Sampled) -> str | None:
    for text in filter(is_wordy, texts):
        seen = sampled.values(test.field)
        if (
            seen
            and seen.texts
            and (_is_several(text, test, seen) or _is_out_of_place(text, test, seen))
        ):
            return (
                f"{text[:80]!r} is read as one value, which no sampled record has as its "
                f"{test.field[:80]!r}; if it is several, give each by itself"
            )
    return None


@functools.lru_cache(1)  # Many grants in a row may use one list.
def _worth_judging(values: PackedValues) -> tuple[list[str], list[str]]:
    """Returns its texts of several words, and a few of its numbers."""
    texts = values.last(_NEWEST_OF_A_LIST)
    return [*filter(is_wordy, texts)][-_MOST_PHRASES:], _each_shape(texts)


def _each_shape(texts: Iterable[str]) -> list[str]:
    """Returns one whole number of each width, with and without zeros."""
    numbers = {(len(each), _is_padded(each)): each for each in filter(_DIGITS.fullmatch, texts)}
    return [*numbers.values()]


def _fault_in_list(values: PackedValues, test: Test, sampled: Sampled) -> str | None:
    phrases, numbers = _worth_judging(values)
    return _fault_in_texts(phrases, test, sampled) or _fault_in_numbers(numbers, test, sampled)


def _fault_in_numbers(numbers: Sequence[str], test: Test, sampled: Sampled) -> str | None:
    if not (numbers and (seen := sampled.values(test.field))):
        return None
    field, width = repr(test.field[:80]), seen.padded_width
    if seen.has_rounded:
        return f"no id can match a {field} that a spreadsheet rounded, as some were; save it anew"
    for number in numbers if width is not None else ():
        if len(number) < width if width else _is_padded(number):
            return (
                f"{number[:80]!r} and the data's {field} differ in leading zeros, so it may "
                "withhold nothing; write it as the data does, or give the field the type integer"
            )
    return None


def _knowing(test: Test, seen: Seen) -> Callable[[str], bool]:
    return seen.matches if test.operator == "~" else seen.has


def _is_several(text: str, test: Test, seen: Seen) -> bool:
    is_known = _knowing(test, seen)
    return not is_known(text) and all(map(is_known, names_within(text, is_known)))


def _is_out_of_place(text: str, test: Test, seen: Seen) -> bool:
    """Its parts may be too rare for a sample, but no value of the field is like it."""
    has_its_like = seen.has_bars if _has_bars(text) else seen.has_phrases
    return not (has_its_like or _knowing(test, seen)(text))


def _as_list(names: Sequence[str]) -> str:
    return json.dumps([name[:80] for name in names[:3]], ensure_ascii=False)
