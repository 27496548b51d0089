import functools
import os
from pathlib import Path
from typing import Any

import click

from streamapi import _native, server
from streamapi.cli.options import (
    by_dataset_name,
    config_option,
    kind_option,
    named_files,
    pop_reading_settings,
    reading_options,
)
from streamapi.config import Config, make_config, read_tables
from streamapi.errors import ConfigError
from streamapi.sources.storage import forks


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@config_option
@kind_option
@click.option("--live", is_flag=True, help="The files are still being written.")
@click.option("--host", help="[default: 127.0.0.1]")
@click.option("--port", type=int, help="0 takes any free port.  [default: 8080]")
@click.option("--workers", type=int, help="Processes that share the port.  [default: 1]")
@reading_options
def serve(
    files: tuple[str, ...], config_path: Path | None, kind: str | None, live: bool, **overrides: Any
) -> None:
    """Serve files, or the datasets of a configuration.

    A FILE becomes the dataset named by its file name up to the first dot. Files that share that
    name, such as a log and its rotations, form one dataset.
    """
    # pyarrow's own allocator keeps tens of megabytes more, and is no faster here.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if not files and config_path is None:
        raise click.UsageError("name a FILE or --config")
    reading = pop_reading_settings(overrides)
    if not files and (kind or live or reading):
        raise click.UsageError(
            "--kind, --live and the like are for a FILE; a dataset has its own settings"
        )
    forks.expect_forks(True)  # Telling the kind of a file may read a bucket.
    bare = {
        name: named_files(paths, kind, live=live, **reading)
        for name, paths in by_dataset_name(files).items()
    }
    reread = functools.partial(_make_config, config_path, bare, overrides)
    config = reread()
    forks.expect_forks(config.server.workers > 1)
    server.serve(config, lambda url: _announce(url, config), reread)


def _make_config(
    config_path: Path | None, bare: dict[str, Any], overrides: dict[str, Any]
) -> Config:
    tables = read_tables(config_path) if config_path else {}
    folder = config_path.parent if config_path else Path()
    make_config(tables | {"users": {}}, folder)  # So that the tables below are tables.
    for name in bare.keys() & tables.get("datasets", {}).keys():
        raise ConfigError(f"the configuration already has a dataset {name!r}")
    given = {name: value for name, value in overrides.items() if value is not None}
    tables["server"] = tables.get("server", {}) | given
    tables["datasets"] = tables.get("datasets", {}) | bare
    return make_config(tables, folder)


def _announce(url: str, config: Config) -> None:
    click.echo(f"Serving on {url} ({_native.current_kernel()} kernel)", err=True)
    for name in config.datasets:
        click.echo(f"  {url}{server.stream_path(name)}", err=True)
