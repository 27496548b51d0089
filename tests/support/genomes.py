"""These helpers write small VCFs, and stream them through a grant with no server."""

from dataclasses import dataclass

from streamapi.config import make_config
from streamapi.engine.events import Batch
from streamapi.engine.formats import make_framing
from streamapi.engine.prefetch import Workers
from streamapi.engine.service import Service
from streamapi.query.params import StreamQuery
from tests.support.engine import POOLS
from tests.support.json_texts import strict_json


def declare(kind, key, number, type, description="made up"):
    return f'##{kind}=<ID={key},Number={number},Type={type},Description="{description}">'


def vcf_text(*records, meta=(), samples=(), version="4.3"):
    """Records are written with spaces for tabs."""
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
    if samples:
        columns += ["FORMAT", *samples]
    head = [f"##fileformat=VCFv{version}", *meta, "\t".join(columns)]
    return "\n".join([*head, *(record.replace(" ", "\t") for record in records)]) + "\n"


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
        self.service = Service(make_config(tables, path.parent), Workers(POOLS[2], block_bytes))
        self.caller = self.service.authenticate(None)
        self.dataset, self.grant = self.service.find(self.caller, "g")

    def describe(self):
        return self.dataset.plan(self.grant, StreamQuery()).access.describe()

    def get(self, **options):
        asked = {"control": False, "on_error": "skip", **options}
        framing, stream = self.service.open_stream(self.caller, "g", asked, make_framing)
        buffers, warnings = framing.start(stream.first_cursor), []
        for event in stream:
            if isinstance(event, Batch):
                buffers += framing.batch(event)
                warnings += event.warnings
        start = stream.plan.access.start_facts(framing.query)
        return Reply(start, b"".join(buffers), warnings, stream.position.cursor)
