"""The HTTP server."""

from streamapi.server.routes import stream_path
from streamapi.server.run import serve

__all__ = ["serve", "stream_path"]
