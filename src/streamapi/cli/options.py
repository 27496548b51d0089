"""Options that several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

import click

from streamapi.config import Kind

config_option = click.option(
    "--config", "config_path", type=click.Path(path_type=Path), help="A TOML configuration."
)
kind_option = click.option(
    "--kind",
    type=click.Choice(get_args(Kind)),
    help="What the files hold.  [default: from their start]",
)


def _split_names(_: click.Context, __: click.Parameter, names: str | None) -> list[str] | None:
    return None if names is None else [name.strip() for name in names.split(",")]


# The dataset settings that settle what a file leaves open.
_SPELLING: dict[str, dict[str, Any]] = {
    "--encoding": {"metavar": "NAME", "help": "Such as cp1252.  [default: UTF-8, or by its BOM]"},
    "--date-order": {
        "type": click.Choice(["day-first", "month-first"]),
        "help": "For times such as 01/02/2024.",
    },
    "--delimiter": {"metavar": "CHARACTER", "help": "Of a table: tab, or such as , or ;"},
    "--quoted/--no-quoted": {"default": None, "help": "Whether a table's quotes enclose cells."},
    "--header-row": {"type": int, "metavar": "LINE", "help": "Of a table; 0 where it has none."},
    "--columns": {"metavar": "A,B", "callback": _split_names, "help": "A table's column names."},
}


def spelling_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, traits in reversed(_SPELLING.items()):
        command = click.option(flag, **traits)(command)
    return command


def pop_spelling(options: dict[str, Any]) -> dict[str, Any]:
    """Takes `spelling_options` out of a command's options, and returns those that were given."""
    names = (flag[2:].partition("/")[0].replace("-", "_") for flag in _SPELLING)
    return {name: value for name in names if (value := options.pop(name)) is not None}


def by_dataset_name(files: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for file in files:
        groups.setdefault(Path(file).name.lstrip(".").partition(".")[0], []).append(file)
    return groups
