"""These helpers write small VCFs, and stream them through a grant with no server."""

import json
from dataclasses import dataclass

from streamapi.config import make_config
from streamapi.engine.events import Batch
from streamapi.engine.formats import make_framing
from streamapi.engine.pool import FairPool
from streamapi.engine.prefetch import Workers
from streamapi.engine.service import Service
from streamapi.query.params import StreamQuery, parse_query

_POOL = FairPool(2)


def declare(kind, key, number, type, description="made up"):
    return f'##{kind}=<ID={key},Number={number},Type={type},Description="{description}">'


def vcf_text(*records, meta=(), samples=(), version="4.3"):
    """Records are written with spaces for tabs."""
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
    if samples:
        columns += ["FORMAT", *samples]
    head = [f"##fileformat=VCFv{version}", *meta, "\t".join(columns)]
    return "\n".join([*head, *(record.replace(" ", "\t") for record in records)]) + "\n"


def _refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def _without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def strict_json(line):
    text = line.decode()
    return json.loads(text, parse_constant=_refuse_constant, object_pairs_hook=_without_repeats)


@dataclass
class Reply:
    start: dict
    body: bytes  # without control lines
    warnings: list
    cursor: str

    @property
    def records(self):
        return [strict_json(line) for line in self.body.splitlines()]

    def column(self, field):
        return [record[field] for record in self.records]


class Genomes:
    def __init__(self, path, block_bytes=1 << 20, withdrawn=(), limits=(), families=None, **grant):
        tables = {
            "server": {"limits": dict(limits)},
            "datasets": {"g": {"kind": "vcf", "path": path.name, "withdrawn": list(withdrawn)}},
            "users": {"anonymous": {"grants": {"g": grant}}},
        }
        if families is not None:
            path.with_name("families.ped").write_bytes(families.encode())
            tables["datasets"]["g"]["families"] = "families.ped"
        self.service = Service(make_config(tables, path.parent), Workers(_POOL, block_bytes))
        self.caller = self.service.authenticate(None)
        self.dataset, self.grant = self.service.find(self.caller, "g")

    def describe(self):
        return self.dataset.plan(self.grant, StreamQuery()).access.describe()

    def get(self, **options):
        query = parse_query(StreamQuery, {"control": False, "on_error": "skip", **options})
        plan = self.dataset.plan(self.grant, query)
        output = make_framing("g", plan, query)
        stream = self.service.open(self.caller, self.dataset, plan, output.options())
        buffers, warnings = output.start(stream.position.cursor), []
        for event in stream:
            if isinstance(event, Batch):
                buffers += output.batch(event)
                warnings += event.warnings
        start = plan.access.start_facts(query)
        return Reply(start, b"".join(buffers), warnings, stream.position.cursor)
