"""These functions open listening sockets, and load their certificates."""

import contextlib
import errno
import logging
import socket
import ssl
import struct
import time
from dataclasses import dataclass, field
from typing import Any

from streamapi.config import Config, ListenerSettings, ServerSettings
from streamapi.errors import ConfigError

log = logging.getLogger("streamapi")
BACKLOG = 4096
_EXHAUSTED = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_EXHAUSTED_PAUSE_SECONDS = 0.02
_COMPLAINT_SECONDS = 60
_LINGER = struct.Struct("ii")  # whether it applies, and its seconds; none at all means a reset


class _ListeningSocket(socket.socket):
    _complains_from = 0.0

    def accept(self) -> tuple[socket.socket, Any]:
        """With no descriptor left, clients wait in the backlog, and no loop spins or floods."""
        try:
            return super().accept()
        except OSError as error:
            if error.errno not in _EXHAUSTED:
                raise
            if (now := time.monotonic()) >= self._complains_from:
                self._complains_from = now + _COMPLAINT_SECONDS
                log.error("clients of port %d must wait: %s", self.getsockname()[1], error.strerror)
        time.sleep(_EXHAUSTED_PAUSE_SECONDS)
        raise BlockingIOError(errno.EAGAIN, "no connection can be accepted now")


def reset_on_close(connection: socket.socket, is_on: bool) -> None:
    """While it is on, a cut cannot pass for the end, even if this process dies."""
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _LINGER.pack(is_on, 0))


@dataclass(frozen=True)
class Tls:
    context: ssl.SSLContext
    # The same in PEM, for a library that has TLS of its own.
    certificate: bytes
    key: bytes = field(repr=False)


def load_tls(config: Config, settings: ServerSettings | ListenerSettings) -> Tls | None:
    owner = settings if settings.tls_cert else config.server
    if owner.tls_cert is None:
        return None
    certificate = config.folder / owner.tls_cert
    key = config.folder / (owner.tls_key or owner.tls_cert)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, "")
        return Tls(context, certificate.read_bytes(), key.read_bytes())
    except OSError as error:
        cause = "they must be a PEM certificate and its unencrypted key"
        cause = cause if isinstance(error, ssl.SSLError) else str(error.strerror)
        raise ConfigError(f"tls_cert and tls_key cannot be loaded: {cause}") from None


def renew_tls(
    old: Tls | None, config: Config, settings: ServerSettings | ListenerSettings | None
) -> Tls | None:
    """Certificates are renewed; but turning TLS on or off waits for a restart."""
    return old and ((settings and load_tls(config, settings)) or old)


def listen(host: str, port: int) -> socket.socket:
    listener = reserve(host, port)
    try:
        listener.listen(BACKLOG)
    except OSError as error:
        raise _refusal(host, port, error) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Connections inherit these, so a follower whose machine has vanished does not keep its slot.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
    return listener


def reserve(host: str, port: int) -> socket.socket:
    """Binds without listening, so that a library can bind the same port in each worker."""
    try:
        holder = _ListeningSocket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if holder.family == socket.AF_INET6:
            holder.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        holder.bind((host, port))
    except OSError as error:
        raise _refusal(host, port, error) from None
    return holder


def _refusal(host: str, port: int, error: OSError) -> ConfigError:
    return ConfigError(f"cannot listen on {host} port {port}: {error.strerror}")
