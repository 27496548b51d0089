"""One feed and one server, with all who write and read it."""

import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from loadtests.faults.cast import READERS, WITNESS
from loadtests.faults.clients import Client, LibraryPublisher, Publisher, Reader
from loadtests.faults.deployment import Deployment, configuration
from loadtests.faults.feed import Feed, Scheme
from loadtests.faults.history import History
from loadtests.faults.links import Link, relaying
from loadtests.faults.transports import LISTENERS, PATIENCE_SECONDS, Endpoint
from tests.support.sockets import make_certificate

_PUBLISHERS = {"http": Publisher, "library": LibraryPublisher}


class Halted(Exception):
    """Something is wrong already, and the history says what."""


class Stage:
    def __init__(self, folder: Path, scheme: Scheme, chance: random.Random, workers: int) -> None:
        self.chance = chance
        self.history = History()
        self.injected: list[tuple[float, str]] = []
        self.feed = Feed(folder / "feed", scheme, self.history, chance)
        settings = configuration(scheme.glob, [WITNESS, *READERS], _PUBLISHERS)
        self.server = Deployment(folder, settings, workers, self.history)
        self._tls = make_certificate(folder)

    @contextmanager
    def running(self) -> Iterator[None]:
        with relaying() as loop, ExitStack() as stack:

            def connect(key: str, dataset: str, listener: str) -> tuple[History, Link, Endpoint]:
                link = Link(loop, lambda: self.server.ports.get(listener))
                stack.callback(link.close)
                return self.history, link, Endpoint(link.port, key, dataset, self._tls)

            self.witness, *self.readers = (
                Reader(
                    *connect(role.name, role.dataset, LISTENERS.get(role.transport, "http")), role
                )
                for role in [WITNESS, *READERS]
            )
            self.testimony = self.witness.reading
            self.publishers = [
                kind(*connect(name, "feed", "http"), self.chance.random())
                for name, kind in _PUBLISHERS.items()
            ]
            clients = [self.witness, *self.readers, *self.publishers]
            stack.callback(self.server.end, signal.SIGKILL)
            self.start_server()
            stack.callback(_dismiss, clients)
            for client in clients:
                client.start()
            yield

    def count(self, kind: str) -> None:
        """Notes a fault that has taken effect."""
        self.injected.append((time.monotonic(), kind))

    def start_server(self) -> None:
        self.server.start()
        self.wait_for("the server to start", lambda: bool(self.server.ports))

    def reached(self, reader: Reader) -> int:
        """The number of the outside writer's last line that a reader has."""
        numbers = map(self.feed.line_number, reversed(reader.reading.names))
        return next((number for number in numbers if number is not None), -1)

    def wait_for(self, what: str, condition: Callable[[], bool], pause: float = 0.005) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._is_hopeless():
            if condition():
                return
            if time.monotonic() > deadline:
                self.history.report("stuck", "the run", f"waited in vain for {what}")
            time.sleep(pause)
        raise Halted

    def drain(self) -> None:
        """Ends the writing, and waits until every reader has come to the end."""
        for client in [*self.publishers, *self.readers]:
            client.link.cuts.clear()
        for publisher in self.publishers:
            publisher.leaving.set()
        self.wait_for("the publishers", lambda: not any(p.is_alive() for p in self.publishers))
        first_beacon = self.feed.lines_written
        for reader in self.readers:

            def has_beacon(reader: Reader = reader) -> bool:
                if (self.feed.line_number(reader.last_name) or -1) >= first_beacon:
                    return True
                self.feed.append_beacon()
                return False

            self.wait_for(reader.name, has_beacon, pause=0.05)
        self.catch_up()

    def catch_up(self, slack: int = 0) -> None:
        """Waits until the witness lacks no more than so many of the outside writer's lines."""
        goal = self.feed.lines_written - 1 - slack
        self.wait_for("the witness", lambda: self.reached(self.witness) >= goal)

    def _is_hopeless(self) -> bool:
        if self.testimony.told_of_loss:
            self.history.report("false alarm", self.witness.name, self.testimony.warnings[-1])
            return True
        # It would wait for ever for a line that the server has passed over.
        if late := [each for each in self.testimony.warnings if each.startswith("late_")]:
            self.history.report("lost", self.witness.name, late[0])
            return True
        return any(violation.kind == "stuck" for violation in self.history.violations)


def _dismiss(clients: list[Client]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (alive := [each for each in clients if each.is_alive()]) and time.monotonic() < deadline:
        for client in alive:
            client.interrupt()
        alive[0].join(0.05)
