"""A summary takes a query's parameters, and says what to measure."""

from typing import Literal, Self

from pydantic import Field, model_validator

from streamapi.config import Names
from streamapi.query.params import MEASURES, Heartbeat, NameList, Query, RecordCount

_MOST_QUESTIONS = 32  # Each holds up to about 2 MB.


class SummaryQuery(Query):
    distinct: NameList | None = None
    """Fields whose distinct values to count."""
    top: NameList | None = None
    """Fields whose most frequent values to list."""
    histogram: NameList | None = None
    """Numeric fields, or the time field, to count in bins."""
    repeats: NameList | None = None
    """Fields for which to give the share of records whose value was seen recently."""
    overlap: NameList | None = None
    """Fields whose values to compare with those of `versus`."""
    versus: Names = Field(default_factory=list)
    """Expressions that stand in for `where` in the query to compare with."""
    limit: RecordCount | None = None
    """Only the first this many records."""
    heartbeat: Heartbeat = 2
    """Seconds between the blank lines that keep a long pass's connection alive."""
    on_error: Literal["abort", "skip"] = "skip"
    """What a malformed line does."""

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
