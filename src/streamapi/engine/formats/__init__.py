"""Each value of `format` has a framing, which turns a stream's events into bytes."""

from collections.abc import Mapping
from typing import Any

from streamapi.config import suggest
from streamapi.engine.formats.arrow import Arrow
from streamapi.engine.formats.batches import FlatBuffers, Protobuf, Thrift
from streamapi.engine.formats.csv import Csv
from streamapi.engine.formats.framing import Buffer, Framing, Header, Negotiated, dump_json
from streamapi.engine.formats.ga4gh import Ga4ghVariants
from streamapi.engine.formats.ndjson import Ndjson
from streamapi.engine.formats.sse import ServerSentEvents
from streamapi.engine.formats.vcf import Vcf
from streamapi.engine.formats.vcf_gz import VcfGz
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan

__all__ = ["FORMATS", "Buffer", "Framing", "dump_json", "make_framing", "negotiate"]

FORMATS: dict[str, type[Framing]] = {
    "ndjson": Ndjson,
    "sse": ServerSentEvents,
    "protobuf": Protobuf,
    "flatbuffers": FlatBuffers,
    "thrift": Thrift,
    "vcf": Vcf,
    "vcf.gz": VcfGz,
    "ga4gh": Ga4ghVariants,
    "arrow": Arrow,
    "csv": Csv,
}


def make_framing(dataset: str, plan: Plan, query: StreamQuery) -> Framing:
    if query.format not in FORMATS:
        hint = suggest(query.format, FORMATS) or f"; there are {', '.join(FORMATS)}"
        raise StreamError("bad_query", f"format: unknown{hint}")
    return FORMATS[query.format](dataset, plan, query)


def negotiate(given: Mapping[str, Any], header: Header) -> Negotiated | None:
    """Lets the format that an HTTP request names read its headers; see `Framing.negotiate`."""
    framing = FORMATS.get(str(given.get("format")))
    return framing.negotiate(given, header) if framing else (given, make_framing)
