"""Followers of a window that are owed the same bytes can be served together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

from streamapi import _native
from streamapi.config import Grant
from streamapi.engine.events import Batch
from streamapi.query.plan import Plan
from streamapi.query.unknown_fields import Search
from streamapi.sources.cursor import Position
from streamapi.sources.seal import Seal, write_cursor

# Once a stream has caught up, these say nothing about its bytes.
_PERSONAL = {"cursor", "heartbeat", "speed", "latest", "last"}


@dataclass(frozen=True, slots=True)
class PlanKey:
    """This has everything that a plan of one dataset is made from."""

    grant: Grant
    layout: object = field(hash=False)
    query: str
    history_from: float | None

    @classmethod
    def of(cls, plan: Plan) -> Self:
        query = plan.query.model_dump_json(exclude=_PERSONAL)
        return cls(plan.grant, plan.access.describe(), query, plan.native.grant.since)


@dataclass(frozen=True, slots=True)
class Sharing:
    """Streams for which this is equal get the same records and warnings from the same chunks."""

    plan_key: PlanKey
    warned: frozenset[tuple[str, str]]  # the code and cause of those that are given only once
    notices: Sequence[_native.Notice] = field(compare=False)  # the same, as the core gave them
    plan: Plan = field(compare=False)
    stages: Sequence[_native.Stage] = field(compare=False)
    seal: Seal | None = field(compare=False)
    is_restricted: bool = field(compare=False)
    search: Search

    def checkpoint(
        self, frame: Callable[[Batch], Sequence[bytes | memoryview]], position: Position
    ) -> bytes:
        """Returns what follows a round's records."""
        cursor = write_cursor(position, self.seal, is_salted=self.is_restricted)
        return b"".join(frame(Batch((), 0, (), position, cursor, progress=1, live=True)))
