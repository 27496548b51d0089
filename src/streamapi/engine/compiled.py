"""Recent plans are kept, so that a query is compiled once for all of its pages."""

import threading
from collections import OrderedDict
from collections.abc import Hashable

from streamapi.config import Grant
from streamapi.engine.dataset import Dataset
from streamapi.engine.passes import LONGEST_SHARING_FILTER
from streamapi.engine.pool import FairPool
from streamapi.query.params import Query
from streamapi.query.plan import Plan

_MOST_BYTES = 32 << 20
# A plan's size is guessed from its query's and its grant's.
_LEAST_PLAN_BYTES = 16 << 10
_BYTES_PER_CHARACTER = 48


class CompiledPlans:
    """Users share none, or the time of a reply would tell what another has asked for."""

    def __init__(self, pool: FairPool) -> None:
        self._pool = pool
        self._lock = threading.Lock()
        self._plans: OrderedDict[Hashable, tuple[Plan, int]] = OrderedDict()  # the oldest first
        self._size = 0

    def get(self, owner: str, dataset: Dataset, grant: Grant, query: Query) -> Plan:
        """Returns a plan that is the caller's own to change."""
        rules = Plan.rules_of(query)
        key = owner, dataset, grant, rules
        with self._lock:
            if known := self._plans.get(key):
                self._plans.move_to_end(key)
        if known and known[0].layout is dataset.layout_for(grant):
            return known[0].renewed(query)
        if len(rules) > LONGEST_SHARING_FILTER:
            # Compiling holds the GIL, so it takes turns with other users' work.
            plan = self._pool.run(owner, lambda: dataset.plan(grant, query))
        else:
            plan = dataset.plan(grant, query)
        characters = len(rules) + len(grant.where or "") + len(plan.layout.fields)
        self._keep(key, plan, _LEAST_PLAN_BYTES + _BYTES_PER_CHARACTER * characters)
        return plan.renewed(query)

    def clear(self) -> None:
        with self._lock:
            self._plans.clear()
            self._size = 0

    def _keep(self, key: Hashable, plan: Plan, size: int) -> None:
        if size > _MOST_BYTES // 4:
            return
        with self._lock:
            if replaced := self._plans.pop(key, None):
                self._size -= replaced[1]
            self._plans[key] = plan, size
            self._size += size
            while self._size > _MOST_BYTES:
                self._size -= self._plans.popitem(last=False)[1][1]
