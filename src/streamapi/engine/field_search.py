"""The fields that a request names are looked for here, where no warning could tell of them."""

import contextlib
import functools
import time
from collections.abc import Callable

from streamapi import _native
from streamapi.engine.looking_back import look_back
from streamapi.engine.options import StreamOptions
from streamapi.engine.passes import Passes
from streamapi.errors import StreamError
from streamapi.query.params import Query
from streamapi.query.plan import Plan
from streamapi.sources.base import Source
from streamapi.sources.cursor import BEGINNING
from streamapi.sources.file_source import FileSource

_MOST_RECORDS = 1_000_000
_GLANCE_RECORDS = 10_000
_GLANCE_SECONDS = 0.1
_FIRST_BYTES, _LATER_BYTES = 16 << 10, 1 << 20


def refuse_unknown_columns(source: Source, plan: Plan, check_interrupt: Callable[[], None]) -> None:
    """A column that the query's period lacks is merely empty, if an earlier record has it."""
    query = plan.query
    names = [name for name in query.fields or () if not plan.access.declares(name)]
    if plan.settings.kind.has_header or not names or not isinstance(source, FileSource):
        return
    for since, until in dict.fromkeys([(query.since, query.until), (None, None)]):
        asked = Query(fields=names).model_copy(update={"since": since, "until": until})
        search = functools.partial(
            _unmet, source, plan.asking(asked), _MOST_RECORDS, check_interrupt
        )
        if not (details := look_back(search)):
            return
    raise StreamError("bad_query", f"fields: {details[0]} (on_error=skip leaves its column empty)")


def glance_at_fields(source: Source, plan: Plan) -> list[str]:
    """Returns what a stream would warn of, as far as a moment's reading can tell."""
    deadline = time.monotonic() + _GLANCE_SECONDS

    def check_interrupt() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    if plan.undeclared and isinstance(source, FileSource):
        with contextlib.suppress(OSError, StreamError):
            return _unmet(source, plan, _GLANCE_RECORDS, check_interrupt)
    return []


def _unmet(source: Source, plan: Plan, most: int, check_interrupt: Callable[[], None]) -> list[str]:
    passes = Passes(plan, StreamOptions(_native.Sink, most, seals_records=False))
    reader, size = source.open(BEGINNING, plan.hints), _FIRST_BYTES
    unknown, count, is_over = passes.unknown, 0, False
    while not is_over and (pending := reader.next(size)):
        if (chunk := pending()).fault:
            return []  # The stream will tell of it, and the field may lie beyond.
        block, size = chunk.block, _LATER_BYTES
        begin = block.begin if block else 0
        while block and begin < block.end and not is_over:
            check_interrupt()
            outcome, _ = passes.run(block, begin, count)
            unknown.note(outcome)
            begin, count = outcome.consumed, count + outcome.witnesses
            is_over = count >= most or outcome.stop in ("end", "limit") or not unknown.watched
    return [warning.detail for warning in unknown.conclude() if warning.code == "unknown_field"]
