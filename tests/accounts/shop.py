"""A vendor's site with no server, for the tests of lists, plans and sign-in."""

import orjson

from streamapi.config import load_config
from streamapi.engine.events import Batch
from streamapi.engine.local import open_local
from streamapi.engine.service import Service
from tests.server.site import feed_text

FLIGHTS = [
    {"t": str(1_700_000_000 + n), "id": f"F{n % 2}", "reg": f"N{n}", "op": op, "alt": f"{n}000"}
    for n, op in enumerate(["UAL", "DAL", "UAL", "AAL", "x or has(op)", "$airline"])
]
DATASET = '[datasets.f]\nkind = "feed"\npath = "f.tsv"\ntime = "t"\nkey = "id"\nlive = true\n'
VCF = """\
##fileformat=VCFv4.3
##contig=<ID=1>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT A B C
1 100 a A G . . . GT 0/1 0/1 0/1
1 101 b A G . . . GT 0/1 0/1 0/1
1 200 c A G . . . GT 0/1 0/1 0/1
1 201 d A G . . . GT 0/1 0/1 0/1
""".replace(" ", "\t")
COHORT = '[datasets.v]\nkind = "vcf"\npath = "v.vcf"\n'


class Shop:
    def __init__(self, folder, text):
        self.folder = folder
        (folder / "f.tsv").write_text(feed_text(FLIGHTS))
        (folder / "v.vcf").write_text(VCF)
        self.service = Service(self._config(text))

    def _config(self, text):
        self.text = text
        (self.folder / "site.toml").write_text(text)
        return load_config(self.folder / "site.toml")

    def reload(self, text=None):
        self.service.reload(self._config(text or self.text))

    def open(self, key, dataset="f", **query):
        return open_local(self.service, self.service.authenticate(key), dataset, query)[1]

    def records(self, key, dataset="f", **query):
        batches = [each for each in self.open(key, dataset, **query) if isinstance(each, Batch)]
        text = b"".join(each for batch in batches for each in batch.buffers)
        return [orjson.loads(line) for line in text.splitlines()]

    def regs(self, key, **query):
        return " ".join(record["reg"] for record in self.records(key, **query))
