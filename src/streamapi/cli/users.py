"""`streamapi check` examines the users of the file and of the store."""

from streamapi.checks.grants import Finding
from streamapi.config import PlacedGrant
from streamapi.engine.site import Site
from streamapi.errors import ConfigError


def examine_users(site: Site) -> tuple[list[Finding], list[PlacedGrant]]:
    """Also returns the grants that are worth checking against the data."""
    findings, grants = [], list(site.grants)
    seen = {(each.dataset, each.grant) for each in grants}
    directory = site.directory
    for name in directory.names():
        account, is_in_file = directory.account(name), name in site.config.users
        assert account
        holder = f"users.{name}" if is_in_file else f"stored user {name!r}"
        if is_in_file and directory.stored and name in directory.stored.settings:
            findings.append(Finding(f"{holder}: it hides a stored user of this name", False))
        findings += [Finding(f"{holder}: {fault}", True) for fault in account.faults]
        findings += [Finding(f"{holder}: {lack}", False) for lack in account.lacks]
        for dataset_name, grant in account.user.grants.items():
            if (dataset_name, grant) in seen:
                continue
            seen.add((dataset_name, grant))
            dataset, place = site.datasets[dataset_name], f"{holder}: grants.{dataset_name}"
            try:
                dataset.check(dataset.layout_if_any(), grant, place)
            except ConfigError as error:
                findings.append(Finding(str(error), True))
                continue
            # A plan's rules have been listed once, and only its vars differ from user to user.
            plan = site.config.plans.get(account.user.plan or "")
            planned = plan.grants.get(dataset_name) if plan else None
            if not planned or vars(planned) != vars(grant):
                grants.append(PlacedGrant(place, dataset_name, grant))
            else:
                findings += (slip.at(place) for slip in dataset.slips_in_vars(grant))
    return findings, grants
