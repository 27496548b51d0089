"""A site is one configuration, opened: its datasets, and who may have what of them."""

import contextlib
import functools
import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from streamapi.accounts.binding import LacksVariable, variables_in_file
from streamapi.accounts.directory import Directory, Identity, hash_key
from streamapi.accounts.stored import StoredUsers
from streamapi.accounts.tokens import TokenRequest
from streamapi.checks.consent import unknown_samples
from streamapi.checks.grants import Finding
from streamapi.checks.unmatched import may_be_refused
from streamapi.config import ANONYMOUS, Config, Grant, PlacedGrant, User, suggest_subject
from streamapi.engine.dataset import Dataset
from streamapi.engine.field_search import glance_at_fields
from streamapi.engine.requester import Requester
from streamapi.errors import ConfigError, StreamError, copy_of
from streamapi.query.consent import withdrawn_under
from streamapi.query.params import Query
from streamapi.query.plan import full_grant
from streamapi.sources.variants.vcf_header import VcfLayout

__all__ = ["Caller", "Site", "hash_key"]
log = logging.getLogger("streamapi")


@dataclass(frozen=True)
class Caller:
    name: str
    user: User  # with its plan applied, and only bound grants that are in force
    key: str | None = field(default=None, repr=False)
    identity: Identity | None = field(default=None, repr=False)  # None if no key was asked of it
    requester: Requester | None = field(default=None, compare=False)

    @property
    def changes_at(self) -> float:
        """Returns when its key, its user or one of its grants expires."""
        return self.identity.changes_at if self.identity else math.inf


@contextlib.contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{place}: {error}") from None


