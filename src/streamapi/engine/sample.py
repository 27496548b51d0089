"""A dataset's first records show what its fields hold, where no header does."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import orjson

from streamapi import _native
from streamapi.checks.unmatched import Seen
from streamapi.config import DatasetSettings, Limits
from streamapi.engine.turns import step_aside
from streamapi.errors import ConfigError, StreamError
from streamapi.query.params import Query
from streamapi.query.plan import Plan, full_grant
from streamapi.sources.base import Source
from streamapi.sources.cursor import BEGINNING
from streamapi.sources.tabular.line_fields import dotted_members

T = TypeVar("T")
_MOST_RECORDS = 10_000
_MOST_WHOLE_RECORDS = 2000
_MOST_CHUNKS = 32
_CHUNK_BYTES = 256 << 10
_KEPT_SECONDS = 60
_KEPT_FIELDS = 64


class Sample:
    """It reads past every grant, so only the operator may be told what it holds."""

    def __init__(self, source: Source | None, settings: DatasetSettings, limits: Limits) -> None:
        self._source, self._limits = source, limits
        rules = {"where": None, "throttle": None, "withdrawn": ()}
        self._settings = settings.model_copy(update=rules)
        self._kept: dict[str | None, tuple[float, Any]] = {}

    def fields(self) -> frozenset[str] | None:
        return self._digest(None, _names_in)

    def values(self, field: str) -> Seen | None:
        return self._digest(field, _values_in)

    def _digest(self, field: str | None, make: Callable[[list[Any]], T]) -> T | None:
        """Returns None while no record can be read, and then looks again when next asked."""
        if (kept := self._kept.get(field)) and time.monotonic() < kept[0]:
            return cast(T, kept[1])
        step_aside()
        records: list[Any] = []
        with contextlib.suppress(ConfigError, StreamError, OSError):  # Streams report those.
            records.extend(self._records(self._source, field) if self._source else ())
        if not records:
            return None
        if len(self._kept) >= _KEPT_FIELDS:
            self._kept = {}
        self._kept[field] = time.monotonic() + _KEPT_SECONDS, (made := make(records))
        return made

    def _records(self, source: Source, field: str | None) -> Iterator[Any]:
        settings = self._settings
        query = Query().model_copy(update={"fields": None if field is None else [field]})
        plan = Plan(settings, source.layout(), full_grant(settings), query, self._limits)
        reader = source.open(BEGINNING, plan.hints)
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
