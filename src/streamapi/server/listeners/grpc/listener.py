"""grpcio's asyncio server runs on a thread of its own, so that an idle follower needs no thread."""

import asyncio
import socket
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

import grpc

from streamapi.engine.service import Service
from streamapi.errors import ConfigError
from streamapi.server.channel import GRACE_SECONDS
from streamapi.server.listeners.base import Listener
from streamapi.server.listeners.grpc.call import Call
from streamapi.server.listeners.grpc.messages import SERVICE
from streamapi.server.listeners.grpc.reflection import REFLECTION_SERVICES, reflect
from streamapi.server.ports import Tls
from streamapi.server.scheduler import Scheduler

# Up to this much past query_bytes, the refusal is ours and has its code; beyond, it is gRPC's.
_REQUEST_SLACK_BYTES = 4 << 20


class GrpcListener(Listener):
    def __init__(
        self, port: socket.socket, tls: Tls | None, service: Service, scheduler: Scheduler
    ) -> None:
        super().__init__(port, tls, service, scheduler)
        self._loop = asyncio.new_event_loop()
        self._stopping: Future[None] | None = None

    def start(self) -> None:
        threading.Thread(target=self._loop.run_forever, name="grpc", daemon=True).start()
        self._submit(self._start()).result()

    def stop(self) -> None:
        self._stopping = self._submit(self._server.stop(GRACE_SECONDS))

    def is_answering(self) -> bool:
        return self._stopping is not None and not self._stopping.done()

    def _submit(self, work: Coroutine[Any, Any, None]) -> Future[None]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _start(self) -> None:
        limits = self.service.limits
        options = {
            "grpc.so_reuseport": 1,
            "grpc.max_receive_message_length": min(
                limits.query_bytes + _REQUEST_SLACK_BYTES, (1 << 31) - 1
            ),
            "grpc.server_handshake_timeout_ms": round(limits.request_seconds * 1000),
            "grpc.max_connection_idle_ms": 60_000,
            # So that a follower whose machine has vanished does not keep its slot.
            "grpc.keepalive_time_ms": 60_000,
            "grpc.http2.max_pings_without_data": 0,
            "grpc.http2.min_ping_interval_without_data_ms": 5_000,
        }
        self._server = grpc.aio.server(handlers=self._handlers(), options=list(options.items()))
        host, port = self.port.getsockname()[:2]
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        try:
            if self.tls:
                renewing = grpc.dynamic_ssl_server_credentials(self._identity(), self._identity)
                self._server.add_secure_port(address, renewing)
            else:
                self._server.add_insecure_port(address)
        except RuntimeError:
            raise ConfigError(f"server.grpc: cannot listen on {address}") from None
        await self._server.start()

    def _identity(self) -> Any:
        assert self.tls
        return grpc.ssl_server_certificate_configuration([(self.tls.key, self.tls.certificate)])

    def _handlers(self) -> list[Any]:
        # On the wire a lone request is a stream of one. Reading it ourselves lets us check the key
        # first, and set a deadline. With no serializers, messages pass as bytes.
        methods = {SERVICE: {"Stream": grpc.stream_stream_rpc_method_handler(self._answer)}}
        describe = grpc.stream_stream_rpc_method_handler(self._describe)
        methods |= {name: {"ServerReflectionInfo": describe} for name in REFLECTION_SERVICES}
        return [grpc.method_handlers_generic_handler(*service) for service in methods.items()]

    async def _answer(self, _: object, context: Any) -> None:
        await Call(context, self.service, self.scheduler).run()

    async def _describe(self, _: object, context: Any) -> None:
        await reflect(context, self.service.limits.request_seconds)
