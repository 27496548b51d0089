"""In FlightAware's Firehose protocol, a client sends one line and gets JSON lines, over TLS."""

from streamapi.server.listeners.firehose.listener import FirehoseListener

__all__ = ["FirehoseListener"]
