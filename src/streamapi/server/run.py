"""Starting and stopping."""

import ipaddress
import logging
import resource
import signal
import ssl
import threading
import time
from collections.abc import Callable

from streamapi.config import Config
from streamapi.engine.service import Service
from streamapi.errors import ConfigError
from streamapi.server.app import is_loopback, make_application
from streamapi.server.channel import FAREWELL_SECONDS
from streamapi.server.wire import HttpServer

log = logging.getLogger("streamapi")


def serve(config: Config, on_ready: Callable[[str], None] = lambda url: None) -> None:
    """Serves until SIGTERM or Ctrl-C. Call it on the main thread."""
    settings = config.server
    if not config.users and not is_loopback(settings.host):
        raise ConfigError(
            f"with no users everything is open, so {settings.host} is refused. Make a key with "
            "`streamapi key` and add [users.NAME] to a configuration, or add [users.anonymous] "
            "with the grants that anybody may have."
        )
    tls = _tls_context(config)
    service = Service(config)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    server = HttpServer(settings, make_application(service), tls)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    port = server.start()
    try:
        on_ready(f"{'https' if tls else 'http'}://{_url_host(settings.host)}:{port}")
        while not stopping.wait(0.25):
            server.enforce_deadlines()
    finally:
        deadline = time.monotonic() + FAREWELL_SECONDS + 0.5
        service.stop()
        server.stop()
        while (service.open_stream_count() or server.is_busy()) and time.monotonic() < deadline:
            time.sleep(0.01)


def _url_host(host: str) -> str:
    return f"[{ipaddress.ip_address(host)}]" if ":" in host else host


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
