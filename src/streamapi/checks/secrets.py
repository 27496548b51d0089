"""Finds datasets whose cursors give away what a grant hides."""

from collections.abc import Iterator, Sequence

from streamapi.config import Config, PlacedGrant
from streamapi.query.withholding import withholds


def missing_secrets(config: Config, grants: Sequence[PlacedGrant]) -> Iterator[str]:
    for name, settings in config.datasets.items():
        held = (each.grant for each in grants if each.dataset == name)
        if not settings.cursor_secret and any(withholds(settings, grant) for grant in held):
            yield (
                f"datasets.{name}: a grant hides part of it, but without a cursor_secret its "
                "cursors show the length of every line, from which hidden values can be guessed"
            )
