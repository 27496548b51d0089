from contextlib import suppress
from functools import partial
from typing import Any, Self

from streamapi import extras
from streamapi.client.link import Query, RequestBuilder, read_blocking
from streamapi.client.records import BaseStream, Record, records
from streamapi.client.transport import Transport
from streamapi.client.wire import run_blocking


class Stream(BaseStream):
    """A stream gives each record of a query exactly once, whatever happens to the connection."""

    def __init__(self, transport: Transport, query: Query, build_request: RequestBuilder) -> None:
        super().__init__(transport, query, build_request)
        # No reference leads back here, so a stream that is dropped hangs up at once.
        self._reader = partial(records, self._link, self._keeps_cursors)
        self._records = read_blocking(self._link, self._reader)
        run_blocking(self._link.connect())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Record:
        try:
            return next(self._records)
        except BaseException:
            # A generator that has raised looks exhausted, which would pass for a whole stream.
            self._records = read_blocking(self._link, self._reader)
            raise

    def to_arrow(self) -> Any:
        """Returns the records not yet handed out, as a `pyarrow.Table`. A feed needs `fields`."""
        query = self._table_query()
        self._records.close()
        self._records = read_blocking(self._link, self._reader)
        return run_blocking(self._read_table(query))

    def to_pandas(self) -> Any:
        """Returns `to_arrow` as a `pandas.DataFrame` whose integers and booleans are nullable."""
        extras.require("pandas", "pandas")
        extras.require("pyarrow", "pandas")
        from streamapi.client.table import to_pandas

        return to_pandas(self.to_arrow())

    def close(self) -> None:
        """Hangs up and ends the iteration. Another thread may call this."""
        for link in self._links():
            link.close()
        with suppress(ValueError):  # running in another thread, which has now been woken
            self._records.close()
            run_blocking(self._link.disconnect())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
