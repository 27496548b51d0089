"""`format=vcf` sends a whole VCF file."""

from streamapi import _native
from streamapi.engine.formats.framing import Framing
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan
from streamapi.query.variant_header import header_text
from streamapi.query.variants import VariantAccess


class Vcf(Framing):
    """Control lines, where asked for, are the only ones to start with a brace."""

    media_type = "text/x-vcf; charset=utf-8"
    has_control_by_default = False
    is_shareable = True

    def __init__(self, dataset: str, plan: Plan, query: StreamQuery) -> None:
        super().__init__(dataset, plan, query)
        if not isinstance(plan.access, VariantAccess):
            raise StreamError("bad_query", f"format={query.format} needs a dataset of kind vcf")
        if query.cursors:
            raise StreamError("bad_query", "a VCF line has no room for cursors; use control=true")
        if not all(map(plan.access.shown.has, ("chrom", "pos", "ref", "alt"))):
            detail = "a VCF needs chrom, pos, ref and alt, and your grant does not show them all"
            raise StreamError("forbidden", detail)
        self.header = header_text(plan.access, query).encode()

    def make_sink(self) -> _native.Sink:
        return _native.VcfSink()
