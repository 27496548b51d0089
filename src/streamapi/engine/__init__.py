"""The engine turns a request into a stream of events, whatever the transport."""
