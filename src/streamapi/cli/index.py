"""`streamapi index`."""

import time
from collections.abc import Callable
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from streamapi.cli.options import config_option, kind_option
from streamapi.config import Config, load_config, suggest
from streamapi.engine.local import file_settings, files_config
from streamapi.engine.service import Service
from streamapi.errors import Error
from streamapi.sources.catalog import Entry, Moved, open_listed
from streamapi.sources.index import build
from streamapi.sources.index.entry import cache_folder, remove_unused

_RETRY_SECONDS = 0.2


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@kind_option
@config_option
@click.option("--time", "time_field", metavar="FIELD", help="The files' time field.")
@click.option("--key", metavar="FIELD", help="The field that names the entity.")
def index(
    files: tuple[str, ...],
    kind: str | None,
    config_path: Path | None,
    time_field: str | None,
    key: str | None,
) -> None:
    """Build indexes ahead of time, for files or for the datasets of a configuration.

    With --config, name datasets to index only those.
    """
    if config_path is None:
        if not files:
            raise click.UsageError("name a FILE or --config")
        config = files_config(file_settings(files, kind, time=time_field, key=key))
        if not any(map(build.is_indexed, config.datasets.values())):
            raise click.UsageError("a feed or table is indexed by --time, --key or both")
    elif kind or time_field or key:
        raise click.UsageError("with --config, the settings come from there")
    else:
        config = load_config(config_path)
    _index_datasets(config, files if config_path and files else tuple(config.datasets))


def _index_datasets(config: Config, names: tuple[str, ...]) -> None:
    for name in names:
        if name not in config.datasets:
            raise click.UsageError(f"there is no dataset {name!r}{suggest(name, config.datasets)}")
    catalogs = Service(config).catalogs()
    entries: list[Entry] = []
    for name in names:
        if name in catalogs and build.is_indexed(config.datasets[name]):
            entries += catalogs[name].entries()
        else:
            cause = "it has no time or key" if config.datasets[name].index else "index = false"
            click.echo(f"{name}: not indexed; {cause}", err=True)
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
    remove_unused()


def _index_file(entry: Entry, show: Callable[[float], None]) -> str:
    while True:
        try:
            for share in build.update(entry.file, open_listed(entry.path, entry.file.inode)):
                show(share)
        except BlockingIOError:
            time.sleep(_RETRY_SECONDS)
        except Moved:
            raise Error(f"{entry.path} was moved meanwhile; run this again") from None
        except (OSError, RuntimeError) as error:
            raise Error(build.explain(error)) from None
        else:
            return f"indexed in {cache_folder()}"
