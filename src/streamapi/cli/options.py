"""Several commands share these options."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from streamapi.commas import split_commas
from streamapi.config import Kind
from streamapi.config.datasets import TimeUnit
from streamapi.engine.local import file_settings, files_config
from streamapi.errors import Error
from streamapi.sources.sniff import choose_kind

config_option = click.option(
    "--config", "config_path", type=click.Path(path_type=Path), help="A TOML configuration."
)
kind_option = click.option(
    "--kind",
    type=click.Choice([kind.value for kind in Kind]),
    help="What the files hold.  [default: from their start]",
)


def _split_names(_: click.Context, __: click.Parameter, names: str | None) -> list[str] | None:
    return None if names is None else split_commas(names)


# The dataset settings that settle what a file leaves open.
_READING: dict[str, dict[str, Any]] = {
    "--encoding": {"metavar": "NAME", "help": "Such as cp1252.  [default: UTF-8, or by its BOM]"},
    "--date-order": {
        "type": click.Choice(["day-first", "month-first"]),
        "help": "For times such as 01/02/2024.",
    },
    "--time-unit": {
        "type": click.Choice(get_args(TimeUnit)),
        "help": "Of times that are numbers.  [default: by their size]",
    },
    "--delimiter": {"metavar": "CHARACTER", "help": "Of a table: tab, whitespace, or such as ;"},
    "--quoted/--no-quoted": {"default": None, "help": "Whether a table's quotes enclose cells."},
    "--header-row": {"type": int, "metavar": "LINE", "help": "Of a table; 0 where it has none."},
    "--columns": {"metavar": "A,B", "callback": _split_names, "help": "A table's column names."},
    "--comment": {"metavar": "TEXT", "help": "A table's lines that start with it are skipped."},
    "--escape": {"metavar": "CHARACTER", "help": "Of a table's quotes, such as a backslash."},
    "--ragged": {"is_flag": True, "default": None, "help": "Rows may be too short or too long."},
    "--nulls": {"metavar": "A,B", "callback": _split_names, "help": "Texts that mean null."},
    "--decimal": {"metavar": "MARK", "help": "In a table's typed numbers.  [default: .]"},
    "--thousands": {"metavar": "MARK", "help": "In a table's typed numbers."},
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, traits in reversed(_READING.items()):
        command = click.option(flag, **traits)(command)
    return command


def pop_reading_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Takes `reading_options` out of a command's options, and returns those that were given."""
    names = (flag[2:].partition("/")[0].replace("-", "_") for flag in _READING)
    return {name: value for name in names if (value := options.pop(name)) is not None}


def named_files(files: Sequence[str], kind: str | None, **settings: Any) -> dict[str, Any]:
    """Returns `file_settings`, after checking for the usual slips at a command line."""
    for file in files:
        if file == "-":
            raise click.UsageError("standard input cannot seek; save it to a file first")
        if file.endswith(".toml") and kind is None:
            raise click.UsageError(f"for a configuration, write --config {file}")
    table = file_settings(files, kind, **settings)
    if kind is not None:
        with contextlib.suppress(Error):  # When unsure, --kind has the last word.
            [as_table] = files_config(table | {"kind": "table"}).datasets.values()
            if (seems := choose_kind(as_table).kind) != kind:
                click.echo(f"warning: {files[0]} looks like --kind {seems}", err=True)
    return table


def by_dataset_name(files: Iterable[str]) -> dict[str, list[str]]:
    """A quoted glob such as feed/*.tsv takes its folder's name, and chr*.vcf is chr."""
    groups: dict[str, list[str]] = {}
    for file in files:
        path = Path(file).absolute()
        name = path.name.lstrip(".").partition(".")[0]
        if not path.exists():
            folders = (folder.name for folder in path.parents)
            stems = (re.split(r"[*?[]", each)[0].rstrip("-_") for each in (name, *folders))
            name = next(filter(None, stems), "files")
        groups.setdefault(name, []).append(file)
    return groups
