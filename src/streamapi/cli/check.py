import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import click

from streamapi.checks.files import check_file
from streamapi.checks.grants import idle_rules
from streamapi.checks.names import (
    configured_fields,
    missed_rotations,
    settings_fields,
    unmatched_paths,
)
from streamapi.checks.secrets import missing_secrets
from streamapi.cli.misspelt import find_absent
from streamapi.cli.options import (
    config_option,
    kind_option,
    named_files,
    pop_reading_settings,
    reading_options,
)
from streamapi.cli.users import examine_users
from streamapi.config import Config, DatasetSettings, Level, load_config, suggest_subject
from streamapi.engine.local import files_config
from streamapi.engine.service import Service
from streamapi.errors import Error
from streamapi.query.withholding import withholds
from streamapi.sources.files.found import find_files

_MOST_SHOWN = 1000  # of each file's faults


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@kind_option
@config_option
@click.option(
    "--level",
    type=click.Choice(get_args(Level)),
    default="recursive",
    show_default=True,
    help="required: structure and required fields. strict: also types. "
    "recursive: also inside json values and samples.",
)
@click.option("--time", metavar="FIELD", help="The files' time field.")
@reading_options
def check(
    files: tuple[str, ...], kind: str | None, config_path: Path | None, level: Level, **options: Any
) -> None:
    """Check files, or a configuration with its grants and data. Exits with 1 on any fault.

    With --config, name datasets to check only their data.
    """
    settings = pop_reading_settings(options) | (
        {"time": options["time"]} if options["time"] else {}
    )
    faults: Iterator[str]
    if config_path is None:
        if not files:
            raise click.UsageError("name a FILE or --config")
        faults = (fault for file in files for fault in _check_file(file, kind, settings, level))
    elif kind or settings:
        raise click.UsageError("with --config, the settings come from there")
    else:
        faults = _check_config(config_path, files, level)
    count = 0
    for fault in faults:
        count += 1
        if fault:
            click.echo(fault)
    total = "No faults" if count == 0 else f"{count:,} fault{'s' * (count > 1)}"
    click.echo(f"{total} at level {level}", err=True)
    if count:
        raise SystemExit(1)


def _check_file(
    file: str, kind: str | None, settings: dict[str, Any], level: Level
) -> Iterator[str]:
    """Files that are named together need not be of one kind, or form one dataset."""
    try:
        config = files_config(named_files([file], kind, **settings))
    except Error as error:
        yield str(error)
        return
    [dataset] = config.datasets.values()
    if not find_files(dataset, config.folder):
        yield f"{file}: no such file"
    yield from _check_data(dataset, config, level)
    yield from _check_names(file, dataset, config, settings_fields(dataset, config.server.limits))


def _check_config(path: Path, chosen: tuple[str, ...], level: Level) -> Iterator[str]:
    config = load_config(path)
    for name in chosen:
        if name not in config.datasets:
            hint = suggest_subject(name, config.datasets)
            raise click.UsageError(f"there is no dataset {name!r}{hint}")
    grants = list(config.each_grant())
    try:
        service = Service(config)
        findings, grants = examine_users(service.site)
        catalogs = service.catalogs()
        wholes = service.owner().user.grants
        findings += idle_rules(config, grants, wholes, catalogs, is_thorough=True)
        for finding in (*findings, *service.site.slips(grants)):
            if finding.is_fault:
                yield f"{path}: {finding.text}"
            else:
                click.echo(f"warning: {path}: {finding.text}", err=True)
        for name, catalog in catalogs.items():
            if name in (chosen or config.datasets):
                named = configured_fields(config, grants, name)
                yield from _check_names(str(path), catalog.settings, config, named)
        for warning in (*unmatched_paths(catalogs), *missed_rotations(config, catalogs)):
            click.echo(f"warning: {path}: {warning}", err=True)
    except Error as error:
        yield f"{path}: {error}"
    for warning in missing_secrets(config, grants):
        click.echo(f"warning: {path}: {warning}", err=True)
    for name in chosen or config.datasets:
        if config.datasets[name].kafka:
            click.echo(
                f"warning: {path}: datasets.{name}: Kafka's records are not checked", err=True
            )
        held = (each.grant for each in grants if each.dataset == name)
        is_restricted = any(withholds(config.datasets[name], grant) for grant in held)
        yield from _check_data(config.datasets[name], config, level, is_restricted)


def _check_names(
    file: str, dataset: DatasetSettings, config: Config, named: dict[str, list[str]]
) -> Iterator[str]:
    """A field may be still to come, so only one that is nearly another's name is a fault."""
    with contextlib.suppress(Error):  # The check of the data reports what cannot be read.
        for absent in find_absent(dataset, config.folder, named):
            if absent.suggestion:
                yield f"{file}: {absent}"
            else:
                click.echo(f"warning: {file}: {absent}", err=True)


def _check_data(
    dataset: DatasetSettings, config: Config, level: Level, is_restricted: bool = False
) -> Iterator[str]:
    """Yields each fault's text, which is empty past the most that are shown."""
    files = find_files(dataset, config.folder)
    for file in files:
        is_growing = dataset.live and file is files[-1] and not file.storage.is_remote
        name = file.path.removeprefix(f"{Path.cwd()}/")
        faults = check_file(
            file,
            dataset,
            config.server.limits,
            level,
            is_growing=is_growing,
            is_restricted=is_restricted,
        )
        for number, fault in enumerate(faults):
            if number == _MOST_SHOWN:
                click.echo(f"{name}: further faults are only counted", err=True)
            yield f"{name}{fault}" if number < _MOST_SHOWN else ""
