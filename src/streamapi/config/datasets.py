"""These are the settings under [datasets.NAME]."""

import codecs
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamapi import _native
from streamapi.config.base import (
    Count,
    Names,
    Seconds,
    Section,
    Text,
    as_list,
    matching,
)
from streamapi.config.kinds import Kind
from streamapi.config.lists import Texts
from streamapi.config.storage import Paths, StorageSettings, is_in_bucket

Level = Literal["required", "strict", "recursive"]
FieldType = Literal["string", "integer", "number", "boolean", "json"]
TimeUnit = Literal["s", "ms", "us", "ns", "yyyymmdd", "spreadsheet"]

_Comment = Annotated[Text, matching(r"[^\r\n]+", "the start of a line, such as #")]
_THOUSANDS = "[,.'_ \u00a0\u2009\u202f\u2019]"


def _codec_name(encoding: str) -> str:
    try:
        "\n".encode(encoding)
    except (LookupError, ValueError):
        raise ValueError("must be an encoding such as utf-8, cp1252 or utf-16-le") from None
    return codecs.lookup(encoding).name


def _as_delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if not re.fullmatch(r"[\t !#-/:-@\[\]-`{-~]|whitespace", text):
        raise ValueError("must be tab, whitespace, a space, or one punctuation mark such as , or ;")
    return text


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


def _check_variant_type(name: str, declared: FieldType) -> None:
    if not re.fullmatch(r"(info|calls)\.[\w.+-]+", name) or name == "calls.GT":
        raise ValueError(f"types: {name[:80]!r} is not a key such as info.AF or calls.DP")
    if declared == "json" or (declared == "boolean" and name.startswith("calls.")):
        raise ValueError(f"types: in VCF, {name[:80]!r} cannot be {declared}")


class KafkaSettings(Section):
    brokers: Annotated[Names, Field(min_length=1)]
    topic: Annotated[str, matching(r"[\w.-]{1,249}", "letters, digits, dots, _ and -")]
    options: Annotated[
        dict[str, str | bool | int], BeforeValidator(_dotted), Field(repr=False)
    ] = {}
    timeout: Annotated[Seconds, Field(le=300)] = 5
    max_time_lead: Annotated[float, Field(ge=0)] = 3600


