"""The service holds the current site and its open streams. Every transport is an adapter to it."""

import functools
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from streamapi.accounts.ledger import MemoryLedger
from streamapi.accounts.stored import open_store
from streamapi.config import Config, Grant, Limits
from streamapi.engine.accounting import Accounting
from streamapi.engine.compiled import CompiledPlans
from streamapi.engine.dataset import Dataset
from streamapi.engine.formats import Framing
from streamapi.engine.memory import MemoryBudget
from streamapi.engine.options import StreamOptions
from streamapi.engine.pool import FairPool, usable_cores
from streamapi.engine.prefetch import Workers
from streamapi.engine.requester import Requester
from streamapi.engine.site import Caller, Site, hash_key
from streamapi.engine.slots import Slots
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError, copy_of
from streamapi.query.params import StreamQuery, parse_query
from streamapi.query.plan import Plan
from streamapi.sources.file_source import FileSource
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.index.background import Indexer

__all__ = ["Caller", "Service", "Session", "hash_key"]
log = logging.getLogger("streamapi")
_START_SECONDS = 10
AnyFraming = TypeVar("AnyFraming", bound=Framing)


@dataclass(frozen=True, eq=False)
class Session:
    """A session is an open stream, with who opened it and on which dataset."""

    caller: Caller
    dataset: Dataset
    stream: Stream
    opened_at: float = field(default_factory=time.monotonic)


