"""Finds what parts a table's cells."""

import itertools
import re
from collections import Counter

from streamapi.config import DatasetSettings
from streamapi.sources.tabular.dialect import Dialect
from streamapi.sources.tabular.encoding import Lines, unreadable
from streamapi.sources.tabular.headless import is_value
from streamapi.sources.tabular.samples import SampleRow

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_DATE_AND_TIME = re.compile(r"\d+[-/.]\d+[-/.]\d+ \d+:[\d:.+Z-]+")


def choose_delimiter(
    name: str, samples: dict[Dialect, list[SampleRow]], *, is_live: bool
) -> tuple[Dialect, int]:
    """Returns the dialect that cuts the most rows alike, and into how many cells."""
    scores = {}
    for dialect, rows in samples.items():
        body = list(itertools.dropwhile(lambda row: len(row.cells) == 1, rows))
        widths = Counter(len(row.cells) for row in body)
        single = widths.pop(1, 0)
        if not widths:
            continue
        count, width = max((count, width) for width, count in widths.items())
        is_tab = dialect.delimiter == "\t"
        starts_table = len(body) == len(rows) and len(body[0].cells) == width and count >= single
        is_bare_header = len(body) == 1 and not body[0].has_values and (is_live or width > 2)
        is_common = widths.total() > max(single, 1) or starts_table or is_bare_header
        is_tsv = is_tab and len(body) == len(rows)
        if is_tsv or (is_common and (is_tab or "\t" not in "".join(body[0].cells).strip())):
            scores[dialect] = (count, is_tab, width)
    if not scores:
        default = "," if ".csv" in name.lower() else "\t"
        return next((d for d in samples if d.delimiter == default), next(iter(samples))), 1
    best, *others = sorted(scores, key=scores.__getitem__, reverse=True)
    if others and scores[others[0]] == scores[best]:
        either = f"{DELIMITERS[best.delimiter]} or {DELIMITERS[others[0].delimiter]}"
        raise unreadable(name, f"{either} could part its cells; set delimiter (--delimiter)")
    return best, scores[best][-1]


def aligned_width(
    name: str, rows: list[SampleRow], lines: Lines, settings: DatasetSettings
) -> int | None:
    """Returns the count of columns if spaces part them, and not just the words of a single one."""
    rows = rows[:1] + [row for row in rows[1:] if not row.cells[0].startswith("#")]
    rows = rows[bool(rows) and rows[0].cells[0] in ("#", "##") :]
    if len(rows) < 2 or ".csv" in name.lower() or len(settings.columns or ()) == 1:
        return None
    [(width, count)] = Counter(len(row.cells) for row in rows[1:]).most_common(1)
    if len(rows[0].cells) not in (width, width - 1) or width == 1 or 2 * count < len(rows):
        return None
    texts = [lines.texts[row.line].strip() for row in rows]
    if 2 * sum("  " in text for text in texts) > len(texts) or '" "' in texts[0]:
        return width
    if count < len(rows) - 1 or len(rows[0].cells) == 1 or _DATE_AND_TIME.fullmatch(texts[-1]):
        return None
    numbers = sum(all(is_value(row.cells[at]) for row in rows[1:]) for at in range(width))
    return width if numbers == width or (numbers and width > 2) else None
