"""Parquet files for the tests, and ways to read them through the engine."""

import pyarrow as pa
import pyarrow.parquet as pq

from streamapi.engine.events import Batch
from streamapi.engine.local import open_local
from tests.support.engine import Engine

START = 1_700_000_000


def flights(count, first=0):
    return pa.Table.from_pylist(
        [
            {
                "n": n,
                "t": START + n,
                "id": f"F{n // 50}",
                "airline": "UAL" if n % 3 else "DAL",
                "alt": n * 10 if n % 7 else None,
                "reg": f"SECRET{n}",
                "pos": {"lat": n / 8, "exact": "SECRET"},
            }
            for n in range(first, first + count)
        ]
    )


def write(path, table, **options):
    pq.write_table(table if isinstance(table, pa.Table) else pa.table(table), path, **options)
    return path


def engine_on(folder, block_bytes=1 << 20, **settings):
    dataset = {"kind": "parquet", "path": "*.parquet"} | settings
    return Engine(folder, dataset, block_bytes=block_bytes)


def body_of(engine, grant=None, **query):
    """Returns a stream's bytes in any format, and its warnings."""
    framing, stream = open_local(engine.service, engine.caller(grant), "feed", query)
    parts, warnings = list(map(bytes, framing.start(stream.first_cursor))), []
    for event in stream:
        is_batch = isinstance(event, Batch)
        parts += map(bytes, framing.batch(event) if is_batch else framing.end(event))
        warnings += event.warnings if is_batch else ()
    return b"".join(parts), warnings


def arrow_of(engine, grant=None, **query):
    body, warnings = body_of(engine, grant, format="arrow", **query)
    assert warnings == []
    table = pa.ipc.open_stream(body).read_all()
    table.validate(full=True)
    return table
