"""This package serves the engine's streams over HTTP, WebSocket, gRPC and Firehose."""

from streamapi.server.routes import stream_path
from streamapi.server.run import serve

__all__ = ["serve", "stream_path"]
