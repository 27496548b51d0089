"""These helpers find ports and watch sockets on loopback."""

import contextlib
import random
import selectors
import socket

# Below those that Linux gives to clients, one of which might take a stopped server's.
_PORTS = range(20_000, 32_000)


def free_ports(count):
    ports = set()
    while len(ports) < count:
        port = random.SystemRandom().choice(_PORTS)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.add(port)
    return list(ports)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def readable(sockets, seconds):
    """Unlike select.select, this takes descriptors past 1023."""
    with selectors.PollSelector() as selector:
        for each in sockets:
            selector.register(each, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(seconds)]
