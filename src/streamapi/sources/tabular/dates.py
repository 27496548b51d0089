"""Tells from a file's first times the order of day and month, and whether numbers need a unit."""

import functools
import itertools
import logging
import re
from collections.abc import Iterable

from streamapi._native import DateOrder, parse_time
from streamapi.config import DatasetSettings
from streamapi.sources.parsers import ORDERS
from streamapi.sources.tabular.encoding import unreadable

log = logging.getLogger("streamapi")

# Each is also a valid count from the epoch, so it gets a warning and not a refusal.
_LOOKALIKES = {
    "spreadsheet": r"[34]\d{4}(\.\d+)?",
    "yyyymmdd": r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?(\.0)?",
}


def possible_orders(times: Iterable[str]) -> set[str] | None:
    """Returns the orders that fit all these times, or None if they need no order."""
    possible = None
    for text in times:
        time = text.encode(errors="replace")
        fitting = {name for name, order in ORDERS.items() if parse_time(time, order) is not None}
        if len(fitting) == 1 or (fitting and parse_time(time) is None):
            possible = fitting if possible is None else possible & fitting
        elif fitting and possible is None:
            break
    return possible


def find_date_order(name: str, times: Iterable[str], settings: DatasetSettings) -> DateOrder:
    times = iter(times)
    if not settings.time_unit and (first := next(filter(None, times), None)):
        times = itertools.chain([first], times)
        for unit, pattern in _LOOKALIKES.items():
            if re.fullmatch(pattern, first):
                _warn_once(name, unit)
    if settings.date_order:
        return ORDERS[settings.date_order]
    possible = possible_orders(times)
    if possible is None:
        return DateOrder.unknown
    # A live dataset's next file may start on a day that does not tell.
    if len(possible) == 1 and not settings.live:
        return ORDERS[possible.pop()]
    raise unreadable(
        name,
        "the dates in its time field are ambiguous, as 01/02/2024 is;"
        " set date_order (--date-order) to day-first or month-first",
    )


@functools.lru_cache(maxsize=1024)
def _warn_once(name: str, unit: str) -> None:
    log.warning(
        "warning: %s: its times are read as counts from 1970, but look like dates;"
        " if they are, set time_unit (--time-unit) to %s",
        name,
        unit,
    )
