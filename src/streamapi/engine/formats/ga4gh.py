"""`format=ga4gh` sends variants as GA4GH's messages, whose ids are made and read here."""

import base64
from collections.abc import Callable

from streamapi import _native
from streamapi.engine.formats.framing import dump_json
from streamapi.engine.formats.ndjson import Ndjson
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan
from streamapi.query.variants import VariantAccess
from streamapi.sources.cursor import parse_cursor

# In an id's prefix, as native/sinks/ga4gh_sink.hpp lays it out.
_POS = slice(10, 18)


def call_set_id(dataset: str, sample: str) -> str:
    """A sample's name may hold what a URL's path cannot."""
    return f"{dataset}:{base64.urlsafe_b64encode(sample.encode()).decode().rstrip('=')}"


def locate_variant(variant_id: str) -> tuple[str, int]:
    """Returns its contig and POS."""
    prefix = parse_cursor(variant_id.rpartition(":")[2].partition(".")[0]).prefix
    return prefix[_POS.stop :].decode(errors="replace"), int.from_bytes(prefix[_POS])


def is_sealed_id(variant_id: str) -> bool:
    return "." in variant_id.rpartition(":")[2]


def ga4gh_sinks(dataset: str, plan: Plan) -> Callable[[], _native.Sink]:
    access = plan.access
    if not isinstance(access, VariantAccess):
        raise StreamError("bad_query", "format=ga4gh needs a dataset of kind vcf")
    if not (access.shown.has("chrom") and access.shown.has("pos")):
        raise StreamError("forbidden", "a GA4GH variant has chrom and pos, which your grant hides")
    call_sets = [
        dump_json({"callSetName": name, "callSetId": call_set_id(dataset, name)})[1:-1]
        for name in access.chosen_samples(plan.query)
    ]
    return lambda: _native.Ga4ghSink(plan.query.cursors, dataset, call_sets)


class Ga4ghVariants(Ndjson):
    def __init__(self, dataset: str, plan: Plan, query: StreamQuery) -> None:
        super().__init__(dataset, plan, query)
        self._make_sink = ga4gh_sinks(dataset, plan)

    def make_sink(self) -> _native.Sink:
        return self._make_sink()
