"""Each subcommand of `streamapi` is the module of its name, which is loaded when it is used."""

import gc
import importlib
import logging
import sys
from types import ModuleType
from typing import Any

import click

from streamapi import extras
from streamapi.errors import Error

COMMANDS = ("serve", "demo", "cat", "get", "summary", "init", "check", "index", "key")


def _import_for_good(name: str) -> ModuleType:
    """What imports make lives as long as the process, so the collector need never walk it."""
    if name in sys.modules or not gc.isenabled():
        return importlib.import_module(name)
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        """On Windows, click would put variables and file names into a query's %, $ and *."""
        options.setdefault("windows_expand_args", False)
        return super().main(*args, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS) if extras.has_server() else ["get"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name != "get":
            extras.require_server(f"streamapi {cmd_name}")
        module = _import_for_good(f"{__name__}.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        is_unknown = args[0] not in COMMANDS and not args[0].startswith("-")
        if is_unknown and not ctx.resilient_parsing and extras.has_server():
            from streamapi.config import suggest  # slow to import, and `get` has no need of it

            ctx.fail(f"there is no command {args[0]!r}{suggest(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="streamapi")
def main() -> None:
    """Stream each customer their part of big line-oriented files."""
    log = logging.getLogger("streamapi")
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
