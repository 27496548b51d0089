"""These are the settings under [users.NAME] and [plans.NAME], and their grants."""

import math
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, NamedTuple, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from streamapi.config.base import (
    Count,
    Every,
    Seconds,
    Section,
    as_list,
    matching,
    parse_duration,
    suggest,
)
from streamapi.config.datasets import DatasetSettings
from streamapi.config.lists import Bound, Texts

ANONYMOUS = "anonymous"
LIMITS = ("max_streams", "requests_per_minute", "monthly_bytes")
_VARIANT_RULES = {"regions", "samples", "info", "all_sites", "min_count", "trim_alleles"}
KeyHash = Annotated[
    str,
    matching(r"[0-9a-fA-F]{64}", "64 hex digits, as `streamapi key` prints"),
    AfterValidator(str.lower),
]


def _as_moment(value: object) -> object:
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime.combine(value, time())
    return value


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def is_user_name(name: object) -> bool:
    """Says whether a user who is not in the file can be called so."""
    is_text = isinstance(name, str) and name.isprintable() and name == name.strip()
    return is_text and 0 < len(str(name)) <= 255 and name != ANONYMOUS


def is_variable(value: object) -> bool:
    return all(
        math.isfinite(item) if isinstance(item, float) else isinstance(item, str | int)
        for item in (value if isinstance(value, list) else [value])
    )


def _check_variable(value: object) -> object:
    if not is_variable(value):
        raise ValueError("must be a text, a number, true or false, or a list of those")
    return value


Variable = Annotated[Any, AfterValidator(_check_variable)]
Expiry = Annotated[datetime, BeforeValidator(_as_moment), AfterValidator(_in_utc)]


class Narrowing(NamedTuple):
    """A token adds this to a grant. It is judged as a query of its maker's would be."""

    makers_grant: "Grant"
    where: tuple[str, ...]


class Grant(Section):
    """A grant is immutable, and cheap to hash and compare however long its lists are."""

    sources: Texts | None = None
    where: str | None = None
    exempt: bool = False
    expires: Expiry | None = None
    topics: Texts | None = None
    hide: Texts = ()
    fields: Texts | None = None
    history: Annotated[Seconds, BeforeValidator(parse_duration)] | None = None
    delay: Annotated[Seconds, BeforeValidator(parse_duration)] | None = None
    every: Every | None = None
    publish: bool = False
    regions: Texts | None = None
    samples: Texts | None = None
    info: Texts | None = None
    all_sites: bool = False
    min_count: Annotated[Count, Field(lt=1 << 63)] | None = None
    trim_alleles: bool = False

    _bindings: tuple[tuple[str, Bound], ...] = pydantic.PrivateAttr(())
    _narrowing: Narrowing | None = pydantic.PrivateAttr(None)

    @property
    def bindings(self) -> tuple[tuple[str, Bound], ...]:
        """Returns what each `@NAME` and `$NAME` stands for, in its own rules and its dataset's."""
        return self._private["_bindings"]  # type: ignore[no-any-return]

    @property
    def narrowing(self) -> Narrowing | None:
        return self._private["_narrowing"]  # type: ignore[no-any-return]

    @property
    def rules(self) -> set[str]:
        """Returns the settings that differ from their defaults."""
        declared = type(self).__pydantic_fields__
        return {name for name, value in vars(self).items() if value != declared[name].default}

    @property
    def _private(self) -> dict[str, Any]:
        """Reading a private attribute by its name takes pydantic twenty times as long."""
        return self.__pydantic_private__ or {}

    def __hash__(self) -> int:
        return hash((*vars(self).values(), *self._private.values()))

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Grant)
            and (vars(self), self._private) == (vars(other), other._private)
        )

    def bound_to(self, bindings: Mapping[str, Bound], wholes: Mapping[str, Bound]) -> Self:
        """`wholes` has the settings whose whole value was a list or a var."""
        bound = self.model_copy(update=wholes)
        bound._bindings = tuple(sorted(bindings.items()))
        return bound

    def narrowed(self, where: tuple[str, ...], fields: tuple[str, ...] | None) -> Self:
        """Returns what a token holds of this grant."""

        def within(names: tuple[str, ...], others: tuple[str, ...]) -> list[str]:
            return [n for n in names if any(f"{n}.".startswith(f"{other}.") for other in others)]

        shown = self.fields if fields is None else fields
        if fields is not None and self.fields is not None:
            shown = tuple(dict.fromkeys(within(fields, self.fields) + within(self.fields, fields)))
        narrowed = self.model_copy(update={"publish": False, "fields": shown})
        if where or fields is not None:
            narrowed._narrowing = Narrowing(self, where)
        return narrowed

    def check_against(self, dataset: DatasetSettings) -> None:
        """A rule that the dataset cannot apply is an error, never a wider grant."""
        if dataset.sources is not None and self.sources is None:
            raise ValueError("sources is required, because the dataset has sources")
        for source in self.sources or ():
            if source not in (known := dataset.sources or ()):
                raise ValueError(f"the dataset has no source {source!r}{suggest(source, known)}")
        needs = {"sources": "sources", "topics": "topic", "history": "time", "every": "time key"}
        for rule, settings in (needs | {"delay": "time"}).items():
            for setting in settings.split():
                if getattr(self, rule) is not None and getattr(dataset, setting) is None:
                    raise ValueError(f"{rule} needs the dataset's {setting} setting")
        if self.delay and self.history and self.history <= self.delay:
            raise ValueError("history must be longer than delay, as both count back from now")
        if not dataset.kind.is_variants:
            for rule in self.model_fields_set & _VARIANT_RULES:
                advice = "; use where, as in `id in @list`" if rule == "samples" else ""
                raise ValueError(f"{rule} is only for datasets of kind vcf{advice}")
        if self.publish and (obstacle := dataset.obstacle_to_publishing):
            raise ValueError(f"publish needs {obstacle}")
        if self.publish and dataset.encoding not in (None, "utf-8", "utf-8-sig"):
            raise ValueError("publish writes UTF-8, but the dataset has another encoding")


class PlanSettings(Section):
    """A customer's plan holds these, and a user may also set them for itself."""

    max_streams: Count | None = None
    requests_per_minute: Count | None = None
    monthly_bytes: Count | None = None
    grants: dict[str, Grant] = Field(default_factory=dict)


class User(PlanSettings):
    key_sha256: Annotated[tuple[KeyHash, ...], BeforeValidator(as_list)] = ()
    expires: Expiry | None = None
    disabled: bool = False
    admin: bool = False
    metrics: bool = False
    plan: str | None = None
    vars: dict[str, Variable] = Field(default_factory=dict)
