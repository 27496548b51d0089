"""A position in a Kafka topic is the next offset of every partition.

    prefix = version | space | topic's identity: 8 | varint(leading) | varint(offset) of each other
             | 0x80 0x00 | varint(leader epoch) of each

The address is the next offset of the leading partition. A block holds messages of that partition
alone, so the core can write the cursor after any of them. Cursors of 0.1.0 have no epochs.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streamapi.errors import StreamError
from streamapi.sources.cursor import Position, Space, make_prefix

IDENTITY_BYTES = 8
_OFFSET_BITS = 62
_EPOCHS_FOLLOW = b"\x80\x00"  # No varint ends in a zero byte after its first.


class Offsets(NamedTuple):
    identity: bytes
    next: Sequence[int]  # by partition
    leading: int = 0
    epochs: Sequence[int] = ()  # by partition; see continuity.py

    @property
    def position(self) -> Position:
        others = [*self.next[: self.leading], *self.next[self.leading + 1 :]]
        numbers = _pack([self.leading, *others])
        if self.epochs:
            numbers += _EPOCHS_FOLLOW + _pack(self.epochs)
        space = Space.PARTITIONS if others else Space.MESSAGES
        return Position(make_prefix(space, self.identity + numbers), self.next[self.leading])


def read_offsets(position: Position) -> Offsets:
    identity, packed = position.identity[:IDENTITY_BYTES], position.identity[IDENTITY_BYTES:]
    packed, _, packed_epochs = packed.partition(_EPOCHS_FOLLOW)
    numbers, epochs = _unpack(packed), _unpack(packed_epochs)
    if numbers and (leading := numbers.pop(0)) <= len(numbers):
        numbers.insert(leading, position.address)
        offsets = Offsets(identity, numbers, leading, epochs or ())
        if offsets.position == position and len(epochs) in (0, len(numbers)):
            return offsets
    raise StreamError("bad_cursor", "the cursor is not one of this dataset's")


def _pack(numbers: Sequence[int]) -> bytes:
    return bytes(itertools.chain.from_iterable(map(_varint, numbers)))


def _unpack(packed: bytes) -> list[int]:
    numbers, number, shift = [], 0, 0
    for byte in packed:
        number |= (byte & 0x7F) << shift
        if number >> _OFFSET_BITS or shift > _OFFSET_BITS:
            break
        shift += 7
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    return numbers


def _varint(number: int) -> Iterator[int]:
    while number > 0x7F:
        yield number & 0x7F | 0x80
        number >>= 7
    yield number
