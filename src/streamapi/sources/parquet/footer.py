"""Reads a Parquet file's footer, and the batches of its row groups."""

import contextlib
import hashlib
import io
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow
import pyarrow.parquet

from streamapi.errors import StreamError
from streamapi.sources.files.datafile import Unfinished
from streamapi.sources.files.handle import Handle
from streamapi.sources.storage.forks import will_fork

MAGIC = b"PAR1"
_ENCRYPTED = b"PARE"
_LONGEST_FOOTER = 256 << 20
_SAMPLED_BYTES = 4 << 10
_COLUMN_BUFFER_BYTES = 64 << 10
_PAGE_BYTES = 2 << 20  # for a page and a dictionary, as most writers limit them
# A footer does not say how large the decoded values are, so batches start small and grow.
_FIRST_ROWS = 32
_MOST_ROWS = 16384
_GROWTH = 4
_BATCH_BYTES = 3 << 20
_BATCHES_IN_TURN = 5  # so that a short read starts no thread


class _Input(io.RawIOBase):
    """Lets pyarrow read through a Handle, so that it neither opens a file nor knows of buckets."""

    def __init__(self, handle: Handle, size: int) -> None:
        self._handle, self._size, self._offset = handle, size, 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        data = self._handle.read(self._offset, max(0, min(size, self._size - self._offset)))
        self._offset += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset


class Footer:
    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        self._stamp = handle.stamp()
        self.encoded, self.digest = self._read()
        self.metadata: Any = None
        with self.naming_faults():
            reader = self._open()
            self.metadata, self.schema = reader.metadata, reader.schema_arrow
            groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
            counts = [group.num_rows for group in groups]
            if min(counts, default=0) < 0 or sum(counts) >= 1 << 53:
                raise ValueError("its row groups have impossible counts")
        # The row at which each group starts, and then the number of rows.
        self.starts = list(itertools.accumulate(counts, initial=0))

    def page_bytes(self, group: int, columns: int) -> int:
        """Estimates what decoding so many columns of a row group keeps in memory."""
        whole: int = self.metadata.row_group(group).total_byte_size
        return max(0, min(whole * columns // max(1, len(self.schema)), columns * _PAGE_BYTES))

    def batches(self, group: int, columns: Sequence[str]) -> Iterator[tuple[int, Any]]:
        """Yields each batch of a row group after the number of its first row in the file."""
        batches = self._decode(group, columns)
        yield from itertools.islice(batches, None if will_fork() else _BATCHES_IN_TURN)
        # The thread that asks also writes the socket, and would be the slowest link.
        decoder = ThreadPoolExecutor(1, "decoder")
        try:
            batch = next(batches, None)
            while batch:
                ahead = decoder.submit(next, batches, None)
                yield batch
                batch = ahead.result()
        finally:
            decoder.shutdown(wait=False)

    def _decode(self, group: int, columns: Sequence[str]) -> Iterator[tuple[int, Any]]:
        row, end = self.starts[group : group + 2]
        with self.naming_faults():
            reader, count = self._open(), _FIRST_ROWS
            # pyarrow's threads would be lost at a fork, and other streams need the cores.
            for batch in reader.iter_batches(count, [group], columns, use_threads=False):
                self._require_same()
                batch.validate()
                if (after := row + batch.num_rows) > end:
                    raise ValueError("a row group has more rows than its footer says")
                yield row, batch
                fitting = _BATCH_BYTES * batch.num_rows // (batch.get_total_buffer_size() + 1)
                row, count = after, max(1, min(_GROWTH * count, fitting, _MOST_ROWS))
                reader.reader.set_batch_size(count)
            if row != end:
                raise ValueError("a row group has fewer rows than its footer says")

    @contextlib.contextmanager
    def naming_faults(self) -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            self._require_same()
            cause = " ".join(str(error).split())[:200]
            raise self._bad(f"cannot be read as Parquet: {cause}") from None

    def _open(self) -> Any:
        # Without a buffer size, and with buffering ahead, a column of a row group is read whole.
        return pyarrow.parquet.ParquetFile(
            _Input(self.handle, self._stamp.size),
            metadata=self.metadata,
            buffer_size=_COLUMN_BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # Nanoseconds cannot reach the year 9999.
            page_checksum_verification=True,
        )

    def _read(self) -> tuple[bytes, bytes]:
        """Returns the footer, and a digest that tells the file from others."""
        handle, size = self.handle, self._stamp.size
        start, ending = handle.read(0, _SAMPLED_BYTES), handle.read(max(0, size - 8), 8)
        if start.startswith(_ENCRYPTED):
            raise self._bad("is encrypted, and streamapi has no keys")
        if handle.compression():
            raise self._bad("is compressed as a whole, which Parquet cannot be; decompress it")
        if not MAGIC.startswith(start[:4]):
            raise self._bad("is not Parquet: it does not start with PAR1")
        length = int.from_bytes(ending[:4], "little")
        if not ending.endswith(MAGIC) or length + 12 > size:
            cause = "has no Parquet footer: it is truncated, or still being written"
            raise Unfinished("bad_file", f"{handle.name} {cause}")
        if length > _LONGEST_FOOTER:
            raise self._bad(f"has a footer of over {_LONGEST_FOOTER >> 20} MiB")
        encoded = handle.read(size - 8 - length, length)
        return encoded, hashlib.blake2b(start + encoded).digest()

    def _require_same(self) -> None:
        """Pages of another file, read by this one's footer, might pass for values."""
        if (stamp := self.handle.stamp()) == self._stamp:
            return
        is_same = False
        with contextlib.suppress(StreamError):
            is_same = stamp.size == self._stamp.size and self._read()[1] == self.digest
        if not is_same:
            raise StreamError("data_changed", f"{self.handle.name} was rewritten while being read")
        self._stamp = stamp

    def _bad(self, cause: str) -> StreamError:
        return StreamError("bad_file", f"{self.handle.name} {cause}")
