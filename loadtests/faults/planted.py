"""Bugs that the launcher can plant in a server, to show that the run finds them."""

import os
from typing import Any
from unittest.mock import patch


def forgets_keys() -> None:
    """An Idempotency-Key holds only within one worker's life."""
    from streamapi.sources.appender import Appender, Receipt

    append = Appender.append

    def append_under_own_key(self: Appender, batch: bytes, receipt: Receipt) -> bool:
        return append(self, batch, receipt._replace(key=f"{receipt.key}{os.getpid()}"))

    patch.object(Appender, "append", append_under_own_key).start()


def hides_losses() -> None:
    """A cursor into a file that retention has taken resumes at the oldest file, without a word."""
    from streamapi.errors import StreamError
    from streamapi.sources.cursor import BEGINNING
    from streamapi.sources.file_source import FileSource

    open_at = FileSource.open

    def open_anyhow(self: FileSource, position: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return open_at(self, position, *arguments, **options)
        except StreamError as error:
            if error.code != "data_gone":
                raise
            return open_at(self, BEGINNING, *arguments, **options)

    patch.object(FileSource, "open", open_anyhow).start()


def unmasks_on_resume() -> None:
    """A stream that resumes from a cursor loses its grant's `hide`."""
    from streamapi.engine.compiled import CompiledPlans

    plan = CompiledPlans.get

    def plan_unmasked(self: CompiledPlans, owner: str, dataset: Any, grant: Any, query: Any) -> Any:
        if query.cursor in (None, "now"):
            return plan(self, owner, dataset, grant, query)
        unmasked = plan(self, owner, dataset, grant.model_copy(update={"hide": ()}), query)
        unmasked.grant = grant  # The server would otherwise end the stream as reconfigured.
        return unmasked

    patch.object(CompiledPlans, "get", plan_unmasked).start()


BUGS = {bug.__name__: bug for bug in (forgets_keys, hides_losses, unmasks_on_resume)}
