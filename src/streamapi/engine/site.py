"""One configuration, opened: its datasets, and who may have what of them."""

import functools
import hashlib
import logging
from dataclasses import dataclass, field
from datetime import UTC, datetime

from streamapi.config import ANONYMOUS, Config, Grant, User, suggest_subject
from streamapi.engine.dataset import Dataset
from streamapi.engine.requester import Requester
from streamapi.errors import ConfigError, StreamError
from streamapi.query.plan import full_grant

log = logging.getLogger("streamapi")


def hash_key(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()


@dataclass(frozen=True)
class Caller:
    name: str
    user: User
    key_hash: str | None = None
    requester: Requester | None = field(default=None, compare=False)


class Site:
    """Never changes; a reload makes another, which takes over the datasets that are the same."""

    def __init__(self, config: Config, previous: "Site | None" = None) -> None:
        self.config = config
        # Removing the last user must not open a running server to everybody.
        self.is_open: bool = not config.users and (previous is None or previous.is_open)
        self.datasets: dict[str, Dataset] = {}
        limits = config.server.limits
        faults: dict[str, str] = {}
        layout = functools.cache(Dataset.layout_if_any)
        for name, settings in config.datasets.items():
            dataset = previous.datasets.get(name) if previous else None
            if not dataset or (dataset.settings, dataset.limits) != (settings, limits):
                try:
                    dataset = Dataset(name, settings, config.folder, limits)
                except ConfigError as error:
                    raise ConfigError(f"datasets.{name}: {error}") from None
                if fault := dataset.fault_in_files():
                    faults[name] = f"datasets.{name}: {fault}"
                    if previous and previous.config.datasets.get(name) != settings:
                        raise ConfigError(faults[name])
                dataset.check(layout(dataset), full_grant(settings), f"datasets.{name}")
            self.datasets[name] = dataset
        if faults and len(faults) == len(self.datasets) and not previous:
            raise ConfigError(next(iter(faults.values())))
        for fault in faults.values():
            log.warning("warning: %s; it cannot be served until that is mended", fault)
        for name, user in config.users.items():
            for granted, grant in user.grants.items():
                # Only what is new is checked, lest one bad data file keep a revoked key valid.
                dataset = self.datasets[granted]
                if not (previous and previous._has_granted(name, dataset, grant)):
                    dataset.check(layout(dataset), grant, f"users.{name}.grants.{granted}")
        self._owners = {key: name for name, user in config.users.items() for key in user.key_sha256}
        grants = {name: full_grant(settings) for name, settings in config.datasets.items()}
        # Whoever has the files at hand, and so may see everything.
        self.owner = Caller(ANONYMOUS, User(grants=grants, metrics=True))

    def identify(self, key_hash: str | None) -> Caller:
        if self.is_open:
            return self.owner
        # Looking up the hash leaks nothing of the key through timing.
        name = ANONYMOUS if key_hash is None else self._owners.get(key_hash)
        if name not in self.config.users:
            needed = "send an API key as `Authorization: Bearer KEY`"
            raise StreamError("unauthorized", "the API key is not valid" if key_hash else needed)
        user = self.config.users[name]
        if user.expires and datetime.now(UTC) >= user.expires:
            raise StreamError("unauthorized", "the API key has expired")
        return Caller(name, user, key_hash)

    def find(self, caller: Caller, name: str) -> tuple[Dataset, Grant]:
        if name not in caller.user.grants or name not in self.datasets:
            hint = suggest_subject(name, filter(self.datasets.__contains__, caller.user.grants))
            raise StreamError("not_found", f"you have no dataset {name[:80]!r}{hint}")
        return self.datasets[name], caller.user.grants[name]

    def objection(self, caller: Caller, dataset: Dataset, grant: Grant) -> StreamError | None:
        """Why a stream that was opened on these terms may not go on."""
        try:
            current = self.find(self.identify(caller.key_hash), dataset.name)
        except StreamError as error:
            return StreamError(error.code, error.detail)
        if current != (dataset, grant):
            return StreamError("reconfigured", "your grant or the dataset has changed; resume")
        return None

    def _has_granted(self, name: str, dataset: Dataset, grant: Grant) -> bool:
        user = self.config.users.get(name)
        is_same_dataset = self.datasets.get(dataset.name) is dataset
        return is_same_dataset and user is not None and user.grants.get(dataset.name) == grant
