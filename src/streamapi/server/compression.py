"""Content codings. One compressor serves a whole response, and is flushed at each checkpoint."""

import functools
import gzip
import io
import zlib
from collections.abc import Sequence
from typing import Protocol

from cherrypy.lib.httputil import header_elements
from zlib_ng import zlib_ng

from streamapi.engine.formats import Part
from streamapi.errors import StreamError
from streamapi.sources.zstd import zstd

_LONGEST_OFFER = 512  # CherryPy splits a header in quadratic time.


class Compressor(Protocol):
    name: str

    def compress(self, parts: Sequence[Part], *, is_last: bool = False) -> list[Part]: ...


class _Zstd:
    name = "zstd"

    def __init__(self, is_small: bool) -> None:
        option = zstd.CompressionParameter
        options: dict[int, int] = {option.compression_level: 1}
        if is_small:
            options |= {option.window_log: 16, option.hash_log: 12}
        self._state = zstd.ZstdCompressor(options=options)

    def compress(self, parts: Sequence[Part], *, is_last: bool = False) -> list[Part]:
        state = self._state
        *earlier, final = parts or [b""]
        packed: list[Part] = [state.compress(part) for part in earlier]
        # Given a whole body in one call, zstd sizes its tables to it.
        return [*packed, state.compress(final, state.FLUSH_FRAME if is_last else state.FLUSH_BLOCK)]


class _Gzip:
    name = "gzip"

    def __init__(self, is_small: bool) -> None:
        # zlib-ng's level 1 has fixed Huffman codes, and output half as large again as level 2.
        self._state = zlib_ng.compressobj(2, wbits=16 + 15, memLevel=5 if is_small else 8)

    def compress(self, parts: Sequence[Part], *, is_last: bool = False) -> list[Part]:
        packed: list[Part] = [self._state.compress(part) for part in parts]
        return [*packed, self._state.flush(zlib_ng.Z_FINISH if is_last else zlib_ng.Z_SYNC_FLUSH)]


def choose_coding(accept_encoding: str | None) -> type[_Zstd | _Gzip] | None:
    """Its `is_small` trades some ratio for memory, for responses that stay open by the thousand."""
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
