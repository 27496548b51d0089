"""A cohort is the samples of a dataset, and knows which of its files hold them."""

import functools
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import TypeVar, cast

from streamapi import _native

Made = TypeVar("Made")


class Cohort:
    """`files` has each file's samples, by the identity that its header and first record give it."""

    def __init__(self, names: Sequence[str], files: Mapping[bytes, Sequence[str]]) -> None:
        self.names = names
        self.columns = {name: column for column, name in enumerate(names)}
        self.roster = _native.Roster(names)
        self._partial = {file: held for file, held in files.items() if len(held) < len(names)}
        self._make = functools.lru_cache(256)(lambda make, *arguments: make(self, *arguments))

    def derived(self, make: Callable[..., Made], *arguments: Hashable) -> Made:
        """Returns `make(cohort, *arguments)`, which is kept no longer than the cohort is."""
        return cast(Made, self._make(make, *arguments))

    def files_without(self, samples: Collection[str]) -> frozenset[bytes]:
        """Returns the files that hold only other samples of the cohort."""
        wanted = set(samples)
        return frozenset(file for file, held in self._partial.items() if wanted.isdisjoint(held))
