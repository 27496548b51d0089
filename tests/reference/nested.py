"""Dotted names and lists, on parsed JSON. A rule is a tree, as in ("any", "legs", rule)."""

import json
import operator

from tests.reference.expressions import both, either, negate

SIGNS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


def covers(name, path):
    return f"{path}.".startswith(f"{name}.")


def reached(value, path):
    """The values at a path such as ".a.b", whose lists are not yet opened."""
    if not path:
        return [value]
    if isinstance(value, list):
        return [found for element in value for found in reached(element, path)]
    members = value.items() if isinstance(value, dict) else ()
    return [
        found
        for key, inner in members
        if covers(f".{key}", path)
        for found in reached(inner, path[len(key) + 1 :])
    ]


def opened(value):
    return [x for element in value for x in opened(element)] if isinstance(value, list) else [value]


def truth(rule, record):
    """For data whose scalars are null and small integers."""
    match rule:
        case ("not", inner):
            return negate(truth(inner, record))
        case ("and" | "or" as word, *terms):
            return (both if word == "and" else either)([truth(term, record) for term in terms])
    word, name, *rest = rule
    found = reached(record, f".{name}")
    values = opened(found)
    if word == "has":
        return any(value is not None for value in values)
    if word in SIGNS:
        return either([_compare(word, value, *rest) for value in values or [None]])
    if not any(isinstance(value, list | dict) for value in found):
        return None
    truths = [truth(rest[0], item) for item in values]
    if word == "count":
        return SIGNS[rest[1]](truths.count(True), rest[2])
    return either(truths) if word == "any" else both(truths)


def _compare(sign, value, literal):
    if value is None or (isinstance(value, dict) and sign in ("<", ">=")):
        return None
    return SIGNS[sign](value, literal)


def text(rule):
    match rule:
        case ("not", inner):
            return f"not {text(inner)}"
        case ("and" | "or" as word, *terms):
            return "(" + f" {word} ".join(map(text, terms)) + ")"
        case ("has", name):
            return f"has({name})"
        case ("any" | "all" as word, name, inner):
            return f"{word}({name}, {text(inner)})"
        case ("count", name, inner, sign, bound):
            return f"count({name}, {text(inner)}) {sign} {bound}"
        case (sign, name, literal):
            return f"{name} {sign} {json.dumps(literal)}"


def masked(record, hidden=(), allowed=None):
    """Of what only leads to an allowed name, objects, lists and nulls stay."""

    def stays(path, value):
        if any(covers(name, path) for name in hidden):
            return False
        if allowed is None or any(covers(name, path) for name in allowed):
            return True
        is_on_the_way = any(covers(path, name) for name in allowed)
        return is_on_the_way and (value is None or isinstance(value, dict | list))

    def copy(value, prefix):
        if isinstance(value, list):
            return [copy(element, prefix) for element in value if stays(prefix[:-1], element)]
        if not isinstance(value, dict):
            return value
        return {
            key: copy(inner, f"{prefix}{key}.")
            for key, inner in value.items()
            if stays(prefix + key, inner)
        }

    return copy(record, "")
