"""Includes point one way, as import-linter makes Python's imports do."""

import re
from pathlib import Path

NATIVE = Path(__file__).parents[2] / "native"
# A folder may include itself and those before it.
CORE = [
    "scan",
    "topics",
    "encode",
    "rules",
    "parsers",
    "select",
    "stages",
    "sketches",
    "sinks",
    "checks",
    "fanout",
]
PROGRAMS = ["python", "fuzz", "bench"]


def includes():
    for path in NATIVE.rglob("*.[ch]pp"):
        for included in re.findall(r'^#include ([<"].*[>"])', path.read_text(), re.MULTILINE):
            yield path.relative_to(NATIVE), included


def may_include(folder, included):
    if included.startswith("<"):
        return folder == "python" or not included.startswith(("<pybind11", "<Python"))
    allowed = CORE[: CORE.index(folder)] if folder in CORE else CORE
    return included[1:].partition("/")[0] in (folder, *allowed)


def test_every_folder_has_its_place():
    assert {path.parts[0] for path, _ in includes()} == {*CORE, *PROGRAMS}


def test_includes_point_one_way():
    wrong = [f"{path}: {name}" for path, name in includes() if not may_include(path.parts[0], name)]
    assert wrong == []
