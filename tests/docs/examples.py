"""The code blocks of the README and the docs.

Every block of code is run, unless the line before it is one of these, which readers do not see:

    <!-- not run: WHY -->
    <!-- run until: TEXT -->     it never ends, and passes once it has printed TEXT

A page's examples run in order, in a folder of sample files, against one server for all pages. A
section that has `streamapi serve ... &` is a job of its own: it calls the server that it starts.
A console block that shows records must print exactly those.
"""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BACKGROUND_SERVER = re.compile(r"^(streamapi serve .*) &$", re.M)
_BLOCK = re.compile(
    r"(?:<!-- (not run|run until): ([^\n]+) -->\n)?^ *```(\w*)\n(.*?)^ *```", re.M | re.S
)


class Example(NamedTuple):
    place: str
    language: str
    code: str
    until: str | None
    section: int


def examples_of(page, *languages):
    text = page.read_text()
    return [
        Example(
            f"{page.name}:{text.count(chr(10), 0, block.start(4))}",
            block[3],
            textwrap.dedent(block[4]),
            block[2],
            text.count("\n## ", 0, block.start()),
        )
        for block in _BLOCK.finditer(text)
        if block[1] != "not run" and (not languages or block[3] in languages)
    ]


def each_example(*languages):
    found = [example for page in PAGES for example in examples_of(page, *languages)]
    return pytest.mark.parametrize("example", found, ids=lambda example: example.place)


def jobs_of(page):
    """Its shell and Python examples, in groups, each with whether it starts its own server."""
    examples = examples_of(page, "sh", "console", "python")
    own = {example.section for example in examples if BACKGROUND_SERVER.search(example.code)}
    jobs = [([e for e in examples if e.section == section], True) for section in sorted(own)]
    rest = [example for example in examples if example.section not in own]
    return [*jobs, (rest, False)] if rest else jobs
