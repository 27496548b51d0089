"""Tells a row of names from a record that stands where the header should."""

import itertools
import re
from collections.abc import Collection, Sequence
from enum import Enum

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".", "?", "\\n"})
_TRUTHS = frozenset({"true", "false"})
_VALUE = re.compile(r"\s*+[-+$]?\.?\d[-+\d.,:/ TZeE%]*+")
_FORMS = {
    "year": re.compile(r"(1[89]|20|21)\d\d"),
    "whole": re.compile(r"[-+]?\d++"),
    "fraction": re.compile(r"[-+$]?[\d,]*+\.?\d*+([eE][-+]?\d++)?%?"),
}
# What people call the column that labels a matrix's rows.
_LABEL = re.compile(
    r"#?(.*[ _.-])?(id|name|label|key|index|row|code|type|class|category|group|item|product|gene"
    r"|symbol|probe|sample|species|site|station|country|region|state|city|store|team|player|student"
    r"|subject|patient|user|model|variable|metric|year|month|day|date|time|hour|age)s?",
    re.IGNORECASE,
)
_FEWEST_EVEN_STEPS = 2
_FEWEST_RISES = 5  # Chance puts six numbers in order once in 720 times.


class Verdict(Enum):
    NAMES = 0
    UNSURE = 1
    RECORD = 2


def is_value(text: str) -> bool:
    """Says whether it is a number or a date, which few columns are named."""
    return bool(_VALUE.fullmatch(text))


def _form(value: str) -> str:
    return next((name for name, form in _FORMS.items() if form.fullmatch(value)), "date")


def _outline(text: str) -> str:
    """Returns what codes of one sort share, such as rs0 for rs123. Words have no outline."""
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


def _is_scale(cells: Sequence[str]) -> bool:
    """Says whether its numbers run in even steps, or rise for long, as hours and doses do."""
    numbers = [float(cell) for cell in cells if re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", cell)]
    steps = [round(after - before, 9) for before, after in itertools.pairwise(numbers)]
    is_even = len(steps) >= _FEWEST_EVEN_STEPS and len(set(steps)) == 1 and steps[0] != 0
    return is_even or (len(steps) >= _FEWEST_RISES and min(steps) > 0)


def _style(word: str) -> str:
    return "code" if _outline(word) else "lower" if word.islower() else "capital"


def _heads_its_column(word: str, column: list[str]) -> bool:
    """Says whether a row's first cell is a blank corner or a title, and not one more label."""
    if is_value(word) or word in column or "" in column:
        return False
    if not word:
        return len(column) > 1
    if _LABEL.fullmatch(word):
        return not any(map(_LABEL.fullmatch, column))
    styles = set(map(_style, column))
    return len(column) > 2 and _style(word) != "code" and _style(word) not in styles


def _heads_a_matrix(first: Sequence[str], later: Sequence[Sequence[str]]) -> bool:
    cells = [cell.strip() for cell in first]
    if len(set(cells)) < len(cells):
        return False
    if _is_scale(cells) and len(later) > 1 and 2 * sum(map(_is_scale, later)) < len(later):
        return True
    is_numeric = len(cells) > 1 and all(map(is_value, cells[1:]))
    return is_numeric and _heads_its_column(cells[0], [row[0].strip() for row in later])


def judge(
    first: Sequence[str], later: Sequence[Sequence[str]], named: Collection[str] = ()
) -> Verdict:
    """`named` has the columns that the dataset's settings speak of."""
    later = [row for row in later if list(row) != list(first)]
    verdict = _judge_by_columns(first, later)
    if verdict is Verdict.NAMES:
        return verdict
    # One number could be a record's by chance.
    found = {cell.strip() for cell in first}.intersection(named)
    if 2 * len(found) > len(named) and (len(found) > 1 or not all(map(is_value, found))):
        return Verdict.NAMES
    return Verdict.UNSURE if _heads_a_matrix(first, later) else verdict


def _judge_by_columns(first: Sequence[str], later: Sequence[Sequence[str]]) -> Verdict:
    """Years, dates and numbers may name columns, where they are unlike what stands beneath."""
    names = like = unlike = odd = echoes = proper_nouns = 0
    for place, cell in enumerate(cell.strip() for cell in first):
        cells = (row[place].strip() for row in later if place < len(row))
        column = [each for each in cells if each.lower() not in MISSING]
        is_over_values = bool(column) and all(map(is_value, column))
        if cell.lower() in MISSING:
            odd += bool(cell) and is_over_values
        elif column and _TRUTHS.issuperset(map(str.lower, [cell, *column])):
            like += 1
        elif not is_value(cell):
            names += is_over_values
            outlines = [_outline(each) for each in column]
            is_code = bool(_outline(cell)) and 2 * outlines.count(_outline(cell)) > len(column)
            echoes += is_code or cell in column
            is_titled = len(column) > 1 and all(map(str.istitle, [cell, *column]))
            proper_nouns += is_titled and not _LABEL.fullmatch(cell)
        elif _is_like(cell, column) or not (later or _form(cell) == "year"):
            like += 1
        else:
            unlike += 1
            odd += _form(cell) not in ("year", "date") or (place == 0 and not is_value(first[-1]))
    is_numbered = len(first) > 1 and list(first) == [str(n) for n in range(len(first))]  # by pandas
    if names or is_numbered:
        return Verdict.UNSURE if like > names else Verdict.NAMES
    is_repetitive = all(map(is_value, first)) and len(set(first)) < len(first)
    if (like and like + echoes >= unlike) or 2 * echoes > len(first) or is_repetitive:
        return Verdict.RECORD
    return Verdict.UNSURE if like or odd or echoes or proper_nouns == len(first) else Verdict.NAMES
