"""A grant and a query compile into a Plan, and no record leaves except through one."""

import contextlib
import copy
import dataclasses
import functools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, Self

from streamapi import _native
from streamapi.config import DatasetSettings, Grant, Limits
from streamapi.config.base import names_within
from streamapi.errors import ConfigError, StreamError
from streamapi.query import dead_ends
from streamapi.query.access import Access, make_access
from streamapi.query.bounds import may_hold
from streamapi.query.expression import (
    Combination,
    Node,
    compile_expression,
    fields_in,
    parse_expression,
    tests_in,
    with_tests,
)
from streamapi.query.keys import key_test, required_keys
from streamapi.query.needles import blind_sieve, may_skip, needle_of
from streamapi.query.params import Query, StreamQuery, check_topics, in_dataset_unit
from streamapi.query.references import dataset_condition, granted_condition
from streamapi.query.summary import SummaryQuery
from streamapi.query.topics import TEMPLATE_FIELD, impossible_patterns
from streamapi.query.withholding import Exclusions, withholds
from streamapi.sources.base import Hints, Layout

# A number that reads as this far ahead is likely in another unit, such as 20240305143000.
_DOUBTFUL_LEAD = 366 * 86400
_DOUBTFUL_SECONDS = 1e11  # even with time_unit: so many seconds are milliseconds
# These differ from one page or poll to the next, and are not compiled.
_PLACES = {"cursor", "since", "until"}


def full_grant(settings: DatasetSettings) -> Grant:
    """Returns what everybody holds where there are no users."""
    sources = None if settings.sources is None else tuple(settings.sources)
    return Grant(sources=sources, publish=settings.is_publishable)


@contextlib.contextmanager
def _blaming_the_configuration() -> Iterator[None]:
    try:
        yield
    except (StreamError, ValueError) as error:
        raise ConfigError(str(error)) from None


def _interpreted(node: Node, access: Access, *, is_asked: bool = False) -> Node:
    return access.arrange(with_tests(node, access.interpret), is_asked=is_asked)


