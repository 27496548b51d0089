"""In the paged API of GA4GH 0.6, each dataset of variants is one Dataset with one VariantSet.

Its pages of variants are the engine's own, and their tokens are cursors.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import orjson
from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from streamapi.compat.variant_sets import (
    access_to,
    find_variants,
    granted_names,
    lacks_contig,
    region_of,
)
from streamapi.config import Section
from streamapi.engine.events import Batch
from streamapi.engine.formats import dump_json
from streamapi.engine.formats.ga4gh import call_set_id, ga4gh_sinks, is_sealed_id, locate_variant
from streamapi.engine.options import StreamOptions
from streamapi.engine.pages import read_page
from streamapi.engine.service import Caller, Service
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError
from streamapi.query.params import Query, parse_query
from streamapi.query.variant_header import visible_lines
from streamapi.query.variants import VariantAccess

Message = dict[str, Any]
_DEFAULT_PAGE_SIZE = 100
_DECLARED = ("Type", "Number", "Description")
Natural = Annotated[int, Field(ge=0, lt=1 << 63)]


class _Search(Section):
    """As in proto3, a field that is left out is zero or empty."""

    model_config = ConfigDict(alias_generator=to_camel)

    page_size: Natural = 0
    page_token: str = ""


class _VariantSetSearch(_Search):
    dataset_id: str


class _CallSetSearch(_Search):
    variant_set_id: str
    name: str = ""
    biosample_id: str = ""


class _VariantSearch(_Search):
    variant_set_id: str
    reference_name: Annotated[str, Field(min_length=1)]
    start: Natural = 0
    end: Natural = 0
    call_set_ids: list[str] = Field(default_factory=list)


Search = TypeVar("Search", bound=_Search)


def _parse(model: type[Search], body: Mapping[str, Any]) -> Search:
    """proto3 lets a field be written in snake case too, and null stands for its default."""
    given = {
        to_camel(name) if "_" in name else name: value
        for name, value in body.items()
        if value is not None
    }
    return parse_query(model, given)


def error_message(error: StreamError) -> Message:
    return {"errorCode": error.status, "message": error.detail}


@dataclass(frozen=True)
class Ga4gh:
    service: Service
    caller: Caller
    hold: Callable[[Stream], Stream]  # closes a stream once the answer has been sent

    def search_datasets(self, body: Mapping[str, Any]) -> Message:
        names = granted_names(self.service, self.caller)
        return self._page("datasets", _parse(_Search, body), names, self.get_dataset)

    def get_dataset(self, name: str) -> Message:
        find_variants(self.service, self.caller, name)
        return {"id": name, "name": name, "description": ""}

    def search_variant_sets(self, body: Mapping[str, Any]) -> Message:
        search = _parse(_VariantSetSearch, body)
        return self._page("variantSets", search, [search.dataset_id], self.get_variant_set)

    def get_variant_set(self, name: str) -> Message:
        access = self._access(name)
        metadata = [{"key": "version", "value": "VCFv{}.{}".format(*access.layout.header.version)}]
        metadata += (
            {"key": f"{line.kind}.{line.id}", "id": f"{name}:{line.kind}.{line.id}"}
            | {part.lower(): line.attributes.get(part, "") for part in _DECLARED}
            for line in visible_lines(access, access.sent(Query()))
            if line.id and line.kind in ("INFO", "FORMAT", "FILTER")
        )
        return {"id": name, "name": name, "datasetId": name, "metadata": metadata}

    def search_call_sets(self, body: Mapping[str, Any]) -> Message:
        search = _parse(_CallSetSearch, body)
        dataset = search.variant_set_id
        samples = [
            sample
            for sample in self._access(dataset).samples
            if search.name in ("", sample) and not search.biosample_id
        ]
        return self._page("callSets", search, samples, lambda sample: _call_set(dataset, sample))

    def get_call_set(self, wanted: str) -> Message:
        dataset = wanted.rpartition(":")[0]
        return _call_set(dataset, *_samples(dataset, self._access(dataset), [wanted]))

    def search_variants(self, body: Mapping[str, Any]) -> Message:
        search = _parse(_VariantSearch, body)
        name, contig = search.variant_set_id, search.reference_name
        access = self._access(name)
        samples = _samples(name, access, search.call_set_ids)
        if 0 < search.end < search.start:
            raise StreamError("bad_query", "end is before start")
        if 0 < search.end == search.start or lacks_contig(access, contig):
            return {"variants": []}
        query = {
            "region": region_of(contig, search.start, search.end or None),
            "samples": samples or None,
            "calls": bool(samples),
            "cursor": search.page_token or None,
        }
        page = read_page(self.hold(self._open(name, query, self._page_size(search))))
        following = {"nextPageToken": page.cursor} if page.has_more else {}
        return {"variants": orjson.Fragment(page.json_array())} | following

    def get_variant(self, wanted: str) -> orjson.Fragment:
        name = wanted.rpartition(":")[0]
        access = self._access(name)
        missing = StreamError("not_found", "you have no variant with this id")
        try:
            contig, pos = locate_variant(wanted)
        except StreamError:
            raise missing from None
        if lacks_contig(access, contig):
            raise missing
        opening = dump_json({"id": wanted})[:-1]
        query = {"region": f"{{{contig}}}:{pos}"}
        # An id from before ids were sealed is still found, and only that one leaves.
        stream = self._open(name, query, None, is_strict=False, may_seal=is_sealed_id(wanted))
        try:
            for event in stream:
                for line in bytes(event.data).splitlines() if isinstance(event, Batch) else ():
                    if line.startswith(opening):
                        return orjson.Fragment(line)
        finally:
            stream.close()
        raise missing

    def _access(self, name: str) -> VariantAccess:
        return access_to(*find_variants(self.service, self.caller, name))

    def _open(
        self,
        name: str,
        query: Mapping[str, Any],
        limit: int | None,
        *,
        is_strict: bool = True,
        may_seal: bool = True,
    ) -> Stream:
        """A page has no place for warnings, so a malformed line fails one that is strict."""
        dataset, grant = find_variants(self.service, self.caller, name)
        plan = self.service.plans.get(self.caller.name, dataset, grant, parse_query(Query, query))
        options = StreamOptions(
            ga4gh_sinks(name, plan),
            limit,
            look_ahead=True,
            abort_on_malformed=is_strict,
            seals_records=may_seal,
        )
        return self.service.open(self.caller, dataset, plan, options)

    def _page_size(self, search: _Search) -> int:
        return min(search.page_size or _DEFAULT_PAGE_SIZE, self.service.limits.page_size)

    def _page(
        self, key: str, search: _Search, names: Sequence[str], describe: Callable[[str], Message]
    ) -> Message:
        """Returns a page of descriptions, whose token is the number of those before it."""
        token = search.page_token or "0"
        if not (token.isascii() and token.isdigit() and len(token) < 19):
            raise StreamError("bad_cursor", "pageToken: pass one exactly as it was sent")
        end = int(token) + self._page_size(search)
        following = {"nextPageToken": str(end)} if end < len(names) else {}
        return {key: [describe(name) for name in names[int(token) : end]]} | following


def _call_set(dataset: str, sample: str) -> Message:
    return {"id": call_set_id(dataset, sample), "name": sample, "variantSetIds": [dataset]}


def _samples(dataset: str, access: VariantAccess, ids: Sequence[str]) -> list[str]:
    """A hidden sample is as unknown as one that does not exist."""
    known = {call_set_id(dataset, sample): sample for sample in access.samples} if ids else {}
    for wanted in ids:
        if wanted not in known:
            raise StreamError("not_found", f"you have no call set {wanted[:80]!r}")
    return [known[wanted] for wanted in ids]
