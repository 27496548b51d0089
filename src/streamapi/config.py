"""The configuration file's shape. docs/configuration.md describes each setting."""

import codecs
import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamapi import _native
from streamapi.errors import ConfigError

ANONYMOUS = "anonymous"
Kind = Literal["feed", "table", "vcf"]
Level = Literal["required", "strict", "recursive"]
FieldType = Literal["string", "integer", "number", "boolean", "json"]

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_duration(text: object) -> object:
    """Seconds from "90s", "5m", "24h", "7d" or "2w". Anything but text is left to pydantic."""
    if not isinstance(text, str):
        return text
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text)
    if not match:
        raise ValueError("must be a number with s, m, h, d or w, such as 24h")
    return float(match[1]) * _SECONDS_IN[match[2]]


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:200].lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def explain(error: pydantic.ValidationError) -> str:
    """Each fault with its place, and without the value, which may be a secret."""
    faults = []
    for fault in error.errors():
        place = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        cause = fault["msg"].removeprefix("Value error, ")
        faults.append(f"{place}: {cause}" if place else cause)
    return "; ".join(faults[:10])


def as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_moment(value: object) -> object:
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime.combine(value, time())
    return value


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {expected}")
        return text

    return AfterValidator(check)


def _codec_name(encoding: str) -> str:
    try:
        "\n".encode(encoding)
    except (LookupError, ValueError):
        raise ValueError("must be an encoding such as utf-8, cp1252 or utf-16-le") from None
    return codecs.lookup(encoding).name


def _as_delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if not re.fullmatch(r"[\t !#-/:-@\[\]-`{-~]", text):
        raise ValueError("must be tab, a space, or one punctuation mark such as , or ;")
    return text


Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Every = Annotated[Seconds, Field(ge=0.001, le=3600)]
Names = Annotated[list[str], BeforeValidator(as_list)]
DatasetName = Annotated[str, _matching(r"[^/\x00-\x1f]+", "a name without a slash")]
KeyHash = Annotated[
    str,
    _matching(r"[0-9a-fA-F]{64}", "64 hex digits, as `streamapi key` prints"),
    AfterValidator(str.lower),
]
Origin = Annotated[str, _matching(r"\*|https?://[^/\s]+", "like https://example.com, or *")]


class Section(pydantic.BaseModel):
    """A table in which an unknown key is an error."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in given if isinstance(given, Mapping) else ():
            if name not in known:
                raise ValueError(f"unknown name {name[:80]!r}{suggest(name, known)}")
        return given


class Limits(Section):
    line_bytes: Annotated[Count, Field(le=1 << 30)] = 64 << 20
    query_bytes: Count = 1 << 20
    expression_depth: Annotated[Count, Field(le=256)] = 64
    page_size: Count = 10_000
    publish_bytes: Count = 16 << 20
    max_streams: Count = 10_000
    request_seconds: Seconds = 10
    stalled_seconds: Seconds = 3600


class ServerSettings(Section):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    workers: Annotated[Count, Field(le=256)] = 1
    tls_cert: Path | None = None
    tls_key: Path | None = None
    cors_origins: Annotated[list[Origin], BeforeValidator(as_list)] = []
    limits: Limits = Field(default_factory=Limits)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        return self


def _dotted(table: object) -> object:
    """TOML reads the unquoted name a.b as a table in a table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, object] = {}
    for name, value in table.items():
        if isinstance(inner := _dotted(value), dict):
            flat |= {f"{name}.{rest}": leaf for rest, leaf in inner.items()}
        else:
            flat[name] = value
    return flat


class KafkaSettings(Section):
    brokers: Annotated[Names, Field(min_length=1)]
    topic: Annotated[str, _matching(r"[\w.-]{1,249}", "letters, digits, dots, _ and -")]
    options: Annotated[
        dict[str, str | bool | int], BeforeValidator(_dotted), Field(repr=False)
    ] = {}
    timeout_seconds: Annotated[Seconds, Field(le=300)] = 5
    max_time_lead: Annotated[float, Field(ge=0)] = 3600


