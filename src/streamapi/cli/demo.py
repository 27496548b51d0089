import shlex
import signal
import sys
from typing import NamedTuple

import click

from streamapi.config import load_config
from streamapi.demo.site import DemoSite, demo_site
from streamapi.server import serve


class Example(NamedTuple):
    purpose: str
    user: str
    dataset: str
    parameters: tuple[str, ...]

    def command(self, url: str, site: DemoSite) -> str:
        lines = [
            f"curl -sSNG {url}/v1/datasets/{self.dataset}/stream",
            f"-H 'Authorization: Bearer {site.keys[self.user]}'",
            *(f"--data-urlencode {shlex.quote(parameter)}" for parameter in self.parameters),
        ]
        return " \\\n  ".join(lines)


_CRUISING = ("where=alt > 30000", "fields=ident,pedigree,lat,lon,alt", "limit=8")

EXAMPLES = (
    Example("Cruising flights, each in its best view", "premium", "flights", _CRUISING),
    Example("The same for a user who holds only public data", "basic", "flights", _CRUISING),
    Example(
        "The last five minutes of departures and arrivals",
        "premium",
        "flights",
        ("since=-5m", "where=type in (departure, arrival)", "fields=type,ident,orig,dest"),
    ),
    Example(
        "Variants in a region, with the genotypes of two samples",
        "premium",
        "genomes",
        ("region=22:16050000-16050500", "samples=S0001,S0002", "fields=pos,ref,alt,calls.GT"),
    ),
    Example(
        "Where each flight is now",
        "premium",
        "flights",
        ("latest=true", "since=-2m", "where=type = position", "fields=id,lat,lon"),
    ),
    Example(
        "The newest five records of a trial user, whose feed is 15 minutes late",
        "trial",
        "flights",
        ("last=5", "fields=_c,type,ident"),
    ),
    Example(
        "Follow one airline live, until Ctrl-C",
        "premium",
        "flights",
        ("cursor=now", "follow=true", "where=ident ~ UAL*", "fields=_c,ident,lat,lon,alt"),
    ),
)


def _introduce(url: str, site: DemoSite) -> None:
    click.echo(f"Serving synthetic flights and genomes at {url}, until Ctrl-C.")
    click.echo(f"Configuration: {site.config_path}")
    click.secho(f"\nOpen the explorer at {url}/ with any of these keys:", bold=True)
    for user, key in site.keys.items():
        click.echo(f"  {user:8} {key}")
    click.echo("\nOr paste any of these into another terminal.")
    for example in EXAMPLES:
        click.secho(f"\n{example.purpose}:", bold=True)
        click.echo(example.command(url, site))


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True)
def demo(port: int) -> None:
    """Serve a synthetic live flight feed and a VCF, and print commands to paste."""
    # These would otherwise end the process at once, and leave the folder behind.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    with demo_site(port) as site:
        # Here SIGHUP means that the terminal has closed, not that there is anything to read again.
        serve(load_config(site.config_path), lambda url: _introduce(url, site), reread=sys.exit)
