from typing import NamedTuple


class Fault(NamedTuple):
    """A cause never quotes a value, which may be privileged or hold terminal escapes."""

    at: int  # a line's offset in its block, or its number, as the giver says
    field: str  # empty for the line as a whole
    cause: str
    sample: str | None = None

    def __str__(self) -> str:
        sample = [] if self.sample is None else [f"sample {self.sample[:80]!r}"]
        field = [f"field {self.field[:80]!r}"] if self.field else []
        return ": ".join([*sample, *field, self.cause])
