"""Looks through a dataset's files at the core's speed, for what a sample of their start misses."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from streamapi import _native
from streamapi.config import DatasetSettings, Limits
from streamapi.engine.local import files_config
from streamapi.errors import StreamError
from streamapi.sources import file_class
from streamapi.sources.base import Hints
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.found import Found
from streamapi.sources.files.handle import Handle
from streamapi.sources.sniff import list_files

SECONDS = 10
_BLOCK_BYTES = 1 << 20


class ScannedBlock(NamedTuple):
    file: DataFile
    handle: Handle
    block: _native.Block


def settings_of(table: dict[str, Any]) -> DatasetSettings:
    [settings] = files_config(table).datasets.values()
    return settings


class Scan:
    """A scan goes through the files once, and stops when its time is up."""

    def __init__(self, table: Callable[[], dict[str, Any]]) -> None:
        """The dataset's table is asked for anew after each block, and so may change on the way."""
        self._table = table
        self._deadline = time.monotonic() + SECONDS
        self.is_whole = True

    def __iter__(self) -> Iterator[ScannedBlock]:
        for found in list_files(settings_of(self._table())):
            # Reading the sample reports what cannot be read.
            with contextlib.suppress(StreamError, OSError):
                yield from self._blocks_of(found)
            if not self.is_whole:
                return

    def _blocks_of(self, found: Found) -> Iterator[ScannedBlock]:
        address = None
        while True:
            table, handle = self._table(), found.open()
            settings = settings_of(table)
            file = file_class(settings.kind)(handle, settings, Limits())
            if not file.identity:
                return
            scanner = file.scan(handle, file.first_address if address is None else address, Hints())
            while self._table() == table:
                if not (pending := scanner.next(_BLOCK_BYTES, is_final=True)):
                    return
                if time.monotonic() > self._deadline:
                    self.is_whole = False
                    return
                chunk = pending()
                if chunk.block:
                    yield ScannedBlock(file, handle, chunk.block)
                if chunk.fault:
                    raise chunk.fault
                address = chunk.end.address if chunk.end else address
