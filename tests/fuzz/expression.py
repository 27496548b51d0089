"""Any text is refused as a bad query, or becomes a tree that prints, parses back and runs."""

import sys

import atheris

with atheris.instrument_imports(include=["streamapi.query", "lark.lexer", "lark.parsers"]):
    import lark  # noqa: F401

    from streamapi import _native
    from streamapi.errors import StreamError
    from streamapi.query.expression import Combination, Test, compile_expression, parse_expression

DEEPEST = 8
LINES = "a\t1\tb\tx\na\t-2.5\tb\té\xff\tc\t\nb\tUAL12\tc\t1e3\nz\t0\n".encode()


def make_block():
    buffer = _native.Buffer(len(LINES))
    memoryview(buffer)[:] = LINES
    feed = _native.FeedParser()
    feed.set_type("a", _native.Type.__members__["number"])
    return _native.Block(buffer, 0, len(LINES), feed, b"", [(0, 0)])


BLOCK = make_block()


def quote(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def spell(node):
    if isinstance(node, Combination):
        terms = [f"({spell(term)})" for term in node.terms]
        return f"not {terms[0]}" if node.word == "not" else f" {node.word} ".join(terms)
    if node.operator == "has":
        return f"has({quote(node.field)})"
    return f"{quote(node.field)} {node.operator} {quote(node.literals[0])}"


def simplified(node):
    """As `spell` writes it: with one literal to a test, and that one quoted."""
    if isinstance(node, Combination):
        return Combination(node.word, tuple(map(simplified, node.terms)))
    return Test(node.field, node.operator, node.literals[:1], bool(node.literals))


def passing(node):
    plan = _native.Plan()
    plan.query.where = compile_expression(node, lambda name: plan.add_field(name, raw=False))
    sink = _native.NdjsonSink(False)
    _native.select(plan, BLOCK, sink)
    return set(bytes(sink.take()).splitlines())


def check(data):
    try:
        node = parse_expression(data.decode(errors="surrogateescape"), DEEPEST)
    except StreamError as error:
        assert error.code == "bad_query"
        error.detail.encode()
        return
    assert parse_expression(spell(node), 256) == simplified(node)
    negated = Combination("not", (node,))
    assert not passing(node) & passing(negated)
    assert passing(node) == passing(Combination("not", (negated,)))


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
