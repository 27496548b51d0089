"""`cat` and `summary` read files, or a configuration's dataset as one of its users."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from streamapi.checks.grants import idle_rules
from streamapi.checks.names import settings_fields
from streamapi.cli.misspelt import find_absent
from streamapi.cli.options import (
    config_option,
    kind_option,
    named_files,
    pop_reading_settings,
    reading_options,
)
from streamapi.config import PlacedGrant, load_config, suggest_subject
from streamapi.engine.local import files_service
from streamapi.engine.service import Caller, Service
from streamapi.errors import Error
from streamapi.query.params import gather

_OPTIONS = (
    click.argument("files", nargs=-1, required=True, metavar="FILE..."),
    kind_option,
    config_option,
    click.option("--as", "user", metavar="USER", help="With --config: show what this user gets."),
    click.option("--time", metavar="FIELD", help="The files' time field."),
    click.option("--key", metavar="FIELD", help="The field that names the entity."),
    click.option("--topic", metavar="TEMPLATE", help="Such as {type}.{orig}."),
    click.option("--where", multiple=True, metavar="EXPRESSION", help="Repeated ones are ANDed."),
    click.option("--since", metavar="TIME", help="Epoch seconds, ISO 8601, or such as -5m."),
    click.option("--until", metavar="TIME", help="Only records before this."),
    click.option("--topics", multiple=True, metavar="PATTERNS", help="Such as position.#"),
    click.option("--region", multiple=True, metavar="REGION", help="Such as 22:100-200."),
    click.option("--samples", multiple=True, metavar="A,B", help="Only these samples."),
    click.option("--every", metavar="SECONDS", help="One record per key in each such window."),
    click.option("--shard", metavar="I/N", help="Only this share of the keys."),
    click.option("--latest", is_flag=True, help="Only each key's last record."),
    click.option("--last", metavar="N", help="Only the last N records."),
    click.option("--limit", metavar="N", help="Stop after N records."),
    click.option("--cursor", help="Start after this position, or `now`."),
    click.option("--on-error", metavar="skip|abort", help="At a malformed line.  [default: skip]"),
    reading_options,
)


def target_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class Target:
    service: Service
    caller: Caller
    name: str
    query: dict[str, Any]
    is_configured: bool

    def explain_emptiness(self) -> None:
        """Warns of fields that the options for bare files name, and the files lack."""
        if self.is_configured:
            return
        config = self.service.config
        settings, limits = config.datasets[self.name], config.server.limits
        named = settings_fields(settings, limits)
        with contextlib.suppress(Error):  # Damage outside what the query read does not fail it.
            for absent in find_absent(settings, config.folder, named):
                click.echo(f"warning: --{absent}", err=True)


def find_target(
    files: tuple[str, ...],
    kind: str | None,
    config_path: Path | None,
    user: str | None,
    **options: Any,
) -> Target:
    """Takes the values of `target_options`. A command's other options join the query."""
    settings = {name: value for name in ("time", "key", "topic") if (value := options.pop(name))}
    settings |= pop_reading_settings(options)
    query = gather(
        (name, str(value))
        for name, given in options.items()
        for value in (given if isinstance(given, tuple) else [given])
        if value not in (None, False)
    )
    if config_path is None:
        if user is not None:
            raise click.UsageError("--as needs --config")
        service = files_service(named_files(files, kind, live="follow" in query, **settings))
        [name] = service.datasets
        return Target(service, service.owner(), name, query, is_configured=False)
    if len(files) > 1 or kind or settings:
        raise click.UsageError("with --config, name one dataset; its settings come from there")
    config = load_config(config_path)
    service = Service(config, opens_store=user is not None and user not in config.users)
    [name], known = files, service.config.datasets
    if name not in known:
        raise click.UsageError(f"there is no dataset {name!r}{suggest_subject(name, known)}")
    caller = _caller(service, user, name)
    if known[name].kind.is_variants:
        _warn_of_consent(service, caller, name, is_user=user is not None)
    return Target(service, caller, name, query, is_configured=True)


def _warn_of_consent(service: Service, caller: Caller, name: str, *, is_user: bool) -> None:
    """What is printed may be a release, and no server starts to warn of a misspelt withdrawal."""
    place = f"users.{caller.name}.grants.{name}"
    grants = [PlacedGrant(place, name, caller.user.grants[name])] if is_user else []
    wholes, catalogs = service.owner().user.grants, {name: service.catalogs()[name]}
    for finding in idle_rules(service.config, grants, wholes, catalogs, is_thorough=False):
        click.echo(f"warning: {finding.text}", err=True)


def _caller(service: Service, name: str | None, dataset: str) -> Caller:
    if name is None:
        return service.owner()
    directory = service.site.directory
    if not (account := directory.account(name)):
        raise click.UsageError(
            f"there is no user {name!r}{suggest_subject(name, directory.names())}"
        )
    if account.user.disabled:
        raise click.UsageError(f"{name} is disabled, and so gets nothing")
    if dataset not in account.user.grants:
        places = ("plan:", f"grants.{dataset}:")
        causes = [each for each in (*account.faults, *account.lacks) if each.startswith(places)]
        raise click.UsageError("; ".join([f"{name} has no grant for {dataset}", *causes]))
    return Caller(name, account.user)
