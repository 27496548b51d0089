"""Declares what the engine needs of any source."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

from streamapi import _native
from streamapi.errors import StreamError, StreamWarning
from streamapi.sources.cursor import Position


class Bounds(NamedTuple):
    """No value of a field lies outside these, within some stretch of data. Texts are in UTF-8."""

    least: float | bytes
    most: float | bytes


@dataclass(frozen=True)
class Hints:
    """Says what a stream can use, so that an index may skip the rest. A source may ignore it."""

    since: float | None = None
    until: float | None = None
    keys: frozenset[str] | None = None
    # Of variants: contigs as the files spell them, with 1-based inclusive bounds.
    regions: Sequence[tuple[str, int, int]] | None = None
    # Picks, from a file's columns, those that the stream tests or sends.
    needs: Callable[[list[str]], list[str]] | None = field(default=None, compare=False)
    # Says whether a wanted record can lie in a stretch, given a way to ask for a field's bounds.
    admits: Callable[[Callable[[str], Bounds | None]], bool] | None = field(
        default=None, compare=False
    )
    # For a user of only some samples, who is told of no other file: those that hold nothing for
    # the stream under a layout, by the identity that their heads give them.
    needless_files: "Callable[[Layout], frozenset[bytes]] | None" = field(
        default=None, compare=False
    )


@dataclass(frozen=True)
class Layout:
    """Holds what the data says of itself."""

    fields: Sequence[str]
    is_exhaustive: bool  # false for a feed, any line of which may bring new keys
    # Where the files store types: pyarrow's for each column, and a word for each dotted name. The
    # words are those of the `types` setting, and others such as struct, map, timestamp and instant.
    columns: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    types: Mapping[str, str] = field(default_factory=dict, kw_only=True)


class DataGone(StreamError):
    """A cursor's file is not there. `start` is the position at which the data now starts.

    `place` names that file and its first time, which not every user may know. Where files from
    before the lost one are kept, `past_gap` has the same two for the first file after it.
    """

    def __init__(
        self, start: Position, place: str, past_gap: tuple[Position, str] | None = None
    ) -> None:
        super().__init__("data_gone", "the file that the cursor points into is not in this dataset")
        self.start, self.place, self.past_gap = start, place, past_gap


def buffer_of(text: bytes | memoryview) -> _native.Buffer:
    buffer = _native.Buffer(len(text))
    memoryview(buffer)[:] = text
    return buffer


def describe_byte(address: int) -> str:
    return f"byte {address}"


@dataclass(slots=True)
class Chunk:
    """Holds the next stretch of a source: lines, warnings, a move, or any of these together."""

    name: str
    end: Position | None = None  # after all of it; None where the position stays
    block: _native.Block | None = None
    warnings: Sequence[StreamWarning] = ()  # they come before the block
    progress: float | None = None
    describe: Callable[[int], str] = describe_byte  # an address, for a person
    fault: StreamError | None = None  # what ends the stream once the rest is sent
    is_last: bool = False  # It was cut short, since nothing after it is wanted.
    value_bytes: int = 0  # what its rows' values take, where those lie outside the block
    decoder_bytes: int = 0  # about what its reader holds, for as long as that is open


# Calling it does the read: on any thread, in any order, and even after its reader is gone.
PendingChunk = Callable[[], Chunk]


class Reader(Protocol):
    """Holds what it opens until it is dropped."""

    @property
    def start(self) -> Position:
        """This is where it was opened, with the beginning pinned to a file where there is one."""

    def next(self, size: int) -> PendingChunk | None:
        """Gives about `size` more bytes, or None at the present end. A live source may yet grow."""


@runtime_checkable
class RemoteReader(Reader, Protocol):
    """Such a reader waits for a network, and another is unlikely to retrace its path."""

    def share(self) -> None:
        """From now on it serves a tail: it reads whatever arrives, and `next` never waits."""

    def head_for(self, position: Position) -> None:
        """Moves the present end to exactly this position, unless it has been passed."""


class Source(Protocol):
    def layout(self) -> Layout: ...

    def open(self, position: Position, hints: Hints, *, follow: bool = False) -> Reader:
        """Raises StreamError unless the position is at the start of a record."""

    def end(self, hints: Hints | None = None) -> Position: ...

    def before(self, position: Position, distance: int) -> Position:
        """Returns a position about `distance` bytes earlier, or BEGINNING."""

    def order_of(self, position: Position) -> tuple[str, int]:
        """Returns a key that sorts positions as a stream meets them."""
