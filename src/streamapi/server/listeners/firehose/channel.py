"""The protocol has no word for the end, so a client takes a close for one."""

from streamapi.server.listeners.connections import SocketChannel
from streamapi.server.listeners.firehose.messages import Line
from streamapi.server.ports import reset_on_close


class FirehoseChannel(SocketChannel):
    _finite: Line | None = None

    def reset_unless_ended(self, line: Line) -> None:
        self._finite = line
        reset_on_close(self.socket, True)

    def close(self) -> None:
        if self._finite and (self.has_backlog or not self._finite.has_ended):
            self.socket.close()
        else:
            reset_on_close(self.socket, False)
            super().close()
