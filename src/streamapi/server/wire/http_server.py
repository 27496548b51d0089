"""The HTTP server accepts connections, and gives each request its turn."""

import contextlib
import logging
import math
import socket
import ssl
import threading
import time
from typing import Any

from cheroot import wsgi

from streamapi.config import Limits
from streamapi.engine.turns import step_aside
from streamapi.server.http_syntax import HEADERS_BYTES
from streamapi.server.ports import BACKLOG
from streamapi.server.threads import THREADS_BEYOND_STREAMS
from streamapi.server.turns import Turns
from streamapi.server.wire.connection import Connection
from streamapi.server.wire.gateway import Gateway
from streamapi.server.wire.idle import IdleConnections

log = logging.getLogger("streamapi")


class HttpServer(wsgi.Server):  # type: ignore[misc]
    """cheroot parses requests and frames responses. Waiting for them is done here."""

    keep_alive_conn_limit = 4096

    def __init__(self, listener: socket.socket, application: Any) -> None:
        address = listener.getsockname()[:2]
        super().__init__(address, application, server_name="streamapi", request_queue_size=BACKLOG)
        self._listener = listener
        self.gateway = Gateway
        self._idle = IdleConnections(listener, self._accept)
        self._turns = Turns(self._idle.poll, self._handle, Connection.turn_away)

    def configure(self, limits: Limits, tls: ssl.SSLContext | None) -> None:
        """The settings hold for the connections and requests that come from now on."""
        self.limits = limits
        self.tls = tls
        self.timeout = self._idle.timeout = limits.request_seconds
        self._turns.most = limits.max_streams + THREADS_BEYOND_STREAMS
        self.max_request_header_size = limits.query_bytes + HEADERS_BYTES
        self.max_request_body_size = max(limits.query_bytes, limits.publish_bytes) + HEADERS_BYTES

    @property
    def can_add_keepalive_connection(self) -> bool:
        return bool(self.ready) and len(self._idle) < self.keep_alive_conn_limit

    def _accept(self) -> Connection | None:
        try:
            accepted, address = self._listener.accept()
            connection = Connection(self, accepted)
        except OSError:
            return None
        connection.remote_addr, connection.remote_port = address[:2]
        return connection

    def _handle(self, connection: Connection) -> None:
        is_kept = False
        try:
            with contextlib.suppress(OSError):
                while (is_open := connection.communicate()) and connection.has_input:
                    step_aside()
                is_kept = is_open
        finally:
            if is_kept:
                self._idle.put(connection)
            else:
                connection.close()

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        if level >= logging.ERROR:
            log.error("%s", msg, exc_info=traceback)

    def start_accepting(self) -> None:
        self.software, self.ready = "streamapi", True
        # Several workers wake for one connection, and those that lose it must not wait.
        self._listener.setblocking(False)
        threading.Thread(target=self._turns.run, name="turns", daemon=True).start()

    def stop(self) -> None:
        self.ready = False
        self._turns.stop()
        self._idle.close()
        self._listener.close()

    def enforce_deadlines(self) -> None:
        """Cuts off clients that drip their request, which no timeout on a single read catches."""
        now = time.monotonic()
        for connection in self._turns.active():
            if connection.deadline < now:
                connection.cut()

    def is_answering(self) -> bool:
        return any(connection.deadline == math.inf for connection in self._turns.active())
