"""What the server asks of a transport that has a port of its own."""

import socket
from abc import ABC, abstractmethod

from streamapi.engine.service import Service
from streamapi.server.ports import Tls
from streamapi.server.scheduler import Scheduler


class Listener(ABC):
    """Made in each worker, after the fork. Only the worker's main thread calls these methods.

    Settings are read from `service.config` when they are needed, so that reloads take effect.
    """

    def __init__(
        self, port: socket.socket, tls: Tls | None, service: Service, scheduler: Scheduler
    ) -> None:
        self.port = port  # All workers share it.
        self.tls = tls  # A reload replaces it, but never by or from None.
        self.service = service
        self.scheduler = scheduler

    @abstractmethod
    def start(self) -> None:
        """Accepts clients from now on, on threads of its own."""

    @abstractmethod
    def stop(self) -> None:
        """Accepts no more, and does not wait. The service has interrupted the open streams."""

    def tick(self) -> None:  # noqa: B027
        """Called several times a second."""

    def is_answering(self) -> bool:
        """After `stop`: whether last words are still to be sent. The server waits a second."""
        return False
