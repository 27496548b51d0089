"""Each process has a copy of the stored users, so that no request waits for the database."""

from collections.abc import Callable, Set
from typing import TYPE_CHECKING

from streamapi import extras
from streamapi.accounts.refresher import Refresher
from streamapi.config import Config
from streamapi.errors import ConfigError, StreamError

if TYPE_CHECKING:
    from streamapi.accounts.store import Store

_POLL_SECONDS = 0.25
_GAP_SECONDS = 0.01


def open_store(config: Config) -> "StoredUsers | None":
    if config.server.store is None:
        return None
    extras.require("sqlalchemy", "store")
    from streamapi.accounts.store import Store

    try:
        return StoredUsers(Store(config.server.store, config.folder))
    except StreamError as error:
        raise ConfigError(f"server.store: {error}") from None


class StoredUsers:
    """Settings stay as JSON until a user calls, which keeps a large store quick to load."""

    def __init__(self, store: "Store") -> None:
        self.store = store
        self.settings: dict[str, str] = {}  # by name
        self.owners: dict[str, str] = {}  # by a key's hash
        self.on_change: Callable[[Set[str]], None] = lambda names: None
        self.refresher = Refresher("reading the store", self.refresh, _POLL_SECONDS, _GAP_SECONDS)
        self._revision = 0
        self.refresh()
        store.disconnect()

    def refresh(self) -> None:
        revision = self.store.users_revision()
        if revision == self._revision:
            return
        is_whole = not 0 < self._revision < revision  # It goes back when a backup is restored.
        names: dict[str, str] = {}  # so that a user's keys share one text
        settings: dict[str, str] = {}
        owners: dict[str, str] = {}
        for name, text, sha256 in self.store.users_since(0 if is_whole else self._revision):
            name = names.setdefault(name, name)
            if text is not None:
                settings[name] = text
            if sha256:
                owners[sha256] = name
        changed = {*names, *self.settings} if is_whole and self.settings else names.keys()
        if is_whole:
            self.settings, self.owners = settings, owners
        else:
            self._merge(changed, settings, owners)
        self._revision = revision
        self.on_change(changed)

    def _merge(self, names: Set[str], settings: dict[str, str], owners: dict[str, str]) -> None:
        """Requests read these meanwhile, so a key that stays is never absent."""
        # Changes are rare, and an index of keys by name would take a fifth more memory.
        for sha256 in [key for key, name in self.owners.items() if name in names]:
            if sha256 not in owners:
                del self.owners[sha256]
        for name in names - settings.keys():
            self.settings.pop(name, None)
        self.settings.update(settings)
        self.owners.update(owners)
