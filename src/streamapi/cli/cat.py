import sys
from typing import Any

import click

from streamapi.cli.target import find_target, target_options
from streamapi.engine.events import Batch
from streamapi.engine.formats import Framing
from streamapi.engine.local import open_local
from streamapi.engine.stream import Stream


@click.command()
@target_options
@click.option("--fields", multiple=True, metavar="A,B", help="Only these fields.")
@click.option("--calls", metavar="true|false", help="false leaves genotypes out.")
@click.option("--speed", metavar="X", help="Replay at X times real time.")
@click.option("--cursors", is_flag=True, help="Give each record its _cursor.")
@click.option("--follow", is_flag=True, help="Wait for more at the end.")
@click.option("--format", metavar="FORMAT", help="[default: ndjson]")
@click.option(
    "--escape-formulas", metavar="true|false", help="false leaves CSV's text just as it is."
)
def cat(**options: Any) -> None:
    """Print the records of files, or with --config of one dataset. Warnings go to stderr."""
    target = find_target(**options)
    if not _print(*open_local(target.service, target.caller, target.name, target.query)):
        target.explain_emptiness()


def _print(framing: Framing, stream: Stream) -> bool:
    """Returns whether there was any record."""
    has_records = False
    out = sys.stdout.buffer
    out.writelines(framing.start(stream.first_cursor))
    for event in stream:
        if isinstance(event, Batch):
            out.writelines(framing.batch(event))
            out.flush()
            has_records |= event.records > 0
            for warning in event.warnings:
                click.echo(f"warning: {warning}", err=True)
        else:
            out.writelines(framing.end(event))
    return has_records
