"""Finds datasets whose cursors give away what a grant hides."""

from collections.abc import Iterator

from streamapi.config import Config
from streamapi.query.withholding import withholds


def missing_secrets(config: Config) -> Iterator[str]:
    for name, settings in config.datasets.items():
        grants = (user.grants[name] for user in config.users.values() if name in user.grants)
        if not settings.cursor_secret and any(withholds(settings, grant) for grant in grants):
            yield (
                f"datasets.{name}: a grant hides part of it, but without a cursor_secret its "
                "cursors show the length of every line, from which hidden values can be guessed"
            )
