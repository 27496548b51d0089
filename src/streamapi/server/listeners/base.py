import socket
from abc import ABC, abstractmethod

from streamapi.engine.service import Service
from streamapi.server.ports import Tls
from streamapi.server.scheduler import Scheduler


class Listener(ABC):
    """Each worker makes its own after the fork, and only its main thread calls these methods.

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
        """It is called several times a second."""

    def is_answering(self) -> bool:
        """Tells, after `stop`, whether last words are still to be sent. They get a second."""
        return False
