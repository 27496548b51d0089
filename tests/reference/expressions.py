"""Expressions with three truth values: True, False and None for unknown."""

import operator
import re
from fnmatch import fnmatchcase
from functools import cache

from tests.reference.values import BOOLEANS, number

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[!<>]=|[=<>~(),]|[^\s=<>~(),"!]+')
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def negate(truth):
    return None if truth is None else not truth


def either(truths):
    return True if True in truths else None if None in truths else False


def both(truths):
    return False if False in truths else None if None in truths else True


@cache
def parse(text):
    tokens = TOKEN.findall(text)[::-1]

    def take(token):
        return bool(tokens) and tokens[-1] == token and tokens.pop()

    def chain(word, operand):
        operands = [operand()]
        while take(word):
            operands.append(operand())
        return (word, *operands)

    def disjunction():
        return chain("or", lambda: chain("and", term))

    def term():
        if take("not"):
            return ("not", term())
        if take("("):
            inner = disjunction()
            assert take(")")
            return inner
        name, sign = tokens.pop(), tokens.pop()
        if name == "has" and sign == "(":
            name = tokens.pop()
            assert take(")")
            return ("has", name)
        if sign != "in":
            return (sign, name, tokens.pop())
        assert take("(")
        choices = chain(",", tokens.pop)[1:]
        assert take(")")
        return ("or", *(("=", name, choice) for choice in choices))

    tree = disjunction()
    assert not tokens
    return tree


def compare(sign, value, literal, kind):
    if value is None or (value == "" and kind != "string"):
        return None
    quoted = literal.startswith('"')
    text = re.sub(r"\\(.)", r"\1", literal[1:-1]) if quoted else literal
    if sign == "~":
        return fnmatchcase(value, text)
    ordering = ORDERINGS.get(sign)
    typed_number = kind in ("integer", "number")
    left, right = value, text
    if number(text) is not None and (not quoted if ordering else typed_number):
        left, right = number(value), number(text)
    elif kind == "boolean" and not ordering and text.lower() in BOOLEANS:
        left, right = BOOLEANS.get(value.lower()), BOOLEANS[text.lower()]
    if left is None:
        return None
    return ordering(left, right) if ordering else (left == right) == (sign == "=")


def evaluate(tree, record, types):
    match tree:
        case ("or", *operands):
            return either([evaluate(operand, record, types) for operand in operands])
        case ("and", *operands):
            return both([evaluate(operand, record, types) for operand in operands])
        case ("not", operand):
            return negate(evaluate(operand, record, types))
        case ("has", name):
            return name in record and (record[name] != "" or types.get(name, "string") == "string")
        case (sign, name, literal):
            return compare(sign, record.get(name), literal, types.get(name, "string"))


def truth(text, record, types):
    return evaluate(parse(text), record, types)
