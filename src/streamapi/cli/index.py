import functools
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
    pop_reading_settings,
    reading_options,
)
from streamapi.config import Config, load_config, suggest_subject
from streamapi.engine.local import files_config
from streamapi.engine.service import Service
from streamapi.errors import ConfigError, Error
from streamapi.sources.cache import cache_folder, remove_unused
from streamapi.sources.cursor import Space
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.snapshot import Entry
from streamapi.sources.files.stored import Moved
from streamapi.sources.files.updater import SMALL
from streamapi.sources.index import build, sites, spans
from streamapi.sources.index.background import SMALLEST_BYTES
from streamapi.sources.index.tabix import make_tabix

_RETRY_SECONDS = 0.2


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@kind_option
@config_option
@click.option("--time", "time_field", metavar="FIELD", help="The files' time field.")
@click.option("--key", metavar="FIELD", help="The field that names the entity.")
@reading_options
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
    reading = pop_reading_settings(options)
    if config_path is not None:
        if kind or time_field or key or reading:
            raise click.UsageError("with --config, the settings come from there")
        catalogs = list(_dataset_catalogs(load_config(config_path), files))
    elif files:
        settings = {"time": time_field, "key": key, **reading}
        catalogs = [_file_catalog(file, kind, settings) for file in files]
    else:
        raise click.UsageError("name a FILE or --config")
    _index_all([(catalog, entry) for catalog in catalogs for entry in _indexed(catalog)])
    for catalog in catalogs:
        _when_unlocked(catalog.save)  # An interrupted run then need not read every head again.
        spans.measure_all(catalog, lambda _: True, lambda: None)
        _when_unlocked(catalog.save)
    remove_unused()


def _file_catalog(file: str, kind: str | None, settings: dict[str, Any]) -> Catalog:
    """Files that are named together need not be of one kind, or form one dataset."""
    config = files_config(named_files([file], kind, **settings))
    try:
        [catalog] = Service(config).catalogs().values()
    except ConfigError as error:
        raise ConfigError(str(error).partition(": ")[2]) from None
    if not (build.is_outlined(catalog.settings) or any(_indexed(catalog))):
        raise click.UsageError(f"{file}: a feed or table is indexed by --time, --key or both")
    return catalog


def _indexed(catalog: Catalog) -> Iterator[Entry]:
    """Among many files, a small one needs only its time range."""
    entries = list(catalog.servable().entries)
    smallest = (
        SMALLEST_BYTES if len(entries) > SMALL and not catalog.settings.kind.is_variants else 0
    )
    for entry in entries:
        is_wanted = not entry.fault and entry.stored.stamp.size >= smallest
        if is_wanted and build.is_indexed(_open(catalog, entry)[0]):
            yield entry


def _open(catalog: Catalog, entry: Entry) -> tuple[DataFile, Handle]:
    try:
        return catalog.open(entry)
    except Moved:
        raise Error(f"{entry.stored.path} was moved meanwhile; run this again") from None


def _dataset_catalogs(config: Config, names: tuple[str, ...]) -> Iterator[Catalog]:
    catalogs = Service(config).catalogs()
    for name in names or catalogs:
        if name not in catalogs:
            hint = suggest_subject(name, catalogs)
            raise click.UsageError(f"no dataset {name!r} lies in files{hint}")
        if build.is_outlined(config.datasets[name]) or any(_indexed(catalogs[name])):
            yield catalogs[name]
        else:
            cause = "it has no time or key" if config.datasets[name].index else "index = false"
            click.echo(f"{name}: not indexed; {cause}", err=True)


def _index_all(entries: list[tuple[Catalog, Entry]]) -> None:
    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    name_column = TextColumn("{task.description}", markup=False)
    columns = (name_column, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=sum(entry.stored.stamp.size for _, entry in entries))
        before = 0
        for catalog, entry in entries:
            file, handle = _open(catalog, entry)

            def show(share: float, before: int = before, file: DataFile = file) -> None:
                bar.update(task, description=file.name, completed=before + share * file.size)

            show(0)
            console.print(f"{file.name}: {_index_file(file, handle, show)}")
            if sites.is_wanted(file):
                _when_unlocked(functools.partial(sites.update, file, handle, show))
                console.print(f"{file.name}: its sites are cached in {cache_folder()}")
            before += file.size


def _index_file(file: DataFile, handle: Handle, show: Callable[[float], None]) -> str:
    remark = ""
    if file.has_own_index:
        return "the index beside it is up to date"
    if file.space == Space.VIRTUAL:
        if not handle.storage.is_remote and (made := make_tabix(Path(handle.path))):
            return f"made {made.name}"
        remark = "; a .tbi or .csi needs a sorted, sound file in a writable folder"
    _when_unlocked(lambda: build.update(file, handle, show))
    return f"indexed in {cache_folder()}{remark}"


def _when_unlocked(write: Callable[[], None]) -> None:
    """Waits for any other process that is writing the same."""
    while True:
        try:
            return write()
        except BlockingIOError:
            time.sleep(_RETRY_SECONDS)
        except (OSError, RuntimeError) as error:
            raise Error(build.explain(error)) from None