class DatasetSettings(Section):
    kind: Kind
    path: Names = []
    kafka: KafkaSettings | None = None
    live: bool = False
    time: str | None = None
    key: str | None = None
    topic: str | None = None
    throttle: str | None = None
    max_lateness: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 60
    types: dict[str, FieldType] = {}
    extract: dict[str, Annotated[str, _matching(r".+:\d{1,6}", "like position:0")]] = {}
    sources: Annotated[Names, Field(min_length=1)] | None = None
    cursor_secret: Annotated[str, Field(repr=False)] = ""
    roll_bytes: Count = 1 << 30
    index: bool = True
    required: Names = []
    # pydantic's models have a method called validate.
    validate_level: Annotated[Level, Field(alias="validate")] = "required"
    encoding: Annotated[str, AfterValidator(_codec_name)] | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    delimiter: Annotated[str, AfterValidator(_as_delimiter)] | None = None
    quoted: bool | None = None
    header_row: Annotated[int, Field(ge=0, le=10_000)] | None = None
    columns: Annotated[list[str], Field(min_length=1)] | None = None

    _is_guarded: bool = pydantic.PrivateAttr(False)

    @property
    def is_guarded(self) -> bool:
        """Whether some of a table may be kept from some of its users."""
        return self._is_guarded or self.sources is not None

    @property
    def extracts(self) -> dict[str, tuple[str, int]]:
        """Each extracted field's origin and word number."""
        parts = {field: rule.rpartition(":") for field, rule in self.extract.items()}
        return {field: (origin, int(word)) for field, (origin, _, word) in parts.items()}

    @property
    def is_publishable(self) -> bool:
        is_in_one_folder = len(self.path) == 1 and not re.search(r"[*?[].*/|\*\*", self.path[0])
        # An extracted pedigree would get past the check of what a publisher holds.
        is_checkable = "pedigree" not in self.extract
        return self.kind == "feed" and self.live and is_in_one_folder and is_checkable

    @property
    def trusts_last_line(self) -> bool:
        """Whether a last line with no newline is a record. Elsewhere it may be torn."""
        return not self.live and self.sources is None

    @model_validator(mode="before")
    @classmethod
    def _make_kafka_live(cls, given: Any) -> Any:
        return {"live": True} | given if isinstance(given, dict) and given.get("kafka") else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.path) == bool(self.kafka):
            raise ValueError("needs either path or kafka")
        if self.kafka and (self.kind != "feed" or self.encoding not in (None, "utf-8")):
            raise ValueError("kafka is for kind feed, in UTF-8")
        if self.sources is not None:
            _native.PedigreeEvaluator(self.sources, [])
        for name in ("delimiter", "quoted", "header_row", "columns"):
            if self.kind != "table" and getattr(self, name) is not None:
                raise ValueError(f"{name} is for tables, not for kind {self.kind}")
        if self.header_row == 0 and self.columns is None:
            raise ValueError("header_row = 0 says that there is no header, so columns is needed")
        if self.kind == "vcf" and (self.encoding or self.date_order):
            raise ValueError("encoding and date_order are for feeds and tables, not for kind vcf")
        if self.kind == "vcf":
            for name in ("live", "time", "key", "topic", "throttle", "types", "extract", "sources"):
                if getattr(self, name):
                    raise ValueError(f"{name} is for feeds and tables, not for kind vcf")
        return self


class Grant(Section):
    sources: Names | None = None
    where: str | None = None
    topics: Names | None = None
    hide: Names = []
    fields: Names | None = None
    history: Annotated[Seconds, BeforeValidator(parse_duration)] | None = None
    every: Every | None = None
    publish: bool = False
    regions: Names | None = None
    samples: Names | None = None
    info: Names | None = None
    all_sites: bool = False

    def check_against(self, dataset: DatasetSettings) -> None:
        """A rule that the dataset cannot apply is an error, never a wider grant."""
        if dataset.sources is not None and self.sources is None:
            raise ValueError("sources is required, because the dataset has sources")
        for source in self.sources or ():
            if source not in (known := dataset.sources or ()):
                raise ValueError(f"the dataset has no source {source!r}{suggest(source, known)}")
        needs = {"sources": "sources", "topics": "topic", "history": "time", "every": "time key"}
        for rule, settings in needs.items():
            for setting in settings.split():
                if getattr(self, rule) is not None and getattr(dataset, setting) is None:
                    raise ValueError(f"{rule} needs the dataset's {setting} setting")
        if dataset.kind != "vcf":
            for rule in self.model_fields_set & {"regions", "samples", "info", "all_sites"}:
                raise ValueError(f"{rule} is only for datasets of kind vcf")
        if self.publish and not dataset.is_publishable:
            raise ValueError("publish needs a live feed in one folder, with no pedigree in extract")
        if self.publish and dataset.encoding not in (None, "utf-8", "utf-8-sig"):
            raise ValueError("publish writes UTF-8, but the dataset has another encoding")


class User(Section):
    key_sha256: Annotated[list[KeyHash], BeforeValidator(as_list)] = []
    expires: Annotated[datetime, BeforeValidator(_as_moment), AfterValidator(_in_utc)] | None = None
    max_streams: Count | None = None
    metrics: bool = False
    grants: dict[str, Grant] = {}


class Config(Section):
    server: ServerSettings = Field(default_factory=ServerSettings)
    datasets: dict[DatasetName, DatasetSettings] = {}
    users: dict[str, User] = {}
    _folder: Path = pydantic.PrivateAttr()

    @property
    def folder(self) -> Path:
        """What paths are relative to."""
        return self._folder

    @model_validator(mode="after")
    def _check(self) -> Self:
        owners: dict[str, str] = {}
        for name, user in self.users.items():
            if (name == ANONYMOUS) == bool(user.key_sha256):
                cause = "has no key" if name == ANONYMOUS else "needs key_sha256"
                raise ValueError(f"users.{name} {cause}")
            for digest in user.key_sha256:
                if owners.setdefault(digest, name) != name:
                    raise ValueError(f"users {owners[digest]} and {name} have the same key")
            for dataset, grant in user.grants.items():
                try:
                    if dataset not in self.datasets:
                        raise ValueError(f"no such dataset{suggest(dataset, self.datasets)}")
                    grant.check_against(self.datasets[dataset])
                    if self.datasets[dataset].kind == "table" and grant.model_fields_set:
                        self.datasets[dataset]._is_guarded = True
                except ValueError as error:
                    raise ValueError(f"users.{name}.grants.{dataset}: {error}") from None
        return self


def make_config(tables: Mapping[str, Any], folder: Path) -> Config:
    try:
        config = Config.model_validate(tables)
    except pydantic.ValidationError as error:
        raise ConfigError(explain(error)) from None
    config._folder = folder.absolute()
    return config


def read_tables(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}") from None


def load_config(path: Path) -> Config:
    return make_config(read_tables(path), path.parent)
