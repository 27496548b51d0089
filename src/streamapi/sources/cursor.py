"""Defines positions, and the cursors that spell them.

    base64url( version: 1 byte | space: 1 | what the space needs | address: 8 | CRC-32: 4 )

Everything before the address is the prefix. For files it ends in the file's 8-byte identity, and
the address is one past the newline of the last line consumed. The core writes cursors.
Where a dataset has a secret, only those of `seal` may leave the server.
"""

import base64
import binascii
import zlib
from enum import Enum
from typing import NamedTuple

from streamapi import _native
from streamapi.errors import StreamError

VERSION = b"\x01"
SEALED_VERSION = b"\x02"


class Space(bytes, Enum):
    """Says what an address counts."""

    BEGINNING = b"^"
    BYTES = b"B"  # of the file's content once decompressed
    VIRTUAL = b"V"  # BGZF's virtual offsets
    ROWS = b"R"  # of Parquet, each of which counts as ROW_BYTES
    MESSAGES = b"K"  # of a Kafka topic's only partition
    PARTITIONS = b"P"  # messages of one partition among several


class Position(NamedTuple):
    prefix: bytes
    address: int

    @property
    def cursor(self) -> str:
        return _native.encode_cursor(self.prefix, self.address)

    @property
    def identity(self) -> bytes:
        return self.prefix[2:]

    @property
    def file(self) -> bytes:
        """Positions that agree in this can be compared by their addresses, unless interleaved."""
        return self.prefix[:10]

    @property
    def is_interleaved(self) -> bool:
        """Says whether the records around it may come in another order when read again."""
        return self.prefix[1:2] == Space.PARTITIONS


def interleaved(rule: str = "this stream") -> StreamError:
    detail = f"{rule} needs a topic with a single partition, as several have no order between them"
    return StreamError("bad_query", detail)


def make_prefix(space: Space, identity: bytes) -> bytes:
    return VERSION + space.value + identity


BEGINNING = Position(make_prefix(Space.BEGINNING, b""), 0)


def parse_cursor(cursor: str) -> Position:
    try:
        raw = base64.urlsafe_b64decode(cursor + "==")
    except (binascii.Error, ValueError):
        raw = b""
    position = Position(raw[:-12], int.from_bytes(raw[-12:-4]))
    if len(raw) < 14 or zlib.crc32(raw[:-4]) != int.from_bytes(raw[-4:]):
        raise StreamError("bad_cursor", "the cursor is corrupt; pass one exactly as it was sent")
    if not raw.startswith(VERSION):
        raise StreamError("bad_cursor", "the cursor was made by a newer version of streamapi")
    if position.cursor != cursor or position.address >= 1 << 62:
        raise StreamError("bad_cursor", "the cursor is corrupt; pass one exactly as it was sent")
    return position
