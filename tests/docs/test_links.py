"""The docs' links lead somewhere."""

import re

import pytest

from tests.docs.examples import PAGES, ROOT


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/([\w-]+\.md)\)", prose(ROOT / "README.md").split("## Docs")[1])
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_the_code_names_only_pages_that_exist():
    named = {
        page
        for folder in ("src", "native", "tests", "loadtests")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".cpp", ".hpp", ".js", ".xml", "") and path.is_file()
        for page in re.findall(rb"docs/([\w-]+\.md)", path.read_bytes())
    }
    assert named and named <= {page.name.encode() for page in PAGES}
