"""Declares one file of a dataset, as its first lines describe it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from streamapi import _native
from streamapi.config import DatasetSettings, Limits
from streamapi.errors import StreamError, StreamWarning
from streamapi.sources.base import Chunk, Hints, Layout, PendingChunk, describe_byte
from streamapi.sources.cursor import Position, Space, make_prefix
from streamapi.sources.files.handle import Handle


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


class DataFile(ABC):
    """Holds no descriptor, so that a dataset may have any number of them.

    A subclass reads the file's head, and sets what is declared here.
    """

    format: _native.Format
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
        boundary = self.first_address
        scanner = self.scan(handle, boundary, Hints())
        while pending := scanner.next(1 << 20, is_final=not self.settings.live):
            if end := pending().end:
                if address is not None and end.address > address:
                    break
                boundary = end.address
        return boundary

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
        block = _native.Block(lines, 0, len(lines), self.format, position.prefix, [(0, address)])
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
