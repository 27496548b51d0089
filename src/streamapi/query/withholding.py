"""What a grant keeps from its holder can often be told without a whole record."""

import sys
from collections.abc import Mapping, Sequence

from streamapi import _native
from streamapi.config import DatasetSettings, Grant, Kind
from streamapi.query.expression import (
    Combination,
    Node,
    Quantifier,
    Test,
    compile_expression,
    fields_in,
)
from streamapi.query.references import granted_condition
from streamapi.query.topics import may_match, pattern_words, template_words

# A rule that is not listed here counts as withholding, so that a new one fails closed.
_WITHHOLD_NOTHING = {"publish", "sources", "all_sites", "expires", "exempt"}
_TRUE, _FALSE = Combination("and", ()), Combination("or", ())


def withholds(settings: DatasetSettings, grant: Grant) -> bool:
    """Says whether any record, field or sample may lie outside the grant."""
    if grant.narrowing or settings.withdrawn or (settings.where is not None and not grant.exempt):
        return True
    rules = grant.rules - _WITHHOLD_NOTHING
    return bool(rules or set(settings.sources or ()).difference(grant.sources or ()))


class Exclusions:
    """Tells from a few of a record's values that the grant denies it, whatever the others are.

    In doubt it rules nothing out. It never decides what is sent, only what need not be looked for
    or spoken of.
    """

    def __init__(self, settings: DatasetSettings, grant: Grant) -> None:
        self._settings, self._grant = settings, grant
        # The plan has already refused one that is too deep.
        self._where = granted_condition(settings, grant, sys.maxsize) or _TRUE
        self._topic = template_words(settings.topic or "")
        tested = set(fields_in(self._where))
        tested.update(filter(None, self._topic if grant.topics is not None else ()))
        tested.update(["pedigree"] if settings.sources is not None else ())
        self._tested = set(filter(settings.holds_text, tested))
        self._plans: dict[frozenset[str], _native.Plan] = {}

    def rule_out(self, values: Mapping[str, str]) -> bool:
        known = {
            field: value
            for field, value in values.items()
            if field in self._tested and value and (field + value).isprintable()
        }
        if not known:
            return False
        return self._fails_sources(known) or self._fails_topics(known) or self._fails_where(known)

    def possible_keys(self, keys: frozenset[str] | None) -> frozenset[str] | None:
        """An index is asked for these alone, so that any other takes as long as an absent one."""
        if keys is None or (field := self._settings.key) not in self._tested:
            return keys
        return frozenset(key for key in keys if not self.rule_out({field: key}))

    def possible_patterns(self, patterns: Sequence[str]) -> list[str]:
        """A follower is woken for these alone."""
        return [each for each in patterns if not (self._tested and self._rule_out_pattern(each))]

    def _rule_out_pattern(self, pattern: str) -> bool:
        words = pattern_words(pattern)
        values = {}
        for step in (1, -1):  # Up to a `#` from either end, a word's place is known.
            for field, word in zip(self._topic[::step], words[::step], strict=False):
                if word == "#":
                    break
                if field and word != "*" and "_" not in word:  # `_` may stand for a dot
                    values[field] = word
        return self.rule_out(values)

    def rule_out_line(self, line: bytes) -> bool:
        """Judges a feed's malformed line. Its last cell may be cut short, and is not trusted."""
        if not self._tested or self._settings.kind is not Kind.FEED:
            return False
        cells = line.decode(errors="surrogateescape").split("\t")
        values = {
            field: cells[at + 1]
            for field in self._tested.difference(self._settings.extract)
            if cells.count(field) == 1 and (at := cells.index(field)) + 2 < len(cells)
        }
        return self.rule_out(values)

    def _fails_sources(self, known: Mapping[str, str]) -> bool:
        """A source that the dataset does not list may be another cell's text."""
        unheld = set(self._settings.sources or ()).difference(self._grant.sources or ())
        return not unheld.isdisjoint(known.get("pedigree", "").split("+"))

    def _fails_topics(self, known: Mapping[str, str]) -> bool:
        words = [known[f].replace(".", "_") if f and f in known else None for f in self._topic]
        patterns = ["#"] if self._grant.topics is None else self._grant.topics
        return not any(may_match(pattern, words) for pattern in patterns)

    def _fails_where(self, known: Mapping[str, str]) -> bool:
        """The core is asked, so that a test means here what it means for a whole record."""
        if (fields := frozenset(known)) not in self._plans:
            plan = _native.Plan()
            plan.grant.where = compile_expression(
                _at_best(self._where, fields), lambda name: plan.add_field(name, raw=True)
            )
            self._plans[fields] = plan
        line = "\t".join(f"{field}\t{value}" for field, value in known.items()).encode() + b"\n"
        memoryview(buffer := _native.Buffer(len(line)))[:] = line
        block = _native.Block(buffer, 0, len(line), _native.FeedParser(), b"", [(0, 0)])
        return _native.select(self._plans[fields], block, _native.Sink()).denied > 0


def _at_best(node: Node, known: frozenset[str], is_negated: bool = False) -> Node:
    """Replaces each test of another field by the answer that favours the record."""
    if isinstance(node, Test) and node.field in known:
        return node
    if isinstance(node, Test | Quantifier):
        return _FALSE if is_negated else _TRUE
    is_negated ^= node.word == "not"
    return Combination(node.word, tuple(_at_best(term, known, is_negated) for term in node.terms))
