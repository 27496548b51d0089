"""A connection that is yet to send a request costs no thread."""

import select
import socket
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

_POLL_SECONDS = 0.1
_ONCE = select.EPOLLIN | select.EPOLLONESHOT


class _Closable(Protocol):
    socket: socket.socket

    def close(self) -> None: ...


C = TypeVar("C", bound=_Closable)


class IdleConnections(Generic[C]):
    """One thread at a time polls. Any thread may bring a connection back."""

    def __init__(self, listener: socket.socket, accept: Callable[[], C | None]) -> None:
        self.timeout = 0.0
        self._accept = accept
        self._listener = listener.fileno()
        self._lock = threading.Lock()
        # By descriptor, oldest first, each with the time at which it came.
        self._waiting: OrderedDict[int, tuple[C, float]] = OrderedDict()
        self._is_closed = False
        self._epoll = select.epoll()
        self._epoll.register(self._listener, select.EPOLLIN)

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, connection: C, *, is_new: bool = False) -> None:
        with self._lock:
            try:
                if self._is_closed:
                    raise ConnectionAbortedError
                descriptor = connection.socket.fileno()
                (self._epoll.register if is_new else self._epoll.modify)(descriptor, _ONCE)
            except OSError:
                connection.close()
            else:
                self._waiting[descriptor] = connection, time.monotonic()

    def poll(self) -> list[C]:
        """Returns those that have sent something, which are then no longer idle."""
        events = dict(self._epoll.poll(_POLL_SECONDS))
        waiting, expired = self._waiting, []
        with self._lock:
            ready = [waiting.pop(descriptor)[0] for descriptor in events if descriptor in waiting]
            too_early = time.monotonic() - self.timeout
            while waiting and next(iter(waiting.values()))[1] < too_early:
                expired.append(waiting.popitem(last=False)[1][0])
        for connection in expired:
            connection.close()
        # Newcomers get as many turns as the others, and other workers get their share of them.
        for _ in events if self._listener in events and not self._is_closed else ():
            if (newcomer := self._accept()) is None:
                break
            self.put(newcomer, is_new=True)
        return ready

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._waiting:
                self._waiting.popitem()[1][0].close()
