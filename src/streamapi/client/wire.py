"""The clients' core needs only this from an HTTP library.

The core is written once, as coroutines over a `Wire`. `AsyncClient` awaits them. `Client` has a
wire that blocks and never suspends, so `run_blocking` runs each of them to its end in one step,
with no event loop.
"""

from collections.abc import Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    url: str
    body: bytes | None
    headers: Mapping[str, str]
    connect_timeout: float
    read_timeout: float

    @property
    def method(self) -> str:
        return "GET" if self.body is None else "POST"


class Reply(Protocol):
    status: int
    reason: str
    headers: Mapping[str, str]  # in any case

    async def read(self) -> bytes:
        """Gives what has arrived of the decoded body, and nothing only at its end."""

    def interrupt(self) -> None:
        """Wakes another thread or task that is in `read`."""

    async def close(self) -> None: ...


class Flag(Protocol):
    def set(self) -> None: ...

    def is_set(self) -> bool: ...

    async def wait_for(self, seconds: float) -> None:
        """Sleeps, unless the flag is set meanwhile."""


class Wire(Protocol):
    """A wire sends a request once, and follows no redirect."""

    faults: tuple[type[Exception], ...]  # what it raises when a connection fails

    async def send(self, request: Request) -> Reply: ...

    def new_flag(self) -> Flag: ...

    async def close(self) -> None: ...


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine whose wire blocks."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    coroutine.close()
    raise TypeError("only AsyncClient can wait for an async function")
