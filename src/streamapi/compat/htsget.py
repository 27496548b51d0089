"""In this server's htsget 1.3, a ticket holds one URL: the dataset's own stream, as VCF."""

from importlib.metadata import version
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field

from streamapi.compat.variant_sets import access_to, find_variants, lacks_contig, region_of
from streamapi.config import Grant, Section
from streamapi.engine.dataset import Dataset
from streamapi.engine.formats import make_framing
from streamapi.engine.service import Caller, Service
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery, parse_query
from streamapi.query.regions import FAR

MEDIA_TYPE = "application/vnd.ga4gh.htsget.v1.3.0+json"
_NAME_OF_STATUS = {
    400: "InvalidInput",
    401: "InvalidAuthentication",
    403: "PermissionDenied",
    404: "NotFound",
    413: "PayloadTooLarge",
}
_UNPLACED = "*"
_MOST_REGIONS = 1000  # in a URL, which must get through clients and proxies
_NEEDS_CONTIG = "start and end need the referenceName of a contig"
Coordinate = Annotated[int, Field(ge=0, lt=1 << 63)]


class _Refusal(StreamError):
    """This is a bad request for which the protocol has a name of its own."""

    def __init__(self, name: str, detail: str) -> None:
        super().__init__("bad_query", detail)
        self.name = name


class TicketRegion(Section):
    contig: str = Field(alias="referenceName")
    start: Coordinate | None = None
    end: Coordinate | None = None


class TicketBody(Section):
    format: str = "VCF"
    part: Literal["header"] | None = Field(None, alias="class")
    regions: Annotated[list[TicketRegion], Field(min_length=1)] | None = None
    # The protocol lets a server send more than these ask for.
    fields: list[str] | None = None
    tags: list[str] | None = None
    notags: list[str] | None = None


class TicketQuery(Section):
    format: str = "VCF"
    part: Literal["header"] | None = Field(None, alias="class")
    contig: str | None = Field(None, alias="referenceName")
    start: Coordinate | None = None
    end: Coordinate | None = None
    fields: str | None = None
    tags: str | None = None
    notags: str | None = None

    def as_body(self) -> TicketBody:
        given = self.model_dump(by_alias=True, exclude_none=True)
        region = {
            name: given.pop(name) for name in given.keys() & {"referenceName", "start", "end"}
        }
        if region and self.contig is None:
            raise StreamError("bad_query", _NEEDS_CONTIG)
        lists = {name: given[name].split(",") for name in given.keys() - {"format", "class"}}
        return parse_query(TicketBody, given | lists | ({"regions": [region]} if region else {}))


class _Span(NamedTuple):
    contig: str
    start: int
    end: int


def parse_body(given: dict[str, Any]) -> TicketBody:
    """Only in a POST does the protocol forbid a region of no length."""
    body = parse_query(TicketBody, given)
    if any(each.end is not None and each.start == each.end for each in body.regions or ()):
        raise _Refusal("InvalidRange", "a region's end must be after its start")
    return body


def error_message(error: StreamError) -> dict[str, Any]:
    name = error.name if isinstance(error, _Refusal) else _NAME_OF_STATUS.get(error.status)
    fallback = "InvalidInput" if error.status < 500 else "InternalError"
    return {"htsget": {"error": name or fallback, "message": error.detail}}


def service_info(url: str) -> dict[str, Any]:
    return {
        "id": "streamapi.htsget",
        "name": "streamapi",
        "type": {"group": "org.ga4gh", "artifact": "htsget", "version": "1.3.0"},
        "organization": {"name": urlsplit(url).netloc, "url": url},
        "version": version("streamapi"),
        "htsget": {
            "datatype": "variants",
            "formats": ["VCF"],
            "fieldsParameterEffective": False,
            "tagsParametersEffective": False,
        },
    }


def stream_parameters(
    service: Service, caller: Caller, name: str, request: TicketBody
) -> dict[str, Any]:
    """Returns the parameters of the stream that answers a request, if the grant allows it."""
    dataset, grant = find_variants(service, caller, name)
    parameters = _translate(dataset, grant, request)
    query = parse_query(StreamQuery, parameters)
    make_framing(name, dataset.plan(grant, query), query)
    return parameters


def _translate(dataset: Dataset, grant: Grant, request: TicketBody) -> dict[str, Any]:
    if request.format.upper() != "VCF":
        raise _Refusal("UnsupportedFormat", "the only format is VCF")
    if request.part and request.model_fields_set - {"part", "format"}:
        raise StreamError("bad_query", "class=header takes no parameter but format")
    if not (request.part or request.regions):
        return {"format": "vcf"}
    spans = [span for span in map(_span, request.regions or ()) if span.contig != _UNPLACED]
    access = access_to(dataset, grant)
    for contig in dict.fromkeys(span.contig for span in spans):
        if lacks_contig(access, contig):
            raise StreamError("not_found", f"you have no contig {contig[:80]!r}")
    regions = [
        region_of(contig, start, None if end == FAR else end)
        for contig, start, end in _merged([span for span in spans if span.start < span.end])
    ]
    return {"format": "vcf", "region": regions} if regions else {"format": "vcf", "limit": "0"}


def _span(region: TicketRegion) -> _Span:
    start, end = region.start or 0, region.end
    if region.contig == _UNPLACED and (region.start, end) != (None, None):
        raise StreamError("bad_query", _NEEDS_CONTIG)
    if end is not None and end < start:
        raise _Refusal("InvalidRange", "end is before start")
    return _Span(region.contig, start, FAR if end is None else end)


def _merged(spans: list[_Span]) -> list[_Span]:
    """Of too many, the nearest are joined, since the protocol allows more than was asked for."""
    merged: list[_Span] = []
    for span in sorted(spans):
        if merged and merged[-1].contig == span.contig and span.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    if (surplus := len(merged) - _MOST_REGIONS) > 0:
        gaps = [
            _Span(left.contig, left.end, right.start)
            for left, right in pairwise(merged)
            if left.contig == right.contig
        ]
        if gaps:
            return _merged(merged + sorted(gaps, key=lambda gap: gap.end - gap.start)[:surplus])
    return merged


def ticket(url: str, key: str | None) -> dict[str, Any]:
    """The key goes back to whoever sent it, in a header, so that no log of URLs holds it."""
    headers = {} if key is None else {"headers": {"Authorization": f"Bearer {key}"}}
    return {"htsget": {"format": "VCF", "urls": [{"url": url} | headers]}}
