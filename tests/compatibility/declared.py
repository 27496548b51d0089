"""The public names that the code declares, each with the place where the docs must explain it."""

import ast
import enum
import inspect
import json
import re
import typing
from pathlib import Path
from typing import NamedTuple

import click
import pydantic

import streamapi
from streamapi import cli, sketches
from streamapi.accounts.tokens import TokenRequest
from streamapi.client import Stream
from streamapi.client.async_stream import AsyncStream
from streamapi.compat import ga4gh, htsget
from streamapi.config import Config
from streamapi.engine.formats import FORMATS
from streamapi.errors import STATUS_OF_CODE
from streamapi.query.params import PageQuery, StreamQuery
from streamapi.query.summary import SummaryQuery
from streamapi.server.account import AllUsageQuery, UsageQuery
from streamapi.server.listeners.firehose import command as firehose
from streamapi.server.routes import ROUTES

PACKAGE = Path(streamapi.__file__).parent


class Name(NamedTuple):
    line: str  # in names.txt
    page: str  # under docs/
    word: str  # which the page must show as code
    has_row: bool = False  # whether it must head a row of a table


def _source():
    return "".join(path.read_text() for path in PACKAGE.rglob("*.py"))


def _leaves(annotation):
    if typing.get_origin(annotation) is typing.Literal or not typing.get_args(annotation):
        yield annotation
    else:
        for argument in typing.get_args(annotation):
            yield from _leaves(argument)


def _choices(leaf):
    return list(leaf) if isinstance(leaf, enum.EnumType) else typing.get_args(leaf)


def _fields(model):
    """Each field's name, its default and choices as text, and the tables below it."""
    for name, field in model.model_fields.items():
        leaves = list(_leaves(field.annotation))
        tables = [t for t in leaves if inspect.isclass(t) and issubclass(t, pydantic.BaseModel)]
        choices = [choice for leaf in leaves for choice in _choices(leaf)]
        traits = f" ({' | '.join(sorted(choices))})" if choices else ""
        if field.is_required():
            traits += " required"
        elif not tables and (default := field.get_default(call_default_factory=True)) is not None:
            traits += f" = {json.dumps(default)}"
        below = ".*." if typing.get_origin(field.annotation) is dict else "."
        yield field.alias or name, traits, [(below, table) for table in tables]


def settings(model=Config, prefix=""):
    for name, traits, tables in _fields(model):
        yield Name(
            f"setting {prefix}{name}{traits}", "configuration.md", name, has_row=bool(prefix)
        )
        for below, table in tables:
            yield from settings(table, prefix + name + below)


def environment():
    for name in set(re.findall(r"""environ\S*[(\[]["'](STREAMAPI_\w+)""", _source())):
        yield Name(f"environment {name}", "configuration.md", name, has_row=True)


def commands():
    context = click.Context(cli.main)
    parameters = StreamQuery.model_fields
    yield from (Name(f"option {o.opts[0]}", "commands.md", o.opts[0]) for o in cli.main.params)
    for name in cli.main.list_commands(context):
        command = cli.main.get_command(context, name)
        arguments = [
            ("ARGUMENT" if each.required else "[ARGUMENT]") + "..." * (each.nargs < 0)
            for each in command.params
            if isinstance(each, click.Argument)
        ]
        yield Name(" ".join(["command", name, *arguments]), "commands.md", name, has_row=True)
        for option in (each for each in command.params if isinstance(each, click.Option)):
            choices = " | ".join(sorted(getattr(option.type, "choices", ())))
            value = "" if option.is_flag else f" ({choices})" if choices else " VALUE"
            for flag in option.opts + option.secondary_opts:
                line = f"option {name} {flag}{value}{'...' * option.multiple}"
                if (word := flag[2:].replace("-", "_")) in parameters:
                    yield Name(line, "queries.md", word, has_row=True)
                else:
                    yield Name(line, "commands.md", flag, has_row=True)


def routes():
    for route in ROUTES:
        fixed = re.findall(r"/([\w-]+)", route.path)
        page = "protocols.md" if re.match("/(ga4gh|htsget)", route.path) else "queries.md"
        for method in route.methods:
            yield Name(f"route {method} {route.path}", page, fixed[-1] if fixed else method)
        for header in route.about.headers:
            yield Name(f"header {header} of {route.path}", "queries.md", header)
    for name, framing in FORMATS.items():
        yield Name(f"format {name} as {framing.media_type}", "queries.md", name)


def parameters():
    models = {"stream": StreamQuery, "records": PageQuery, "summary": SummaryQuery}
    for route, model in models.items():
        for name, traits, _ in _fields(model):
            yield Name(f"parameter {route} {name}{traits}", "queries.md", name, name != "page_size")
    models = {"tokens": TokenRequest, "usage": UsageQuery, "admin usage": AllUsageQuery}
    for route, model in models.items():
        for name, traits, _ in _fields(model):
            yield Name(f"parameter {route} {name}{traits}", "customers.md", name)
    for name, traits, _ in _fields(htsget.TicketQuery):
        yield Name(f"parameter htsget {name}{traits}", "protocols.md", name, has_row=True)
    for search in ga4gh._Search, *ga4gh._Search.__subclasses__():
        for name, _, _ in _fields(search):
            yield Name(f"parameter ga4gh {name}", "protocols.md", name)
    for word in *firehose._NAMES, *firehose._ALIASES:
        yield Name(f"parameter firehose {word}", "protocols.md", word, has_row=True)


