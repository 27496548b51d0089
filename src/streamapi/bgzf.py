"""Writes BGZF: gzip members of bounded size that state their length. See SAMv1, section 4.1."""

import struct
import zlib
from types import ModuleType

# As htslib's, so that text which does not compress still fits in 64 KiB.
BLOCK_TEXT = 0xFF00
HEADER = struct.Struct("<16sH")  # all that is fixed, then the block's size less one
TRAILER = struct.Struct("<II")
MAGIC = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
END = HEADER.pack(MAGIC, 27) + b"\x03\0" + TRAILER.pack(0, 0)


def compress(text: bytes | memoryview, level: int, library: ModuleType = zlib) -> bytes:
    parts: list[bytes] = []
    view = memoryview(text)
    for start in range(0, len(view), BLOCK_TEXT):
        content = view[start : start + BLOCK_TEXT]
        deflated = library.compress(content, level, wbits=-15)
        size = HEADER.size + len(deflated) + TRAILER.size
        trailer = TRAILER.pack(library.crc32(content), len(content))
        parts += HEADER.pack(MAGIC, size - 1), deflated, trailer
    return b"".join(parts)
