"""Starts to inflate at a block that begins in the middle of a byte.

zlib has inflatePrime for that, but Python does not offer it. So empty blocks go first, chosen to
end at the same bit of a byte as the real block before did (RFC 1951, section 3.2).
"""

# Each field is a value and its width in bits.
_EMPTY_FIXED_BLOCK = [(0, 1), (1, 2), (0, 7)]
_EMPTY_DYNAMIC_BLOCK = [
    *[(0, 1), (2, 2), (0, 5), (0, 5), (15, 4)],  # not the last; 257, 1 and 19 codes
    *[(int(place in (2, 17)), 3) for place in range(19)],  # lengths are spelt by symbols 18 and 1
    *[(1, 1), (127, 7), (1, 1), (107, 7)],  # 138 and 118 literals have no code
    *[(0, 1), (0, 1)],  # the end of the block and one distance have codes of one bit
    (0, 1),  # the end, after 93 bits in all
]


def aligned_start(byte: int, bits: int) -> bytes:
    """Returns the start of a deflate stream whose first content is in the top `bits` of `byte`."""
    fields = list(_EMPTY_DYNAMIC_BLOCK) if bits % 2 else []
    while (sum(width for _, width in fields) + bits) % 8:
        fields += _EMPTY_FIXED_BLOCK
    stream = length = 0
    for value, width in [*fields, (byte >> 8 - bits, bits)]:
        stream |= value << length
        length += width
    return stream.to_bytes(length // 8, "little")
