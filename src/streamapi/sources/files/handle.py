"""A handle is an open file that threads can share."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

from streamapi.errors import StreamError
from streamapi.sources.files.committed import CommittedFile, CoveredStream
from streamapi.sources.files.stored_text import (
    DECODING_FAULTS,
    Compression,
    compression_of,
    open_content,
)
from streamapi.sources.storage import DISK, Inode, Stamp, Storage


class Handle:
    """Raises FileNotFoundError for a file that is absent. `listed` is as in Storage.open."""

    def __init__(
        self, path: str | Path, storage: Storage = DISK, listed: Stamp | None = None, name: str = ""
    ) -> None:
        self.path = str(path)
        self.name = name or self.path.rpartition("/")[2]
        self.storage = storage
        blob = storage.open(self.path, listed)
        self._committed = None if storage.is_remote else CommittedFile(blob, self.path)
        self._blob = self._committed or blob
        self.first_stamp = blob.stamp()
        self.inode: Inode = self.first_stamp.inode

    def stamp(self) -> Stamp:
        return self._blob.stamp()

    def size(self, *, is_final: bool = False) -> int:
        """The size leaves out a batch that is being published, or with `is_final` waits for it."""
        return self._committed.size(is_final=is_final) if self._committed else self.stamp().size

    def cover(self, address: int, text: bytes) -> bytes:
        """Decompressed text must pass through here, which covers any torn batch in it."""
        return self._committed.cover(address, text) if self._committed else text

    def read(self, offset: int, size: int) -> bytes:
        return self._blob.read(offset, size)

    def read_into(self, offset: int, view: memoryview) -> int:
        return self._blob.read_into(offset, view)

    def compression(self) -> Compression:
        return compression_of(self._blob)

    def content(self) -> tuple[io.BufferedIOBase, io.RawIOBase]:
        """Returns the decompressed bytes from the start, and the raw stream beneath them."""
        content, raw = open_content(self._blob, self.size)
        if self._committed and self._committed.is_archive_with_gaps():
            content = io.BufferedReader(CoveredStream(content, self._committed))
        return content, raw

    @contextlib.contextmanager
    def naming_faults(self, raw: io.RawIOBase) -> Iterator[None]:
        try:
            yield
        except DECODING_FAULTS as error:
            raise self.decoding_fault(error, raw.tell()) from None

    def decoding_fault(self, error: Exception, offset: int) -> StreamError:
        detail = f"{self.name} is truncated or corrupt before byte {offset}: {error}"
        if "too much memory" in str(error):
            detail = (
                f"{self.name}: its zstd window is over 128 MiB, which every stream would hold;"
                " compress it again with --long=27 or less"
            )
        return StreamError("bad_file", detail)
