"""A user as written becomes an account once their plan is applied, and lists and vars are bound."""

import functools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from streamapi.accounts.lists import Lists
from streamapi.config import Config, DatasetSettings, Grant, User, suggest
from streamapi.config.base import is_wordy, names_within
from streamapi.config.lists import NAME_PATTERN, Bound, Values
from streamapi.config.users import LIMITS, Variable
from streamapi.errors import ConfigError, StreamError
from streamapi.query.expression import Test
from streamapi.query.references import (
    FAMILIES,
    LISTED_SAMPLES,
    WHOLE_VALUE_RULES,
    WITHDRAWN,
    WORDY_VARS,
    granted_condition,
    symbols_in,
    variables_needing_clarity,
    whole_reference,
)

_VARIABLE = re.compile(rf"\${NAME_PATTERN}")


class LacksVariable(ConfigError):
    """A plan may have grants for only some of its users, so this is no fault."""


def variables_in_file(user: User) -> Mapping[str, Variable] | None:
    """Returns None for a user as 0.1.0 knew them, in whose grants `$NAME` is still text."""
    return user.vars if user.vars or user.plan is not None else None


@dataclass(frozen=True, slots=True)
class Account:
    user: User  # with its plan's limits, and only bound grants that are in force
    faults: tuple[str, ...]  # why grants could not be bound
    lacks: tuple[str, ...]  # the grants for which it has no vars
    changes_at: float  # when the user or the first of its grants expires