class DatasetSettings(Section):
    kind: Annotated[Kind, Field(strict=False)]
    path: Paths = []
    storage: StorageSettings = Field(default_factory=StorageSettings)
    kafka: KafkaSettings | None = None
    live: bool = False
    order: Literal["name", "time"] = "name"
    on_bad_file: Literal["error", "skip"] = "error"
    time: str | None = None
    key: str | None = None
    topic: str | None = None
    throttle: str | None = None
    where: str | None = None
    withdrawn: Texts = ()
    families: Annotated[str, Field(min_length=1)] | None = None
    max_lateness: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 60
    types: Annotated[dict[str, FieldType], BeforeValidator(_dotted)] = {}
    extract: dict[str, Annotated[str, matching(r".+:\d{1,6}", "like position:0")]] = {}
    sources: Annotated[Names, Field(min_length=1)] | None = None
    cursor_secret: Annotated[str, Field(repr=False)] = ""
    roll_bytes: Count = 1 << 30
    index: bool = True
    required: Names = []
    # pydantic's models have a method called validate.
    validate_level: Annotated[Level, Field(alias="validate")] = "required"
    encoding: Annotated[str, AfterValidator(_codec_name)] | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    time_unit: TimeUnit | None = None
    delimiter: Annotated[str, AfterValidator(_as_delimiter)] | None = None
    quoted: bool | None = None
    header_row: Annotated[int, Field(ge=0, le=10_000)] | None = None
    columns: Annotated[list[str], Field(min_length=1)] | None = None
    comment: Annotated[list[_Comment], BeforeValidator(as_list)] | None = None
    escape: Annotated[str, matching(r"[!#-/:-@\[-`{-~]", "one punctuation mark")] | None = None
    ragged: bool | None = None
    nulls: Annotated[list[Text], BeforeValidator(as_list)] | None = None
    decimal: Literal[".", ","] | None = None
    thousands: Annotated[str, matching(_THOUSANDS, "one of , . ' _ or a space")] | None = None

    @property
    def extracts(self) -> dict[str, tuple[str, int]]:
        """Returns each extracted field's origin and word number."""
        parts = {field: rule.rpartition(":") for field, rule in self.extract.items()}
        return {field: (origin, int(word)) for field, (origin, _, word) in parts.items()}

    @property
    def json_fields(self) -> list[str]:
        return [name for name, declared in self.types.items() if declared == "json"]

    def json_root(self, name: str) -> str | None:
        """Returns the outermost field typed as json that a dotted name reaches into, if any."""
        roots = (
            (root for root in self.json_fields if name.startswith(f"{root}."))
            if "." in name
            else ()
        )
        return min(roots, key=len, default=None)

    def holds_text(self, name: str) -> bool:
        """Says whether a field is one text, which the line spells just as it is."""
        is_cell = not (self.kind.is_typed or self.kind.is_variants or self.json_root(name))
        return is_cell and self.types.get(name, "string") == "string"

    @property
    def paths_on_disk(self) -> list[str]:
        return [each for each in self.path if not is_in_bucket(each)]

    @property
    def obstacle_to_publishing(self) -> str | None:
        """Names what publishing needs and this dataset lacks."""
        paths = self.paths_on_disk
        if self.kind.has_header or not self.live or not paths:
            return "a live feed or JSON Lines dataset on disk"
        if len(paths) > 1 or re.search(r"[*?[].*/|\*\*", paths[0]):
            return (
                "one path on disk, with no wildcard in its folders; "
                "publish to a second dataset that has only the live folder"
            )
        # An extracted pedigree would get past the check of what a publisher holds.
        return "a dataset with no pedigree in extract" if "pedigree" in self.extract else None

    @property
    def is_publishable(self) -> bool:
        return self.obstacle_to_publishing is None

    @property
    def trusts_last_line(self) -> bool:
        """Says whether a last line with no newline is a record. Elsewhere it may be torn."""
        return not self.live and self.sources is None

    @model_validator(mode="before")
    @classmethod
    def _make_kafka_live(cls, given: Any) -> Any:
        return {"live": True} | given if isinstance(given, dict) and given.get("kafka") else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.path) == bool(self.kafka):
            raise ValueError("needs either path or kafka")
        if self.kafka and (self.kind.has_header or self.encoding not in (None, "utf-8")):
            raise ValueError("kafka is for kind feed or jsonl, in UTF-8")
        if self.kafka and (self.order, self.on_bad_file) != ("name", "error"):
            raise ValueError("order and on_bad_file are for files, not for kafka")
        if self.order == "time" and not self.time:
            raise ValueError('order = "time" needs time, the field that holds it')
        if self.sources is not None:
            _native.PedigreeEvaluator(self.sources, [])
        for other in Kind:
            for name in other.traits.own_settings:
                if name not in self.kind.traits.own_settings and getattr(self, name) is not None:
                    raise ValueError(f"{name} is for {other}s, not for kind {self.kind}")
        if self.thousands == (self.decimal or "."):
            raise ValueError("decimal and thousands must differ, and decimal is . unless it is set")
        if self.escape is not None and self.escape == self.delimiter:
            raise ValueError("escape and delimiter must differ")
        if self.header_row == 0 and self.columns is None:
            raise ValueError("header_row = 0 says that there is no header, so columns is needed")
        if self.kind.traits.is_columnar and self.encoding:
            raise ValueError(f"encoding is not for kind {self.kind}, whose text is always UTF-8")
        if self.kind.is_variants and (self.encoding or self.date_order or self.time_unit):
            raise ValueError("encoding, date_order and time_unit are not for kind vcf")
        if self.withdrawn and not self.kind.is_variants:
            raise ValueError(f"withdrawn is for kind vcf, not for kind {self.kind}; use where")
        if self.families and not self.kind.is_variants:
            raise ValueError(f"families is for kind vcf, not for kind {self.kind}")
        if len(self.withdrawn) > 1 and any(name.startswith("@") for name in self.withdrawn):
            raise ValueError("withdrawn takes either names or one @list")
        if self.kind.is_variants:
            for name in ("live", "time", "key", "topic", "throttle", "extract", "sources"):
                if getattr(self, name):
                    raise ValueError(f"{name} is for feeds and tables, not for kind vcf")
            for name, declared in self.types.items():
                _check_variant_type(name, declared)
        return self
