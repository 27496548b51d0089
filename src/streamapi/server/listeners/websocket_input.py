"""Drops a WebSocket client's messages as they arrive, so that no size of one costs memory."""

_DATA_OPCODES = (0, 1, 2)
_MASKED = 0x80
_MASK_BYTES = 4
_LENGTH_BYTES = {126: 2, 127: 8}


class ControlFrames:
    """Passes on all but well-formed data frames. The protocol judges what it is given."""

    def __init__(self) -> None:
        self._unparsed = b""
        self._left_of_frame = 0
        self._is_dropping = False

    def filter(self, received: bytes) -> bytes:
        data, at, kept = self._unparsed + received, 0, bytearray()
        while at < len(data) and (self._left_of_frame or self._start_frame(data[at : at + 10])):
            end = min(at + self._left_of_frame, len(data))
            if not self._is_dropping:
                kept += data[at:end]
            self._left_of_frame -= end - at
            at = end
        self._unparsed = data[at:]
        return bytes(kept)

    def _start_frame(self, head: bytes) -> bool:
        """Returns False until the frame's length has arrived."""
        if len(head) < 2:
            return False
        is_masked, length = bool(head[1] & _MASKED), head[1] & ~_MASKED
        length_ends = 2 + _LENGTH_BYTES.get(length, 0)
        if len(head) < length_ends:
            return False
        if length in _LENGTH_BYTES:
            length = int.from_bytes(head[2:length_ends])
        self._left_of_frame = length_ends + _MASK_BYTES * is_masked + length
        self._is_dropping = is_masked and (head[0] & 0x0F) in _DATA_OPCODES
        return True
