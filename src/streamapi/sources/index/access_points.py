"""Finds the access points of a gzip or zstd file, and writes its seek index."""

import io
import struct
from collections.abc import Callable, Iterator

from streamapi.errors import StreamError
from streamapi.sources.cursor import Space
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.decompressor import Decompressor
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.seek_index import (
    SPACING,
    AccessPoint,
    SeekIndex,
    index_name,
    write_index,
)
from streamapi.sources.storage import StorageError

# It is told often what share of the file has been read, and may pause or raise.
Progress = Callable[[float], None]

# indexed_gzip holds every window in memory, so a large file gets its points further apart.
_MOST_WINDOWS = 1024
_USUAL_RATIO = 8
_WIDEST_SPACING = 16 << 20
# The layout in which indexed_gzip exports an index, as its zran.h gives it.
_EXPORT_HEAD = struct.Struct("<6s21xII")
_EXPORT_POINT = struct.Struct("<QQB?")


def needs_seek_index(file: DataFile) -> bool:
    return file.compression is not None and file.space == Space.BYTES


def update_seek_index(handle: Handle, progress: Progress) -> None:
    """Raises OSError if the cache cannot be written, and BlockingIOError if another is at it."""
    if SeekIndex.load(name := index_name(handle)) is None:
        find = _gzip_points if handle.compression() == "gzip" else _zstd_points
        write_index(name, _spaced(find(handle, progress)))


def _spaced(points: Iterator[AccessPoint]) -> Iterator[AccessPoint]:
    last = 0
    for point in points:
        if point.address - last >= SPACING:
            last = point.address
            yield point


def _zstd_points(handle: Handle, progress: Progress) -> Iterator[AccessPoint]:
    content, size = Decompressor(handle), handle.size()
    try:
        while content.read(SPACING):
            progress(content.offset / size)
            yield content.frame_start
    except StorageError:
        raise
    except StreamError:
        return  # A stream will meet the fault for itself, after the last point.


def _gzip_points(handle: Handle, progress: Progress) -> Iterator[AccessPoint]:
    """A file whose checksum is wrong gets none, so that every stream finds that out."""
    import indexed_gzip  # type: ignore[import-untyped]

    spacing = min(max(SPACING, _USUAL_RATIO * handle.size() // _MOST_WINDOWS), _WIDEST_SPACING)
    source, exported = _Source(handle, progress), io.BytesIO()
    try:
        with indexed_gzip.IndexedGzipFile(
            fileobj=source, spacing=spacing, readbuf_size=256 << 10, buffer_size=1
        ) as reader:
            reader.build_full_index()
            reader.export_index(fileobj=exported)
    except indexed_gzip.ZranError:
        exported.truncate(0)
    if source.interruption:
        raise source.interruption
    if exported.seek(0, io.SEEK_END):
        yield from _parse_export(exported)


def _parse_export(exported: io.BytesIO) -> Iterator[AccessPoint]:
    exported.seek(0)
    magic, window_size, count = _EXPORT_HEAD.unpack(exported.read(_EXPORT_HEAD.size))
    if magic == b"GZIDX\x01":
        # The last point is where the file ends, whether or not a block does.
        points = list(_EXPORT_POINT.iter_unpack(exported.read(count * _EXPORT_POINT.size)))[:-1]
        for offset, address, bits, has_window in points:
            yield AccessPoint(address, offset, bits, exported.read(window_size * has_window))


class _Source(io.RawIOBase):
    """Holds back an exception, which the library would swallow, and ends the file instead."""

    def __init__(self, handle: Handle, progress: Progress) -> None:
        self.interruption: BaseException | None = None
        self._handle = handle
        self._progress = progress
        self._size = handle.size()
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def read(self, size: int = -1) -> bytes:
        try:
            if not self.interruption:
                self._progress(self._offset / self._size)
                data = self._handle.read(self._offset, size)
                self._offset += len(data)
                return data
        except BaseException as error:
            self.interruption = error
        self._offset = self._size
        return b""
