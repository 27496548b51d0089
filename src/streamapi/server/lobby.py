"""The connections that are yet to send a request. They cost no thread."""

import select
import socket
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

_LOOK_SECONDS = 0.1
_ONCE = select.EPOLLIN | select.EPOLLONESHOT


class Guest(Protocol):
    socket: socket.socket

    def close(self) -> None: ...


AnyGuest = TypeVar("AnyGuest", bound=Guest)


class Lobby(Generic[AnyGuest]):
    """One thread at a time polls. Any thread may bring a connection back."""

    def __init__(self, listener: socket.socket, accept: Callable[[], AnyGuest | None]) -> None:
        self.timeout = 0.0
        self._accept = accept
        self._door = listener.fileno()
        self._lock = threading.Lock()
        # By descriptor, oldest first, each with the time at which it came.
        self._guests: OrderedDict[int, tuple[AnyGuest, float]] = OrderedDict()
        self._is_closed = False
        self._epoll = select.epoll()
        self._epoll.register(self._door, select.EPOLLIN)

    def __len__(self) -> int:
        return len(self._guests)

    def put(self, guest: AnyGuest, *, is_new: bool = False) -> None:
        with self._lock:
            try:
                if self._is_closed:
                    raise ConnectionAbortedError
                descriptor = guest.socket.fileno()
                (self._epoll.register if is_new else self._epoll.modify)(descriptor, _ONCE)
            except OSError:
                guest.close()
            else:
                self._guests[descriptor] = guest, time.monotonic()

    def poll(self) -> list[AnyGuest]:
        """Returns those that have sent something, which then leave the lobby."""
        events = dict(self._epoll.poll(_LOOK_SECONDS))
        guests, expired = self._guests, []
        with self._lock:
            ready = [guests.pop(descriptor)[0] for descriptor in events if descriptor in guests]
            too_early = time.monotonic() - self.timeout
            while guests and next(iter(guests.values()))[1] < too_early:
                expired.append(guests.popitem(last=False)[1][0])
        for guest in expired:
            guest.close()
        # Newcomers get as many turns as the others, and other workers get their share of them.
        for _ in events if self._door in events and not self._is_closed else ():
            if (newcomer := self._accept()) is None:
                break
            self.put(newcomer, is_new=True)
        return ready

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._guests:
                self._guests.popitem()[1][0].close()
