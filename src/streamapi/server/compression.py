"""One compressor serves a whole response, and is flushed at each checkpoint."""

import functools
import gzip
import io
import struct
import zlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from cherrypy.lib.httputil import header_elements
from zlib_ng import zlib_ng

from streamapi.engine.formats import Buffer
from streamapi.engine.pool import FairPool
from streamapi.errors import StreamError
from streamapi.server.segments import ZSTD_WINDOW_LOG, Segment, deflate_segment, zstd_segment
from streamapi.sources.zstd import zstd

DEFLATE_STATE_BYTES = 273 << 10  # of a zlib-ng compressor at memLevel 5
_LONGEST_OFFER = 512  # CherryPy splits a header in quadratic time.
_WORTH_THE_POOL = 96 << 10  # bytes in a batch
_MOST_IN_FLIGHT = 16
_LAST_ZSTD_BLOCK = b"\x01\0\0"  # empty; RFC 8878, section 3.1.1.2
_LAST_DEFLATE_BLOCK = b"\x03\0"  # empty; RFC 1951, section 3.2.6
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # with no name or time; RFC 1952
_GZIP_TRAILER = struct.Struct("<II")


class Compressor(ABC):
    """It compresses one body, whose batches may refer to the ones before them.

    After `spread_over`, it changes for good to segments once a batch is large. The bytes of a
    batch may then come out of a later call.
    """

    name: str
    small_bytes: int  # what its state takes with `is_small`
    _state: object

    def __init__(self) -> None:
        self._pool: FairPool | None = None
        self._owner = ""
        self._has_header = False
        self._in_flight: deque[Future[Segment]] | None = None

    def spread_over(self, pool: FairPool, owner: str) -> None:
        """This is not for followers, whose small batches compress well only with a history."""
        self._pool, self._owner = pool, owner

    def compress(self, buffers: Sequence[Buffer], *, is_last: bool = False) -> list[Buffer]:
        pool, size = self._pool, sum(map(len, buffers))
        if not pool or (
            self._in_flight is None and (size < _WORTH_THE_POOL or not self._has_header)
        ):
            self._has_header |= size > 0
            return self._compress_in_turn(buffers, is_last) if size or is_last else []
        if self._in_flight is None:
            self._in_flight = deque()
            del self._state  # A stalled reader would keep its tables and window.
        if size:
            task = functools.partial(self._make_segment, buffers)
            self._in_flight.append(pool.submit(self._owner, task))
        if is_last:
            return [*self.drain(), self._end_after_segments()]
        return self._collect(min(pool.threads, _MOST_IN_FLIGHT))

    def drain(self) -> list[Buffer]:
        """Waits for all that has yet to come out."""
        return self._collect(0)

    def _collect(self, most_left: int) -> list[Buffer]:
        packed: list[Buffer] = []
        in_flight = self._in_flight
        while self._pool and in_flight and (len(in_flight) > most_left or in_flight[0].done()):
            packed += self._splice(self._pool.wait(self._owner, in_flight.popleft()))
        return packed

    def _splice(self, segment: Segment) -> list[Buffer]:
        return segment.buffers

    @abstractmethod
    def _compress_in_turn(self, buffers: Sequence[Buffer], is_last: bool) -> list[Buffer]: ...

    @staticmethod
    @abstractmethod
    def _make_segment(buffers: Sequence[Buffer]) -> Segment: ...

    @abstractmethod
    def _end_after_segments(self) -> bytes: ...


class _Zstd(Compressor):
    name = "zstd"
    small_bytes = 126 << 10
    _state: zstd.ZstdCompressor
    _make_segment = staticmethod(zstd_segment)

    def __init__(self, is_small: bool) -> None:
        super().__init__()
        option = zstd.CompressionParameter
        options: dict[int, int] = {option.compression_level: 1, option.window_log: ZSTD_WINDOW_LOG}
        if is_small:
            options |= {option.window_log: 16, option.hash_log: 12}
        self._state = zstd.ZstdCompressor(options=options)

    def _compress_in_turn(self, buffers: Sequence[Buffer], is_last: bool) -> list[Buffer]:
        state = self._state
        *earlier, final = buffers or [b""]
        packed: list[Buffer] = [state.compress(buffer) for buffer in earlier]
        # Given a whole body in one call, zstd sizes its tables to it.
        return [*packed, state.compress(final, state.FLUSH_FRAME if is_last else state.FLUSH_BLOCK)]

    def _end_after_segments(self) -> bytes:
        return _LAST_ZSTD_BLOCK


class _Gzip(Compressor):
    name = "gzip"
    small_bytes = DEFLATE_STATE_BYTES
    _state: Any
    _make_segment = staticmethod(deflate_segment)

    def __init__(self, is_small: bool) -> None:
        super().__init__()
        # zlib-ng's level 1 has fixed Huffman codes, and output half as large again as level 2.
        self._state = zlib_ng.compressobj(2, wbits=-15, memLevel=5 if is_small else 8)
        self._crc = self._size = 0

    def _compress_in_turn(self, buffers: Sequence[Buffer], is_last: bool) -> list[Buffer]:
        packed: list[Buffer] = [] if self._size else [_GZIP_HEADER]
        for buffer in buffers:
            packed.append(self._state.compress(buffer))
            self._crc = zlib_ng.crc32(buffer, self._crc)
            self._size += len(buffer)
        if is_last:
            return [*packed, self._state.flush(), self._trailer()]
        return [*packed, self._state.flush(zlib_ng.Z_SYNC_FLUSH)]

    def _splice(self, segment: Segment) -> list[Buffer]:
        self._crc = zlib_ng.crc32_combine(self._crc, segment.crc, segment.size)
        self._size += segment.size
        return segment.buffers

    def _end_after_segments(self) -> bytes:
        return _LAST_DEFLATE_BLOCK + self._trailer()

    def _trailer(self) -> bytes:
        return _GZIP_TRAILER.pack(self._crc, self._size % (1 << 32))


def choose_coding(accept_encoding: str | None) -> type[_Zstd | _Gzip] | None:
    """Returns a class, whose `is_small` saves memory for responses that stay open by thousands."""
    if not accept_encoding or len(accept_encoding) > _LONGEST_OFFER:
        return None
    return _best_coding(accept_encoding)


@functools.lru_cache(maxsize=64)
def _best_coding(accept_encoding: str) -> type[_Zstd | _Gzip] | None:
    offers = header_elements("Accept-Encoding", accept_encoding.lower())
    weights = {offer.value: offer.qvalue for offer in offers}
    gzip_weight = weights.get("gzip", weights.get("*", 0))
    best = max(weights.get("zstd", 0), gzip_weight)
    if best <= 0 or best < weights.get("identity", 0):
        return None
    return _Zstd if weights.get("zstd") == best else _Gzip


def decode_body(body: bytes, coding: str, most: int, setting: str) -> bytes:
    """Undoes a request's Content-Encoding, and stops once the result is over `most` bytes."""
    coding = coding.strip().lower()
    if coding in ("", "identity"):
        if body.startswith(b"\x1f\x8b"):
            raise StreamError("bad_request", "the body is gzipped; send Content-Encoding: gzip")
        return body
    if coding not in ("gzip", "x-gzip"):
        detail = f"Content-Encoding {coding[:40]!r} is not supported; send gzip, or none"
        raise StreamError("bad_request", detail)
    try:
        with gzip.open(io.BytesIO(body)) as content:
            decoded = content.read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise StreamError("bad_request", f"the body is not whole gzip: {error}") from None
    if len(decoded) > most:
        raise StreamError("too_large", f"the decoded body is over {setting}, {most} bytes")
    return decoded