class Site:
    """It never changes. A reload makes another, which takes over the datasets that are the same."""

    def __init__(
        self, config: Config, previous: "Site | None" = None, stored: StoredUsers | None = None
    ) -> None:
        self.config = config
        self.directory: Directory = Directory(
            config, stored, previous.directory if previous else None
        )
        # Removing the last user must not open a running server to everybody.
        self.is_open: bool = not config.has_users and (previous is None or previous.is_open)
        self.datasets: dict[str, Dataset] = {}
        limits = config.server.limits
        faults: dict[str, str] = {}
        full_grants: dict[str, Grant] = {}
        layout = functools.cache(Dataset.layout_if_any)
        for name, settings in config.datasets.items():
            with _at(f"datasets.{name}"):
                full_grants[name] = self.directory.binder.bound(name, full_grant(settings), {})
            dataset = previous.datasets.get(name) if previous else None
            if not dataset or (dataset.settings, dataset.limits) != (settings, limits):
                with _at(f"datasets.{name}"):
                    dataset = Dataset(name, settings, config.folder, limits)
                if fault := dataset.fault_in_files():
                    faults[name] = f"datasets.{name}: {fault}"
                    if previous and previous.config.datasets.get(name) != settings:
                        raise ConfigError(faults[name])
                dataset.check(layout(dataset), full_grants[name], f"datasets.{name}")
            self.datasets[name] = dataset
        if faults and len(faults) == len(self.datasets) and not previous:
            raise ConfigError(next(iter(faults.values())))
        for fault in faults.values():
            log.warning("warning: %s; it cannot be served until that is mended", fault)
        self.grants = list(self._grants_in_file())
        # Only what is new is checked, lest one bad data file keep a revoked key valid.
        self._checked: set[tuple[Dataset, Grant]] = set()
        for place, name, grant in self.grants:
            pair = (dataset := self.datasets[name]), grant
            if pair not in self._checked and not (previous and pair in previous._checked):
                dataset.check(layout(dataset), grant, place)
            self._checked.add(pair)
        # Whoever has the files at hand needs no grant.
        self.owner = Caller(ANONYMOUS, User(grants=full_grants, metrics=True))

    def identify(self, key: str | None, *, may_wait: bool = True) -> Caller:
        """It may wait a little for the store or the provider, if the key is new to it."""
        if self.is_open:
            return self.owner
        identity = self.directory.identify(key, may_wait=may_wait)
        return Caller(identity.name, identity.user, key, identity)

    def find(self, caller: Caller, name: str) -> tuple[Dataset, Grant]:
        if name not in caller.user.grants or name not in self.datasets:
            hint = suggest_subject(name, filter(self.datasets.__contains__, caller.user.grants))
            raise StreamError("not_found", f"you have no dataset {name[:80]!r}{hint}")
        return self.datasets[name], caller.user.grants[name]

    def confirm(self, caller: Caller, dataset: Dataset, grant: Grant) -> Caller:
        """Returns the caller as of now. Raises if what began under this grant may not go on."""
        current = self.identify(caller.key, may_wait=False)
        if (current.name, *self.find(current, dataset.name)) != (caller.name, dataset, grant):
            raise StreamError("reconfigured", "your grant or the dataset has changed; resume")
        return current

    def check_user(self, user: User) -> tuple[str, ...]:
        """Raises ConfigError for a user who would not get what was meant. Returns warnings."""
        account = self.directory.binder.account(user, now=-math.inf)
        if account.faults:
            raise ConfigError("; ".join(account.faults))
        warnings = list(account.lacks)
        for name, grant in account.user.grants.items():
            dataset, place = self.datasets[name], f"grants.{name}"
            is_new = (dataset, grant) not in self._checked
            if not (is_new or may_be_refused(grant)):
                continue
            layout = dataset.layout_if_any()
            dataset.check(layout, grant, place)
            if isinstance(layout, VcfLayout):
                withdrawn = withdrawn_under(dataset.settings, grant, layout.cohort)
                warnings += (
                    f"{place}.{each}" for each in unknown_samples(grant, withdrawn, layout)
                )
            for slip in dataset.slips(layout, grant):
                if slip.is_refused and not user.disabled:  # No sample holds up a suspension.
                    raise ConfigError(f"{place}.{slip.cause}")
                warnings.append(f"{place}.{slip.cause}")
        return tuple(warnings)

    def slips(self, grants: Iterable[PlacedGrant]) -> Iterator[Finding]:
        """Yields the restrictions that seem to withhold nothing. A fault's grant is refused.

        None stops a start or a reload, since the judgement changes with the data.
        """
        layout = functools.cache(Dataset.layout_if_any)
        for name, dataset in self.datasets.items():
            whole = self.owner.user.grants[name]
            yield from (slip.at(f"datasets.{name}") for slip in dataset.own_slips(whole))
        for place, name, grant in grants:
            dataset = self.datasets[name]
            with contextlib.suppress(StreamError):  # The files have changed, as requests will tell.
                slips = dataset.slips(layout(dataset) if may_be_refused(grant) else None, grant)
                yield from (slip.at(place) for slip in slips)

    def slips_in_file(self) -> Iterator[Finding]:
        """Also binds the plans' grants with the vars of each user in the file."""
        yield from self.slips(self.grants)
        for user_name, user in self.config.users.items():
            account = self.directory.account(user_name) if user.vars else None
            for name, grant in account.user.grants.items() if account else ():
                for slip in () if name in user.grants else self.datasets[name].slips_in_vars(grant):
                    yield slip.at(f"users.{user_name}: grants.{name}")

    def make_token(self, maker: Caller, asked: TokenRequest) -> tuple[str, float, list[str]]:
        """Returns a token, when it expires, and warnings. It must fit at least one dataset."""
        identity = maker.identity or Identity(maker.name, maker.user, None, math.inf)
        made = self.directory.make_token(identity, asked)
        narrowed = self.identify(made[0])
        refusals, doubts = [], []
        for name in maker.user.grants if asked.dataset is None else [asked.dataset]:
            try:
                dataset, grant = self.find(maker, name)
                fields = asked.fields
                if fields and dataset.settings.kind.is_variants:  # No query can send trios.
                    fields = [field for field in fields if field != "trios"] or None
                plan = dataset.plan(grant, Query(where=asked.where, fields=fields))
                dataset.plan(self.find(narrowed, name)[1], Query())
            except StreamError as error:
                refusals.append(copy_of(error))
                continue
            # Only its maker can be told, since its bearer may not read its filter.
            if not (details := glance_at_fields(dataset.source, plan)):
                return *made, []
            doubts += [f"{name}: {detail}" for detail in details]
        if doubts:
            return *made, doubts
        raise refusals[0] if refusals else StreamError("not_found", "you have no dataset")

    def _grants_in_file(self) -> Iterator[PlacedGrant]:
        """The grants under [plans] are bound for no user in particular."""
        binder = self.directory.binder
        for plan_name, plan in self.config.plans.items():
            for name, grant in plan.grants.items():
                place = f"plans.{plan_name}.grants.{name}"
                with _at(place):
                    yield PlacedGrant(place, name, binder.bound_for_anyone(name, grant))
        for user_name, user in self.config.users.items():
            for name, grant in user.grants.items():
                place = f"users.{user_name}.grants.{name}"
                with _at(place), contextlib.suppress(LacksVariable):
                    bound = binder.bound(name, grant, variables_in_file(user))
                    yield PlacedGrant(place, name, bound)
