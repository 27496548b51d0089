import asyncio
import threading
from typing import Any
from urllib.parse import unquote

import grpc

from streamapi.engine.faults import internal
from streamapi.engine.formats import Buffer
from streamapi.engine.formats.batches import Protobuf
from streamapi.engine.requester import Requester
from streamapi.engine.service import Caller, Service
from streamapi.errors import StreamError, copy_of
from streamapi.server.audit import refusals
from streamapi.server.delivery import Delivery
from streamapi.server.listeners.grpc.messages import key_in, read_request, set_status
from streamapi.server.listeners.grpc.outlet import CallOutlet
from streamapi.server.scheduler import Scheduler


class _Events(Protobuf):
    """Keeps the error that ended the stream, which is also the call's status."""

    fault: StreamError | None = None

    def error(self, error: StreamError) -> list[Buffer]:
        self.fault = copy_of(error)
        return super().error(error)


def _requester(context: Any) -> Requester:
    """A peer is like ipv4:127.0.0.1:5000 or ipv6:%5B::1%5D:5000."""
    address = unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")
    forwarded = [
        value for name, value in context.invocation_metadata() if name == "x-forwarded-for"
    ]
    return Requester("grpc", address, ", ".join(forwarded))


class Call:
    """It lives on the event loop, and writes what its stream's driver puts into the outlet."""

    def __init__(self, context: Any, service: Service, scheduler: Scheduler) -> None:
        self._context = context
        self._requester = _requester(context)
        self._service = service
        self._scheduler = scheduler
        outlet = self._outlet = CallOutlet(service.limits.stalled_seconds)
        self._requester.has_left = lambda: outlet.has_left
        self._opened: tuple[Delivery, _Events] | None = None
        self._refusal: StreamError | None = None

    async def run(self) -> None:
        """gRPC cancels it when the client leaves."""
        try:
            await self._stream()
        except Exception as error:
            self._refuse(error)
        finally:
            self._outlet.leave()
        if fault := self._fault():
            if not self._opened:
                refusals.add(self._requester, fault)
            set_status(self._context, fault)

    async def _stream(self) -> None:
        key = key_in(self._context.invocation_metadata())
        # On a thread, as a key that is new here is looked up in the store or at the provider.
        await asyncio.to_thread(self._service.authenticate, key, self._requester)
        request = await self._receive()
        # Again, as the key may have been revoked while the request was on its way.
        caller = await asyncio.to_thread(self._service.authenticate, key, self._requester)
        threading.Thread(target=self._replay, args=(caller, request), daemon=True).start()
        while (message := await self._outlet.next_message()) is not None:
            try:
                # It returns once flow control has let the message out.
                await self._context.write(message)
            except grpc.aio.BaseError:  # The client has left, and gRPC is about to say so.
                raise asyncio.CancelledError from None
            self._outlet.written()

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

    def _replay(self, caller: Caller, request: bytes) -> None:
        try:
            name, given = read_request(request)
            framing, stream = self._service.open_stream(caller, name, given, _Events)
        except Exception as error:
            self._refuse(error)
            self._outlet.close()
        else:
            self._opened = Delivery(stream, framing, None), framing
            self._scheduler.start(self._opened[0], self._outlet)

    def _refuse(self, error: Exception) -> None:
        if isinstance(error, StreamError):
            self._refusal = copy_of(error)
        else:
            self._refusal = internal(error, "a gRPC call")

    def _fault(self) -> StreamError | None:
        """A client that was dropped for taking nothing learns why if it ever reads again."""
        if self._refusal or not self._opened:
            return self._refusal
        delivery, framing = self._opened
        if self._outlet.has_timed_out:
            stalled = StreamError("unavailable", "nothing was read for stalled_seconds")
            return delivery.stream.interruption or stalled
        if delivery.is_complete:
            return None
        return framing.fault or StreamError("internal", "the server failed; its log says why")