class Binder:
    """Users whose grants come out the same share one value."""

    def __init__(self, config: Config, lists: Lists) -> None:
        self._config, self._lists = config, lists
        self._deepest = config.server.limits.expression_depth
        self._bind = functools.lru_cache(4096)(self._bind)  # type: ignore[method-assign]
        self._variables = functools.lru_cache(4096)(self._variables)  # type: ignore[method-assign]

    def account(self, user: User, now: float, *, is_in_file: bool = False) -> Account:
        given = variables_in_file(user) if is_in_file else user.vars
        plan = self._config.plans.get(user.plan) if user.plan is not None else None
        written, faults = (plan.grants if plan else {}) | user.grants, []
        if user.plan is not None and not plan:
            # Its own grants would go without the plan's limits.
            hint = suggest(user.plan, self._config.plans)
            written, faults = {}, [f"plan: there is no plan {user.plan[:80]!r}{hint}"]
        grants, lacks = {}, []
        for dataset, grant in written.items():
            try:
                if grant.expires is None or now < grant.expires.timestamp():
                    grants[dataset] = self.bound(dataset, grant, given)
            except LacksVariable as error:
                lacks.append(f"grants.{dataset}: {error}")
            except ConfigError as error:
                faults.append(f"grants.{dataset}: {error}")
        limits = {name: getattr(plan, name, None) for name in LIMITS if not getattr(user, name)}
        ends = [each.expires for each in grants.values()] + [user.expires]
        changes_at = min((end.timestamp() for end in ends if end), default=math.inf)
        held = user.model_copy(update=limits | {"grants": grants})
        return Account(held, tuple(faults), tuple(lacks), changes_at)

    def bound(self, dataset: str, grant: Grant, given: Mapping[str, Variable] | None) -> Grant:
        """With None for the vars, `$NAME` is plain text."""
        if given is None:
            return self._bind(dataset, grant, ())
        values, wordy = [], []
        for name in self._variables(grant):
            if name[1:] not in given:
                raise LacksVariable(f"not granted, as it needs the var {name[1:]!r}")
            self._refuse_several_in_one(grant, name, value := given[name[1:]])
            values.append((name, as_values(value)))
            wordy += [name] if isinstance(value, str) and is_wordy(value) else []
        if wordy:  # Only the data can tell whether such a text is one value.
            values.append((WORDY_VARS, Values(wordy)))
        return self._bind(dataset, grant, tuple(values))

    def bound_for_anyone(self, dataset: str, grant: Grant) -> Grant:
        """Binds a plan's grant for no user in particular, so that it can be checked."""
        wholes = [whole_reference(getattr(grant, rule)) for rule in WHOLE_VALUE_RULES]
        names = self._variables(grant)
        bound = self._bind(dataset, grant, tuple((name, Values("0")) for name in names))
        unknown = [r for r, name in zip(WHOLE_VALUE_RULES, wholes, strict=True) if name in names]
        return bound.model_copy(update=dict.fromkeys(unknown, ()))

    def variables_of(self, plan: str) -> set[str]:
        grants = self._config.plans[plan].grants.values() if plan in self._config.plans else ()
        return {name[1:] for grant in grants for name in self._variables(grant)}

    def _variables(self, grant: Grant) -> tuple[str, ...]:
        names = [whole_reference(getattr(grant, rule)) or "" for rule in WHOLE_VALUE_RULES]
        for test, word in self._symbols(grant.where, "where"):
            if _VARIABLE.fullmatch(word) and word != test.field:
                names.append(word)
            elif _VARIABLE.search(word):
                raise ConfigError(
                    f"where: a var must be a whole value; if {word} is text, quote it"
                )
        return tuple(dict.fromkeys(name for name in names if name.startswith("$")))

    def _refuse_several_in_one(self, grant: Grant, name: str, value: Variable) -> None:
        is_doubtful = isinstance(value, str) and names_within(value) != [value]
        if (
            is_doubtful
            and grant.where
            and name in variables_needing_clarity(grant.where, self._deepest)
        ):
            raise ConfigError(
                f"the var {name[1:]!r} has a comma or semicolon, and so may be one value or "
                'several; give it as a list, such as ["a", "b"] or ["a, b"]'
            )

    def _symbols(self, text: str | None, setting: str) -> Iterator[tuple[Test, str]]:
        try:
            yield from symbols_in(text, self._deepest)
        except StreamError as error:
            raise ConfigError(error.detail.replace("where", setting, 1)) from None

    def _bind(self, dataset: str, grant: Grant, given: tuple[tuple[str, Bound], ...]) -> Grant:
        settings, bindings = self._config.settings_for(dataset, grant), dict(given)
        self._refuse_stray_references(settings, grant)
        rules = [("where", grant.where), ("throttle", settings.throttle)]
        for setting, text in rules if grant.exempt else [*rules, ("where", settings.where)]:
            for test, word in self._symbols(text, setting):
                if word[0] == "@" and test.operator == "in":
                    bindings[word] = self._lists.read(word, "values")
                elif word in self._lists:
                    # As text it would match nothing, and so a block list would block nothing.
                    raise ConfigError(f"{setting}: a list is used as in `{test.field} in {word}`")
        if (name := whole_reference(settings.withdrawn)) and name[0] == "@":
            bindings[WITHDRAWN] = self._lists.read(name, "withdrawn")
        if settings.families:
            bindings[FAMILIES] = self._lists.families_of(dataset)
        wholes: dict[str, Bound] = {}
        for rule in WHOLE_VALUE_RULES:
            if (name := whole_reference(getattr(grant, rule))) and name[0] == "@":
                wholes[rule] = self._lists.read(name, rule)
                if rule == LISTED_SAMPLES:
                    bindings[rule] = wholes[rule]
            elif name in bindings:
                wholes[rule] = bindings[name]
        bound = grant.bound_to(bindings, wholes) if bindings or wholes else grant
        try:
            granted_condition(settings, bound, self._deepest)
        except StreamError as error:
            raise ConfigError(error.detail) from None
        return bound

    def _refuse_stray_references(self, settings: DatasetSettings, grant: Grant) -> None:
        """As text they would match nothing, and so a rule that withholds would withhold nothing."""
        for _, word in self._symbols(settings.where, "where"):
            if _VARIABLE.fullmatch(word):
                raise ConfigError(f"where: a dataset has no vars; if {word} is text, quote it")
        for rule in WHOLE_VALUE_RULES:
            texts = getattr(grant, rule) or ()
            if len(texts) > 1 and (name := self._lists.first_named_in(texts)):
                raise ConfigError(f"{rule}: the list {name} must be its whole value")
        if name := self._lists.first_named_in(grant.hide):
            raise ConfigError(f"hide: it takes the names of fields, and not the list {name}")


def as_values(variable: Variable) -> Values:
    items = variable if isinstance(variable, list) else [variable]
    return Values(str(item).lower() if isinstance(item, bool) else str(item) for item in items)
