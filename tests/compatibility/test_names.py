"""Every public name is in names.txt and in the docs. See docs/compatibility.md."""

import re
from pathlib import Path

import pytest

from tests.compatibility.declared import declared_names
from tests.compatibility.observed import observed_names

LIST = Path(__file__).with_name("names.txt")
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def names(serve_for_module):
    return {*declared_names(), *observed_names(serve_for_module)}


def test_no_name_is_removed_or_changed(names):
    lost = set(LIST.read_text().splitlines()) - {name.line for name in names}
    assert not lost, "released names must keep working:\n" + "\n".join(sorted(lost))


def test_no_name_is_added_unawares(names):
    new = {name.line for name in names} - set(LIST.read_text().splitlines())
    assert not new, "if these are to work for ever, add them to names.txt:\n" + "\n".join(
        sorted(new)
    )


def is_documented(name):
    text = (DOCS / name.page).read_text()
    blocks = re.findall(r"^```.*?^```", text, re.S | re.M)
    prose = re.sub(r"^```.*?^```", "", text, flags=re.S | re.M)
    if name.has_row:
        prose, blocks = "\n".join(re.findall(r"^\|([^|]*)", prose, re.M)), []
    code = " ".join(re.findall(r"`([^`\n]+)`", prose) + blocks)
    words = re.findall(r"[\w-]+", code) + re.findall(r"[\w.-]+", code)
    return not name.word or name.word in words


def test_every_name_is_documented(names):
    missing = {f"{n.page} lacks {n.word}: {n.line}" for n in names if not is_documented(n)}
    assert not missing, "\n".join(sorted(missing))
