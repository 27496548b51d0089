"""A summary takes a query's parameters, and says what to measure."""

from typing import Literal, Self

from pydantic import Field, model_validator

from streamapi.config import Names
from streamapi.query.params import MEASURES, Heartbeat, NameList, Query, RecordCount

_MOST_QUESTIONS = 32  # Each holds up to about 2 MB.


class SummaryQuery(Query):
    distinct: NameList | None = Field(
        default=None, description="Fields whose distinct values to count."
    )
    top: NameList | None = Field(
        default=None, description="Fields whose most frequent values to list."
    )
    histogram: NameList | None = Field(
        default=None, description="Numeric fields, or the time field, to count in bins."
    )
    repeats: NameList | None = Field(
        default=None,
        description="Fields for which to give the share of records whose value was seen recently.",
    )
    overlap: NameList | None = Field(
        default=None, description="Fields whose values to compare with those of `versus`."
    )
    versus: Names = Field(
        default_factory=list,
        description="Expressions that stand in for `where` in the query to compare with.",
    )
    limit: RecordCount | None = Field(default=None, description="Only the first this many records.")
    heartbeat: Heartbeat = Field(
        default=2,
        description="Seconds between the blank lines that keep a long pass's connection alive.",
    )
    on_error: Literal["abort", "skip"] = Field(
        default="skip", description="What a malformed line does."
    )

    @property
    def questions(self) -> list[tuple[str, str]]:
        """Each is a measure and a field."""
        return [
            (measure, field)
            for measure in MEASURES
            for field in dict.fromkeys(getattr(self, measure) or ())
        ]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.overlap) != bool(self.versus):
            raise ValueError("overlap and versus go together")
        if len(self.questions) > _MOST_QUESTIONS:
            raise ValueError(f"a summary takes at most {_MOST_QUESTIONS} fields in all")
        return self
