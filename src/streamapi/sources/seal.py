"""Sealed cursors can be neither read nor forged without the dataset's secret.

    head   = version: 1 byte | AES-SIV( salt's length: 1 | salt | prefix )
    cursor = base64url( head ) + base64url( AES( address: 8 | the head's SIV tag, its first 8 ) )

The lines of a block share a head, and each address takes one AES block, so one call seals them all.
A changed or transplanted address shows in the tag beside it.
"""

import base64
import contextlib
import functools
import os
import sys
from array import array

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import constant_time
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from streamapi.errors import StreamError
from streamapi.sources.cursor import SEALED_VERSION, Position, parse_cursor

_SALT_BYTES = 8
_ADDRESS_CHARACTERS = 22
_TAG = slice(1, 9)


def _encode(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def _decode(text: str) -> bytes:
    """Raises ValueError unless `_encode` gives this very text."""
    if _encode(raw := base64.urlsafe_b64decode(text + "==")) != text:
        raise ValueError(text)
    return raw


class Seal:
    def __init__(self, secret: str) -> None:
        keys = HKDF(SHA256(), 96, None, b"streamapi cursors 2").derive(secret.encode())
        self._prefixes = AESSIV(keys[:64])
        self._addresses = Cipher(algorithms.AES(keys[64:]), modes.ECB())

    def cursor(self, position: Position, *, is_salted: bool = False) -> str:
        """With salt, two cursors do not even tell whether they stand for the same position."""
        head = self._head(position.prefix, os.urandom(_SALT_BYTES) if is_salted else b"")
        block = position.address.to_bytes(8, "little") + head[_TAG]
        return _encode(head) + _encode(self._addresses.encryptor().update(block))

    def many(self, prefix: bytes, addresses: bytes) -> tuple[str, bytes]:
        """Seals addresses that the core has packed in this machine's byte order."""
        head, numbers = self._head(prefix, b""), array("Q", addresses)
        if sys.byteorder == "big":
            numbers.byteswap()
        blocks = array("Q", head[_TAG]) * (2 * len(numbers))
        blocks[::2] = numbers
        return _encode(head), self._addresses.encryptor().update(blocks.tobytes())

    def position(self, cursor: str) -> Position:
        with contextlib.suppress(ValueError, InvalidTag):
            head = _decode(cursor[:-_ADDRESS_CHARACTERS])
            salted = self._prefixes.decrypt(head[1:], [head[:1]])
            block = self._addresses.decryptor().update(_decode(cursor[-_ADDRESS_CHARACTERS:]))
            if constant_time.bytes_eq(block[8:], head[_TAG]):
                return Position(salted[1 + salted[0] :], int.from_bytes(block[:8], "little"))
        raise _not_ours()

    def _head(self, prefix: bytes, salt: bytes) -> bytes:
        salted = bytes([len(salt)]) + salt + prefix
        return SEALED_VERSION + self._prefixes.encrypt(salted, [SEALED_VERSION])


@functools.lru_cache(1024)
def seal_of(secret: str) -> Seal | None:
    return Seal(secret) if secret else None


def is_sealed(cursor: str) -> bool:
    with contextlib.suppress(ValueError):
        return _decode(cursor[:4]).startswith(SEALED_VERSION)
    return False


def write_cursor(position: Position, seal: Seal | None, *, is_salted: bool) -> str:
    return seal.cursor(position, is_salted=is_salted) if seal else position.cursor


def read_cursor(cursor: str, seal: Seal | None) -> Position:
    """Takes a cursor of either version."""
    if not is_sealed(cursor):
        return parse_cursor(cursor)
    if seal is None:
        raise _not_ours()
    return seal.position(cursor)


def _not_ours() -> StreamError:
    detail = "the cursor is corrupt, or is of another dataset or an earlier cursor_secret"
    return StreamError("bad_cursor", detail)
