"""Declares one file of a dataset, as its first lines describe it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from streamapi import _native
from streamapi.config import DatasetSettings, Limits
from streamapi.errors import StreamError, StreamWarning
from streamapi.sources.base import Chunk, Hints, Layout, PendingChunk, describe_byte
from streamapi.sources.cursor import Position, Space, make_prefix
from streamapi.sources.files.handle import Handle

_WALKED_BYTES = 1 << 20
_SHORT_STEP_BYTES = 1 << 10


class Unfinished(StreamError):
    """The file is bad as it is, but would look just so while being written."""


class Scanner(Protocol):
    """Reads one file onward from an address that it has checked."""

    @property
    def address(self) -> int:
        """The chunks so far hold every record that ends by this address, and perhaps one more."""

    def next(self, size: int, *, is_final: bool) -> PendingChunk | None:
        """Does as Reader.next, with progress through this file. `is_final` says it will not grow.

        During a long seek it gives empty chunks, so that a stream can send heartbeats.
        """

    def skip_to(self, address: int) -> None:
        """Moves on to a later address at which a record is known to start. It never takes long."""


def read_chunks(scanner: Scanner, size: int, *, is_final: bool) -> Iterator[Chunk]:
    """Reads on this thread to the present end. A chunk's fault is raised after the chunk."""
    while pending := scanner.next(size, is_final=is_final):
        yield (chunk := pending())
        if chunk.fault:
            raise chunk.fault


class DataFile(ABC):
    """Holds no descriptor, so that a dataset may have any number of them.

    A subclass reads the file's head, and sets what is declared here.
    """

    parser: _native.Parser
    identity: bytes | None = None  # None while it has no record
    is_first_record_whole = True
    space = Space.BYTES
    first_address = 0
    opening = b""  # the first bytes, by which a file that may grow is known again
    # These two are for a file that cannot grow, and whose head tells them.
    end_address: int | None = None
    period: tuple[float, float] | None = None  # its earliest and latest time
    has_own_index = False  # such as a .tbi, which leaves nothing for the block index to do

    def __init__(self, handle: Handle, settings: DatasetSettings, limits: Limits) -> None:
        self.name = handle.name
        self.inode = handle.inode
        self.size = handle.size()
        self.compression = handle.compression()
        self.settings = settings
        self.limits = limits

    @classmethod
    @abstractmethod
    def layout_of(cls, files: Sequence["DataFile"]) -> Layout:
        """Returns what one or more files of this class say together. Raises if they disagree."""

    @abstractmethod
    def scan(self, handle: Handle, address: int, hints: Hints) -> Scanner:
        """Raises `not_a_record_start` unless a record may start at `address`.

        Where only a long seek can tell, the scanner raises it instead.
        """

    def boundary_before(self, handle: Handle, address: int | None) -> int:
        """Returns the last record boundary up to an address, or with None in the whole file."""
        return max(self._boundaries(handle, self.first_address, address, _WALKED_BYTES))

    def boundary_before_damage(self, handle: Handle, address: int | None) -> int:
        """Does as `boundary_before` for a file that is bad from some point on, and stops there."""
        boundary = self.first_address
        # A read that meets damage loses what it had decompressed, so the last steps are short.
        for size in (_WALKED_BYTES, _SHORT_STEP_BYTES):
            try:
                for reached in self._boundaries(handle, boundary, address, size):
                    boundary = reached
            except StreamError as error:
                if error.code != "bad_file":
                    raise
        return boundary

    def _boundaries(self, handle: Handle, start: int, stop: int | None, size: int) -> Iterator[int]:
        yield start
        scanner = self.scan(handle, start, Hints())
        for chunk in read_chunks(scanner, size, is_final=not self.settings.live):
            if chunk.end:
                if stop is not None and chunk.end.address > stop:
                    return
                yield chunk.end.address

    def identify(self, lines: Iterable[bytes]) -> None:
        """Takes the identity from the header and first record, without their line ends."""
        secret = hashlib.sha256(self.settings.cursor_secret.encode()).digest()
        self.identity = hashlib.blake2b(b"\n".join(lines), digest_size=8, key=secret).digest()

    def position(self, address: int) -> Position:
        assert self.identity is not None
        return Position(make_prefix(self.space, self.identity), address)

    def chunk(self, lines: _native.Buffer, address: int) -> Chunk:
        """Makes a chunk of whole lines that lie in the content from `address` on."""
        position = self.position(address + len(lines))
        block = _native.Block(lines, 0, len(lines), self.parser, position.prefix, [(0, address)])
        return Chunk(self.name, position, block)

    def empty_chunk(self) -> Chunk:
        return Chunk(self.name)

    def skipped(
        self,
        code: str,
        address: int,
        end: int | None = None,
        describe: Callable[[int], str] = describe_byte,
    ) -> Chunk:
        """Makes a chunk that warns of a line which cannot be handed to the core."""
        cause = {
            "torn_line": "the last line has no newline and may be torn",
            "malformed_line": "longer than the line limit",
        }[code]
        warning = StreamWarning(code, f"{self.name}, {describe(address)}: {cause}")
        return Chunk(self.name, None if end is None else self.position(end), warnings=[warning])

    def not_a_record_start(self) -> StreamError:
        detail = f"no record starts at the cursor in {self.name}; was the file rewritten?"
        return StreamError("data_changed", detail)

    def changed(self) -> StreamError:
        return StreamError(
            "data_changed", f"{self.name} was truncated or rewritten while being read"
        )
