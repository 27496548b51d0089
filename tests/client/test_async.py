"""What only asyncio brings. The other tests here run on both clients."""

import asyncio
import threading

import pytest

from streamapi import AsyncClient, Client, Error
from tests.client.feeds import CONFIG, RECORDS, append
from tests.client.scripted import Scripted, reply


@pytest.fixture
def url(serve, tmp_path):
    append(tmp_path, RECORDS[:3])
    return serve(CONFIG).url


def test_a_stream_may_be_awaited_entered_or_only_looped_over(url):
    async def main():
        async with AsyncClient(url) as client:
            looped = [record async for record in client.stream("feed")]
            awaited = [record async for record in await client.stream("feed")]
            async with client.stream("feed") as stream:
                entered = [await anext(stream)]
            entered += [record async for record in client.stream("feed", cursor=stream.cursor)]
            table = await client.stream("feed", fields="n").to_arrow()
            with pytest.raises(Error, match="await it first"):
                _ = client.stream("feed").cursor
        assert looped == awaited == entered == RECORDS[:3]
        assert table["n"].to_pylist() == ["0", "1", "2"]

    asyncio.run(main())


def test_a_cancelled_read_loses_nothing(url, tmp_path):
    async def main():
        async with AsyncClient(url) as client:
            stream, seen = await client.stream("feed", follow=True, cursor="now"), []
            for record in RECORDS[3:23]:
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(anext(stream), 0.002 * len(seen))
                append(tmp_path, [record])
                seen.append(await anext(stream))
        assert seen == RECORDS[3:23]

    asyncio.run(main())


def test_many_followers_share_one_thread(url, tmp_path):
    async def main():
        async with AsyncClient(url) as client:
            query = {"follow": True, "cursor": "now"}
            streams = [await client.stream("feed", **query) for _ in range(120)]
            append(tmp_path, RECORDS[3:4])
            assert await asyncio.gather(*map(anext, streams)) == RECORDS[3:4] * 120
            assert threading.active_count() < threads + 10

    threads = threading.active_count()
    asyncio.run(main())


def test_a_second_reader_is_refused_and_the_first_goes_on(url, tmp_path):
    async def main():
        async with AsyncClient(url) as client:
            stream = await client.stream("feed", follow=True, cursor="now")
            first = asyncio.ensure_future(anext(stream))
            await asyncio.sleep(0)
            with pytest.raises(Error, match="another task"):
                await anext(stream)
            append(tmp_path, RECORDS[3:4])
            assert await first == RECORDS[3]

    asyncio.run(main())


def test_the_key_function_may_be_async():
    tokens = iter(["old", "new"])

    async def fresh():
        await asyncio.sleep(0)
        return next(tokens)

    async def main():
        async with AsyncClient(server.url, fresh) as client:
            assert await client.datasets() == await client.datasets() == []

    good, ended = reply({"datasets": []}), reply({"code": "unauthorized", "detail": ""}, status=401)
    with Scripted(good, ended, good) as server:
        asyncio.run(main())
        with pytest.raises(TypeError, match="only AsyncClient"):
            Client(server.url, fresh).datasets()
    sent = [request.headers["Authorization"] for request in server.requests]
    assert sent == ["Bearer old", "Bearer old", "Bearer new"]
