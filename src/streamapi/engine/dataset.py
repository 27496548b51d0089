"""A dataset joins its settings to its open source, its tails and its appender."""

import logging
import threading
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakValueDictionary

from streamapi import _native
from streamapi.checks.unmatched import (
    Slip,
    may_be_refused,
    slips_in_hide,
    slips_in_values,
    slips_in_vars,
)
from streamapi.config import DatasetSettings, Grant, Limits
from streamapi.engine.delayed_tail import DelayedTail
from streamapi.engine.sample import Glimpse, Sample
from streamapi.engine.tail import Tail
from streamapi.errors import ConfigError, StreamError, copy_of
from streamapi.query.params import Query
from streamapi.query.plan import Plan, full_grant
from streamapi.sources import make_source
from streamapi.sources.appender import Appender
from streamapi.sources.base import Layout
from streamapi.sources.file_source import FileSource
from streamapi.sources.unnamed import unnamed

log = logging.getLogger("streamapi")


class Dataset:
    def __init__(self, name: str, settings: DatasetSettings, folder: Path, limits: Limits) -> None:
        self.name = name
        self.settings = settings
        self.limits = limits
        self._folder = folder
        self._probing = threading.Lock()
        self._last_fault: StreamError | None = None
        self.source = make_source(settings, folder, limits)
        self._sample = Sample(self.source, settings, limits)
        # A start or a reload waits for no broker.
        self._glimpse = Glimpse(self._sample if isinstance(self.source, FileSource) else None)
        self._logged_refusals: set[str] = set()
        self.appender = Appender(settings, folder, limits) if settings.is_publishable else None
        self.tail = Tail(self.source, self._topic_plan)
        self._delayed_tails: WeakValueDictionary[float, Tail] = WeakValueDictionary()

    def tail_for(self, grant: Grant) -> Tail:
        """Followers share a tail with all who have the same delay."""
        if not grant.delay:
            return self.tail
        tail = DelayedTail(self.source, self._topic_plan, grant.delay, self.settings.max_lateness)
        return self._delayed_tails.setdefault(grant.delay, tail)

    def fault(self) -> StreamError | None:
        """Returns what would keep a stream from opening now, if anything."""
        try:
            if isinstance(self.source, FileSource):
                self.source.catalog.servable()
            else:
                self.source.end()
        except StreamError as error:
            return copy_of(error)
        return None

    def probe(self) -> StreamError | None:
        """Returns `fault` for callers with no key: only one at a time waits for a slow source."""
        if self._probing.acquire(blocking=False):
            try:
                self._last_fault = self.fault()
            finally:
                self._probing.release()
        return self._last_fault

    def fault_in_files(self) -> str | None:
        """Returns `fault` for the operator, who may see whole paths. It waits for no broker."""
        if not (isinstance(self.source, FileSource) and (fault := self.fault())):
            return None
        snapshot = self.source.catalog.latest
        if (pattern := snapshot.missing) and not snapshot.fault:
            return f"no file matches {pattern if '://' in pattern else self._folder / pattern}"
        return fault.detail

    def layout_if_any(self) -> Layout | None:
        """Returns None while the data is bad. No request is served then, so none goes unchecked."""
        try:
            return self.source.layout()
        except StreamError:
            return None

    def check(self, layout: Layout | None, grant: Grant, place: str) -> None:
        """Raises ConfigError where the headers, the settings and the grant do not fit together."""
        try:
            if layout:
                Plan(self.settings, layout, grant, Query(), self.limits)
        except (ConfigError, StreamError) as error:
            raise ConfigError(f"{place}: {error}") from None

    def slips(self, layout: Layout | None, grant: Grant) -> Iterator[Slip]:
        """Yields, for the operator, the grant's restrictions that seem to withhold nothing."""
        deepest, sampled = self.limits.expression_depth, self._glimpse
        if layout:
            yield from slips_in_hide(self.settings, grant, layout, sampled)
        yield from self.slips_in_vars(grant)
        yield from slips_in_values("where", grant.where, grant, deepest, sampled)

    def slips_in_vars(self, grant: Grant) -> Iterator[Slip]:
        """Yields those of them that set one user of a plan apart from the others."""
        return slips_in_vars(grant, self.limits.expression_depth, self._glimpse)

    def own_slips(self, whole: Grant) -> Iterator[Slip]:
        """Does so for its own settings. `whole` is a grant of all of it, with its lists bound."""
        deepest, sampled = self.limits.expression_depth, self._glimpse
        yield from slips_in_values("where", self.settings.where, whole, deepest, sampled)
        yield from slips_in_values("throttle", self.settings.throttle, whole, deepest, sampled)

    def plan(self, grant: Grant, query: Query) -> Plan:
        layout = self.layout_for(grant)
        try:
            return self._plan(self.settings, layout, grant, query)
        except StreamError as error:
            raise self._redacted(error, grant) from None

    def layout_for(self, grant: Grant) -> Layout:
        """Each request asks, so this is where a grant that the records show wrong is refused."""
        try:
            layout = self.source.layout()
        except StreamError as error:
            raise self._redacted(error, grant) from None
        if may_be_refused(grant):
            self._refuse_slips(layout, grant)
        return layout

    def _refuse_slips(self, layout: Layout, grant: Grant) -> None:
        try:
            slips = [
                *slips_in_hide(self.settings, grant, layout, self._sample),
                *slips_in_vars(grant, self.limits.expression_depth, self._sample),
            ]
        except StreamError as error:
            raise (self._redacted if error.retry else self._misfit)(error, grant) from None
        if cause := next((slip.cause for slip in slips if slip.is_refused), None):
            # It may name what the grant hides. It quotes no var's value, so there are few.
            if cause not in self._logged_refusals:
                self._logged_refusals.add(cause)
                log.warning("datasets.%s: a grant is refused: %s", self.name, cause)
            detail = "your grant seems to have several names in one text; its operator must mend it"
            raise StreamError("forbidden", detail)

    def _redacted(self, fault: StreamError, grant: Grant) -> StreamError:
        return unnamed(fault) if grant.samples is not None or self.settings.withdrawn else fault

    def _topic_plan(self) -> _native.Plan:
        """Topics depend on no rule, and a rule may need lists, which only grants carry."""
        settings = self.settings.model_copy(update={"where": None, "throttle": None})
        layout = self.source.layout()
        return self._plan(settings, layout, full_grant(settings), Query()).native

    def _plan(self, settings: DatasetSettings, layout: Layout, grant: Grant, query: Query) -> Plan:
        try:
            return Plan(settings, layout, grant, query, self.limits)
        except ConfigError as error:
            raise self._misfit(error, grant) from None

    def _misfit(self, cause: Exception, grant: Grant) -> StreamError:
        # The files have changed since the start. The cause may name what the grant hides.
        log.error("datasets.%s: %s", self.name, cause)
        # Nothing can check a sign-in's claims beforehand, and a retry would not mend them.
        if any(name.startswith("$") for name, _ in grant.bindings):
            detail = "your grant, with your vars or claims in it, does not fit the dataset"
            return StreamError("forbidden", detail)
        return StreamError("internal", "the configuration no longer fits the data")
