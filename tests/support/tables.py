"""Reads one file through the engine, in blocks of a chosen size."""

from typing import NamedTuple

import orjson

from streamapi.config import make_config
from streamapi.engine.events import Batch
from streamapi.engine.local import open_local
from streamapi.engine.prefetch import Workers
from streamapi.engine.service import Service
from tests.support.engine import POOLS


class Result(NamedTuple):
    records: list
    warnings: list
    cursor: str


class Served:
    def __init__(self, path, *, block_bytes=1 << 20, grant=None, limits=None, **settings):
        tables = {
            "server": {"limits": limits or {}},
            "datasets": {"d": {"kind": "table", "path": str(path), **settings}},
            "users": {} if grant is None else {"anonymous": {"grants": {"d": grant}}},
        }
        config = make_config(tables, path.parent)
        self.service = Service(config, Workers(POOLS[2], block_bytes))
        self.source = self.service.datasets["d"].source
        self._caller = self.service.authenticate(None)

    def read(self, **query):
        _, stream = open_local(self.service, self._caller, "d", query)
        batches = [event for event in stream if isinstance(event, Batch)]
        lines = b"".join(bytes(batch.data) for batch in batches).splitlines()
        warnings = [warning for batch in batches for warning in batch.warnings]
        return Result(list(map(orjson.loads, lines)), warnings, stream.position.cursor)


def written(folder, content, name="t.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
