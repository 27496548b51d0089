"""One call of Streams.Stream, from its request to its status."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar
from urllib.parse import unquote

import grpc

from streamapi.engine.faults import internal
from streamapi.engine.formats import Part
from streamapi.engine.formats.batches import Protobuf
from streamapi.engine.requester import Requester
from streamapi.engine.service import Caller, Service
from streamapi.errors import StreamError
from streamapi.server.audit import refusals
from streamapi.server.channel import FAREWELL_SECONDS
from streamapi.server.delivery import Delivery
from streamapi.server.listeners.grpc.followers import Followers
from streamapi.server.listeners.grpc.messages import key_in, read_request, set_status, split_events

T = TypeVar("T")


class _Events(Protobuf):
    """Keeps the error that ended the stream, which is also the call's status."""

    fault: StreamError | None = None

    def error(self, error: StreamError) -> list[Part]:
        self.fault = StreamError(error.code, error.detail)
        return super().error(error)


def _requester(context: Any) -> Requester:
    """A peer is like ipv4:127.0.0.1:5000 or ipv6:%5B::1%5D:5000."""
    address = unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")
    forwarded = [
        value for name, value in context.invocation_metadata() if name == "x-forwarded-for"
    ]
    return Requester("grpc", address, ", ".join(forwarded))


class Call:
    """It lives on the event loop, and borrows a thread for each step that may read a file."""

    def __init__(
        self, context: Any, service: Service, threads: Executor, followers: Followers
    ) -> None:
        self._context = context
        self._requester = _requester(context)
        self._service = service
        self._threads = threads
        self._followers = followers
        self._delivery: Delivery | None = None
        self._news = asyncio.Event()
        self._work: Future[Any] | None = None
        self._writing_since: float | None = None
        self._interrupted_at: float | None = None
        self._dropped_for: StreamError | None = None

    async def run(self) -> None:
        """gRPC cancels it when the client leaves."""
        try:
            fault = await self._stream()
        except StreamError as error:
            fault = StreamError(error.code, error.detail)
        except Exception as error:
            fault = internal(error, "a gRPC call")
        finally:
            self._close()
        if fault:
            if not self._delivery:
                refusals.add(self._requester, fault)
            set_status(self._context, fault)

    def check_patience(self) -> None:
        """Frees the slot of a client that takes nothing. It learns why if it ever reads again."""
        if self._writing_since is None or not self._delivery:
            return
        now, interruption = time.monotonic(), self._delivery.stream.interruption
        if interruption:
            self._interrupted_at = self._interrupted_at or now
            if now > self._interrupted_at + FAREWELL_SECONDS:
                self._dropped_for = interruption
        elif now > self._writing_since + self._service.limits.stalled_seconds:
            self._dropped_for = StreamError("unavailable", "nothing was read for stalled_seconds")
        if self._dropped_for:
            self._writing_since = None
            self._close()

    async def _stream(self) -> StreamError | None:
        key = key_in(self._context.invocation_metadata())
        self._service.authenticate(key, self._requester)
        request = await self._receive()
        # Again, as the key may have been revoked while the request was on its way.
        caller = self._service.authenticate(key, self._requester)
        delivery, output = await self._on_thread(lambda: self._open(caller, request))
        stream = delivery.stream
        self._followers.watch(stream, self._news)
        await self._send(delivery.opening())
        while not delivery.is_over:
            parts, idle = (
                delivery.advance()
                if delivery.is_ready_for_hub
                else await self._on_thread(delivery.advance)
            )
            if delivery.is_over:
                # Before the last message, so that the client's next call finds the slot free.
                await self._on_thread(stream.close)
            await self._send(parts)
            if idle:
                await self._followers.wait(stream, self._news, idle)
        return output.fault

    async def _receive(self) -> bytes:
        limits = self._service.limits
        try:
            request = await asyncio.wait_for(self._context.read(), limits.request_seconds)
        except TimeoutError:
            request = None
        if not isinstance(request, bytes):
            detail = f"no request came within {limits.request_seconds:g} seconds"
            raise StreamError("bad_request", detail)
        if len(request) > limits.query_bytes:
            detail = f"the request is over query_bytes, {limits.query_bytes} bytes"
            raise StreamError("too_large", detail)
        return request

    def _open(self, caller: Caller, request: bytes) -> tuple[Delivery, _Events]:
        name, given = read_request(request)
        output, stream = self._service.open_stream(caller, name, given, _Events)
        self._delivery = Delivery(stream, output, None)
        return self._delivery, output

    async def _send(self, parts: list[Part]) -> None:
        for message in split_events(parts):
            self._writing_since = time.monotonic()
            try:
                # It returns once flow control has let the message out.
                await self._context.write(message)
            except grpc.aio.BaseError:  # The client has left, and gRPC is about to say so.
                raise asyncio.CancelledError from None
            self._writing_since = None
            if self._dropped_for:
                raise StreamError(self._dropped_for.code, self._dropped_for.detail)

    async def _on_thread(self, work: Callable[[], T]) -> T:
        future = self._threads.submit(work)
        self._work = future
        return await asyncio.wrap_future(future)

    def _close(self) -> None:
        """A thread may still be opening or stepping the stream, and then it closes after that."""
        work, self._work = self._work, None

        def close(_: object) -> None:
            if self._delivery:
                self._delivery.stream.close()

        self._followers.forget(self._news)
        if work:
            work.add_done_callback(close)
