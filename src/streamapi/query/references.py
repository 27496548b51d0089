"""A configured rule can refer to a list as `@NAME`, and to a user's var as `$NAME`."""

import functools
import re
from collections.abc import Iterator, Mapping

from streamapi.config import DatasetSettings, Grant
from streamapi.config.lists import NAME_PATTERN, Bound, PackedValues
from streamapi.errors import StreamError
from streamapi.list_files import Form
from streamapi.query.expression import (
    Combination,
    Node,
    Quantifier,
    Symbol,
    Test,
    parse_expression,
    tests_in,
    with_signed_tests,
)

_REFERENCE = re.compile(f"[@$]{NAME_PATTERN}")
WHOLE_VALUE_RULES: tuple[Form, ...] = ("samples", "regions")
WITHDRAWN = "withdrawn"  # among a grant's bindings, the list that its dataset's setting names
FAMILIES = "families"  # likewise, the people of its dataset's PED file
LISTED_SAMPLES = "samples"  # likewise, the grant's `samples` where they come from a list
WORDY_VARS = "wordy"  # likewise, the vars that were given as one text of several words


@functools.lru_cache(4096)
def parse_configured(text: str, deepest: int) -> Node:
    return parse_expression(text, deepest, may_refer=True)


def whole_reference(texts: tuple[str, ...] | None) -> str | None:
    """Returns `@NAME` or `$NAME` where that is the whole of a setting."""
    return texts[0] if texts and len(texts) == 1 and _REFERENCE.fullmatch(texts[0]) else None


def symbols_in(text: str | None, deepest: int) -> Iterator[tuple[Test, str]]:
    """Yields each unquoted word with `@` or `$` in it, and its test."""
    for test in tests_in(parse_configured(text, deepest)) if text is not None else ():
        for word in (test.field, *test.literals):
            if isinstance(word, Symbol):
                yield test, str(word)


def variables_needing_clarity(text: str, deepest: int) -> set[str]:
    """Returns the vars for which several values, typed as one text, must not pass for one value.

    Only after a plain `=` or `~` is one value expected, and a slip there shares nothing more.
    """
    names: set[str] = set()

    def note(test: Test, is_negated: bool) -> Test:
        if is_negated or test.operator not in ("=", "~"):
            names.update(word for word in test.literals if isinstance(word, Symbol))
        return test

    with_signed_tests(parse_configured(text, deepest), note)
    return names


@functools.lru_cache(4096)
def withholding_tests(text: str | None, deepest: int, *, is_negated: bool = False) -> list[Test]:
    """Returns the unbound tests whose values keep records out. A throttle counts as negated."""
    found = []

    def note(test: Test, withholds: bool) -> Test:
        if withholds and test.operator in ("=", "!=", "~", "in"):
            found.append(test)
        return test

    if text is not None:
        with_signed_tests(parse_configured(text, deepest), note, is_negated=is_negated)
    return found


def bind(node: Node, bindings: Mapping[str, Bound]) -> Node:
    """Values take the place of their names in the tree, and so are never read as syntax."""
    if isinstance(node, Combination):
        return Combination(node.word, tuple(bind(term, bindings) for term in node.terms))
    if isinstance(node, Quantifier):
        return node._replace(terms=(bind(node.terms[0], bindings),))
    if node.operator == "in":
        if (name := node.literals[0]) not in bindings:
            raise StreamError("bad_query", f"where: {name} stands for nothing here")
        return node._replace(operator="=", literals=bindings[name])
    each = [
        bindings.get(word, (word,)) if isinstance(word, Symbol) and word[0] == "$" else (word,)
        for word in node.literals
    ]
    literals = each[0] if len(each) == 1 else tuple(text for texts in each for text in texts)
    if node.operator in ("=", "!=", "has") or len(literals) == 1:
        return node._replace(literals=literals)
    if node.operator == "~" and literals:
        return Combination("or", tuple(node._replace(literals=(text,)) for text in literals))
    raise StreamError("bad_query", f"where: {node.literals[0]} must be one value, not a list")


def dataset_condition(text: str, grant: Grant, deepest: int) -> Node:
    """A dataset's rule can use lists, but never a user's vars."""
    lists = {name: values for name, values in grant.bindings if name[0] == "@"}
    return bind(parse_configured(text, deepest), lists)


def _blocking_every_spelling(test: Test, is_negated: bool) -> Test:
    """Only a block list is widened, since a code such as 250.0 may differ from 250."""
    if is_negated and isinstance(test.literals, PackedValues):
        return test._replace(literals=test.literals.with_respelt_numbers or test.literals)
    return test


def granted_condition(settings: DatasetSettings, grant: Grant, deepest: int) -> Node | None:
    """Returns what a raw record must pass: the grant's `where`, and the dataset's."""
    terms = []
    if grant.where is not None:
        terms.append(bind(parse_configured(grant.where, deepest), dict(grant.bindings)))
    if settings.where is not None and not grant.exempt:
        terms.append(dataset_condition(settings.where, grant, deepest))
    if not settings.kind.is_variants:
        terms = [with_signed_tests(term, _blocking_every_spelling) for term in terms]
    return Combination("and", tuple(terms)) if len(terms) > 1 else next(iter(terms), None)
