"""A client's initiation command has a time mode, and then names and values."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamapi.config import suggest
from streamapi.engine.passes import LONGEST_SHARING_FILTER
from streamapi.errors import StreamError
from streamapi.query.params import epoch_seconds

# zlib's wbits for each value of `compression`.
WINDOW_BITS = {"gzip": 16 + 15, "compress": 15, "deflate": -15}
_LEAST_KEEPALIVE = 15
_MOST_TESTS = 2000
_MOST_SHARING_TESTS = 100
_WORD = re.compile(r'\s*(?:"([^"]*)"|\{([^{}]*)\}|([^\s"{]\S*))(?!\S)')
_ALIASES = {"user": "username", "airline_filter": "filter", "latlon": "latlong"}
_LISTS = ("events", "airport_filter", "filter", "idents")
_IGNORED = ("username", "version", "useragent", "strict_unblocking")
_SINGLES = (*_IGNORED, "password", "keepalive", "ratelimit_secs_between", "compression")
_MODES = {"live": 0, "pitr": 1, "range": 2}  # and how many times follow
_NAMES = (*_MODES, *_LISTS, *_SINGLES, "latlong")

Box = tuple[float, float, float, float]  # south, west, north, east


@dataclass
class Command:
    times: list[int]  # none for live, one for pitr, two for range
    password: str = field(repr=False)
    selectors: dict[str, list[str]]
    boxes: list[Box]
    keepalive: int | None
    seconds_between: int | None
    compression: str | None

    @property
    def test_count(self) -> int:
        """It counts globs and boxes, each of which is tried on every record."""
        globs = sum(sum(map(is_glob, items)) for items in self.selectors.values())
        return globs + len(self.selectors.get("filter", ())) + len(self.boxes)

    @property
    def is_costly(self) -> bool:
        """It is true if, as a follower, it would delay the others on the scheduler's thread."""
        globs = (item for items in self.selectors.values() for item in items if is_glob(item))
        return (
            self.test_count > _MOST_SHARING_TESTS or sum(map(len, globs)) > LONGEST_SHARING_FILTER
        )


def compression_in(line: bytes) -> str | None:
    """Finds it even in a bad command, since a client that asked for it cannot read plain text."""
    found = re.search(rb'(?<!\S)compression\s+["{]?(gzip|compress|deflate)\b', line)
    return found[1].decode() if found else None


def parse_command(line: bytes) -> Command:
    try:
        words = _words(line.decode().rstrip())
    except UnicodeDecodeError:
        raise _bad("the command is not UTF-8") from None
    times: list[int] | None = None
    singles: dict[str, str] = {}
    selectors: dict[str, list[str]] = {}
    boxes: list[Box] = []
    for word in words:
        name = _ALIASES.get(word, word)
        if name not in _NAMES:
            raise _bad(f"unknown word {word[:40]!r}{suggest(word, _NAMES)}")
        values = [_value(name, words) for _ in range(_MODES.get(name, 1))]
        if name in _MODES:
            if times is not None:
                raise _bad("give only one of live, pitr and range")
            times = [_time(name, value) for value in values]
        elif name == "latlong":
            boxes.append(_box(values[0]))
        elif name in _LISTS:
            selectors.setdefault(name, []).extend(_items(name, values[0]))
        elif singles.setdefault(name, values[0]) != values[0]:
            raise _bad(f"{name} is given twice")

    if times is None:
        raise _bad("the command needs live, pitr TIME or range START END")
    if times != sorted(times):
        raise _bad("range ends before it starts")
    if not singles.keys() >= {"username", "password"}:
        raise StreamError("unauthorized", "the command needs username, and your key as password")
    if singles.get("strict_unblocking", "0") not in ("0", "1"):
        raise _bad("strict_unblocking must be 0 or 1")
    if singles.get("compression", "gzip") not in WINDOW_BITS:
        raise _bad("compression must be gzip, compress or deflate")
    command = Command(
        times,
        singles["password"],
        selectors,
        boxes,
        _seconds(singles, "keepalive", _LEAST_KEEPALIVE),
        _seconds(singles, "ratelimit_secs_between", 0),
        singles.get("compression"),
    )
    if command.test_count > _MOST_TESTS:
        raise StreamError("too_large", f"at most {_MOST_TESTS} globs, airlines and boxes in all")
    return command


def is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def _bad(detail: str) -> StreamError:
    return StreamError("bad_query", detail)


def _words(text: str) -> Iterator[str]:
    at = 0
    while at < len(text):
        if not (match := _WORD.match(text, at)):
            raise _bad(f"a quote or brace after column {at} is not closed, or no space follows it")
        yield match[match.lastindex or 0]
        at = match.end()


def _value(name: str, words: Iterator[str]) -> str:
    if (value := next(words, None)) is None:
        raise _bad(f"{name} lacks a value")
    return value


def _time(name: str, text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,19}", text):
        raise _bad(f"{name} takes whole epoch seconds")
    return math.floor(epoch_seconds(int(text)))


def _seconds(singles: dict[str, str], name: str, least: int) -> int | None:
    if name not in singles:
        return None
    if not re.fullmatch(r"[0-9]{1,9}", singles[name]) or int(singles[name]) < least:
        raise _bad(f"{name} must be whole seconds, at least {least}")
    return int(singles[name])


def _items(name: str, text: str) -> list[str]:
    items = (text if name == "events" else text.upper()).split()
    if not items:
        raise _bad(f"{name} is empty")
    if name == "filter" and not all(re.fullmatch(r"[A-Za-z0-9]{3}", item) for item in items):
        raise _bad('filter takes airline codes of three characters, such as "UAL DAL"')
    return items


def _box(text: str) -> Box:
    try:
        lat, lon, other_lat, other_lon = corners = list(map(float, text.split()))
        if not all(map(math.isfinite, corners)):
            raise ValueError
    except ValueError:
        raise _bad('latlong takes four numbers: "lowLat lowLon hiLat hiLon"') from None
    return min(lat, other_lat), min(lon, other_lon), max(lat, other_lat), max(lon, other_lon)