class Plan:
    """Raises StreamError for a fault in the query, and ConfigError for one in the rest."""

    def __init__(
        self, settings: DatasetSettings, layout: Layout, grant: Grant, query: Query, limits: Limits
    ) -> None:
        self.settings = settings
        self.layout = layout
        self.grant = grant
        self.query = query = in_dataset_unit(query, settings)
        self.withholds = withholds(settings, grant)
        self._limits = limits
        self.native = _native.Plan()
        self.native.longest_line = limits.line_bytes
        self.undeclared: dict[int, str] = {}  # fields that the query names and may have misspelt
        self._topic_fields: list[str] = []
        self._conditions: list[Node] = []
        self._granted: Node | None = None
        self._asked: Node | None = None
        with _blaming_the_configuration():
            widest = grant.narrowing.makers_grant if grant.narrowing else grant
            self.access = makers = make_access(settings, widest, layout)
        if grant.narrowing:
            self.access = make_access(settings, grant, layout)
        with _blaming_the_configuration():
            self._add_dataset()
            self._add_grant()
        if query.fields:
            self.query = query = query.model_copy(update={"fields": self.rejoined(query.fields)})
        self._add_query()
        self._tokens_where = self._compile_narrowing(makers)
        self._narrow()
        self.hints = self.access.restrict(self.native, query, self._make_hints())
        for field in query.fields or ():
            if not self.access.declares(field):
                self.named_field(field)
        self._finish()

    @staticmethod
    def rules_of(query: Query) -> str:
        """Queries for which this is equal can have each other's plans, `renewed`."""
        rules = query.model_dump(exclude=_PLACES, exclude_unset=True)
        return f"{type(query).__name__} {query.since is None} {query.until is None} {rules}"

    def renewed(self, query: Query) -> Self:
        """Returns a copy as of now, for a query with the same rules. It shares what is compiled."""
        plan = copy.copy(self)
        if query.fields != self.query.fields:  # They have been rejoined.
            query = query.model_copy(update={"fields": self.query.fields})
        plan.query = in_dataset_unit(query, self.settings)
        plan.native, plan.undeclared = self.native.copy(), self.undeclared.copy()
        plan._finish()
        return plan

    def asking(self, query: Query) -> "Plan":
        """Returns the plan of another query under the same grant."""
        return Plan(self.settings, self.layout, self.grant, query, self._limits)

    @property
    def waking_topics(self) -> Sequence[str]:
        """Returns patterns outside which no record can reach its output or its throttles."""
        if self.query.topics is not None and self.grant.every is None:
            return Exclusions(self.settings, self.grant).possible_patterns(self.query.topics)
        return ["#"] if self.grant.topics is None else self.grant.topics

    def describe(self) -> dict[str, Any]:
        """Returns the dataset, as far as the grant shows it."""
        facts = self.access.describe()
        for setting in ("time", "key", "topic"):
            with contextlib.suppress(StreamError):
                self.require(setting, setting)
                facts[setting] = getattr(self.settings, setting)
        if self.settings.sources is not None:
            facts["sources"] = [s for s in self.settings.sources if s in (self.grant.sources or ())]
        if self.grant.delay:
            facts["delay"] = self.grant.delay
        plain = ("integer", "number", "boolean")
        types = {name: kind for name, kind in self.layout.types.items() if kind in plain}
        types |= self.settings.types
        if typed := {name: types[name] for name in facts.get("fields", ()) if name in types}:
            facts["types"] = typed
        return facts

    def rejoined(self, names: list[str]) -> list[str]:
        """Mends the names that a list's commas have cut, such as that of a column `Price, EUR`."""
        if all(map(self.access.declares, names)):
            return names
        shown = self.access.describe().get("fields", ())
        for column in (column for column in shown if "," in column):
            parts, at = [part.strip() for part in column.split(",")], 0
            while at < len(names) and not all(part in shown for part in parts):
                if names[at] == parts[0] and names[at : at + len(parts)] == parts:
                    names = [*names[:at], column, *names[at + len(parts) :]]
                at += 1
        return names

    def dead_ends(self) -> Iterator[str]:
        """Yields the parts of the query that are known, without reading, to match nothing."""
        query, template = self.query, self.settings.topic
        yield from dead_ends.in_period(query, self.grant)
        if self.access.misses_regions():
            yield "region lies outside those that your grant shows"
        if template and query.topics:
            for pattern in impossible_patterns(query.topics, template):
                yield f"topics: {pattern[:80]!r} matches nothing, as topics are like {template}"
        for test in tests_in(self._asked) if self._asked else ():
            yield from self.access.dead_ends(test)

    def visible_field(self, name: str) -> int:
        self.access.check_visible(name)
        return self.native.add_field(name, raw=False)

    def named_field(self, name: str) -> int:
        """Does as `visible_field`, for a name that the user typed and may have misspelt."""
        field = self.visible_field(name)
        if not self.access.declares(name):
            self.undeclared[field] = name
        return field

    def widen(self, where: list[str]) -> _native.Expression:
        """Lets the records of another `where` through as well, and returns that, compiled."""
        rules, join = self.native.query, _native.Expression
        own = rules.where or join.all_of([])
        condition = Combination("and", tuple(map(self._parse_asked, where)))
        other = compile_expression(condition, self.named_field)
        # The first term has both looked at, so that neither's warnings are lost.
        rules.where = join.any_of([join.all_of([own, other]), own, other])
        rules.needle = self.native.witnesses.needle = ""
        self.native.witnesses.where, self.native.skimmed = None, []
        self._narrow()
        self.hints = dataclasses.replace(self.hints, keys=None, admits=None)
        return other

    def _raw_field(self, name: str) -> int:
        self.access.check_exists(name)
        return self.native.add_field(name, raw=True)

    def _throttle(self, text: str) -> Node:
        node = dataset_condition(text, self.grant, self._limits.expression_depth)
        return _interpreted(node, self.access)

    def _parse_asked(self, text: str) -> Node:
        """A hidden field is refused before anything is said of its type."""
        node = parse_expression(text, self._limits.expression_depth)
        for field in dict.fromkeys(fields_in(node)):
            self.access.check_visible(field)
        return _interpreted(node, self.access, is_asked=True)

    def _add_dataset(self) -> None:
        settings, native = self.settings, self.native
        if settings.time is not None:
            native.time = self._raw_field(settings.time)
        if settings.key is not None:
            native.key = self._raw_field(settings.key)
        if settings.throttle is not None:
            try:
                throttled = self._throttle(settings.throttle)
            except StreamError as error:
                raise ValueError(error.detail.replace("where", "throttle", 1)) from None
            native.throttled = compile_expression(throttled, self._raw_field)
        if settings.topic is not None:
            parts = TEMPLATE_FIELD.split(settings.topic)
            if any("{" in literal or "}" in literal for literal in parts[::2]):
                raise ValueError("topic: braces must pair up around a field, as in {type}.{orig}")
            self._topic_fields = parts[1::2]
            native.topic = [self._raw_field(p) if at % 2 else p for at, p in enumerate(parts)]

    def _add_grant(self) -> None:
        grant, rules = self.grant, self.native.grant
        self.native.is_restricted = self.settings.sources is not None or self.withholds
        tested: set[str] = set()
        if self.settings.sources is not None:
            tested |= {"pedigree", "views"}
            self.access.check_exists("pedigree")
            evaluator = _native.PedigreeEvaluator(self.settings.sources, grant.sources or [])
            self.native.set_pedigrees(evaluator)
        if condition := granted_condition(self.settings, grant, self._limits.expression_depth):
            self._conditions.append(condition := _interpreted(condition, self.access))
            self._granted = condition
            rules.where = compile_expression(condition, self._raw_field)
            rules.needle = needle_of(condition, self.settings)
            tested.update(fields_in(condition))
        if grant.topics is not None:
            tested.update(self._topic_fields)
            rules.set_topics(check_topics([*grant.topics]))
        if grant.every is not None and self.settings.throttle is not None:
            tested.update(fields_in(self._throttle(self.settings.throttle)))
        origins = {origin for name, (origin, _) in self.settings.extracts.items() if name in tested}
        tested |= origins
        self.native.tested = tested | set(filter(None, map(self.settings.json_root, tested)))

    def _add_query(self) -> None:
        query, rules = self.query, self.native.query
        if query.where:
            condition = Combination("and", tuple(map(self._parse_asked, query.where)))
            self._conditions.append(condition)
            self._asked = condition
            rules.where = compile_expression(condition, self.named_field)
            may_skip_lines = may_skip(condition, query)
            # A plain sieve's time would tell how common a text is in what is withheld.
            may_sieve = may_skip_lines and not self.native.is_restricted
            if may_skip_lines and not may_sieve:
                self._add_blind_sieve(condition)
            rules.needle = needle_of(condition, self.settings) if may_sieve else ""
            if keys := key_test(condition, self.settings):
                # So that records of other keys give no warning, which an index would step over.
                self.native.witnesses.where = first = compile_expression(keys, self.visible_field)
                self.native.witnesses.needle = needle_of(keys, self.settings) if may_sieve else ""
                rules.where = _native.Expression.all_of([first, rules.where])
        if query.topics is not None:
            self.require("topics", "topic")
            rules.set_topics(query.topics)
        if query.since is not None or query.until is not None:
            self.require("since or until", "time")
        if query.every is not None:
            self.require("every", "time", "key")
            if self.settings.throttle is not None:
                compile_expression(self._throttle(self.settings.throttle), self.visible_field)
        if query.latest:
            self.require("latest", "key")
        if query.shard is not None:
            self.require("shard", "key")
            self.native.set_shard(*query.shard)
        if isinstance(query, StreamQuery):
            if query.speed is not None:
                self.require("speed", "time")
            if query.follow and not self.settings.live:
                raise StreamError("bad_query", "follow needs a live dataset")

    def _compile_narrowing(self, makers: Access) -> _native.Expression | None:
        """A token's `where` runs as a query's, so it can neither see nor thin more than one."""
        if not (narrowing := self.grant.narrowing):
            return None
        is_vcf, widest = self.settings.kind.is_variants, narrowing.makers_grant
        for field in () if is_vcf else self.grant.fields or ():
            makers.check_visible(field)

        def field_id(name: str) -> int:
            """It may test a field that its maker sees whole, although the token hides that."""
            within = (part for text in widest.hide for part in names_within(text))
            parts = (*widest.hide, *within, *(widest.fields or ()))
            if is_vcf or any(part.startswith(f"{name}.") for part in parts):
                return self.visible_field(name)
            return self._raw_field(name)

        trees = (parse_expression(text, self._limits.expression_depth) for text in narrowing.where)
        condition: Node = Combination("and", tuple(trees))
        for field in fields_in(condition):
            makers.check_visible(field)
        self._conditions.append(condition := _interpreted(condition, makers))
        return compile_expression(condition, field_id)

    def _narrow(self) -> None:
        """A record outside a token is no witness either, or a warning would tell of it."""
        for rules in (self.native.query, self.native.witnesses) if self._tokens_where else ():
            terms = self._tokens_where, rules.where
            rules.where = _native.Expression.all_of([*filter(None, terms)])

    def _add_blind_sieve(self, condition: Node) -> None:
        if sieve := blind_sieve(condition, self._granted, self.settings, self.grant):
            self.native.skimmed_needle, field, tested = sieve
            self.native.skimmed = [self.visible_field(field), *map(self._raw_field, tested)]

    def require(self, parameter: str, *settings: str) -> None:
        """Checks that the dataset has these settings, and that the user sees their fields."""
        for setting in settings:
            value = getattr(self.settings, setting)
            if value is None:
                raise StreamError(
                    "bad_query", f"{parameter} needs a dataset with a {setting} setting"
                )
            for field in self._topic_fields if setting == "topic" else [value]:
                if not self.access.shows_all_of(field):
                    detail = f"{parameter} uses a field that your grant does not show"
                    raise StreamError("forbidden", detail)

    def _make_hints(self) -> Hints:
        keys = required_keys(Combination("and", tuple(self._conditions)), self.settings)
        return Hints(
            keys=keys and Exclusions(self.settings, self.grant).possible_keys(keys),
            admits=functools.partial(may_hold, self._bounding_condition()),
        )

    def _finish(self) -> None:
        """Sets what copies cannot share: all that depends on the clock, the period or `native`."""
        grant, native, query = self.grant, self.native, self.query
        if grant.history is not None or grant.every is not None:
            is_stated = self.settings.time_unit is not None
            native.doubtful_from = _DOUBTFUL_SECONDS if is_stated else time.time() + _DOUBTFUL_LEAD
        native.query.since, native.query.until = query.since, query.until
        since, until = query.period
        if grant.history is not None:
            native.grant.since = oldest = time.time() - grant.history
            since = max(since, oldest)
        # The grant's throttle must see the whole of each window that the period touches.
        margin = grant.every or 0
        self.hints = dataclasses.replace(
            self.hints,
            since=since - margin if math.isfinite(since) else None,
            until=until + margin if math.isfinite(until) else None,
            needs=functools.partial(
                _native.needed_columns, native, sends=not isinstance(query, SummaryQuery)
            ),
        )

    def _bounding_condition(self) -> Node:
        """Where records are withheld, skipping by the user's own would tell of their values."""
        on_records = self.grant.model_copy(update={"hide": (), "fields": None})
        if self.layout.columns and not withholds(self.settings, on_records):
            return Combination("and", tuple(self._conditions))
        return Combination("and", (self._granted,) if self._granted else ())
