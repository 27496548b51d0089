"""Saves what a catalog has learnt in the cache folder, so that a restart opens no data file.

It has a line of JSON for the dataset, a line for each file, and then a CRC-32. A file's line counts
only while the file has the stamp that it had.
"""

import math
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import orjson

from streamapi.config import DatasetSettings, Limits
from streamapi.errors import StreamError
from streamapi.sources import cache
from streamapi.sources.files.snapshot import Departure
from streamapi.sources.files.stored import Facts, StoredFile
from streamapi.sources.files.times import TimeSpan

# Raise it when this layout changes, or what is made of a file's head or of a time.
_VERSION = 1
# These shape nothing that is learnt of a file, so a change to one need not open every file again.
_IRRELEVANT = {
    *("storage", "where", "withdrawn", "topic", "throttle", "max_lateness"),
    *("on_bad_file", "roll_bytes", "required", "validate_level"),
}


class CatalogCache:
    def __init__(self, settings: DatasetSettings, folder: Path, limits: Limits) -> None:
        place = ascii([str(folder.absolute()), settings.model_dump(exclude=_IRRELEVANT)])
        self._name = "catalog-" + cache.cache_name(_VERSION, place, limits.line_bytes)
        self._rows: dict[str, bytes] = {}
        self.heirs: dict[bytes, bytes] = {}
        self.departures: dict[bytes, Departure] = {}

    def load(self) -> None:
        """A cache that is absent or damaged is empty."""
        if (file := cache.open_cached(self._name)) is None:
            return
        try:
            text = file.read(0, file.stamp().size)
        except StreamError:
            return
        if len(text) < 4 or zlib.crc32(memoryview(text)[:-4]) != int.from_bytes(text[-4:]):
            return
        cache.mark_used(file)
        first, *lines, _ = text[:-4].split(b"\n")
        heirs, departures = orjson.loads(first)
        self.heirs = {bytes.fromhex(old): bytes.fromhex(new) for old, new in heirs}
        self.departures = {
            bytes.fromhex(identity): Departure(end, bytes.fromhex(successor))
            for identity, end, successor in departures
        }
        self._rows = {key.decode(): row for key, _, row in (x.partition(b"\t") for x in lines)}

    def recall(self, stored: StoredFile) -> bool:
        """Fills in what was known of this very version of the file, if anything was."""
        if (row := self._rows.pop(_key(stored), None) if self._rows else None) is None:
            return False
        origin, is_whole, space, *facts, span, rungs = orjson.loads(row)
        stored.facts = Facts(bytes.fromhex(origin), is_whole, space.encode(), *facts)
        stored.span = span and TimeSpan(float(span[0]), float(span[1]), *span[2:])
        stored.rungs = tuple(map(bytes.fromhex, rungs))
        return True

    def forget_rows(self) -> None:
        self._rows = {}

    def save(
        self,
        files: Iterable[StoredFile],
        heirs: Mapping[bytes, bytes],
        departures: Mapping[bytes, Departure],
    ) -> None:
        """Raises as cache.drafting does."""
        gone = [(identity, *departure) for identity, departure in departures.items()]
        with cache.drafting(self._name) as output:
            output.write(line := orjson.dumps([list(heirs.items()), gone], bytes.hex) + b"\n")
            crc = zlib.crc32(line)
            for stored in files:
                if stored.facts.origin:
                    row = orjson.dumps(_row(stored), bytes.hex)
                    output.write(line := b"%b\t%b\n" % (_key(stored).encode(), row))
                    crc = zlib.crc32(line, crc)
            output.write(crc.to_bytes(4))


def _key(stored: StoredFile) -> str:
    """It leaves out the device, whose number may change at a reboot."""
    inode, size, modified, changed = stored.stamp
    return ascii((stored.path, inode[1], size, modified, changed))


def _row(stored: StoredFile) -> list[Any]:
    origin, is_whole, space, *facts = stored.facts
    # JSON has no infinity.
    span = stored.span and [n if n is None or math.isfinite(n) else str(n) for n in stored.span]
    return [origin, is_whole, space.decode(), *facts, span, stored.rungs]
