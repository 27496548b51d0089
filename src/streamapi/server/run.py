"""Starting, reloading and stopping."""

import logging
import os
import resource
import signal
import socket
import ssl
import time
from collections.abc import Callable
from pathlib import Path

from streamapi.config import Config, ServerSettings
from streamapi.engine.service import Service
from streamapi.engine.slots import SharedSlots
from streamapi.errors import ConfigError
from streamapi.server.app import is_loopback, make_application
from streamapi.server.channel import FAREWELL_SECONDS
from streamapi.server.housekeeping import Housekeeping
from streamapi.server.metrics import Metrics
from streamapi.server.supervisor import catch_signals, next_signal, supervise
from streamapi.server.wire import BACKLOG, HttpServer

log = logging.getLogger("streamapi")
_TICK_SECONDS = 0.1
_TICKS_PER_COLLECTION = 10


def serve(
    config: Config,
    on_ready: Callable[[str], None] = lambda url: None,
    reread: Callable[[], Config] | None = None,
) -> None:
    """Serves until SIGTERM or Ctrl-C, and on SIGHUP calls `reread`. Call it on the main thread."""
    settings = config.server
    if not config.users and not is_loopback(settings.host):
        raise ConfigError(
            f"with no users everything is open, so {settings.host} is refused. Make a key with "
            "`streamapi key` and add [users.NAME] to a configuration, or add [users.anonymous] "
            "with the grants that anybody may have."
        )
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    server = _Server(config, reread or (lambda: config))
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"{'https' if server.tls else 'http'}://{host}:{server.listener.getsockname()[1]}"
    if settings.workers == 1:
        server.work(on_ready=lambda: on_ready(url))
    else:
        supervise(settings.workers, server.work, server.reload, lambda: on_ready(url))


class _Server:
    """Made without a thread, so that workers can be forked from it."""

    def __init__(self, config: Config, reread: Callable[[], Config]) -> None:
        self.tls = _tls_context(config)
        self.service = Service(config)
        self.listener = _listen(config.server.host, config.server.port)
        self._reread = reread
        self._first_settings = config.server
        self._process = os.getpid()

    def reload(self) -> bool:
        try:
            config = self._reread()
            # Certificates are renewed; but turning TLS on or off waits for a restart.
            tls = (_tls_context(config) or self.tls) if self.tls else None
            self.service.reload(config)
        except Exception as error:  # Whatever the file holds, the server must go on.
            log.error("the configuration was not reloaded, and the old one stays: %s", error)
            return False
        self.tls = tls
        if os.getpid() == self._process:
            log.info("the configuration was reloaded")
            if _fixed_at_start(config.server) != _fixed_at_start(self._first_settings):
                log.warning("host, port, workers and turning TLS on or off need a restart")
        return True

    def work(
        self, shared_folder: Path | None = None, on_ready: Callable[[], None] = lambda: None
    ) -> None:
        service = self.service
        if shared_folder:
            service.slots = SharedSlots(shared_folder)
        metrics = Metrics(service, shared_folder)
        http = HttpServer(self.listener, make_application(service, metrics))
        http.configure(service.limits, self.tls)
        housekeeping = Housekeeping(lambda: service.open_stream_count() > 0)
        caught = catch_signals()
        http.start_accepting()
        service.indexer.start()
        try:
            on_ready()
            ticks = 0
            while (number := next_signal(caught, _TICK_SECONDS)) in (None, signal.SIGHUP):
                if number and self.reload():
                    http.configure(service.limits, self.tls)
                elif number and shared_folder:
                    break  # Its successor inherits the configuration that the supervisor read.
                service.end_expired()
                http.enforce_deadlines()
                housekeeping.tick()
                if shared_folder:
                    if os.getppid() != self._process:
                        break  # Nobody would tell it of a revoked key any more.
                    if (ticks := ticks + 1) % _TICKS_PER_COLLECTION == 0:
                        metrics.collect()
        finally:
            deadline = time.monotonic() + FAREWELL_SECONDS + 0.8
            service.stop()
            http.stop()
            while time.monotonic() < deadline and (
                service.open_stream_count() or http.is_answering()
            ):
                time.sleep(0.01)


def _fixed_at_start(settings: ServerSettings) -> tuple[object, ...]:
    return settings.host, settings.port, settings.workers, settings.tls_cert is None


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise ConfigError(f"cannot listen on {host} port {port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Connections inherit these, so a follower whose machine has vanished does not keep its slot.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
    return listener


def _tls_context(config: Config) -> ssl.SSLContext | None:
    certificate, key = config.server.tls_cert, config.server.tls_key
    if certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(config.folder / certificate, key and config.folder / key, "")
    except OSError as error:
        cause = "they must be a PEM certificate and its unencrypted key"
        cause = cause if isinstance(error, ssl.SSLError) else str(error.strerror)
        raise ConfigError(f"tls_cert and tls_key cannot be loaded: {cause}") from None
    return context
