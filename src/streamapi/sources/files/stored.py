"""Describes one version of a listed file, as far as it is known without opening it again."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from streamapi.errors import StreamError
from streamapi.sources.files import times
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.storage import Stamp, Storage


class Moved(Exception):
    """The file at this path is not the one that was listed. List again."""


class Facts(NamedTuple):
    """Holds what a file's head says."""

    origin: bytes | None = None  # the identity that its header and first record give it
    is_first_record_whole: bool = True
    space: bytes = b""
    first_address: int = 0
    is_compressed: bool = False
    layout: str = ""  # the same for files that add the same to the dataset's layout
    first_time: float | None = None
    end_address: int | None = None


_NO_FACTS = Facts()


@dataclass(slots=True, weakref_slot=True, eq=False)
class StoredFile:
    path: str
    name: str
    storage: Storage
    stamp: Stamp
    facts: Facts = _NO_FACTS
    fault: StreamError | None = None
    span: times.TimeSpan | None = None  # None until the whole file has been read for it
    rungs: tuple[bytes, ...] = ()  # see identities.py
    parsed: DataFile | None = None

    @property
    def end(self) -> int | None:
        """Gives the address after its last record, if known; one less if that has no newline."""
        if self.facts.end_address is not None:
            return self.facts.end_address
        if self.span and self.span.end is not None:
            return self.span.end
        return None if self.facts.is_compressed else self.stamp.size


def reach(stored: StoredFile) -> tuple[float, float]:
    """Returns the times between which a stream has to read this file."""
    return (stored.span.earliest, stored.span.latest) if stored.span else (-math.inf, math.inf)
