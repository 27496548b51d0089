"""Proposes a dataset's settings from a sample of its records. In doubt, text stays text."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from streamapi._native import parse_time
from streamapi.config import FieldType
from streamapi.sources.parsers import ORDERS
from streamapi.sources.tabular.headless import MISSING
from streamapi.sources.tabular.line_fields import dotted_members

Columns = Mapping[str, list[str]]

# Past 15 digits a double rounds, and such a value is an identifier anyway.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,14})")
# An exponent needs a point or a sign, or 4010E5 would be a number.
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+)")
_CODE_WORDS = {"id", "ident", "hexid", "code", "zip", "postcode", "phone", "squawk", "icao"}
# Sorted by chromosome, a file may have its first X beyond all that is read.
_CONTIG_NAMES = {"chr", "chrom", "chromosome", "contig", "seqid", "seqname"}
_TIME_WORDS = {"c", "clock", "time", "timestamp", "ts", "date", "datetime", "epoch", "pitr", "at"}
_KEY_NAMES = ("id", "key", "flight_id", "hexid", "icao24", "ident", "callsign")
_HELD: dict[FieldType, set[type]] = {
    "integer": {int},
    "number": {int, float},
    "boolean": {bool},
    "json": {dict, list},
}
_PLAUSIBLE_EPOCH = (3e8, 4.2e9)  # 1979 to 2103


def gather_columns(records: Iterable[Mapping[str, str | None]]) -> Columns:
    """Returns each field's values, without those that stand for a missing one."""
    columns = defaultdict(list)
    for record in records:
        for field, value in record.items():
            if value is not None and value.strip().lower() not in MISSING:
                columns[field].append(value)
    return columns


def scalar_texts(record: Mapping[str, Any]) -> dict[str, str]:
    """Returns a nested record's strings and numbers that are in no list, by dotted name."""
    members = list(dotted_members(record))
    lists = tuple(f"{name}." for name, value in members if isinstance(value, list))
    return {
        name: str(value)
        for name, value in members
        if type(value) in (str, int, float) and not f"{name}.".startswith(lists)
    }


def own_types(records: Iterable[Mapping[str, Any]]) -> dict[str, FieldType]:
    """Returns the type of each field whose values all have one type other than text."""
    seen = defaultdict(set)
    for record in records:
        for field, value in record.items():
            if value is not None:
                seen[field].add(type(value))
    fitting = {
        field: next((name for name, held in _HELD.items() if classes <= held), None)
        for field, classes in seen.items()
    }
    return {field: name for field, name in fitting.items() if name}


def _words(field: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", field)] or [""]


def _is_json(text: str) -> bool:
    try:
        return isinstance(orjson.loads(text), dict | list)
    except orjson.JSONDecodeError:
        return False


def is_number(text: str) -> bool:
    return bool(_INTEGER.fullmatch(text) or _FRACTION.fullmatch(text))


def infer_type(field: str, values: list[str]) -> FieldType:
    if _is_code(field) or _words(field)[-1] in _CONTIG_NAMES:
        return "string"
    if all(map(_INTEGER.fullmatch, values)):
        return "integer"
    if all(map(is_number, values)):
        return "number"
    if all(value.lower() in ("true", "false") for value in values):
        return "boolean"
    return "json" if all(map(_is_json, values)) else "string"


def _split(value: str) -> list[str]:
    return value.replace("{", " ").replace("}", " ").split()


def infer_extracts(columns: Columns, fields: Iterable[str]) -> dict[str, str]:
    """Proposes the first word of each field, but `lat` and `lon` for a position."""
    rules: dict[str, str] = {}
    for field in fields:
        is_position = field == "position" and not {"lat", "lon"} & columns.keys()
        if is_position and all(is_number(_split(value)[1]) for value in columns[field]):
            rules |= {"lat": f"{field}:0", "lon": f"{field}:1"}
        else:
            rules[field] = f"{field}:0"
    return rules


def starts_with_number(values: list[str]) -> bool:
    """Tells whether each is several words that start with a number, as receivers write them."""
    lists = map(_split, values)
    return all(len(words) > 1 and is_number(words[0]) for words in lists)


def _moment(text: str) -> float | None:
    low, high = _PLAUSIBLE_EPOCH
    if re.fullmatch(r"[-+.\deE ]+", text) and text.count(".") < 2 and "-" not in text[1:]:
        seconds = parse_time(text)
        return seconds if seconds is not None and low < seconds < high else None
    moments = (parse_time(text, order) for order in ORDERS.values())
    return next((moment for moment in moments if moment is not None), None)


def infer_time(columns: Columns, record_count: int) -> str | None:
    """Chooses the fullest field of times, then the best named, then the most nearly in order."""
    scores = {}
    for field, values in columns.items():
        moments = [moment for moment in map(_moment, values[:1000]) if moment is not None]
        if len(moments) < 0.95 * len(values[:1000]) or 2 * len(values) < record_count:
            continue
        is_named = not _TIME_WORDS.isdisjoint(_words(field))
        rising = sum(a <= b for a, b in itertools.pairwise(moments)) / max(1, len(moments) - 1)
        if is_named or not is_number(values[0]) or (rising > 0.8 and not _is_code(field)):
            scores[field] = (round(len(values) / record_count, 1), is_named, round(rising, 1))
    return max(scores, key=scores.__getitem__, default=None)


def _is_code(field: str) -> bool:
    return _words(field)[-1] in _CODE_WORDS


def infer_key(columns: Columns, record_count: int, time: str | None) -> str | None:
    """Chooses a field named like a key, best one that recurs, or else the most telling text."""
    scores = {}
    for field, values in columns.items():
        if field == time or 2 * len(values) < record_count:
            continue
        name, distinct = field.lower(), len(set(values))
        recurs = 1 < distinct < len(values)
        if name in _KEY_NAMES:
            scores[field] = (1 + recurs, len(_KEY_NAMES) - _KEY_NAMES.index(name))
        elif _words(field)[-1] in ("id", "key"):
            scores[field] = (1 + recurs, 0)
        elif recurs and infer_type(field, values) == "string" and _moment(values[0]) is None:
            scores[field] = (0, distinct if 2 * distinct <= len(values) else 0)
    return max(scores, key=scores.__getitem__, default=None)
