"""[users.NAME] and their grants."""

from datetime import UTC, date, datetime, time
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from streamapi.config.base import (
    Count,
    Every,
    Names,
    Seconds,
    Section,
    as_list,
    matching,
    parse_duration,
    suggest,
)
from streamapi.config.datasets import DatasetSettings

ANONYMOUS = "anonymous"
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
        if not dataset.kind.is_variants:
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
