"""The file is read as a whole, and its tables must agree."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import pydantic
from pydantic import Field, model_validator

from streamapi.config.base import Section, explain, matching, suggest
from streamapi.config.datasets import DatasetSettings
from streamapi.config.lists import NAME_PATTERN, ListSettings
from streamapi.config.server import ServerSettings
from streamapi.config.users import ANONYMOUS, Grant, PlanSettings, User
from streamapi.errors import ConfigError

DatasetName = Annotated[str, matching(r"[^/\x00-\x1f]+", "a name without a slash")]
ListName = Annotated[str, matching(NAME_PATTERN, "a letter and then letters, digits, _ and -")]


class PlacedGrant(NamedTuple):
    place: str  # such as users.acme.grants.flights
    dataset: str
    grant: Grant


class Config(Section):
    server: ServerSettings = Field(default_factory=ServerSettings)
    datasets: dict[DatasetName, DatasetSettings] = {}
    lists: dict[ListName, ListSettings] = {}
    plans: dict[str, PlanSettings] = {}
    users: dict[str, User] = {}
    _folder: Path = pydantic.PrivateAttr()

    @property
    def folder(self) -> Path:
        """Paths in the file are relative to this."""
        return self._folder

    @property
    def has_users(self) -> bool:
        """Says whether there are any in the file, or may be from elsewhere."""
        return bool(self.users or self.server.store or self.server.jwt)

    def each_grant(self) -> Iterator[PlacedGrant]:
        """Yields the grants of plans and users as written."""
        for table, holders in ("plans", self.plans), ("users", self.users):
            for name, holder in holders.items():
                for dataset, grant in holder.grants.items():
                    yield PlacedGrant(f"{table}.{name}.grants.{dataset}", dataset, grant)

    def settings_for(self, dataset: str, grant: Grant) -> DatasetSettings:
        """Raises ConfigError unless there is such a dataset, and it can apply the grant."""
        if dataset not in self.datasets:
            raise ConfigError(f"no such dataset{suggest(dataset, self.datasets)}")
        try:
            grant.check_against(self.datasets[dataset])
        except ValueError as error:
            raise ConfigError(str(error)) from None
        return self.datasets[dataset]

    @model_validator(mode="after")
    def _check(self) -> Self:
        owners: dict[str, str] = {}
        for name, user in self.users.items():
            if name == ANONYMOUS and (user.key_sha256 or user.admin):
                raise ValueError(f"users.{name} has no key, and cannot be an admin")
            if name != ANONYMOUS and not (user.key_sha256 or user.disabled):
                raise ValueError(f"users.{name} needs key_sha256")
            if user.plan is not None and user.plan not in self.plans:
                hint = suggest(user.plan, self.plans)
                raise ValueError(f"users.{name}.plan: there is no plan {user.plan!r}{hint}")
            for digest in user.key_sha256:
                if owners.setdefault(digest, name) != name:
                    raise ValueError(f"users {owners[digest]} and {name} have the same key")
        for place, dataset, grant in self.each_grant():
            try:
                self.settings_for(dataset, grant)
            except ConfigError as error:
                raise ValueError(f"{place}: {error}") from None
        return self

    @model_validator(mode="after")
    def _check_firehose(self) -> Self:
        if self.server.firehose:
            name = self.server.firehose.dataset
            if name not in self.datasets:
                hint = suggest(name, self.datasets)
                raise ValueError(f"server.firehose: there is no dataset {name!r}{hint}")
            if self.datasets[name].time is None:
                raise ValueError(f"server.firehose: the dataset {name!r} needs a time setting")
        return self


def make_config(tables: Mapping[str, Any], folder: Path) -> Config:
    try:
        config = Config.model_validate(tables)
    except pydantic.ValidationError as error:
        raise ConfigError(explain(error)) from None
    config._folder = folder.absolute()
    return config


def read_tables(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}") from None


def load_config(path: Path) -> Config:
    return make_config(read_tables(path), path.parent)
