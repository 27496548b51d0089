"""`streamapi index`."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from streamapi.cli.options import (
    config_option,
    kind_option,
    named_files,
    pop_spelling,
    spelling_options,
)
from streamapi.config import Config, load_config, suggest
from streamapi.engine.local import files_config
from streamapi.engine.service import Service
from streamapi.errors import ConfigError, Error
from streamapi.sources.cache import cache_folder, remove_unused
from streamapi.sources.cursor import Space
from streamapi.sources.files.catalog import Catalog, Entry, Moved, open_listed
from streamapi.sources.index import build
from streamapi.sources.index.tabix import make_tabix

_RETRY_SECONDS = 0.2


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@kind_option
@config_option
@click.option("--time", "time_field", metavar="FIELD", help="The files' time field.")
@click.option("--key", metavar="FIELD", help="The field that names the entity.")
@spelling_options
def index(
    files: tuple[str, ...],
    kind: str | None,
    config_path: Path | None,
    time_field: str | None,
    key: str | None,
    **options: Any,
) -> None:
    """Build indexes ahead of time, for files or for the datasets of a configuration.

    With --config, name datasets to index only those.
    """
    spelling = pop_spelling(options)
    if config_path is not None:
        if kind or time_field or key or spelling:
            raise click.UsageError("with --config, the settings come from there")
        entries = list(_of_datasets(load_config(config_path), files))
    elif files:
        settings = {"time": time_field, "key": key, **spelling}
        entries = [entry for file in files for entry in _of_file(file, kind, settings)]
    else:
        raise click.UsageError("name a FILE or --config")
    _index_all(entries)
    remove_unused()


def _of_file(file: str, kind: str | None, settings: dict[str, Any]) -> list[Entry]:
    """Files that are named together need not be of one kind, or form one dataset."""
    config = files_config(named_files([file], kind, **settings))
    try:
        [catalog] = Service(config).catalogs().values()
    except ConfigError as error:
        raise ConfigError(str(error).partition(": ")[2]) from None
    entries = _indexed(catalog)
    if not (entries or build.is_outlined(catalog.settings)):
        raise click.UsageError(f"{file}: a feed or table is indexed by --time, --key or both")
    return entries


def _indexed(catalog: Catalog) -> list[Entry]:
    return [entry for entry in catalog.entries() if build.is_indexed(entry.file)]


def _of_datasets(config: Config, names: tuple[str, ...]) -> Iterator[Entry]:
    catalogs = Service(config).catalogs()
    for name in names or catalogs:
        if name not in catalogs:
            raise click.UsageError(f"no dataset {name!r} lies in files{suggest(name, catalogs)}")
        yield from (entries := _indexed(catalogs[name]))
        if not (entries or build.is_outlined(config.datasets[name])):
            cause = "it has no time or key" if config.datasets[name].index else "index = false"
            click.echo(f"{name}: not indexed; {cause}", err=True)


def _index_all(entries: list[Entry]) -> None:
    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    name_column = TextColumn("{task.description}", markup=False)
    columns = (name_column, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=sum(entry.file.size for entry in entries))
        before = 0
        for entry in entries:

            def show(share: float, before: int = before, entry: Entry = entry) -> None:
                completed = before + share * entry.file.size
                bar.update(task, description=entry.file.name, completed=completed)

            show(0)
            console.print(f"{entry.file.name}: {_index_file(entry, show)}")
            before += entry.file.size


def _index_file(entry: Entry, show: Callable[[float], None]) -> str:
    remark = ""
    if entry.file.has_own_index:
        return "the index beside it is up to date"
    if entry.file.space == Space.VIRTUAL:
        if made := make_tabix(entry.path):
            return f"made {made.name}"
        remark = "; a .tbi or .csi needs a sorted, sound file in a writable folder"
    while True:
        try:
            build.update(entry.file, open_listed(entry.path, entry.file.inode), show)
        except BlockingIOError:
            time.sleep(_RETRY_SECONDS)
        except Moved:
            raise Error(f"{entry.path} was moved meanwhile; run this again") from None
        except (OSError, RuntimeError) as error:
            raise Error(build.explain(error)) from None
        else:
            return f"indexed in {cache_folder()}{remark}"
