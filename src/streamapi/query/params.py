"""A request's parameters come from a URL, a JSON body or keyword arguments."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, Self, TypeVar, cast

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamapi import _native
from streamapi.commas import split_commas
from streamapi.config import (
    Count,
    DatasetSettings,
    Every,
    Names,
    Seconds,
    Section,
    explain,
    parse_duration,
)
from streamapi.config.base import Text
from streamapi.errors import StreamError

_MOST_TOPIC_WORDS = 10_000  # A follower's patterns join the trie that all followers share.
_MOST_SECONDS = 1e11 - 1  # in the year 5138
_LAST_SPREADSHEET_DAY = 2_958_465
_REPEATABLE = frozenset({"where", "region", "versus"})
MEASURES = ("distinct", "top", "histogram", "repeats", "overlap")
COMMA_SEPARATED = frozenset({"fields", "samples", "topics", *MEASURES})


def is_relative(moment: object) -> bool:
    return isinstance(moment, str) and bool(re.fullmatch(r"-[\d.]+[a-z]", moment))


def _parse_moment(given: object) -> object:
    if isinstance(given, date):
        given = given.isoformat()
    if not isinstance(given, str):
        return given
    if is_relative(given):
        return _within_seconds(round(time.time() - cast(float, parse_duration(given[1:])), 3))
    try:
        if re.fullmatch(r"-?\d+(\.\d*)?([eE][-+]?\d+)?", given):
            return float(given)
        # In a URL, the + of a zone arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(:[\d.,]+) (\d\d(:?\d\d)?)$", r"\1+\2", given))
    except ValueError:
        raise ValueError("must be epoch seconds, ISO 8601, or relative, such as -5m") from None
    return _within_seconds((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def _within_seconds(seconds: float) -> float:
    """A client resumes with the number that `start` gave, which must not read as milliseconds."""
    return max(-_MOST_SECONDS, min(seconds, _MOST_SECONDS))


def epoch_seconds(number: float) -> float:
    """A large number counts milliseconds, microseconds or nanoseconds, as in the data."""
    return _within_seconds(cast(float, _native.parse_time(repr(number))))


def _split_commas(given: object) -> object:
    return split_commas(given) if isinstance(given, str) else given


def _refuse_empty_names(names: list[str]) -> list[str]:
    if not names:
        raise ValueError("is empty")
    if "" in names:
        raise ValueError("holds an empty name")
    return names


def check_topics(patterns: list[str]) -> list[str]:
    if any("" in pattern.split(".") for pattern in patterns):
        raise ValueError("a pattern has an empty word; a bare # cuts a URL, so write ** or %23")
    return patterns


def _limit_topics(patterns: list[str]) -> list[str]:
    if sum(pattern.count(".") + 1 for pattern in patterns) > _MOST_TOPIC_WORDS:
        raise ValueError(f"at most {_MOST_TOPIC_WORDS} words in all")
    return check_topics(patterns)


def _parse_shard(given: object) -> object:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", given) if isinstance(given, str) else None
    if not match or int(match[1]) >= int(match[2]):
        raise ValueError("must be I/N with I from 0 to N-1, such as 0/4")
    return int(match[1]), int(match[2])


Moment = Annotated[
    float,
    Field(allow_inf_nan=False),
    BeforeValidator(_parse_moment, json_schema_input_type=float | str),
    AfterValidator(epoch_seconds),
]
Shard = Annotated[
    tuple[int, int],
    BeforeValidator(
        _parse_shard, json_schema_input_type=Annotated[str, Field(pattern=r"^\d+/\d+$")]
    ),
]
RecordCount = Annotated[int, Field(ge=0, lt=1 << 63)]
Heartbeat = Annotated[Seconds, Field(ge=0.05, le=3600)]
CommaList = Annotated[list[Text], BeforeValidator(_split_commas)]
NameList = Annotated[CommaList, AfterValidator(_refuse_empty_names)]


class Query(Section):
    """A query says which records to send, and which parts of them."""

    # An event id is a cursor, with perhaps more after a tilde.
    cursor: Annotated[str, AfterValidator(lambda text: text.partition("~")[0] or text)] | None = (
        Field(default=None, description="Start after this position; `now` is the current end.")
    )
    since: Moment | None = Field(
        default=None,
        description="Only records at or after this: epoch seconds, ISO 8601, or such as -5m.",
    )
    until: Moment | None = Field(default=None, description="Only records before this time.")
    where: Names = Field(default_factory=list, description="Expressions that a record must pass.")
    topics: Annotated[CommaList, AfterValidator(_limit_topics)] | None = Field(
        default=None, description="AMQP patterns: * is one word, # or ** any number."
    )
    fields: NameList | None = Field(default=None, description="Only these fields, in this order.")
    region: Names = Field(
        default_factory=list,
        description="Only variants that overlap one of these, such as 22:100-200.",
    )
    samples: NameList | None = Field(default=None, description="Which samples, in which order.")
    calls: bool = Field(default=True, description="False leaves genotypes out.")
    every: Every | None = Field(
        default=None,
        description="Per key, only the first record in each window of this many seconds.",
    )
    shard: Shard | None = Field(
        default=None, description="I/N: only keys with crc32(key) % N == I."
    )
    latest: bool = Field(
        default=False, description="Up to the present end, only each key's last record."
    )
    last: RecordCount | None = Field(
        default=None, description="Up to the present end, only the last this many records."
    )
    cursors: bool = Field(
        default=False, description="Give each record `_cursor`, the position just after it."
    )

    @property
    def period(self) -> tuple[float, float]:
        return (
            -math.inf if self.since is None else self.since,
            math.inf if self.until is None else self.until,
        )


class PageQuery(Query):
    page_size: Count = Field(default=100, description="The most records in a page.")


class StreamQuery(Query):
    follow: bool = Field(default=False, description="At the end of a live dataset, wait for more.")
    speed: Seconds | None = Field(default=None, description="Replay at this many times real time.")
    limit: RecordCount | None = Field(default=None, description="Stop after this many records.")
    heartbeat: Heartbeat = Field(default=15, description="Seconds between checkpoints while idle.")
    control: bool | None = Field(default=None, description="False sends data records only.")
    on_error: Literal["abort", "skip"] | None = Field(
        default=None,
        description=(
            "What a malformed line does. The default is skip, or abort without control records."
        ),
    )
    format: str = Field(default="ndjson", description="The encoding of the body.")
    escape_formulas: bool = Field(
        default=True,
        description=(
            "In CSV, put an apostrophe before text that a spreadsheet would run as a formula."
        ),
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.follow and self.until is not None:
            raise ValueError("follow cannot be combined with until")
        return self


def in_dataset_unit(query: Query, settings: DatasetSettings) -> Query:
    """A bound may be written as the data writes its dates: 20240305, or 45356."""
    if settings.time_unit not in ("yyyymmdd", "spreadsheet"):
        return query
    unit = _native.TimeUnit.__members__[settings.time_unit]
    bounds = {}
    for name, number in (("since", query.since), ("until", query.until)):
        is_date = number is not None and (
            number < _LAST_SPREADSHEET_DAY if settings.time_unit == "spreadsheet" else number < 1e8
        )
        if is_date and (seconds := _native.parse_time(repr(number), unit=unit)) is not None:
            bounds[name] = seconds
    return query.model_copy(update=bounds)


Model = TypeVar("Model", bound=Section)


def parse_query(model: type[Model], given: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(given)
    except pydantic.ValidationError as error:
        raise StreamError("bad_query", explain(error)) from None


def gather(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Returns a URL's pairs, in the shape of a JSON body."""
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    for name, texts in values.items():
        if len(set(texts)) > 1 and name not in _REPEATABLE | COMMA_SEPARATED:
            raise StreamError("bad_query", f"{name[:80]!r} is given twice")
    return {
        name: texts if name in _REPEATABLE else ",".join(dict.fromkeys(texts))
        for name, texts in values.items()
    }
