"""Names inside `any`, `all` and `count` have their own meaning for a variant's calls and trios."""

import functools
import operator
from typing import NamedTuple

from streamapi.config import suggest
from streamapi.errors import StreamError
from streamapi.query.expression import ItemName, ListName, Node, Quantifier, Test

SAMPLE_LISTS = ("calls", "trios")
# The core numbers both in this order.
_ROLES = ("child", "mother", "father")
_ZYGOSITIES = ("hom_ref", "het", "hom_alt", "missing")
_CHOICES = {"zygosity": _ZYGOSITIES, "sex": ("male", "female"), "affected": ("true", "false")}
CALL_TRAITS = ("sample", "zygosity")
_FAMILY_TRAITS = ("sex", "affected")
_EVERY_CASE = (1 << 64) - 1


class CallName(NamedTuple):
    """It is a trait such as `zygosity`, or else a FORMAT key."""

    role: int
    name: str
    is_trait: bool

    @property
    def source(self) -> str:
        """Returns the field that a grant must show."""
        if self.is_trait:
            return "calls.GT" if self.name == "zygosity" else "calls"
        return f"calls.{self.name}"


def call_name(field: str) -> CallName | None:
    """Returns None unless the field is named inside `calls` or `trios`."""
    if not (isinstance(field, ItemName) and field.owner in SAMPLE_LISTS):
        return None
    if field.owner == "calls":
        return CallName(0, field.own_name, field.own_name in CALL_TRAITS)
    if field.own_name in _FAMILY_TRAITS:
        return CallName(0, field.own_name, True)
    role, _, name = field.own_name.partition(".")
    if role not in _ROLES or not name:
        detail = "in trios, a name starts with child, mother or father, as in child.zygosity"
        raise StreamError("bad_query", f"where: {detail}; {field.own_name[:80]!r} does not")
    return CallName(_ROLES.index(role), name, name in (*CALL_TRAITS, *_FAMILY_TRAITS))


def check_choice(trait: str, test: Test) -> None:
    if test.operator in ("=", "!=") and (choices := _CHOICES.get(trait)):
        for text in test.literals:
            if text not in choices:
                detail = f"where: {trait} is one of {', '.join(choices)}, and not {text[:80]!r}"
                raise StreamError("bad_query", detail + suggest(text, choices))


def with_sample_lists(node: Node, scope: str) -> Node:
    """Spells each list of samples as vcf::CallField reads it; `scope` is asked or permitted.

    Most of a cohort is hom_ref at most sites. So the spelling also says with which zygosities an
    item can change the answer, and the core tests no other item.
    """
    if isinstance(node, Test):
        return node
    if not isinstance(node, Quantifier):
        return node._replace(terms=tuple(with_sample_lists(term, scope) for term in node.terms))
    if (name := node.subject.field) not in SAMPLE_LISTS:
        return node
    passing, failing = _settled_cases(node.terms[0])
    telling = _EVERY_CASE & ~(passing if node.word == "all" else failing)
    spelt = ListName(f"{name}. {scope} {telling:x}", name)
    return node._replace(subject=node.subject._replace(field=spelt))


def _settled_cases(node: Node) -> tuple[int, int]:
    """Returns the cases in which a condition is surely true, and surely false, as bits.

    A case is the child's zygosity, plus 4 times the mother's, plus 16 times the father's.
    """
    if isinstance(node, Test):
        call = call_name(node.field)
        if not (call and call.name == "zygosity" and node.operator in ("=", "!=")):
            return 0, 0
        equal = sum(_cases_with(call.role, text) for text in set(node.literals))
        return (equal, ~equal) if node.operator == "=" else (~equal, equal)
    passing, failing = zip(*map(_settled_cases, node.terms), strict=True)
    if node.word == "not":
        return failing[0], passing[0]
    joins = (operator.and_, operator.or_) if node.word == "and" else (operator.or_, operator.and_)
    return functools.reduce(joins[0], passing), functools.reduce(joins[1], failing)


@functools.cache
def _cases_with(role: int, zygosity: str) -> int:
    return sum(1 << case for case in range(64) if _ZYGOSITIES[case >> 2 * role & 3] == zygosity)
