"""Published NDJSON becomes lines. Whatever would not come back as it was sent is refused."""

import hashlib
import json
from typing import Any, NoReturn

import orjson

from streamapi import _native
from streamapi.checks.cells import first_fault
from streamapi.config import Grant
from streamapi.engine.dataset import Dataset
from streamapi.errors import StreamError
from streamapi.sources.appender import Receipt
from streamapi.sources.files.gaps import CAN

_DEEPEST = 128  # what the core reads back as json


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


# Numbers stay as the digits that were sent.
_DECODER = json.JSONDecoder(
    parse_int=orjson.Fragment, parse_float=orjson.Fragment, parse_constant=_refuse_constant
)


def publish(
    dataset: Dataset, grant: Grant, body: bytes, user: str, key: str | None
) -> tuple[int, bool]:
    """Appends a batch durably. Gives its record count, and whether it was already there."""
    sources = dataset.settings.sources
    evaluator = _native.PedigreeEvaluator(sources, grant.sources or []) if sources else None
    lines, numbers = [], []
    for number, text in enumerate(body.removeprefix(b"\xef\xbb\xbf").split(b"\n"), 1):
        if not text.strip():
            continue
        try:
            line, pedigree = _to_line(text, dataset)
        except (UnicodeError, orjson.JSONEncodeError):
            raise StreamError("bad_record", f"line {number}: not valid UTF-8") from None
        except ValueError as error:
            raise StreamError("bad_record", f"line {number}: {error}") from None
        if line.startswith(CAN) or line.endswith(CAN + b"\n"):
            raise StreamError("bad_record", f"line {number}: it starts or ends with a CAN byte")
        if len(line) > dataset.limits.line_bytes:
            raise StreamError("too_large", f"line {number} is over line_bytes")
        if evaluator and not evaluator.accepts(pedigree):
            detail = f"line {number}: field 'pedigree' must name only sources that your grant holds"
            raise StreamError("forbidden", detail)
        lines.append(line)
        numbers.append(number)
    if not lines:
        return 0, False
    if fault := first_fault(lines, dataset.settings, dataset.limits):
        raise StreamError("bad_record", f"line {numbers[fault.at]}: {fault}")
    batch = b"".join(lines)
    scoped_key = None if key is None else _digest(orjson.dumps([dataset.name, user, key]))
    assert dataset.appender  # Only a dataset that has one can have `publish` in a grant.
    return len(lines), dataset.appender.append(batch, Receipt(scoped_key, _digest(batch)))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _to_line(text: bytes, dataset: Dataset) -> tuple[bytes, str]:
    """Gives its pedigree too."""
    record = _decode(text)
    if dataset.settings.kind.is_typed:
        line = text.strip()
    else:
        record = _to_cells(record, dataset)
        line = "\t".join(part for cell in record.items() for part in cell).encode()
    pedigree = record.get("pedigree")
    return line + b"\n", pedigree if isinstance(pedigree, str) and pedigree.isprintable() else ""


def _decode(text: bytes) -> dict[str, Any]:
    try:
        record = _DECODER.decode(text.decode())
    except RecursionError:
        raise ValueError(f"nested deeper than {_DEEPEST}") from None
    except json.JSONDecodeError as error:
        # curl -d drops the line breaks.
        is_joined = error.doc.startswith("{", error.pos) and error.msg == "Extra data"
        hint = "; send a record a line (with curl, --data-binary)" if is_joined else ""
        raise ValueError(f"not JSON: {error.msg} at column {error.colno}{hint}") from None
    if not isinstance(record, dict):
        raise ValueError("a record must be a JSON object")
    return record


def _to_cells(record: dict[str, Any], dataset: Dataset) -> dict[str, str]:
    types = dataset.settings.types
    cells = {}
    for field, value in record.items():
        declared = types.get(field, "string")
        # An untyped field cannot hold null, and reads the same in every filter when left out.
        if value is None and declared == "string":
            continue
        try:
            cells[field] = _to_text(field, value, declared)
        except ValueError as error:
            raise ValueError(f"field {field[:80]!r}: {error}") from None
    if not cells:
        raise ValueError("a record needs at least one field")
    return cells


def _to_text(field: str, value: Any, declared: str) -> str:
    if "\0" in field or (isinstance(value, str) and declared != "json" and "\0" in value):
        raise ValueError("a feed cannot hold a NUL")  # It would pass for UTF-16.
    if not field.strip() or field.startswith("\ufeff") or _breaks_line(field):
        raise ValueError("a feed cannot hold a name that is blank or has a tab or line break")
    if value is None:
        return ""
    if isinstance(value, str) and declared != "json":
        if _breaks_line(value):
            raise ValueError("a feed cannot hold a tab or a line break")
        return value
    if isinstance(value, dict | list):
        if declared != "json":
            raise ValueError('a nested value needs the type "json" in the dataset\'s types')
        _check_depth(value)
    return orjson.dumps(value).decode()


def _breaks_line(text: str) -> bool:
    return "\t" in text or "\n" in text or "\r" in text


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(_DEEPEST):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, dict | list)
        ]
        if not level:
            return
    raise ValueError(f"nested deeper than {_DEEPEST}")
