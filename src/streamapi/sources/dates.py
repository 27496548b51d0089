"""Settles whether a file's dates have the day or the month first."""

from collections.abc import Iterable

from streamapi._native import DateOrder, parse_time
from streamapi.config import DatasetSettings
from streamapi.sources.spelling import unreadable

ORDERS = {"day-first": DateOrder.day_first, "month-first": DateOrder.month_first}


def possible_orders(times: Iterable[str]) -> set[str] | None:
    """The orders that fit all these times; None where they are of a kind that needs none."""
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
