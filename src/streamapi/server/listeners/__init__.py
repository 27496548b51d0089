"""Each transport besides HTTP listens on a port of its own."""

import logging
import pkgutil
import socket
from typing import NamedTuple

from streamapi import extras
from streamapi.config import Config
from streamapi.engine.service import Service
from streamapi.errors import ConfigError
from streamapi.server.listeners.base import Listener
from streamapi.server.ports import Tls, listen, load_tls, renew_tls, reserve
from streamapi.server.scheduler import Scheduler

log = logging.getLogger("streamapi")


class Kind(NamedTuple):
    listener: str  # by name, because it is imported only where it is switched on
    modules: tuple[str, ...] = ()  # what it needs of the extra that has its name
    binds_itself: bool = False  # with SO_REUSEPORT, so that its port is only reserved for it


KINDS = {
    "firehose": Kind("streamapi.server.listeners.firehose:FirehoseListener"),
    "websocket": Kind("streamapi.server.listeners.websocket:WebSocketListener", ("websockets",)),
    "grpc": Kind(
        "streamapi.server.listeners.grpc:GrpcListener",
        ("grpc", "grpc_reflection"),
        binds_itself=True,
    ),
}


class Listeners:
    """Takes the ports before the workers are forked, so that a fault stops the whole server."""

    def __init__(self, config: Config) -> None:
        self._ports: dict[str, socket.socket] = {}
        self._certificates: dict[str, Tls | None] = {}
        self._running: dict[str, Listener] = {}
        host = config.server.host
        for name, settings in config.server.listeners.items():
            kind = KINDS[name]
            try:
                for module in kind.modules:
                    extras.require(module, name)
                self._certificates[name] = load_tls(config, settings)
                self._ports[name] = (reserve if kind.binds_itself else listen)(host, settings.port)
            except ConfigError as error:
                raise ConfigError(f"server.{name}: {error}") from None
        for name, port in self._ports.items():
            security = " with TLS" if self._certificates[name] else ""
            log.info("%s listens on %s port %d%s", name, host, port.getsockname()[1], security)

    def port_of(self, name: str) -> int | None:
        return self._ports[name].getsockname()[1] if name in self._ports else None

    def renewed_certificates(self, config: Config) -> dict[str, Tls | None]:
        """Changes nothing, since the rest of the reload may yet fail."""
        settings = config.server.listeners
        return {
            name: renew_tls(tls, config, settings.get(name))
            for name, tls in self._certificates.items()
        }

    def use_certificates(self, certificates: dict[str, Tls | None]) -> None:
        self._certificates = certificates
        for name, listener in self._running.items():
            listener.tls = certificates[name]

    def start(self, service: Service, scheduler: Scheduler) -> None:
        for name, port in self._ports.items():
            make: type[Listener] = pkgutil.resolve_name(KINDS[name].listener)
            listener = make(port, self._certificates[name], service, scheduler)
            listener.start()
            self._running[name] = listener

    def tick(self) -> None:
        for listener in self._running.values():
            listener.tick()

    def stop(self) -> None:
        for listener in self._running.values():
            listener.stop()

    def is_answering(self) -> bool:
        return any(listener.is_answering() for listener in self._running.values())
