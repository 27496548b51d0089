"""A summary is a stream whose batches go into sketches."""

import functools
from collections.abc import Callable, Generator
from typing import Any

import orjson

from streamapi import _native
from streamapi.engine.events import Batch
from streamapi.engine.options import StreamOptions
from streamapi.engine.service import Caller, Service
from streamapi.errors import StreamError, StreamWarning
from streamapi.query.params import MEASURES, Query
from streamapi.query.plan import Plan
from streamapi.query.summary import SummaryQuery

_TOP_VALUES = 20
_MOST_WARNINGS_OF_A_CODE = 100
_STEP_SECONDS = 0.1
_BYTES_PER_QUESTION = 2 << 20  # at most
_ALL = _native.Expression.all_of([])
_NONE = _native.Expression.any_of([])


class Summary:
    """Checks the query when made. Exhaust `run`, then ask for the `answer`."""

    def __init__(self, service: Service, caller: Caller, name: str, query: SummaryQuery) -> None:
        self._service, self._caller, self._query = service, caller, query
        self._dataset, self._grant = service.find(caller, name)
        self._warnings: dict[str, dict[str, None]] = {}
        self._skipped = 0
        if query.fields is not None or not query.calls:
            self._dataset.plan(self._grant, query)  # They have no effect, but must be valid.
        plan = self._dataset.plan(self._grant, Query())
        named = {each: plan.rejoined(names) for each in MEASURES if (names := getattr(query, each))}
        self._query = query = query.model_copy(update=named)
        self._tallies = _native.Summary([self._measure(*each) for each in query.questions])
        plan = self._plan(query.where)
        try:
            self._passes = self._arrange(plan)
        except StreamError as error:
            detail = error.detail
            detail = "versus" + detail[5:] if detail.startswith("where") else detail
            raise StreamError(error.code, detail) from None

    def run(self) -> Generator[None, None, None]:
        """Yields after each batch. Closing it stops the pass."""
        for plan, options in self._passes:
            stream = self._service.open(self._caller, self._dataset, plan, options)
            try:
                stream.keep("sketches", _BYTES_PER_QUESTION * len(self._query.questions))
                for event in stream:
                    if isinstance(event, Batch):
                        if event.records:
                            self._tallies.absorb(event.data)
                        for warning in event.warnings:
                            self._keep(warning)
                        yield
            finally:
                stream.close()
            self._skipped = max(self._skipped, stream.counts.skipped)

    def answer(self) -> dict[str, Any]:
        answer: dict[str, Any] = {"count": self._tallies.count}
        tallies = self._tallies.answers(_TOP_VALUES)
        for (measure, field), tally in zip(self._query.questions, tallies, strict=True):
            answer.setdefault(measure, {})[field] = _SHAPES[measure](*tally)
        warnings = [
            {"code": code, "detail": detail}
            for code, details in self._warnings.items()
            for detail in details
        ]
        return answer | {"skipped": self._skipped, "warnings": warnings}

    def _measure(self, measure: str, field: str) -> str:
        is_time = field == self._dataset.settings.time
        return "timeline" if measure == "histogram" and is_time else measure

    def _plan(self, where: list[str]) -> Plan:
        query = self._query.model_copy(update={"where": where, "fields": None, "calls": True})
        plan = self._service.plans.get(self._caller.name, self._dataset, self._grant, query)
        for _, field in query.questions:
            plan.access.check_visible(field)
        return plan

    def _arrange(self, plan: Plan) -> list[tuple[Plan, StreamOptions]]:
        query = self._query
        if not query.versus:
            return [self._pass(plan, _ALL, _NONE)]
        if not query.latest and (query.every, query.last, query.limit) == (None, None, None):
            own = plan.native.query.where or _ALL
            return [self._pass(plan, own, plan.widen(query.versus))]
        # These rules look at the other records, which differ between the two queries.
        return [self._pass(plan, _ALL, _NONE), self._pass(self._plan(query.versus), _NONE, _ALL)]

    def _pass(
        self, plan: Plan, own: _native.Expression, versus: _native.Expression
    ) -> tuple[Plan, StreamOptions]:
        fields = [plan.named_field(field) for _, field in self._query.questions]
        return plan, StreamOptions(
            functools.partial(_native.SummarySink, self._tallies, fields, own, versus),
            limit=self._query.limit,
            batches="unseen",
            heartbeat=_STEP_SECONDS,
            abort_on_malformed=self._query.on_error == "abort",
        )

    def _keep(self, warning: StreamWarning) -> None:
        details = self._warnings.setdefault(warning.code, {})
        if len(details) < _MOST_WARNINGS_OF_A_CODE:
            details[warning.detail] = None


def _estimate(estimate: float, error: float) -> dict[str, float]:
    return {"estimate": estimate, "error": error}


def _top(*rows: tuple[str, int, int]) -> list[dict[str, Any]]:
    # A number keeps its digits, so the core's JSON goes out as it is.
    return [
        {"value": orjson.Fragment(label.removesuffix("~")), "count": count, "error": error}
        | ({"truncated": True} if label.endswith("~") else {})
        for label, count, error in rows
    ]


def _histogram(width: float, bins: list[tuple[float, int]], unparsed: int) -> dict[str, Any]:
    def plain(number: float) -> float:
        return int(number) if width >= 1 and abs(number) < 2**53 else number

    return {
        "width": plain(width),
        "bins": [{"start": plain(start), "count": count} for start, count in bins],
        "unparsed": unparsed,
    }


_SHAPES: dict[str, Callable[..., object]] = {
    "distinct": _estimate,
    "top": _top,
    "histogram": _histogram,
    "repeats": _estimate,
    "overlap": _estimate,
}