def codes():
    for code, status in STATUS_OF_CODE.items():
        yield Name(f"error {code} {status}", "streams.md", code, has_row=True)
    of_core = re.search(r"class Notice:\s+code: (.*)", (PACKAGE / "_native.pyi").read_text())[1]
    warnings = re.findall(r'(?:StreamWarning|skipped|_warn)\(\s*"(\w+)"', _source())
    for code in {*warnings, *re.findall(r'"(\w+)"', of_core)}:
        yield Name(f"warning {code}", "streams.md", code, has_row=True)


def _arguments(function):
    """Without annotations. pybind11 gives a signature only as the docstring's first line."""
    if inspect.isfunction(function):
        tree = ast.parse(inspect.cleandoc("\n" + inspect.getsource(function)))
    else:
        tree = ast.parse(f"def {function.__doc__.splitlines()[0]}: ...")
    arguments = tree.body[0].args
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    for defaults in arguments.defaults, arguments.kw_defaults:
        for at, default in enumerate(defaults):
            if isinstance(default, ast.Name):
                defaults[at] = ast.Constant(function.__globals__[default.id])
    named = [each.arg for each in arguments.args + arguments.kwonlyargs if each.arg != "self"]
    return re.sub(r"^self(, )?", "", ast.unparse(arguments)), named


def _call(name, function, page):
    text, named = _arguments(function)
    for word in name.rpartition(".")[2], *named:
        yield Name(f"python {name}({text})", page, word)


def _members(name, cls, page):
    for member in {each for base in cls.__mro__ if _is_ours(base) for each in vars(base)}:
        value = getattr(cls, member)
        if member in ("__contains__", "__enter__", "__iter__", "__aenter__", "__aiter__"):
            yield Name(f"python {name}.{member}", page, "")
        elif not member.startswith("_") and callable(value):
            yield from _call(f"{name}.{member}", value, page)
        elif not member.startswith("_"):
            yield Name(f"python {name}.{member}", page, member)
    if inspect.isfunction(cls.__init__):
        for member in re.findall(r"self\.([a-z]\w*)(?::.*)? =", inspect.getsource(cls.__init__)):
            yield Name(f"python {name}.{member}", page, member)


def _is_ours(cls):
    return cls.__module__.startswith("streamapi")


def python():
    page = "python.md"
    for module in streamapi, sketches:
        for export in module.__all__:
            name, value = f"{module.__name__}.{export}", getattr(module, export)
            if not inspect.isclass(value):
                yield from _call(name, value, page)
                continue
            if issubclass(value, Exception):  # to be caught, not made
                yield Name(f"python {name} extends {value.__base__.__name__}", page, export)
            else:
                yield from _call(name, value.__init__, page)
            yield from _members(name, value, page)
    yield from _members("streamapi.Client.stream()", Stream, "python.md")
    yield from _members("streamapi.AsyncClient.stream()", AsyncStream, "python.md")


def javascript():
    source = (PACKAGE / "web" / "client.js").read_text()
    names = re.findall(r"^export (?:async )?\w+ (\w+)", source, re.M)
    for cls in *names[:], "Stream":
        body = re.search(rf"^(?:export )?class {cls}\b.*?^}}", source, re.M | re.S)[0]
        methods = re.findall(r"^  (?:async |get )?([a-z]\w*)\((.*)\) {$", body, re.M)
        for method, arguments in methods:
            options = "".join(re.findall(r"{ .*? }", arguments))
            for word in method, *re.findall(r"[{,] (\w+)", options):
                is_made = method == "constructor"
                if cls == "Client" or not is_made:
                    line = f"javascript {cls}.{method}({arguments})"
                    yield Name(line, "explorer.md", cls if word == "constructor" else word)
        members = re.findall(r"^  (\w+);|this\.(\w+) = ", body, re.M)
        for member in set(map("".join, members)) - {"name"}:
            yield Name(f"javascript {cls}.{member}", "explorer.md", member)
    declarations = (PACKAGE / "web" / "client.d.ts").read_text()
    shapes = r"^export interface (Batch|CallOptions)\b.*?^}"
    for shape in re.finditer(shapes, declarations, re.M | re.S):
        for member in re.findall(r"^  (?:readonly )?(\w+)\??:", shape[0], re.M):
            yield Name(f"javascript {shape[1]}.{member}", "explorer.md", member)
    yield from (Name(f"javascript export {name}", "explorer.md", name) for name in names)


def schemas():
    """Their own comments explain them. FlatBuffers numbers a field by its place."""
    for path in (PACKAGE / "schemas").glob("streamapi.*"):
        if path.suffix == ".binpb":
            continue
        text = re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text(), flags=re.S)
        owner, place = "", 0
        for line in text.splitlines():
            if opening := re.match(r"\w+ (\w+).*{", line):
                owner, place = f"{opening[1]}: ", 0
            elif line == "}":
                owner = ""
            elif (statement := line.strip(" ;,{}")) and not statement.startswith("oneof"):
                number = f"[{place}] " if owner and path.suffix == ".fbs" else ""
                yield Name(f"schema {path.name} {owner}{number}{statement}", "streams.md", "")
                place += 1


def declared_names():
    areas = commands, settings, environment, routes, parameters, codes, python, javascript, schemas
    return [name for area in areas for name in area()]
