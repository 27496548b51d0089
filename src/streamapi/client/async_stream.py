from collections.abc import Generator, Iterator
from typing import Any, Self

from streamapi import extras
from streamapi.client.link import Query, RequestBuilder
from streamapi.client.records import BaseStream, Record, records
from streamapi.client.transport import Transport
from streamapi.errors import Error, StreamError


class AsyncStream(BaseStream):
    """This stream connects when it is first awaited, entered or read."""

    def __init__(self, transport: Transport, query: Query, build_request: RequestBuilder) -> None:
        super().__init__(transport, query, build_request)
        self._records: Iterator[Record] = iter(())  # the rest of the last block
        self._is_being_read = False

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Record:
        if self._is_being_read:
            raise Error("another task is reading this stream")
        self._is_being_read = True
        try:
            return await self._next()
        except BaseException:
            # The rest of the block is lost, so the next call must ask for it again.
            await self._hang_up()
            raise
        finally:
            self._is_being_read = False

    async def to_arrow(self) -> Any:
        """Returns the records not yet handed out, as a `pyarrow.Table`. A feed needs `fields`."""
        query = self._table_query()
        await self._hang_up()
        return await self._read_table(query)

    async def to_pandas(self) -> Any:
        """Returns `to_arrow` as a `pandas.DataFrame` whose integers and booleans are nullable."""
        extras.require("pandas", "pandas")
        extras.require("pyarrow", "pandas")
        from streamapi.client.table import to_pandas

        return to_pandas(await self.to_arrow())

    async def close(self) -> None:
        """Hangs up and ends the iteration. Another task may call this."""
        for link in self._links():
            link.close()
        await self._hang_up()

    async def __aenter__(self) -> Self:
        await self._link.connect()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def _next(self) -> Record:
        link = self._link
        while await link.connect():
            try:
                while (record := next(self._records, None)) is None:
                    self._records = records(link, self._keeps_cursors, [await link.next_block()])
                return record
            except StreamError as error:
                await link.recover(error)
        raise StopAsyncIteration

    async def _hang_up(self) -> None:
        self._records = iter(())
        await self._link.disconnect()
