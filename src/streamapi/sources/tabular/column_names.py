"""Makes a table's column names from its header and settings."""

from unicodedata import category

from streamapi.config import DatasetSettings
from streamapi.sources.tabular.encoding import unreadable
from streamapi.sources.tabular.samples import SampleRow


def _trimmed(name: str) -> str:
    """Other controls stay, as one may start an escape sequence; the core hides such a name."""
    return name.strip(
        "".join(c for c in set(name) if c.isspace() or c == "\0" or category(c) == "Cf")
    )


def name_columns(
    name: str, header: SampleRow, records: list[SampleRow], settings: DatasetSettings
) -> list[str]:
    width = len(header.cells)
    count = max(row.extent for row in (header, *records) if len(row.cells) == width)
    if settings.columns and not count <= len(settings.columns) <= width:
        raise unreadable(name, f"it has {count} columns, but columns names {len(settings.columns)}")
    columns = settings.columns or [
        _trimmed(cell) or f"column_{place}" for place, cell in enumerate(header.cells[:count], 1)
    ]
    places: dict[str, int] = {}
    for place, column in enumerate(columns, 1):
        if any(category(character) == "Cs" for character in column):
            raise unreadable(
                name,
                f"the name of column {place} is not UTF-8, or holds half of a UTF-16 character;"
                " set encoding (--encoding), such as cp1252",
            )
        if places.setdefault(column, place) != place:
            # The message may reach a user from whom the column is hidden, so it gives no name.
            raise unreadable(
                name,
                f"columns {places[column]} and {place} repeat a name;"
                " set columns (--columns) to a name for each column",
            )
    return columns
