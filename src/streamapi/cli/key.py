import click

from streamapi.accounts.directory import hash_key, new_key


@click.command()
def key() -> None:
    """Make an API key, and the line that admits it."""
    secret = new_key()
    click.echo(f"Give this key to the user. It is not stored anywhere:\n\n  {secret}\n")
    click.echo(f'Put this under [users.NAME]:\n\n  key_sha256 = "{hash_key(secret)}"')
