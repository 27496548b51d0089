"""Datasets, users and open streams: what every transport is an adapter to."""

import hashlib
import threading
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

from streamapi.config import ANONYMOUS, Config, Grant, User
from streamapi.engine.dataset import Dataset
from streamapi.engine.passes import Terms
from streamapi.engine.pool import FairPool, usable_cores
from streamapi.engine.prefetch import Workers
from streamapi.engine.stream import Stream
from streamapi.errors import ConfigError, StreamError
from streamapi.query.plan import Plan, full_grant
from streamapi.sources.catalog import Catalog
from streamapi.sources.files import FileSource
from streamapi.sources.index.background import Indexer


def hash_key(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()


@dataclass(frozen=True)
class Caller:
    name: str
    user: User


class Service:
    def __init__(self, config: Config, workers: Workers | None = None) -> None:
        self.config = config
        self.limits = config.server.limits
        self.workers = workers or Workers(FairPool(usable_cores()))
        self.datasets: dict[str, Dataset] = {}
        for name, settings in config.datasets.items():
            try:
                dataset = self.datasets[name] = Dataset(name, settings, config.folder, self.limits)
            except ConfigError as error:
                raise ConfigError(f"datasets.{name}: {error}") from None
            dataset.check(full_grant(settings), f"datasets.{name}")
        for name, user in config.users.items():
            for granted, grant in user.grants.items():
                self.datasets[granted].check(grant, f"users.{name}.grants.{granted}")
        self._owners = {key: name for name, user in config.users.items() for key in user.key_sha256}
        self._lock = threading.Lock()
        self._streams: set[Stream] = set()
        self._stream_counts: Counter[str] = Counter()
        self._refusal: StreamError | None = None
        # Only a server starts it.
        self.indexer = Indexer(list(self.catalogs().values()), lambda: self.open_stream_count() > 0)

    def catalogs(self) -> dict[str, Catalog]:
        """Of the datasets that lie in files."""
        sources = {name: dataset.source for name, dataset in self.datasets.items()}
        return {name: s.catalog for name, s in sources.items() if isinstance(s, FileSource)}

    def owner(self) -> Caller:
        """Whoever has the files at hand, and so may see everything."""
        grants = {name: full_grant(dataset.settings) for name, dataset in self.datasets.items()}
        return Caller(ANONYMOUS, User(grants=grants))

    def authenticate(self, key: str | None) -> Caller:
        if not self.config.users:
            return self.owner()
        # Looking up the hash leaks nothing of the key through timing.
        name = ANONYMOUS if key is None else self._owners.get(hash_key(key))
        if name not in self.config.users:
            needed = "send an API key as `Authorization: Bearer KEY`"
            raise StreamError("unauthorized", needed if key is None else "the API key is not valid")
        user = self.config.users[name]
        if user.expires and datetime.now(UTC) >= user.expires:
            raise StreamError("unauthorized", "the API key has expired")
        return Caller(name, user)

    def find(self, caller: Caller, name: str) -> tuple[Dataset, Grant]:
        if name not in caller.user.grants:
            raise StreamError("not_found", f"you have no dataset {name[:80]!r}")
        return self.datasets[name], caller.user.grants[name]

    def open(self, caller: Caller, dataset: Dataset, plan: Plan, terms: Terms) -> Stream:
        """A stream that counts against the limits until it is closed. Pages count too."""
        self._take_slot(caller)
        try:
            stream = Stream(dataset.source, dataset.tail, plan, terms, self.workers, caller.name)
        except BaseException:
            self._release(caller, None)
            raise
        stream.on_close = lambda closed: self._release(caller, closed)
        with self._lock:
            self._streams.add(stream)
        if self._refusal:
            stream.interrupt(self._refusal)
        return stream

    def stop(self) -> None:
        """Ends every stream, now and from now on, with an error that invites a retry."""
        self._refusal = StreamError("shutting_down", "the server is stopping")
        with self._lock:
            streams = list(self._streams)
        for stream in streams:
            stream.interrupt(self._refusal)
        self.indexer.stop()

    def open_stream_count(self) -> int:
        with self._lock:
            return self._stream_counts.total()

    def _take_slot(self, caller: Caller) -> None:
        with self._lock:
            most = caller.user.max_streams
            if most is not None and self._stream_counts[caller.name] >= most:
                raise StreamError("user_stream_limit", f"you may have {most} streams open at once")
            if self._stream_counts.total() >= self.limits.max_streams:
                raise StreamError(
                    "server_stream_limit", "the server has no room for another stream"
                )
            self._stream_counts[caller.name] += 1

    def _release(self, caller: Caller, stream: Stream | None) -> None:
        with self._lock:
            self._stream_counts[caller.name] -= 1
            if stream:
                self._streams.discard(stream)
