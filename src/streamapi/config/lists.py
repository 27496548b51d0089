"""[lists.NAME] names a file of values, samples or regions, which is read once for all users."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from streamapi import _native
from streamapi.config.base import Section, as_list
from streamapi.list_files import Form, ListFile

NAME_PATTERN = r"[A-Za-z_][\w-]*"
# A longer one is not exact as a double, and would match its neighbours in a typed column.
_WHOLE_NUMBER = re.compile(rb"^([0-9]{1,15})(\.0+)?$", re.MULTILINE)


class ListSettings(Section):
    path: Path


class Values(tuple[str, ...]):
    """Many grants share these texts, so that they are hashed and compiled only once."""

    @cached_property
    def membership(self) -> _native.Membership:
        return _native.Membership(self)

    @cached_property
    def _hash(self) -> int:
        return tuple.__hash__(self)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or tuple.__eq__(self, other)

    def __repr__(self) -> str:
        return f"<{len(self)} values, {self._hash:x}>"


Texts = Annotated[tuple[str, ...], BeforeValidator(as_list), AfterValidator(Values)]


class PackedValues:
    """It holds a list for `in`, in a tenth of the memory that a text for each value would take."""

    def __init__(self, values: Iterable[str]) -> None:
        lines = bytearray()
        for value in values:
            lines += f"{value}\n".encode()
        self._lines, self._count = bytes(lines), lines.count(b"\n")

    @cached_property
    def membership(self) -> _native.Membership:
        return _native.Membership(self._lines)

    @cached_property
    def with_respelt_numbers(self) -> "PackedValues | None":
        """Adds 7, 7.0 and 7.00 for each whole number, as programs save it; None if it has none."""
        added = bytearray()
        for number in _WHOLE_NUMBER.finditer(self._lines):
            for ending in (b"", b".0", b".00"):
                if ending != (number[2] or b""):
                    added += b"%b%b\n" % (number[1], ending)
        wider = PackedValues(())
        wider._lines, wider._count = self._lines + added, self._count + added.count(b"\n")
        return wider if added else None

    def last(self, count: int) -> list[str]:
        return [line.decode() for line in self._lines.rsplit(b"\n", count + 1)[-count - 1 : -1]]

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines.decode().split("\n")[:-1])

    def __getitem__(self, index: int) -> str:
        return list(self)[index]

    def __hash__(self) -> int:
        return hash(self._lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PackedValues) and self._lines == other._lines

    def __repr__(self) -> str:
        return f"<{len(self)} values, {hash(self):x}>"


Bound = Values | PackedValues  # what a list's or a var's name stands for


class SharedList(ListFile):
    """This list is parsed once for each use."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.forms: dict[Form, Bound] = {}  # those that have been asked for

    def read_as(self, form: Form) -> Bound:
        if form not in self.forms:
            is_packed = form == "values"
            self.forms[form] = (
                PackedValues(self.each_value()) if is_packed else Values(self.parse(form))
            )
        return self.forms[form]
