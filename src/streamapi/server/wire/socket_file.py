"""cheroot reads requests from this file, and writes heads to it."""

import io
import select
import socket
import ssl
from typing import Any

from streamapi.engine.turns import step_aside


class SocketFile(io.RawIOBase):
    """It tries first, and steps aside only if it must wait for the client."""

    def __init__(self, connection: socket.socket, timeout: float) -> None:
        self._socket = connection
        self._timeout = timeout
        self._received = 0
        connection.setblocking(False)

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._received

    def readinto(self, buffer: Any) -> int:
        while True:
            try:
                count = self._socket.recv_into(buffer)
            except (BlockingIOError, ssl.SSLWantReadError):
                self._wait(select.POLLIN)
            except ssl.SSLWantWriteError:
                self._wait(select.POLLOUT)
            else:
                self._received += count
                return count

    def write(self, data: Any) -> int:
        """Sends all of it."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except (BlockingIOError, ssl.SSLWantWriteError):
                self._wait(select.POLLOUT)
            except ssl.SSLWantReadError:
                self._wait(select.POLLIN)
        return len(data)

    def _wait(self, event: int) -> None:
        step_aside()
        poller = select.poll()
        poller.register(self._socket, event)
        if not poller.poll(self._timeout * 1000):
            raise TimeoutError("timed out")  # cheroot knows it by these words.
