"""Checks the records of any kind but variants."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import orjson

from streamapi import _native
from streamapi.checks.base import Fault
from streamapi.config import DatasetSettings, Level, Limits
from streamapi.sources.base import buffer_of
from streamapi.sources.parsers import line_parser

_PYTHON_TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}


@dataclass
class _Member:
    """Holds what dotted names ask of one place in a JSON value."""

    name: str
    type: str = "json"
    is_required: bool = False
    members: dict[str, "_Member"] = field(default_factory=dict)

    def faults(self, value: object) -> Iterator[tuple[str, str]]:
        """What is asked of a list is asked of each of its elements."""
        if isinstance(value, list):
            for element in value:
                yield from self.faults(element)
        elif value is None:
            return
        elif self.type != "json":
            # The parser gives a float for an integer past 64 bits.
            is_huge = self.type == "integer" and isinstance(value, float) and abs(value) >= 2**63
            if type(value) not in _PYTHON_TYPES[self.type] and not is_huge:
                yield self.name, f"not {'an' if self.type == 'integer' else 'a'} {self.type}"
        elif isinstance(value, dict):
            for key, member in self.members.items():
                if (inner := value.get(key)) is not None:
                    yield from member.faults(inner)
                elif member.is_required:
                    yield member.name, "required, but missing"
        elif self.members:
            yield self.name, "not an object"


def _members(settings: DatasetSettings) -> dict[str, _Member]:
    roots: dict[str, _Member] = {}
    for name in (*settings.types, *settings.required):
        if (root := settings.json_root(name)) is not None:
            member = roots.setdefault(root, _Member(root))
            for key in name[len(root) + 1 :].split("."):
                member = member.members.setdefault(key, _Member(f"{member.name}.{key}"))
            member.type = settings.types.get(name, "json")
            member.is_required = name in settings.required
    return roots


class CellChecker:
    def __init__(
        self, settings: DatasetSettings, limits: Limits, level: Level, is_restricted: bool = False
    ) -> None:
        is_typed = settings.kind.is_typed
        self._roots = _members(settings) if level == "recursive" and not is_typed else {}
        declared = {} if level == "required" else settings.types
        required = [
            name
            for name in dict.fromkeys(settings.required)
            if is_typed or not settings.json_root(name)
        ]
        time = None if level == "required" else settings.time
        self._native = _native.CellChecks(
            limits.line_bytes,
            required,
            {name: _native.Type.__members__[type_name] for name, type_name in declared.items()},
            time,
            list(self._roots),
        )
        if is_typed:
            named = dict.fromkeys([*required, *declared, time or ""])
            self._native.paths = [name for name in named if "." in name]
        elif time and settings.json_root(time):
            self._native.paths = [time]
        self._native.reports_doubts = is_restricted or settings.sources is not None

    def check(self, block: _native.Block) -> list[Fault]:
        found, opened = self._native.run(block)
        faults = [Fault(offset, name, cause) for offset, name, cause, _ in found]
        for offset, root, text in opened:
            inner = dict.fromkeys(self._roots[root].faults(orjson.loads(text)))
            faults += (Fault(offset, name, cause) for name, cause in inner)
        return sorted(faults, key=lambda fault: fault.at)


def first_fault(lines: Sequence[bytes], settings: DatasetSettings, limits: Limits) -> Fault | None:
    """Checks lines about to be appended, at the dataset's level. A fault's `at` is an index."""
    if settings.validate_level == "required" and not (settings.required or settings.kind.is_typed):
        return None
    starts = list(itertools.accumulate(map(len, lines), initial=0))
    buffer = buffer_of(b"".join(lines))
    block = _native.Block(buffer, 0, len(buffer), line_parser(settings), b"", [(0, 0)])
    faults = CellChecker(settings, limits, settings.validate_level).check(block)
    return faults[0]._replace(at=bisect.bisect(starts, faults[0].at) - 1) if faults else None
