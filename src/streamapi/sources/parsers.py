"""Tells the core's parsers what a dataset's settings say of its fields and times."""

from streamapi._native import CellParser, DateOrder, TimeUnit, Type
from streamapi.config import DatasetSettings

ORDERS = {"day-first": DateOrder.day_first, "month-first": DateOrder.month_first}


def apply_settings(parser: CellParser, settings: DatasetSettings) -> None:
    for field, type_name in settings.types.items():
        parser.set_type(field, Type.__members__[type_name])
    for field, (origin, word) in settings.extracts.items():
        parser.add_extract(field, origin, word)
    if settings.date_order:
        parser.date_order = ORDERS[settings.date_order]
    if settings.time_unit:
        parser.time_unit = TimeUnit.__members__[settings.time_unit]


def line_parser(settings: DatasetSettings) -> CellParser:
    """Makes the parser of a kind that has no header, and whose settings therefore say all."""
    make = settings.kind.traits.line_parser
    assert make is not None
    apply_settings(parser := make(), settings)
    return parser
