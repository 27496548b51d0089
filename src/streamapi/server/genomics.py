"""These routes lie under /ga4gh and /htsget."""

from collections.abc import Callable
from urllib.parse import urlencode

from streamapi.compat import ga4gh, htsget
from streamapi.compat.ga4gh import Ga4gh
from streamapi.compat.variant_sets import find_variants
from streamapi.engine.formats import dump_json
from streamapi.errors import StreamError
from streamapi.query.params import parse_query
from streamapi.server.exchange import Request, RequestHead, Response

_SEARCHES = {
    "datasets": Ga4gh.search_datasets,
    "variantsets": Ga4gh.search_variant_sets,
    "callsets": Ga4gh.search_call_sets,
    "variants": Ga4gh.search_variants,
}
_GETTERS: dict[str, Callable[[Ga4gh, str], object]] = {
    "datasets": Ga4gh.get_dataset,
    "variantsets": Ga4gh.get_variant_set,
    "callsets": Ga4gh.get_call_set,
    "variants": Ga4gh.get_variant,
}


def ga4gh_search(request: Request, collection: str) -> Response:
    api = _api(request, collection)
    return request.json_response(_SEARCHES[collection](api, request.json_body()))


def ga4gh_get(request: Request, collection: str, id: str) -> Response:
    api = _api(request, collection)
    return request.json_response(_GETTERS[collection](api, id))


def _api(request: Request, collection: str) -> Ga4gh:
    if collection not in _SEARCHES:
        raise StreamError("not_found", f"the collections are {', '.join(_SEARCHES)}")
    return Ga4gh(request.service, request.caller, request.hold)


def ga4gh_refusal(error: StreamError) -> Response:
    return Response(dump_json(ga4gh.error_message(error)), "application/json", error.status)


def htsget_service_info(request: Request) -> Response:
    return request.json_response(htsget.service_info(request.base_url))


def htsget_ticket(request: Request, name: str, stream_path: str) -> Response:
    service = request.service
    find_variants(service, request.caller, name)  # before any body is read
    if request.method == "POST":
        if RequestHead.parameters(request):
            raise StreamError("bad_query", "a POST takes its parameters in the body alone")
        asked = htsget.parse_body(request.parameters())
    else:
        asked = parse_query(htsget.TicketQuery, request.parameters()).as_body()
    query = urlencode(htsget.stream_parameters(service, request.caller, name, asked), doseq=True)
    if len(query) > service.limits.query_bytes:
        raise StreamError("too_large", "the regions, as a URL, are over query_bytes")
    url = f"{request.base_url}{stream_path}?{query}"
    key = None if service.site.is_open else request.key
    return Response(dump_json(htsget.ticket(url, key)), htsget.MEDIA_TYPE)


def htsget_refusal(error: StreamError) -> Response:
    return Response(dump_json(htsget.error_message(error)), "application/json", error.status)
