"""The `where` language is parsed into a tree, and the tree is compiled for the core."""

import functools
import re
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from streamapi import _native
from streamapi.config.lists import Bound, PackedValues
from streamapi.errors import StreamError

if TYPE_CHECKING:
    import lark

_GRAMMAR = r"""
?any: all (_OR all)*
?all: term (_AND term)*
?term: _NOT term                 -> negation
     | _OPEN any _CLOSE
     | _HAS text _CLOSE          -> has
     | QUANTIFIER text _COMMA any _CLOSE           -> quantified
     | _COUNT text _COMMA any _CLOSE OPERATOR text -> count
     | text OPERATOR text        -> comparison
     | text _IN _list            -> member
     | text _NOT _IN _list       -> non_member
     | text _IN REFERENCE        -> listed
     | text _NOT _IN REFERENCE   -> unlisted
_list: _OPEN text (_COMMA text)* _CLOSE
?text: WORD | QUOTED

// Whole words only, or `a = 1 origin = X` would read as `a = 1 or igin = X`.
_OR: /or(?![^\s("'])/i
_AND: /and(?![^\s("'])/i
_NOT: "not"i
_IN: "in"i
_HAS.2: /has\s*\(/i
QUANTIFIER.2: /(any|all)\s*\(/i
_COUNT.2: /count\s*\(/i
_OPEN: "("
_CLOSE: ")"
_COMMA: ","
REFERENCE: /[@$][A-Za-z_][\w-]*/
OPERATOR: "!=" | "<=" | ">=" | "=" | "<" | ">" | "~"
WORD: /[^\s()<>=!~,"'“”‘’][^\s()<>=!~,"]*/
QUOTED: /"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'/s
%ignore /\s+/
"""  # noqa: RUF001

_OPERATORS = {
    "=": _native.Operator.equal,
    "!=": _native.Operator.not_equal,
    "<": _native.Operator.less,
    "<=": _native.Operator.less_or_equal,
    ">": _native.Operator.greater,
    ">=": _native.Operator.greater_or_equal,
    "~": _native.Operator.glob,
}
_TOKENS_PER_TURN = 64
ORDERINGS = ("<", "<=", ">", ">=")
NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_SPOKEN = {
    "WORD": "a name or value",
    "OPERATOR": "an operator (= != < <= > >= ~)",
    "_IN": "'in'",
    "_AND": "'and'",
    "_OR": "'or'",
    "_OPEN": "(",
    "_CLOSE": ")",
    "_COMMA": "a comma",
}


class Symbol(str):
    """The configuration may give a meaning to such an unquoted word with `@` or `$` in it."""


class ItemName(str):
    """It is LIST.NAME, for a name inside a Quantifier."""

    owner: str
    own_name: str

    def __new__(cls, owner: str, own_name: str) -> Self:
        name = super().__new__(cls, f"{owner}.{own_name}")
        name.owner, name.own_name = owner, own_name
        return name


class ListName(str):
    """It is the list of a Quantifier, as the core is to read it."""

    written: str

    def __new__(cls, spelt: str, written: str) -> Self:
        name = super().__new__(cls, spelt)
        name.written = written
        return name


class Test(NamedTuple):
    field: str
    # Or "has", or "list" in a Quantifier. `in` is "=" with literals, or "in" with a name to bind.
    operator: str
    literals: tuple[str, ...] | PackedValues = ()
    is_quoted: bool = False


class Combination(NamedTuple):
    word: str  # and, or, not
    terms: tuple["Node", ...]


class Quantifier(NamedTuple):
    """Tests each item of a list. The names in its one term are whole, as in LIST.NAME."""

    word: str  # any, all, count
    subject: Test  # names the list
    terms: tuple["Node"]
    operator: str = ""  # with which a count is compared
    bound: float = 0


Node = Test | Combination | Quantifier


def _text(token: "lark.Token") -> str:
    if token.type == "QUOTED":
        return re.sub(r"""\\(["'\\])""", r"\1", token[1:-1])
    return Symbol(token) if "$" in token or "@" in token else str(token)


class _Builder:
    """It has one method for each rule of the grammar."""

    def any(self, terms: list[Node]) -> Node:
        return Combination("or", tuple(terms))

    def all(self, terms: list[Node]) -> Node:
        return Combination("and", tuple(terms))

    def negation(self, terms: list[Node]) -> Node:
        return Combination("not", tuple(terms))

    def has(self, tokens: list["lark.Token"]) -> Node:
        return Test(_text(tokens[0]), "has")

    def quantified(self, parts: list[Any]) -> Quantifier:
        opening, name, term = parts
        subject = Test(ListName(_text(name), _text(name)), "list")
        term = with_tests(
            term, lambda test: test._replace(field=ItemName(subject.field, test.field))
        )
        return Quantifier(opening[:3].lower(), subject, (term,))

    def count(self, parts: list[Any]) -> Node:
        name, term, operator, bound = parts
        if operator == "~" or not NUMBER.fullmatch(_text(bound)):
            raise StreamError("bad_query", "where: compare a count with a number, as in >= 2")
        counted = self.quantified(["any", name, term])
        return counted._replace(word="count", operator=str(operator), bound=float(_text(bound)))

    def comparison(self, tokens: list["lark.Token"]) -> Node:
        field, operator, literal = tokens
        return Test(_text(field), str(operator), (_text(literal),), literal.type == "QUOTED")

    def member(self, tokens: list["lark.Token"]) -> Node:
        return Test(_text(tokens[0]), "=", tuple(map(_text, tokens[1:])))

    def non_member(self, tokens: list["lark.Token"]) -> Node:
        return self.negation([self.member(tokens)])

    def listed(self, tokens: list["lark.Token"]) -> Node:
        return Test(_text(tokens[0]), "in", (_text(tokens[1]),))

    def unlisted(self, tokens: list["lark.Token"]) -> Node:
        return self.negation([self.listed(tokens)])


