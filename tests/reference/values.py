"""What the text of a field means as a number, a time or a typed value."""

import json
import math
import re
from datetime import UTC, datetime

INTEGER = re.compile(r"[+-]?[0-9]+")
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)


def number(text):
    return float(text) if text is not None and NUMBER.fullmatch(text) else None


def seconds(text):
    if text is None:
        return None
    if (count := number(text)) is not None:
        steps = sum(abs(count) >= threshold for threshold in (1e11, 1e14, 1e17))
        return count / 1000**steps
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _refuse(constant):
    raise ValueError(f"{constant} is not JSON")


_STRICT = json.JSONDecoder(parse_constant=_refuse)


def strict_json(text):
    return _STRICT.decode(text if isinstance(text, str) else text.decode())


def typed(text, kind):
    """An empty typed value is null, and one that does not parse stays a string."""
    if kind == "string":
        return text
    if not text:
        return None
    if kind in ("integer", "number") and number(text) in (math.inf, -math.inf):
        return text
    if kind in ("integer", "number") and INTEGER.fullmatch(text):
        return int(text)
    if kind == "number" and NUMBER.fullmatch(text):
        return float(text)
    if kind == "boolean":
        return BOOLEANS.get(text.lower(), text)
    if kind == "json":
        try:
            return strict_json(text)
        except ValueError:
            return text
    return text
