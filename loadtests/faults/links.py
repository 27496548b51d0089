"""Relays on loopback, one for each client, that can cut its connections or stop reading."""

import asyncio
import socket
import struct
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from loadtests.server import HOST

# Small, so that the server soon notices a client that has stopped.
_BUFFER_BYTES = 32 << 10
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Cut(NamedTuple):
    after_bytes: int
    in_request: bool
    resets: bool
    on_done: Callable[[], None]


class Link:
    """Its port stays the same while the server's come and go. Any thread may call it."""

    def __init__(self, loop: asyncio.AbstractEventLoop, target: Callable[[], int | None]) -> None:
        self.cuts: deque[Cut] = deque()  # They happen in turn, as the bytes pass.
        self._loop, self._target = loop, target
        self._passed = 0
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._clients: set[asyncio.StreamWriter] = set()
        opening = asyncio.start_server(self._relay, HOST, 0)
        self._listener = asyncio.run_coroutine_threadsafe(opening, loop).result()
        self.port: int = self._listener.sockets[0].getsockname()[1]

    @property
    def is_stopped(self) -> bool:
        return not self._flowing.is_set()

    def stop_for(self, seconds: float) -> None:
        self._loop.call_soon_threadsafe(self._flowing.clear)
        self._loop.call_soon_threadsafe(self._loop.call_later, seconds, self._flowing.set)

    def hang_up(self) -> None:
        self._loop.call_soon_threadsafe(lambda: [each.transport.abort() for each in self._clients])

    def close(self) -> None:
        self.hang_up()
        self._loop.call_soon_threadsafe(self._listener.close)

    async def _relay(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        self._clients.add(client)
        with suppress(OSError, asyncio.CancelledError):
            await self._flowing.wait()
            if port := self._target():
                replies, server = await asyncio.open_connection(HOST, port, limit=_BUFFER_BYTES)
                _set_option(server, socket.SO_RCVBUF, _BUFFER_BYTES)
                await asyncio.gather(
                    self._pump(requests, server, client, is_request=True),
                    self._pump(replies, client, server, is_request=False),
                )
        client.close()
        self._clients.remove(client)

    async def _pump(
        self,
        source: asyncio.StreamReader,
        sink: asyncio.StreamWriter,
        back: asyncio.StreamWriter,
        is_request: bool,
    ) -> None:
        try:
            with suppress(OSError):
                while (data := await source.read(_BUFFER_BYTES)) and not sink.is_closing():
                    await self._flowing.wait()
                    if self.cuts and self.cuts[0].in_request == is_request:
                        self._passed += len(data)
                        if (excess := self._passed - self.cuts[0].after_bytes) > 0:
                            cut, self._passed = self.cuts.popleft(), 0
                            cut.on_done()
                            sink.write(data[:-excess])
                            for end in (sink, back) if cut.resets else ():
                                _set_option(end, socket.SO_LINGER, _RESET_ON_CLOSE)
                            return
                    sink.write(data)
                    await sink.drain()
        finally:
            sink.close()
            back.close()


def _set_option(end: asyncio.StreamWriter, option: int, value: int | bytes) -> None:
    end.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, option, value)


@contextmanager
def relaying() -> Iterator[asyncio.AbstractEventLoop]:
    """One thread serves all the links."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield loop
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
