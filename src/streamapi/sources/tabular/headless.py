"""Tells a row of names from a record that stands where the header should."""

import re
from collections.abc import Sequence
from enum import Enum

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".", "?", "\\n"})
_VALUE = re.compile(r"\s*+[-+$]?\.?\d[-+\d.,:/ TZeE%]*+")
_FORMS = {
    "year": re.compile(r"(1[89]|20|21)\d\d"),
    "whole": re.compile(r"[-+]?\d++"),
    "fraction": re.compile(r"[-+$]?[\d,]*+\.?\d*+([eE][-+]?\d++)?%?"),
}


class Verdict(Enum):
    NAMES = 0
    UNSURE = 1
    RECORD = 2


def is_value(text: str) -> bool:
    """Whether it is a number or a date, which few columns are named."""
    return bool(_VALUE.fullmatch(text))


def _form(value: str) -> str:
    return next((name for name, form in _FORMS.items() if form.fullmatch(value)), "date")


def _outline(text: str) -> str:
    """What codes and addresses of one sort share, such as rs0 for rs123. Words have none."""
    if re.fullmatch(r"[^@\s]++@[^@\s]++", text):
        return "@"
    outline = re.sub(r"\d+", "0", text)
    return outline if re.search(r"\d", text) else ""


def _is_like(value: str, column: list[str]) -> bool:
    form, forms = _form(value), [_form(cell) for cell in column if is_value(cell)]
    if form == "year":
        return 2 * forms.count(form) > len(forms)
    # Whole numbers may well name columns of fractions, as hours do.
    kin = {"whole": {"whole", "year"}, "fraction": {"fraction", "whole", "year"}}
    return not kin.get(form, {form}).isdisjoint(forms)


def judge(first: Sequence[str], later: Sequence[Sequence[str]]) -> Verdict:
    """Years, dates and numbers may name columns, where they are unlike what stands beneath."""
    later = [row for row in later if list(row) != list(first)]
    names = like = unlike = odd = echoes = 0
    for place, cell in enumerate(cell.strip() for cell in first):
        cells = (row[place].strip() for row in later if place < len(row))
        column = [each for each in cells if each.lower() not in MISSING]
        if cell.lower() in MISSING:
            continue
        if not is_value(cell):
            names += bool(column) and all(map(is_value, column))
            outlines = [_outline(each) for each in column]
            is_code = bool(_outline(cell)) and 2 * outlines.count(_outline(cell)) > len(column)
            echoes += is_code or cell in column
        elif _is_like(cell, column) or not (later or _form(cell) == "year"):
            like += 1
        else:
            unlike += 1
            odd += _form(cell) not in ("year", "date")
    is_numbered = len(first) > 1 and list(first) == [str(n) for n in range(len(first))]  # by pandas
    if names or is_numbered:
        return Verdict.UNSURE if like > names else Verdict.NAMES
    if (like and like + echoes >= unlike) or 2 * echoes > len(first):
        return Verdict.RECORD
    return Verdict.UNSURE if like or odd or echoes else Verdict.NAMES
