"""Formats a stored timestamp as native/parsers/columnar/scalar.cpp does."""

import re
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def format_timestamp(nanoseconds: int, *, is_zoned: bool) -> str:
    """Raises OverflowError outside the years 1 to 9999."""
    seconds, rest = divmod(nanoseconds, 10**9)
    whole = (_EPOCH + timedelta(seconds=seconds)).isoformat().removesuffix("+00:00")
    fraction = re.sub("(000)+$", "", f"{rest:09}")
    return whole + (f".{fraction}" if fraction else "") + ("+00:00" if is_zoned else "")


def normalise_timestamp(text: str, *, is_zoned: bool) -> str:
    """Takes any ISO 8601, in which no zone means UTC. Raises ValueError or OverflowError."""
    # In a URL, the + of a zone arrives as a space.
    moment = datetime.fromisoformat(re.sub(r"(:[\d.,]+) (\d\d(:?\d\d)?)$", r"\1+\2", text))
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    further = re.search(r"[.,]\d{6}(\d{1,3})", text)  # Python keeps six digits.
    rest = int(further[1].ljust(3, "0")) if further else 0
    return format_timestamp(since // timedelta(microseconds=1) * 1000 + rest, is_zoned=is_zoned)
