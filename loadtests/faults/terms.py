"""The records of the feed, and what each grant and query must make of them."""

import random
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Record = dict[str, str]

SOURCES = ["public", "aireon", "acars"]
# The longer ones begin with the shorter, so that a torn line can name fewer sources than it has.
_PEDIGREES = ["public", "public+aireon", "public+acars", "acars"]


def make_record(name: str, chance: random.Random, padding: int = 0) -> Record:
    """`n` names the record. The fields are shuffled, so that a line can tear after any of them."""
    fields = {
        "n": name,
        "_c": str(int(time.time())),
        "id": f"F{chance.randrange(6)}",
        "type": chance.choice(["position", "position", "arrival"]),
        "ident": f"{chance.choice(['UAL', 'DAL', 'GOV'])}{chance.randrange(100)}",
        "alt": str(chance.randrange(40_000)),
        "reg": f"secret-of-{name}",
        "pedigree": chance.choice(_PEDIGREES),
    }
    if chance.random() < 0.3:
        fields["views"] = " ".join(sorted({fields["pedigree"], chance.choice(_PEDIGREES)}))
    if padding:
        fields["pad"] = "x" * padding
    return dict(chance.sample(list(fields.items()), len(fields)))


def make_beacon(name: str) -> Record:
    """A record that every reader's terms admit, for telling when all have caught up."""
    shared = {"id": "F0", "type": "position", "ident": "UAL1", "alt": "30000", "pedigree": "public"}
    return {"n": name, "_c": str(int(time.time()))} | shared


@dataclass(frozen=True)
class Terms:
    """A grant and a query. `condition` restates their `where` and `topics` in Python."""

    grant: Mapping[str, Any] = field(default_factory=dict)
    query: Mapping[str, Any] = field(default_factory=dict)
    condition: Callable[[Record], bool] = lambda record: True

    @property
    def every(self) -> int | None:
        return self.grant.get("every") or self.query.get("every")

    @property
    def delay(self) -> float:
        return float(self.grant.get("delay", "0s").removesuffix("s"))

    def admits(self, record: Record) -> bool:
        shard, shards = map(int, self.query.get("shard", "0/1").split("/"))
        is_in_shard = zlib.crc32(record["id"].encode()) % shards == shard
        return self._is_best_view(record) and self.condition(record) and is_in_shard

    def show(self, record: Record) -> Record:
        hidden = {*self.grant.get("hide", ()), *(["views"] if "sources" in self.grant else [])}
        listed = self.query.get("fields") or self.grant.get("fields") or record
        return {name: record[name] for name in listed if name in record and name not in hidden}

    def _is_best_view(self, record: Record) -> bool:
        if "sources" not in self.grant:
            return True
        views = [record["pedigree"], *record.get("views", "").split()]
        held = [view for view in views if set(view.split("+")) <= set(self.grant["sources"])]
        return bool(held) and max(held, key=_worth) == record["pedigree"]


def _worth(pedigree: str) -> int:
    return sum(1 << SOURCES.index(source) for source in pedigree.split("+"))
