"""These routes serve the datasets, and the server's health and metrics."""

from collections.abc import Iterator
from typing import Any

import orjson

from streamapi.engine.dataset import Dataset
from streamapi.engine.feed_fields import sample_fields
from streamapi.engine.formats import Buffer, negotiate
from streamapi.engine.pages import open_page, read_page
from streamapi.engine.publish import publish as publish_batch
from streamapi.errors import StreamError
from streamapi.query.params import Query
from streamapi.server.compression import choose_coding
from streamapi.server.delivery import Delivery
from streamapi.server.exchange import Request, Response


def health(request: Request) -> Response:
    return request.json_response({"status": "ok"})


def metrics(request: Request) -> Response:
    if not request.caller.user.metrics:
        raise StreamError("forbidden", "metrics are for users with metrics = true")
    return Response(request.metrics.exposition(), "text/plain; version=0.0.4; charset=utf-8")


def list_datasets(request: Request) -> Response:
    service, caller = request.service, request.caller
    granted = [dataset for name, dataset in service.datasets.items() if name in caller.user.grants]
    return request.json_response({"datasets": [_summary(dataset) for dataset in granted]})


def describe_dataset(request: Request, name: str) -> Response:
    dataset, grant = request.service.find(request.caller, name)
    plan = dataset.plan(grant, Query())
    facts = plan.describe()
    if not dataset.settings.kind.has_header:
        sampled = sample_fields(request.service, request.caller, dataset, plan)
        facts["fields"] = list(dict.fromkeys([*sampled, *facts["fields"]]))
    return request.json_response(_summary(dataset) | facts)


def _summary(dataset: Dataset) -> dict[str, Any]:
    settings = dataset.settings
    return {"name": dataset.name, "kind": settings.kind, "live": settings.live}


def stream(request: Request, name: str) -> Response:
    request.service.find(request.caller, name)  # before any body is read
    if not (asked := negotiate(request.parameters(), request.header)):
        return Response(status=204)
    if (request.header("Range") or "bytes=0-").lower() != "bytes=0-":
        raise StreamError("bad_range", "a stream has no byte ranges; resume it with a cursor")
    coding = choose_coding(request.header("Accept-Encoding"))

    # Nothing may fail from here on, or the stream's slot would stay taken.
    framing, opened = request.service.open_stream(request.caller, name, *asked)
    coding = None if framing.is_compressed else coding
    if coding and framing.query.follow and not opened.afford("compressor", coding.small_bytes):
        coding = None
    compressor = coding(is_small=framing.query.follow) if coding else None
    if compressor and not framing.query.follow:
        compressor.spread_over(request.service.workers.pool, request.caller.name)
    delivery = Delivery(opened, framing, compressor)
    is_handed_over = False
    if framing.query.follow:
        request.wire.refuse_reuse()  # The scheduler closes it, also after a proper end.

    def body() -> Iterator[list[Buffer]]:
        nonlocal is_handed_over
        channel = request.wire.channel()
        channel.serve(opened)
        try:
            yield delivery.opening()
            yield from delivery.replay(channel)
        except OSError:
            delivery.is_over = True
        if not delivery.is_over:
            request.wire.detach()
            request.scheduler.adopt(delivery, channel)
            is_handed_over = True
            return
        # Before the last chunk, so that the client's next request finds the slot free.
        opened.close()
        if not delivery.is_complete:
            request.abort_after_error()

    response = Response(body(), framing.media_type, headers={"X-Accel-Buffering": "no"})
    response.on_close = lambda: None if is_handed_over else opened.close()
    if compressor:
        response.headers["Content-Encoding"] = compressor.name
    return response


def records(request: Request, name: str) -> Response:
    opened = open_page(request.service, request.caller, name, request.parameters())
    page = read_page(request.hold(opened), request.wire.has_left)
    return request.json_response(
        {
            "records": orjson.Fragment(page.json_array()),
            "warnings": [{"code": each.code, "detail": each.detail} for each in page.warnings],
            "cursor": page.cursor,
            "next": page.cursor if page.has_more else None,
        }
    )


def publish(request: Request, name: str) -> Response:
    service, caller = request.service, request.caller
    dataset, grant = service.find(caller, name)
    if not grant.publish:
        raise StreamError(
            "forbidden", "publishing needs a live feed and a grant with publish = true"
        )
    body = request.wire.read_body(service.limits.publish_bytes, "publish_bytes")
    # A body may take minutes to arrive, and the key may have been revoked meanwhile.
    service.site.confirm(caller, dataset, grant)
    key = request.header("Idempotency-Key")
    count, is_repeat = publish_batch(dataset, grant, body, caller.name, key)
    service.accounting.count_request(caller, name)
    return request.json_response({"records": count, "repeated": is_repeat})
