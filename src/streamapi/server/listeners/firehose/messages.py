"""The server sends errors, warnings and keepalives besides records, and compresses them all."""

import time
from collections.abc import Sequence

from zlib_ng import zlib_ng

from streamapi.engine.formats import Buffer, dump_json
from streamapi.errors import StreamError
from streamapi.server.listeners.connections import whole_lines
from streamapi.server.listeners.firehose.command import WINDOW_BITS

# A fragment fits one TLS record even where compression makes it grow. TLS drops a cut record, so a
# connection that breaks does so between lines.
_FRAGMENT_BYTES = 16_000
_KEEPALIVE_CYCLE = 60
# Where no record's time is known: resuming from here loses nothing.
EARLIEST_PITR = _KEEPALIVE_CYCLE


def error_message(error: StreamError) -> bytes:
    return dump_json({"type": "error", "error_msg": error.detail, "code": error.code}) + b"\n"


def warning_message(code: str, detail: str, pitr: int) -> bytes:
    return dump_json({"type": "warning", "pitr": str(pitr), "code": code, "detail": detail}) + b"\n"


class Encoder:
    """It encodes one connection's output, from its command to its close."""

    def __init__(self, compression: str | None, keepalive: int | None = None) -> None:
        self._zlib = (
            zlib_ng.compressobj(2, wbits=WINDOW_BITS[compression], memLevel=5)
            if compression
            else None
        )
        self._keepalive = keepalive
        self._keepalives = 0
        self.has_ended = False
        self._sent_at = time.monotonic()

    def keepalive(self, pitr: int) -> list[Buffer]:
        """Returns a keepalive, if one is due.

        Clients reconnect when its pitr stands still. Yet to resume from a time that no record has
        reached would lose the records before it. So it counts up to the last record's, and again.
        """
        if self._keepalive is None or time.monotonic() < self._sent_at + self._keepalive:
            return []
        safe = pitr - _KEEPALIVE_CYCLE + self._keepalives % _KEEPALIVE_CYCLE
        self._keepalives += 1
        message = {"type": "keepalive", "serverTime": str(int(time.time())), "pitr": str(safe)}
        return [dump_json(message) + b"\n"]

    def pack(self, buffers: Sequence[Buffer], *, is_last: bool = False) -> list[Buffer]:
        self.has_ended |= is_last
        fragments: list[Buffer] = list(whole_lines(b"".join(buffers), _FRAGMENT_BYTES))
        if fragments:
            self._sent_at = time.monotonic()
        if (zlib := self._zlib) is None:
            return fragments
        fragments = [
            zlib.compress(fragment) + zlib.flush(zlib_ng.Z_SYNC_FLUSH) for fragment in fragments
        ]
        return [*fragments, zlib.flush()] if is_last else fragments
