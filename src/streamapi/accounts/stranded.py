"""A change to [plans] can leave stored users without their grants."""

from collections import defaultdict
from collections.abc import Iterator

import orjson

from streamapi.accounts.directory import Directory
from streamapi.config import Config, suggest


def stranded_users(config: Config, directory: Directory) -> Iterator[str]:
    """It binds no grant, and so is quick with any number of users."""
    members: dict[str, list[str]] = defaultdict(list)
    given: dict[str, set[str]] = defaultdict(set)
    for name, text in directory.stored.settings.copy().items() if directory.stored else ():
        settings = orjson.loads(text)
        if (plan := settings.get("plan")) and not settings.get("disabled"):
            members[plan].append(name)
            given[plan].update(settings.get("vars", ()))
    for plan, names in members.items():
        users = f"its stored users ({len(names):,}, such as {names[0]!r})"
        if plan not in config.plans:
            hint = suggest(plan, config.plans)
            yield f"there is no plan {plan!r}, so {users} get nothing{hint}"
        for name in sorted(directory.binder.variables_of(plan) - given[plan]):
            hint = suggest(name, given[plan])
            yield f"plans.{plan}: none of {users} has the var {name!r}{hint}"
