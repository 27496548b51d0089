"""An open file that threads can share."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, cast

from zlib_ng import gzip_ng, zlib_ng

from streamapi.errors import StreamError
from streamapi.sources.files.journal import committed_size
from streamapi.sources.storage import DISK, Stamp, Storage
from streamapi.sources.storage import Inode as Inode
from streamapi.sources.zstd import zstd

DECODING_FAULTS = cast(
    tuple[type[Exception], ...], (OSError, EOFError, zlib_ng.error, zstd.ZstdError)
)

Compression = Literal["gzip", "zstd"] | None


class Handle:
    """Raises FileNotFoundError for a file that is absent. `listed` is as in Storage.open."""

    def __init__(
        self, path: str | Path, storage: Storage = DISK, listed: Stamp | None = None, name: str = ""
    ) -> None:
        self.path = str(path)
        self.name = name or self.path.rpartition("/")[2]
        self.storage = storage
        self._blob = storage.open(self.path, listed)
        self.inode: Inode = self.stamp().inode
        self._committed_size = 0

    def stamp(self) -> Stamp:
        return self._blob.stamp()

    def size(self) -> int:
        """The size leaves out a batch that is being published."""
        size = self._stored_size()
        if size != self._committed_size and not self.storage.is_remote:
            size = self._committed_size = committed_size(Path(self.path), self._stored_size)
        return size

    def _stored_size(self) -> int:
        return self.stamp().size

    def read(self, offset: int, size: int) -> bytes:
        return self._blob.read(offset, size)

    def read_into(self, offset: int, view: memoryview) -> int:
        return self._blob.read_into(offset, view)

    def compression(self) -> Compression:
        magic = self.read(0, 4)
        if magic.startswith(b"\x1f\x8b"):
            return "gzip"
        # pzstd starts with a skippable frame.
        return "zstd" if magic in (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18") else None

    def content(self) -> tuple[io.BufferedIOBase, io.RawIOBase]:
        """The decompressed bytes from the start, and the raw stream beneath them."""
        raw = _RawReader(self)
        buffered = io.BufferedReader(raw, 1 << 16)
        opener = {"gzip": gzip_ng.open, "zstd": zstd.open}.get(self.compression() or "")
        return cast(io.BufferedIOBase, opener(buffered) if opener else buffered), raw  # type: ignore[operator]

    @contextlib.contextmanager
    def naming_faults(self, raw: io.RawIOBase) -> Iterator[None]:
        try:
            yield
        except DECODING_FAULTS as error:
            detail = f"{self.name} is truncated or corrupt before byte {raw.tell()}: {error}"
            raise StreamError("bad_file", detail) from None


class _RawReader(io.RawIOBase):
    """A handle as a stream with a position of its own."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        count = self._handle.read_into(self._offset, buffer)
        self._offset += count
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._handle.size())[whence]
        return self._offset
