"""`AsyncClient` behind `Client`'s interface, so that one test runs on both."""

import asyncio
import inspect
import threading

import pytest

import streamapi
from streamapi.client.async_stream import AsyncStream


class Awaited:
    """Runs each call of an async object on an event loop in another thread."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        value = getattr(self._target, name)
        if not callable(value):
            return value

        def call(*arguments, **keywords):
            async def run():
                result = value(*arguments, **keywords)
                return await result if inspect.isawaitable(result) else result

            result = asyncio.run_coroutine_threadsafe(run(), self._loop).result()
            return Awaited(result, self._loop) if isinstance(result, AsyncStream) else result

        return call

    def __iter__(self):
        return self

    def __next__(self):
        try:
            return self.__anext__()
        except StopAsyncIteration:
            raise StopIteration from None

    def take(self, count):
        """Crosses to the loop's thread once, which costs more than reading a record does."""

        async def run():
            records = []
            while len(records) != count and (record := await anext(self._target, None)) is not None:
                records.append(record)
            return records

        return asyncio.run_coroutine_threadsafe(run(), self._loop).result()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.close()


@pytest.fixture(name="Client", params=["blocking", "async"])
def each_client(request):
    if request.param == "blocking":
        yield streamapi.Client
        return
    loop, made = asyncio.new_event_loop(), []
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def make(*arguments, **keywords):
        made.append(Awaited(streamapi.AsyncClient(*arguments, **keywords), loop))
        return made[-1]

    yield make
    for client in made:
        client.close()
    asyncio.run_coroutine_threadsafe(loop.shutdown_asyncgens(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
