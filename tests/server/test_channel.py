import socket
from types import SimpleNamespace

from streamapi.config import Limits
from streamapi.server.listeners.connections import SocketChannel


def test_it_writes_more_buffers_than_one_system_call_takes():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        listener = SimpleNamespace(service=SimpleNamespace(limits=Limits()))
        lines = [b"%d\n" % number for number in range(3000)]
        SocketChannel(ours, listener).send(lines)
        assert theirs.recv(1 << 16) == b"".join(lines)
