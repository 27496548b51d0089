"""Every table of settings, and every query, is built from these parts."""

import difflib
import functools
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_duration(text: object) -> object:
    """Turns "90s", "5m", "24h", "7d" or "2w" into seconds, and leaves all but text to pydantic."""
    if not isinstance(text, str):
        return text
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text)
    if not match:
        raise ValueError("must be a number with s, m, h, d or w, such as 24h")
    return float(match[1]) * _SECONDS_IN[match[2]]


def suggest(name: str, known: Iterable[str]) -> str:
    """Returns the end of a message about an unknown name."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:200].lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def words_in(text: str) -> list[str]:
    """Cuts a text wherever somebody may have meant one name or value to end."""
    return re.findall(r"[^\s|,;]+", text)


def phrases_in(text: str) -> list[str]:
    """Cuts it only at bars, tabs and line breaks, since the names may have spaces."""
    return [*filter(None, map(str.strip, re.split(r"[|\t\n]", text)))]


def is_wordy(text: str) -> bool:
    return words_in(text) not in ([text], [])


def names_within(text: str, is_known: Callable[[str], bool] = lambda name: False) -> list[str]:
    """Returns the names or values that somebody meant by one text, such as "reg, hexid".

    A known text is one name. Otherwise commas and semicolons part it. Spaces and bars are common
    within a name, so they part it only if each of the pieces is known.
    """
    if is_known(text):
        return [text]
    is_list = "," in text or ";" in text
    names = []
    for part in filter(None, map(str.strip, re.split("[,;]", text))) if is_list else [text]:
        pieces = [
            piece
            for phrase in phrases_in(part)
            for piece in ([phrase] if is_known(phrase) else words_in(phrase))
        ]
        names += pieces if pieces and not is_known(part) and all(map(is_known, pieces)) else [part]
    return names


def suggest_field(name: str, known: Collection[str], taken: Collection[str] = ()) -> str:
    """Suggests a field that is not `taken`. `known` has the dotted name of every member."""
    names = names_within(name[:1000], known.__contains__)
    if len(names) > 1 and any(each in known for each in names):
        return "; it is read as one name, so give several as a list"
    free = sorted(each for each in known if each not in taken)
    ending = f".{name.lower()}"
    if deeper := next((each for each in free if each.lower().endswith(ending)), None):
        return f"; did you mean {deeper!r}?"
    parent = max((each for each in free if name.startswith(f"{each}.")), key=len, default=None)
    if parent and not any(each.startswith(f"{parent}.") for each in known):
        return f"; {parent!r} is read as one value, not as JSON with members"
    return suggest(name, free)


def suggest_subject(name: str, known: Iterable[str]) -> str:
    """Suggests a name that may stand for a person, whose neighbour would be somebody else.

    Names that differ in a number, or in just some of their words, are such neighbours.
    """

    def parts(text: str, pattern: str) -> list[str]:
        return re.findall(pattern, text[:200].lower())

    def may_be_meant(other: str) -> bool:
        words, others = parts(name, r"[^\W\d_]+|\d+"), parts(other, r"[^\W\d_]+|\d+")
        is_apart = set(words).isdisjoint(others) and not parts(f"{other} {name}", r"\d")
        return words == others or is_apart

    return suggest(name, filter(may_be_meant, known))


def explain(error: pydantic.ValidationError) -> str:
    """Returns each fault with its place, and without the value, which may be a secret."""
    faults = []
    for fault in error.errors():
        place = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "tuple_type":  # TOML and JSON have no tuples.
            cause = "must be a list, with any text in quotes"
        faults.append(f"{place}: {cause}" if place else cause)
    return "; ".join(faults[:10])


def as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {expected}")
        return text

    return AfterValidator(check)


# Any constraint makes pydantic refuse text that is not valid Unicode, which the core cannot take.
Text = Annotated[str, Field(min_length=0)]
Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Every = Annotated[Seconds, Field(ge=0.001, le=3600)]
Names = Annotated[list[str], BeforeValidator(as_list)]


@functools.cache
def _names_in(model: type[pydantic.BaseModel]) -> dict[str, None]:
    return dict.fromkeys(field.alias or name for name, field in model.model_fields.items())


class Section(pydantic.BaseModel):
    """A section is a table in which an unknown key is an error."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, given: Any) -> Any:
        known = _names_in(cls)
        for name in given if isinstance(given, Mapping) else ():
            if name not in known:
                hint = suggest(name, known) or f"; there are {', '.join(known)}"
                raise ValueError(f"unknown name {name[:80]!r}{hint}")
        return given
