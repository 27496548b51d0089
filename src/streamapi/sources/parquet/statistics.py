"""Reads a row group's least and greatest values from the footer, as the core will see them."""

import math
import struct
from collections import Counter
from collections.abc import Mapping
from typing import Any

import orjson

from streamapi import _native
from streamapi.config import DatasetSettings
from streamapi.sources.base import Bounds
from streamapi.sources.parquet.footer import Footer
from streamapi.sources.parquet.schema import kinds_by_path
from streamapi.sources.timestamps import format_timestamp

_NANOSECONDS = {"milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
_CODES = {"INT32": "<i", "INT64": "<q", "FLOAT": "<f", "DOUBLE": "<d"}
_DAY = 86400 * 10**9
_UNIT_CHANGES = (-1e17, -1e14, -1e11, 1e11, 1e14, 1e17)  # where time_unit is not set


class Statistics:
    def __init__(
        self, footer: Footer, columns: Mapping[str, Any], settings: DatasetSettings
    ) -> None:
        self._footer, self._settings = footer, settings
        paths = list(kinds_by_path(columns))
        self._kinds = dict(paths) | settings.types
        self._own_kinds = dict(paths)
        self._counts = Counter(path for path, _ in paths)
        self._bounds: dict[str, list[Bounds | None]] = {}
        with footer.naming_faults():
            schema = footer.metadata.schema
            leaves = enumerate(map(schema.column, range(len(schema))))
            self._places = {leaf.path: at for at, leaf in leaves if not leaf.max_repetition_level}

    def kind(self, field: str) -> str | None:
        """Returns None unless the field is one column, whose values are read as they are stored."""
        owners = (field[:at] for at, character in enumerate(field) if character == ".")
        is_plain = (
            field in self._places
            and self._counts[field] == 1
            and field not in self._settings.extract
            and self._kinds[field] == self._own_kinds[field]
            and all(self._kinds.get(owner) not in ("map", "json") for owner in owners)
        )
        return self._kinds[field] if is_plain else None

    def bounds(self, group: int, field: str) -> Bounds | None:
        if field not in self._bounds:
            self._bounds[field] = self._bounds_by_group(field)
        return self._bounds[field][group]

    def _bounds_by_group(self, field: str) -> list[Bounds | None]:
        footer = self._footer
        if (kind := self.kind(field)) is None:
            return [None] * footer.metadata.num_row_groups
        with footer.naming_faults():
            leaf = footer.metadata.schema.column(place := self._places[field])
            stored = {"physical": leaf.physical_type, **orjson.loads(leaf.logical_type.to_json())}
            groups = _native.column_extremes(footer.encoded, place)
            if len(groups) != footer.metadata.num_row_groups:
                raise ValueError("its footer is corrupt")
        return [extremes and _bounds(extremes, kind, stored) for extremes in groups]

    def period(self, group: int) -> tuple[float, float] | None:
        """Returns the earliest and the latest time. Texts do not sort as their times do."""
        field, unit = self._settings.time, self._settings.time_unit
        if not field or self.kind(field) == "string" or not (bounds := self.bounds(group, field)):
            return None
        least, most = bounds
        if isinstance(least, float) and isinstance(most, float):
            spans_units = any(least <= change <= most for change in _UNIT_CHANGES)
            if unit == "yyyymmdd" or (unit is None and spans_units):
                return None
        in_unit = _native.TimeUnit.__members__[unit or "by_magnitude"]
        earliest, latest = (
            _native.parse_time(
                each.decode() if isinstance(each, bytes) else repr(each), unit=in_unit
            )
            for each in bounds
        )
        return None if earliest is None or latest is None else (earliest, latest)


def _bounds(extremes: tuple[bytes, bytes], kind: str, stored: Mapping[str, Any]) -> Bounds | None:
    """`stored` has the column's physical type, and the members of its logical one."""
    if kind == "string":
        return Bounds(*extremes) if extremes[0] <= extremes[1] else None
    try:
        least, most = (_number(each, stored) for each in extremes)
        if not least <= most:
            return None
        if kind in ("integer", "number"):
            if stored["physical"] == "FLOAT":  # Its shortest text is another double.
                least, most = least - abs(least) * 1e-6 - 1e-44, most + abs(most) * 1e-6 + 1e-44
            least, most = (each / 10 ** stored.get("scale", 0) for each in (least, most))
            return None if math.isnan(least) or math.isnan(most) else Bounds(least, most)
        if kind == "date" and stored["Type"] == "Date":
            step, size = _DAY, len("2024-03-05")
        elif kind in ("timestamp", "instant") and stored["Type"] == "Timestamp":
            step, size = _NANOSECONDS[stored["timeUnit"]], None
        else:
            return None
        texts = [
            format_timestamp(each * step, is_zoned=kind == "instant") for each in (least, most)
        ]
    except (struct.error, OverflowError):
        return None
    return Bounds(*(text[:size].encode() for text in texts))


def _number(plain: bytes, stored: Mapping[str, Any]) -> Any:
    """Returns NaN for a type that is no number. A decimal comes without its point."""
    if code := _CODES.get(stored["physical"]):
        return struct.unpack(code if stored.get("isSigned", True) else code.upper(), plain)[0]
    return int.from_bytes(plain, signed=True) if stored["Type"] == "Decimal" else math.nan
