"""Options that several commands share."""

from pathlib import Path
from typing import get_args

import click

from streamapi.config import Kind

config_option = click.option(
    "--config", "config_path", type=click.Path(path_type=Path), help="A TOML configuration."
)
kind_option = click.option("--kind", type=click.Choice(get_args(Kind)), help="What the files hold.")
