"""What a grant keeps from its holder."""

from streamapi.config import DatasetSettings, Grant

# A rule that is not listed here counts as withholding, so that a new one fails closed.
_WITHHOLD_NOTHING = {"publish", "sources", "all_sites", "expires", "exempt"}


def withholds(settings: DatasetSettings, grant: Grant) -> bool:
    """Whether any record, field or sample may lie outside the grant."""
    rules = grant.model_dump(exclude_defaults=True).keys() - _WITHHOLD_NOTHING
    return bool(rules or set(settings.sources or ()).difference(grant.sources or ()))
