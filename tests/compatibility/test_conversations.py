"""Today's server answers each release's clients, and today's clients understand its server."""

import json
from urllib.parse import parse_qsl, urlsplit

import pyarrow
import pytest

from tests.client.scripted import Scripted, reply
from tests.compatibility.conversations import (
    FOLDER,
    ask,
    body_of,
    delivered,
    outcome_of,
    write_site,
)

each_conversation = pytest.mark.parametrize(
    ("release", "conversation"),
    [
        pytest.param(path.stem, each, id=f"{path.stem}: {each['name']}")
        for path in sorted(FOLDER.glob("*.json"))
        for each in json.loads(path.read_text())
    ],
)


@pytest.fixture(scope="module")
def server(serve_for_module):
    return serve_for_module(None, "--config", write_site(serve_for_module.folder))


def arrow_lines(body):
    reader = pyarrow.ipc.open_stream(body)
    yield reader.schema.metadata[b"streamapi"]
    yield str(reader.schema.remove_metadata()).encode()
    for batch, metadata in reader.iter_batches_with_custom_metadata():
        yield from (json.dumps(row).encode() for row in batch.to_pylist())
        yield from metadata[b"streamapi"].splitlines()


def promised(media_type, body):
    """Leaves out the wording of details, and where checkpoints and warnings fall."""
    lines = arrow_lines(body) if "arrow" in media_type else body.splitlines()
    parts = {"data": [], "warning": [], "checkpoint": []}
    for line in filter(bytes.strip, lines):
        item = json.loads(line) if line.startswith(b"{") else line
        kind = item.get("_stream") if isinstance(item, dict) else None
        if isinstance(item, dict):
            item.pop("detail", None)
        parts.get(kind, parts["data"]).append(item)
    return parts["data"], parts["warning"]


def as_far_as(old, new):
    """Returns `new` without the keys that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list | tuple) and type(old) is type(new) and len(old) == len(new):
        return type(old)(map(as_far_as, old, new))
    return new


@each_conversation
def test_the_server_gives_an_old_client_the_old_answers(server, release, conversation):
    for exchange in conversation["exchanges"]:
        request, old = exchange["request"], exchange["reply"]
        if "Idempotency-Key" in request["headers"]:  # The releases share one feed.
            request = request | {"headers": request["headers"] | {"Idempotency-Key": release}}
        status, media_type, body = ask(server, request)
        assert (status, media_type) == (old["status"], old["type"])
        expected = promised(old["type"], body_of(old))
        assert as_far_as(expected, promised(media_type, body)) == expected


def query_of(request):
    if request["headers"].get("Content-Type") == "application/json":
        return json.loads(request["body"])
    return dict(parse_qsl(urlsplit(request["path"]).query))


@each_conversation
def test_the_clients_ask_an_old_server_only_what_it_knows(release, conversation):
    exchanges = conversation["exchanges"]
    replies = [
        reply(delivered(old), status=old["status"], headers={"Content-Type": old["type"]})
        for old in (exchange["reply"] for exchange in exchanges)
    ]
    with Scripted(*replies) as old_server:
        assert outcome_of(conversation["name"], old_server.url) == conversation["outcome"]
    asked = [request.query for request in old_server.requests]
    assert asked == [query_of(exchange["request"]) for exchange in exchanges]