class Service:
    def __init__(
        self, config: Config, workers: Workers | None = None, *, opens_store: bool = True
    ) -> None:
        self._stored = stored = open_store(config) if opens_store else None
        self.site = Site(config, stored=stored)
        self.accounting = Accounting(stored.store if stored else MemoryLedger())
        self.workers = workers or Workers(FairPool(usable_cores()))
        self.slots = Slots()
        self.plans = CompiledPlans(self.workers.pool)
        self.memory = MemoryBudget(lambda: self.limits.buffer_bytes)
        self.on_session_end: Callable[[Session], None] = lambda _: None
        # Only a server starts it.
        self.indexer = Indexer(lambda: self.catalogs().values(), lambda: self.slots.total() > 0)
        self._lock = threading.Lock()
        self._sessions: dict[Stream, Session] = {}
        self._refusal: StreamError | None = None
        self._has_reloaded = False
        self._is_started = False
        self._expiries: dict[Session, float] = {}
        self._trust_state = self.site.directory.trust_state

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
        """Returns the catalog of each dataset that lies in files."""
        sources = {name: dataset.source for name, dataset in self.datasets.items()}
        return {name: s.catalog for name, s in sources.items() if isinstance(s, FileSource)}

    def owner(self) -> Caller:
        return self.site.owner

    def authenticate(self, key: str | None, requester: Requester | None = None) -> Caller:
        """The first call for a requester counts against the user's rate."""
        caller = self.site.identify(key)
        if requester and requester.user is None:
            requester.user = caller.name
            self.accounting.check_rate(caller)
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
        """Turns a request into its framing and its stream, which are all that a transport needs."""
        dataset, grant = self.find(caller, name)
        query = parse_query(StreamQuery, parameters)
        plan = self.plans.get(caller.name, dataset, grant, query)
        framing = make_framing(name, plan, query)
        framing.check_resumption(parameters.get("cursor") or "")
        return framing, self.open(caller, dataset, plan, framing.options())

    def open(self, caller: Caller, dataset: Dataset, plan: Plan, options: StreamOptions) -> Stream:
        """Opens a stream that counts against the limits until it is closed. Pages count too."""
        accounting = self.accounting
        accounting.check_quota(caller)
        self.slots.take(caller.name, caller.user.max_streams, self.limits.max_streams)
        try:
            stream = Stream(
                dataset.source,
                dataset.tail_for(plan.grant),
                plan,
                options,
                self.workers,
                self.memory,
                caller.name,
                self._forget,
                functools.partial(self._check_awaited, caller, dataset, plan.grant),
                on_batch=accounting.charge if caller.user.monthly_bytes else None,
            )
        except BaseException:
            self.slots.release(caller.name)
            raise
        with self._lock:
            session = self._sessions[stream] = Session(caller, dataset, stream)
        accounting.count_request(caller, dataset.name)
        if options.batches != "unseen":  # A summary sends none of the records that it reads.
            accounting.start_metering(caller, dataset.name, stream)
        # A stop, reload or revocation may have come since the caller was identified.
        if self._refusal:
            stream.interrupt(self._refusal)
        elif self._has_reloaded or caller.identity:
            self._review([session])
        return stream

    def _check_awaited(self, caller: Caller, dataset: Dataset, grant: Grant) -> None:
        """A stream that is still searching for its start has no driver, and is no session yet."""
        if self._refusal:
            raise copy_of(self._refusal)
        if caller.requester and caller.requester.has_left():
            raise StreamError("bad_request", "the client closed its side of the connection")
        if self._has_reloaded or caller.identity:
            self.site.confirm(caller, dataset, grant)

    def sessions(self) -> list[Session]:
        with self._lock:
            return list(self._sessions.values())

    def open_stream_count(self) -> int:
        return self.slots.total()

    def reload(self, config: Config) -> None:
        """Raises ConfigError, and changes nothing, unless the whole configuration is good."""
        self._has_reloaded = True
        old, self.site = self.site, Site(config, self.site, self._stored)
        self.plans.clear()
        before, after = old.directory.provider, self.site.directory.provider
        if before and before is not after:
            before.refresher.stop()
        if after and self._is_started:
            after.refresher.start()
        self._review(self.sessions())

    def start(self) -> None:
        """Starts the threads that a server needs. Call it after any fork."""
        self._is_started = True
        self.indexer.start()
        if provider := self.site.directory.provider:
            provider.refresher.start()
        if stored := self._stored:
            stored.on_change = self._review_users
            # A restarted worker has the supervisor's copy, which lacks every revocation.
            stored.refresher.outage.end_grace()
            stored.refresher.start()
            stored.refresher.hurry(_START_SECONDS)
        self.accounting.start()

    def outages(self) -> list[str]:
        """Returns which of the store and the provider cannot be reached."""
        provider, stored = self.site.directory.provider, self._stored
        is_store_down = stored and (
            stored.refresher.outage.is_on or self.accounting.saver.outage.is_on
        )
        downs = {"store": is_store_down, "provider": provider and provider.refresher.outage.is_on}
        return [name for name, is_down in downs.items() if is_down]

    def end_expired(self) -> None:
        """Call it several times a second."""
        last, self._trust_state = self._trust_state, self.site.directory.trust_state
        if last != self._trust_state:
            self._review(self.sessions())
        with self._lock:
            now, expiries = time.time(), self._expiries
            is_any_due = min(expiries.values(), default=math.inf) <= now
            due = [session for session, at in expiries.items() if at <= now] if is_any_due else []
        self._review(due)

    def stop(self) -> None:
        """Ends every stream, now and from now on, with an error that invites a retry."""
        self._refusal = StreamError("shutting_down", "the server is stopping")
        for session in self.sessions():
            session.stream.interrupt(self._refusal)
        self.indexer.stop()

    def _review_users(self, names: Set[str]) -> None:
        self._review([session for session in self.sessions() if session.caller.name in names])

    def _review(self, sessions: list[Session]) -> None:
        for session in sessions:
            stream, changes_at = session.stream, math.inf
            try:
                current = self.site.confirm(session.caller, session.dataset, stream.plan.grant)
                self.accounting.set_quota(stream, current.user.monthly_bytes)
                changes_at = current.changes_at
            except StreamError as error:
                stream.interrupt(copy_of(error))
            with self._lock:
                if changes_at < math.inf and stream in self._sessions:
                    self._expiries[session] = changes_at
                else:
                    self._expiries.pop(session, None)

    def _forget(self, stream: Stream) -> None:
        with self._lock:
            session = self._sessions.pop(stream)
            self._expiries.pop(session, None)
        self.accounting.stop_metering(stream)
        try:
            self.on_session_end(session)
        except OSError as error:  # Its slot and its connection must be freed all the same.
            log.error("a stream's end was not recorded: %s", error)
        finally:
            self.slots.release(session.caller.name)
