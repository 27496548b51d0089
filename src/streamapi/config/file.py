"""The whole file, and what its tables must agree on."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field, model_validator

from streamapi.config.base import Section, explain, matching, suggest
from streamapi.config.datasets import DatasetSettings
from streamapi.config.server import ServerSettings
from streamapi.config.users import ANONYMOUS, User
from streamapi.errors import ConfigError

DatasetName = Annotated[str, matching(r"[^/\x00-\x1f]+", "a name without a slash")]


class Config(Section):
    server: ServerSettings = Field(default_factory=ServerSettings)
    datasets: dict[DatasetName, DatasetSettings] = {}
    users: dict[str, User] = {}
    _folder: Path = pydantic.PrivateAttr()

    @property
    def folder(self) -> Path:
        """What paths are relative to."""
        return self._folder

    @model_validator(mode="after")
    def _check(self) -> Self:
        owners: dict[str, str] = {}
        for name, user in self.users.items():
            if (name == ANONYMOUS) == bool(user.key_sha256):
                cause = "has no key" if name == ANONYMOUS else "needs key_sha256"
                raise ValueError(f"users.{name} {cause}")
            for digest in user.key_sha256:
                if owners.setdefault(digest, name) != name:
                    raise ValueError(f"users {owners[digest]} and {name} have the same key")
            for dataset, grant in user.grants.items():
                try:
                    if dataset not in self.datasets:
                        raise ValueError(f"no such dataset{suggest(dataset, self.datasets)}")
                    grant.check_against(self.datasets[dataset])
                except ValueError as error:
                    raise ValueError(f"users.{name}.grants.{dataset}: {error}") from None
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
