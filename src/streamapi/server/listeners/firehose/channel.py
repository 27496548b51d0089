"""The protocol has no word for the end, so a client takes a close for one."""

from streamapi.server.listeners.connections import SocketChannel
from streamapi.server.listeners.firehose.messages import Encoder
from streamapi.server.ports import reset_on_close


class FirehoseChannel(SocketChannel):
    _finite: Encoder | None = None

    def reset_unless_ended(self, encoder: Encoder) -> None:
        self._finite = encoder
        reset_on_close(self.socket, True)

    def close(self) -> None:
        if self._finite and (self.has_backlog or not self._finite.has_ended):
            self.socket.close()
        else:
            reset_on_close(self.socket, False)
            super().close()
