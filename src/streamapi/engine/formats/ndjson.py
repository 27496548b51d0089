"""`format=ndjson` sends each record, and each control record, as a line of JSON."""

from streamapi import _native
from streamapi.engine.formats.framing import Framing


class Ndjson(Framing):
    media_type = "application/x-ndjson"
    is_text = True
    is_shareable = True

    def make_sink(self) -> _native.Sink:
        return _native.NdjsonSink(self.query.cursors)
