"""[lists.NAME]: files of values, samples or regions, which are read once for all users."""

from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from streamapi import _native
from streamapi.config.base import Section, as_list
from streamapi.list_files import Form, ListFile

NAME_PATTERN = r"[A-Za-z_][\w-]*"


class ListSettings(Section):
    path: Path


class Values(tuple[str, ...]):
    """Texts that many grants share, so that they are hashed and compiled only once."""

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


class SharedList(ListFile):
    """This list is parsed once for each use."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.forms: dict[Form, Values] = {}  # those that have been asked for

    def read_as(self, form: Form) -> Values:
        if form not in self.forms:
            self.forms[form] = Values(self.parse(form))
        return self.forms[form]
