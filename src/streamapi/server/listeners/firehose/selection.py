"""A command's selectors become the core's rules. They are built as trees, so text stays text."""

import functools
from collections.abc import Sequence

from streamapi import _native
from streamapi.query.expression import Combination, Node, Test, compile_expression
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan
from streamapi.server.listeners.firehose.command import Box, Command, is_glob


class AuditedQuery(StreamQuery):
    """Holds the selectors as well, which the plan ignores and the audit line shows."""

    firehose: dict[str, object]


def audited(command: Command) -> dict[str, object]:
    rules = {
        "times": command.times,
        "latlong": command.boxes,
        "ratelimit_secs_between": command.seconds_between,
    }
    return {**command.selectors, **{name: rule for name, rule in rules.items() if rule}}


def make_feed(plan: Plan, command: Command, shows_time: bool) -> _native.FirehoseFeed:
    """Raises StreamError for a rule that needs a field which the grant hides."""
    compiled = functools.partial(compile_expression, field_id=plan.visible_field)
    feed, selectors = _native.FirehoseFeed(), command.selectors
    feed.shows_time = shows_time
    if "events" in selectors:
        events = selectors["events"]
        feed.events = compiled(Test("type", "=", (*events, *map(str.lower, events))))
    airports = selectors.get("airport_filter", [])
    idents = [*selectors.get("idents", []), *(f"{code}*" for code in selectors.get("filter", []))]
    if tests := [*_globs("orig", airports), *_globs("dest", airports), *_globs("ident", idents)]:
        feed.flights = compiled(Combination("or", tuple(tests)))
    if command.boxes:
        plan.require("latlong", "key")
        feed.boxes = compiled(Combination("or", tuple(map(_inside, command.boxes))))
        feed.is_arrival = compiled(Test("type", "=", ("arrival",)))
    if command.seconds_between:
        plan.require("ratelimit_secs_between", "time", "key")
        feed.is_position = compiled(Test("type", "=", ("position",)))
        feed.seconds_between = command.seconds_between
    return feed


def make_clock() -> _native.FirehoseFeed:
    """Returns a feed that sends nothing, and only notes the times that go by."""
    feed = _native.FirehoseFeed()
    feed.shows_time = True
    feed.events = _native.Expression.any_of([])
    return feed


def _globs(field: str, patterns: Sequence[str]) -> list[Node]:
    """Plain names go into one set, however many there are."""
    names = tuple(pattern for pattern in patterns if not is_glob(pattern))
    globs = [Test(field, "~", (pattern,)) for pattern in patterns if is_glob(pattern)]
    return [Test(field, "=", names), *globs] if names else [*globs]


def _inside(box: Box) -> Node:
    edges = zip(("lat", "lon", "lat", "lon"), (">=", ">=", "<=", "<="), box, strict=True)
    return Combination("and", tuple(Test(field, side, (repr(at),)) for field, side, at in edges))
