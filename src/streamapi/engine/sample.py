"""A dataset's first records show what its fields hold, where no header does."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

import orjson

from streamapi import _native
from streamapi.checks.unmatched import Seen
from streamapi.config import DatasetSettings, Limits
from streamapi.engine.faults import reading_fault
from streamapi.engine.turns import step_aside
from streamapi.errors import ConfigError, StreamError, copy_of
from streamapi.query.params import Query
from streamapi.query.plan import Plan, full_grant
from streamapi.sources.base import Source
from streamapi.sources.cursor import BEGINNING, Position
from streamapi.sources.file_source import FileSource
from streamapi.sources.storage import Denied
from streamapi.sources.tabular.line_fields import dotted_members

T = TypeVar("T")
_MOST_RECORDS = 10_000
_MOST_WHOLE_RECORDS = 2000
_MOST_CHUNKS = 32
_CHUNK_BYTES = 256 << 10
_KEPT_SECONDS = 60
_RETRY_SECONDS = 2
_KEPT_FIELDS = 64


class _Kept(NamedTuple):
    until: float
    digest: Any = None
    outage: StreamError | None = None


class Sample:
    """It reads past every grant, so only the operator may be told what it holds.

    During an outage the last answer stands. With none it raises, lest a slip be served unjudged.
    """

    def __init__(self, source: Source, settings: DatasetSettings, limits: Limits) -> None:
        self._source, self._limits = source, limits
        rules = {"where": None, "throttle": None, "withdrawn": ()}
        self._settings = settings.model_copy(update=rules)
        self._kept: dict[str | None, _Kept] = {}  # the oldest first
        self._reading = threading.Lock()

    def fields(self) -> frozenset[str] | None:
        return self._digest(None, _names_in)

    def values(self, field: str) -> Seen | None:
        return self._digest(field, _values_in)

    def _digest(self, field: str | None, make: Callable[[list[Any]], T]) -> T | None:
        """One caller reads at a time, and the others wait only if there is no older answer."""
        asked_at, kept = time.monotonic(), self._kept.get(field, _Kept(0))
        if kept.until <= asked_at:
            step_aside()
            if self._reading.acquire(blocking=kept.digest is None):
                try:
                    if (kept := self._kept.get(field, kept)).until <= asked_at:
                        self._kept[field] = kept = self._read(field, make, kept.digest)
                        if len(self._kept) > _KEPT_FIELDS:
                            del self._kept[next(iter(self._kept))]
                finally:
                    self._reading.release()
        if kept.digest is None and kept.outage:
            raise copy_of(kept.outage)
        return cast(T | None, kept.digest)

    def _read(self, field: str | None, make: Callable[[list[Any]], T], older: T | None) -> _Kept:
        began, outage = time.monotonic(), None
        records: list[Any] = []
        try:
            records.extend(self._records(field))
        except (ConfigError, Denied):  # These last, and the streams that meet them report them.
            pass
        except (StreamError, OSError) as error:
            outage = reading_fault(error, "a sample")
        if records:
            return _Kept(time.monotonic() + _KEPT_SECONDS, make(records))
        if outage and outage.retry:
            return _Kept(time.monotonic() + _RETRY_SECONDS, older, outage)
        return _Kept(began, older)  # The first record may come at any moment.

    def _start(self) -> Position:
        """A bad file stops only the streams that come to it, so it must not stop the sample."""
        source = self._source
        entries = source.catalog.servable().entries if isinstance(source, FileSource) else ()
        return next((entry.position() for entry in entries if not entry.fault), BEGINNING)

    def _records(self, field: str | None) -> Iterator[Any]:
        source, settings = self._source, self._settings
        query = Query().model_copy(update={"fields": None if field is None else [field]})
        plan = Plan(settings, source.layout(), full_grant(settings), query, self._limits)
        reader = source.open(self._start(), plan.hints)
        room = _MOST_WHOLE_RECORDS if field is None else _MOST_RECORDS
        for _ in range(_MOST_CHUNKS):
            if not (room and (pending := reader.next(_CHUNK_BYTES))):
                return
            block = pending().block
            begin = block.begin if block else 0
            while block and room and begin < block.end:
                sink = _native.NdjsonSink(False)
                outcome = _native.select(plan.native, block, sink, begin, room)
                yield from map(orjson.loads, bytes(sink.take()).splitlines())
                begin, room = outcome.consumed, room - outcome.records


class Glimpse:
    """This is a sample for the operator's warnings, to which an outage is merely no answer."""

    def __init__(self, sample: Sample | None) -> None:
        self._sample = sample

    def fields(self) -> frozenset[str] | None:
        with contextlib.suppress(StreamError):
            return self._sample.fields() if self._sample else None
        return None

    def values(self, field: str) -> Seen | None:
        with contextlib.suppress(StreamError):
            return self._sample.values(field) if self._sample else None
        return None


def _names_in(records: list[Any]) -> frozenset[str]:
    return frozenset(name for record in records for name, _ in dotted_members(record))


def _values_in(records: list[Any]) -> Seen:
    values = [*_leaves(records)]
    return Seen(frozenset(map(str, values)), all(isinstance(each, str | None) for each in values))


def _leaves(value: object) -> Iterator[object]:
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        else:
            yield value