@functools.cache
def _parser() -> "lark.Lark":
    import lark

    return lark.Lark(_GRAMMAR, start="any", parser="lalr", transformer=_Builder())


def parse_expression(text: str, deepest: int, *, may_refer: bool = False) -> Node:
    import lark

    parser: Any = _parser().parse_interactive(text)
    # The depth is counted as tokens arrive, so that a deep expression is refused at once.
    outer_depths: list[int] = []
    group_depth = depth = 0
    try:
        text.encode()
        for count, token in enumerate(parser.iter_parse(), 1):
            if count % _TOKENS_PER_TURN == 0:
                time.sleep(0)  # Other requests would wait 5 ms for the GIL after each system call.
            if token.type == "REFERENCE" and not may_refer:
                detail = "where: a query cannot use a list or a var; write the values, as in (a, b)"
                raise StreamError("bad_query", detail)
            if token.type in ("_OPEN", "_HAS", "QUANTIFIER", "_COUNT"):
                outer_depths.append(group_depth)
                group_depth = depth = depth + 1
            elif token.type == "_NOT":
                depth += 1
            else:
                if token.type == "_CLOSE" and outer_depths:
                    group_depth = outer_depths.pop()
                depth = group_depth
            if depth > deepest:
                raise StreamError("bad_query", f"where: nested deeper than {deepest}")
        node: Node = parser.feed_eof()
    except UnicodeEncodeError:
        raise StreamError("bad_query", "where: not valid Unicode") from None
    except lark.UnexpectedInput as error:
        at_end = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        start = len(text) if at_end else error.pos_in_stream or 0
        fault = _syntax_fault(text, start, parser.accepts())
        raise StreamError("bad_query", f"where: {fault}") from None
    return node


def _syntax_fault(text: str, start: int, accepted: set[str]) -> str:
    before, rest = text[:start], text[start:]
    place = f"at {rest[:20]!r} (column {start + 1})" if rest else "at the end"
    if rest.startswith(")") and before.count("(") <= before.count(")"):
        return f"there is no ( for the ) {place}"
    if re.search(r"[0-9],[0-9]", text[start - 1 : start + 2]):
        return f"a number has no commas, as in 30000 or 1.5, but there is one {place}"
    choices = [spoken for name, spoken in _SPOKEN.items() if name in accepted]
    hint = ""
    if re.match("[\"'\u2018-\u201d]", rest):
        hint = "; quotes must be straight, and closed"
    elif before[-1:] + rest[:1] in ("==", "<>"):
        hint = "; equal is =, and not equal is !="
    elif "_AND" in accepted and rest:
        hint = "; a value with a space or a comma needs quotes"
    return f"expected {' or '.join(choices) or 'nothing more'} {place}{hint}"


def compile_expression(node: Node, field_id: Callable[[str], int]) -> _native.Expression:
    if isinstance(node, Test):
        if node.operator == "has":
            return _native.Expression.has(field_id(node.field))
        if isinstance(node.literals, Bound) and node.operator in ("=", "!="):
            return node.literals.membership.test(field_id(node.field), _OPERATORS[node.operator])
        return _native.Expression.compare(
            field_id(node.field), _OPERATORS[node.operator], tuple(node.literals), node.is_quoted
        )
    terms = [compile_expression(term, field_id) for term in node.terms]
    if isinstance(node, Quantifier):
        items = field_id(node.subject.field)
        if node.word == "count":
            operator = _OPERATORS[node.operator]
            return _native.Expression.count_items(items, terms[0], operator, node.bound)
        is_any = node.word == "any"
        return (_native.Expression.any_item if is_any else _native.Expression.all_items)(
            items, terms[0]
        )
    if node.word == "not":
        return _native.Expression.negate(terms[0])
    return (_native.Expression.all_of if node.word == "and" else _native.Expression.any_of)(terms)


def tests_in(node: Node) -> Iterator[Test]:
    if isinstance(node, Test):
        yield node
    else:
        if isinstance(node, Quantifier):
            yield node.subject
        for term in node.terms:
            yield from tests_in(term)


def fields_in(node: Node) -> Iterator[str]:
    return (test.field for test in tests_in(node))


def with_tests(node: Node, change: Callable[[Test], Test]) -> Node:
    if isinstance(node, Test):
        return change(node)
    if isinstance(node, Quantifier):
        return node._replace(
            subject=change(node.subject), terms=(with_tests(node.terms[0], change),)
        )
    return Combination(node.word, tuple(with_tests(term, change) for term in node.terms))


def with_signed_tests(
    node: Node, change: Callable[[Test, bool], Test], *, is_negated: bool = False
) -> Node:
    """`change` is also told whether a match of the test's values keeps a record out."""
    if isinstance(node, Test):
        return change(node, is_negated != (node.operator == "!="))
    if isinstance(node, Quantifier):
        is_negated ^= node.operator in ("<", "<=", "=")
        return node._replace(
            terms=(with_signed_tests(node.terms[0], change, is_negated=is_negated),)
        )
    is_negated ^= node.word == "not"
    terms = (with_signed_tests(term, change, is_negated=is_negated) for term in node.terms)
    return Combination(node.word, tuple(terms))


def check_numeric_bound(test: Test) -> None:
    """Refuses a bound such as `30000ft` on numbers, which would order as text and pass 379."""
    if test.operator in ORDERINGS and not test.is_quoted:
        bound = test.literals[0]
        if not NUMBER.fullmatch(bound):
            detail = f"where: {test.field[:80]!r} holds numbers, and {bound[:80]!r} is not one"
            raise StreamError("bad_query", f"{detail}; quote it to order as text")
