"""This process's copy of the stored users, so that no request waits for the database."""

import sys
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
        self.refresher = Refresher("reading the store", self._refresh, _POLL_SECONDS, _GAP_SECONDS)
        self._hashes: dict[str, tuple[str, ...]] = {}
        self._revision = 0
        self._refresh()
        store.disconnect()

    def _refresh(self) -> None:
        revision = self.store.users_revision()
        if revision == self._revision:
            return
        is_restored = revision < self._revision  # from a backup
        settings: dict[str, str | None] = dict.fromkeys(self.settings if is_restored else ())
        hashes: dict[str, tuple[str, ...]] = {}
        for name, text, sha256 in self.store.users_since(0 if is_restored else self._revision):
            name = sys.intern(name)
            settings[name] = text and sys.intern(text)
            if sha256:
                hashes[name] = (*hashes.get(name, ()), sha256)
        for name, text in settings.items():
            self._replace(name, text, hashes.get(name, ()))
        self._revision = revision
        self.on_change(settings.keys())

    def _replace(self, name: str, settings: str | None, hashes: tuple[str, ...]) -> None:
        """Requests read these meanwhile, so a key that stays is never absent."""
        for sha256 in self._hashes.pop(name, ()):
            if sha256 not in hashes and self.owners.get(sha256) == name:
                del self.owners[sha256]
        if settings is None:
            self.settings.pop(name, None)
        else:
            self.settings[name], self._hashes[name] = settings, hashes
            self.owners.update(dict.fromkeys(hashes, name))
