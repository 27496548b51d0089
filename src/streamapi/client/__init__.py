"""Talks to a server over HTTP. Nothing here imports the server or the native core."""

from streamapi.client.client import Client
from streamapi.client.stream import Stream

__all__ = ["Client", "Stream"]
