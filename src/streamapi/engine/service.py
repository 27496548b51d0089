"""The current site and its open streams: what every transport is an adapter to."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from streamapi.config import Config, Grant, Limits
from streamapi.engine.dataset import Dataset
from streamapi.engine.formats import Framing
from streamapi.engine.passes import Terms
from streamapi.engine.pool import FairPool, usable_cores
from streamapi.engine.prefetch import Workers
from streamapi.engine.requester import Requester
from streamapi.engine.site import Caller, Site, hash_key
from streamapi.engine.slots import Slots
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery, parse_query
from streamapi.query.plan import Plan
from streamapi.sources.file_source import FileSource
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.index.background import Indexer

__all__ = ["Caller", "Service", "Session", "hash_key"]
log = logging.getLogger("streamapi")
AnyFraming = TypeVar("AnyFraming", bound=Framing)


@dataclass(frozen=True, eq=False)
class Session:
    """An open stream, and on what terms it was opened."""

    caller: Caller
    dataset: Dataset
    stream: Stream
    opened_at: float = field(default_factory=time.monotonic)


class Service:
    def __init__(self, config: Config, workers: Workers | None = None) -> None:
        self.site = Site(config)
        self.workers = workers or Workers(FairPool(usable_cores()))
        self.slots = Slots()
        self.on_session_end: Callable[[Session], None] = lambda _: None
        # Only a server starts it.
        self.indexer = Indexer(lambda: self.catalogs().values(), lambda: self.slots.total() > 0)
        self._lock = threading.Lock()
        self._sessions: dict[Stream, Session] = {}
        self._refusal: StreamError | None = None
        self._has_reloaded = False
        self._expiries_checked_at = datetime.now(UTC)

    @property
    def config(self) -> Config:
        return self.site.config

    @property
    def limits(self) -> Limits:
        return self.site.config.server.limits

    @property
    def datasets(self) -> dict[str, Dataset]:
        return self.site.datasets

    def catalogs(self) -> dict[str, Catalog]:
        """Of the datasets that lie in files."""
        sources = {name: dataset.source for name, dataset in self.datasets.items()}
        return {name: s.catalog for name, s in sources.items() if isinstance(s, FileSource)}

    def owner(self) -> Caller:
        return self.site.owner

    def authenticate(self, key: str | None, requester: Requester | None = None) -> Caller:
        caller = self.site.identify(None if key is None else hash_key(key))
        if requester:
            requester.user = caller.name
        return replace(caller, requester=requester)

    def find(self, caller: Caller, name: str) -> tuple[Dataset, Grant]:
        return self.site.find(caller, name)

    def open_stream(
        self,
        caller: Caller,
        name: str,
        parameters: Mapping[str, Any],
        make_framing: Callable[[str, Plan, StreamQuery], AnyFraming],
    ) -> tuple[AnyFraming, Stream]:
        """From a request to its framing and its stream: all that a transport needs."""
        dataset, grant = self.find(caller, name)
        query = parse_query(StreamQuery, parameters)
        plan = dataset.plan(grant, query)
        framing = make_framing(name, plan, query)
        framing.check_resumption(parameters.get("cursor") or "")
        return framing, self.open(caller, dataset, plan, framing.terms())

    def open(self, caller: Caller, dataset: Dataset, plan: Plan, terms: Terms) -> Stream:
        """A stream that counts against the limits until it is closed. Pages count too."""
        self.slots.take(caller.name, caller.user.max_streams, self.limits.max_streams)
        try:
            stream = Stream(
                dataset.source, dataset.tail, plan, terms, self.workers, caller.name, self._forget
            )
        except BaseException:
            self.slots.release(caller.name)
            raise
        with self._lock:
            session = self._sessions[stream] = Session(caller, dataset, stream)
        # A stop, reload or expiry may have come since the caller was identified.
        if self._refusal:
            stream.interrupt(self._refusal)
        elif self._has_reloaded or (caller.key_hash and caller.user.expires):
            self._review([session])
        return stream

    def sessions(self) -> list[Session]:
        with self._lock:
            return list(self._sessions.values())

    def open_stream_count(self) -> int:
        return self.slots.total()

    def reload(self, config: Config) -> None:
        """Raises ConfigError, and changes nothing, unless the whole configuration is good."""
        self._has_reloaded = True
        self.site = Site(config, self.site)
        self._review(self.sessions())

    def end_expired(self) -> None:
        """Call it several times a second."""
        last, now = self._expiries_checked_at, datetime.now(UTC)
        self._expiries_checked_at = now
        if any(user.expires and last < user.expires <= now for user in self.config.users.values()):
            self._review(self.sessions())

    def stop(self) -> None:
        """Ends every stream, now and from now on, with an error that invites a retry."""
        self._refusal = StreamError("shutting_down", "the server is stopping")
        for session in self.sessions():
            session.stream.interrupt(self._refusal)
        self.indexer.stop()

    def _review(self, sessions: list[Session]) -> None:
        for session in sessions:
            stream = session.stream
            if objection := self.site.objection(session.caller, session.dataset, stream.plan.grant):
                stream.interrupt(objection)

    def _forget(self, stream: Stream) -> None:
        with self._lock:
            session = self._sessions.pop(stream)
        try:
            self.on_session_end(session)
        except OSError as error:  # Its slot and its connection must be freed all the same.
            log.error("a stream's end was not recorded: %s", error)
        finally:
            self.slots.release(session.caller.name)
