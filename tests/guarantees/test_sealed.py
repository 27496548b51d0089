"""With a cursor_secret, no cursor can be read or forged, and each still resumes."""

import base64
import json
import random
import re
from array import array

import pytest

from streamapi.errors import StreamError
from streamapi.sources.cursor import Position, parse_cursor
from streamapi.sources.kafka.cursor import Offsets
from streamapi.sources.seal import Seal, is_sealed, read_cursor
from tests.support import encodings, grpc_client, sockets
from tests.support.engine import Engine
from tests.support.genomes import vcf_text
from tests.support.scenarios import COMPRESSORS

SECRET = {"cursor_secret": "secret"}


def numbered(folder, count, suffix=""):
    content = b"".join(b"n\t%d\n" % n + b"\n" * (n % 3 == 0) for n in range(count))
    (folder / f"a.tsv{suffix}").write_bytes(COMPRESSORS[suffix](content))
    return Engine(folder, SECRET)


@pytest.mark.parametrize("partitions", [1, 2, 300])
def test_any_prefix_is_sealed_and_comes_back(partitions):
    rng, seal = random.Random(partitions), Seal("secret")
    offsets = [rng.getrandbits(40) for _ in range(partitions)]
    position = Offsets(b"identity", offsets, partitions // 2).position
    plain, salted = seal.cursor(position), seal.cursor(position, is_salted=True)
    assert read_cursor(plain, seal) == read_cursor(salted, seal) == position
    assert salted != seal.cursor(position, is_salted=True)
    assert b"identity" not in base64.urlsafe_b64decode(plain[:-22] + "==")
    head, blocks = seal.many(position.prefix, array("Q", [7, position.address]).tobytes())
    assert head + base64.urlsafe_b64encode(blocks[16:]).decode().rstrip("=") == plain


def test_a_damaged_spliced_or_foreign_cursor_is_refused():
    seal = Seal("secret")
    cursor, other = (seal.cursor(Position(prefix, 5)) for prefix in (b"\x01Bfile", b"\x01Belse"))
    wrong = [cursor[:at] + "AB"[cursor[at] == "A"] + cursor[at + 1 :] for at in range(len(cursor))]
    wrong += [cursor[:at] for at in range(1, len(cursor))]
    wrong += [cursor + "A", cursor + "=", cursor + "é", cursor[:-22] + other[-22:]]
    cases = [(text, seal) for text in wrong] + [(cursor, Seal("another")), (cursor, None)]
    for text, key in cases:
        with pytest.raises(StreamError) as caught:
            read_cursor(text, key)
        assert caught.value.code == "bad_cursor"


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_each_records_cursor_resumes_after_it(tmp_path, suffix):
    """There are more lines in a block than the core seals at once."""
    engine = numbered(tmp_path, 40_000, suffix)
    records = engine.records(cursors=True)
    for at in (0, 1, 9000, 25_000, 39_000):
        assert is_sealed(cursor := records[at]["_cursor"])
        assert engine.records(cursor=cursor, limit=1, cursors=True) == [records[at + 1]]
    assert len({record["_cursor"] for record in records}) == len(records)


def test_an_unsealed_cursor_still_resumes_and_is_answered_with_sealed_ones(tmp_path):
    engine = numbered(tmp_path, 5)
    position = read_cursor(engine.read(limit=3).cursor, Seal("secret"))
    assert parse_cursor(position.cursor) == position
    reply = engine.read(cursor=position.cursor)
    assert reply.records == [{"n": "3"}, {"n": "4"}]
    assert all(is_sealed(line["cursor"]) for line in reply.lines if "_stream" in line)


def test_a_cursor_from_before_the_secret_is_told_that_cause(tmp_path):
    engine = numbered(tmp_path, 5)
    older, sealed = (each.read(limit=3).cursor for each in (Engine(tmp_path), engine))
    assert "older than the dataset's cursor_secret" in engine.refusal(cursor=older).detail
    (tmp_path / "a.tsv").write_text("n\tother\n")
    gone = Engine(tmp_path, SECRET).refusal(cursor=sealed)
    assert gone.code == "data_gone" and "cursor_secret" not in gone.detail


@pytest.fixture(scope="module")
def server(serve_for_module):
    folder = serve_for_module.folder
    (folder / "a.tsv").write_text("n\t1\nn\t2\nbroken\nn\t3\n")
    twins = ["c 5 . A C . . .", "c 5 . A G . . .", "c 9 . A T . . ."]
    (folder / "a.vcf").write_text(vcf_text(*twins))
    return serve_for_module(
        f"{sockets.WEBSOCKET}{grpc_client.GRPC}"
        '[datasets]\nf = { kind = "feed", path = "a.tsv", cursor_secret = "secret" }\n'
        'v = { kind = "vcf", path = "a.vcf", cursor_secret = "secret" }\n'
    )


@pytest.mark.parametrize("name", ["ndjson", "sse", "arrow", *encodings.DECODERS])
def test_every_format_sends_only_sealed_cursors(server, name):
    query = {"format": name, "cursors": "true", "control": "true", "fields": "n"}
    body = server.request("/v1/datasets/f/stream", **query).data
    if name in ("ndjson", "sse"):
        cursors = re.findall(r'(?:cursor":"|id: )([\w-]+)', body.decode())
    else:
        lines = encodings.DECODERS.get(name, encodings.arrow_lines)(body)
        cursors = [line[key] for line in lines for key in ("cursor", "_cursor") if key in line]
    assert len(cursors) >= 6 and all(map(is_sealed, cursors))
    rests = {len(server.records("f", cursor=cursor)) for cursor in cursors}
    assert rests == {0, 1, 2, 3}


@pytest.mark.parametrize("transport", ["websocket", "grpc"])
def test_every_listener_sends_and_takes_sealed_cursors(server, transport):
    """Firehose has no cursors: it resumes by time."""

    def lines(**query):
        if transport == "grpc":
            with grpc_client.calling(server, "f", cursors="true", **query) as call:
                return list(grpc_client.lines_of(call))
        with sockets.websocket(server, "f", cursors="true", **query) as connection:
            return list(sockets.lines_of(connection))

    cursors = [line[key] for line in lines() for key in ("cursor", "_cursor") if key in line]
    assert len(cursors) >= 6 and all(map(is_sealed, cursors))
    assert {sum("n" in line for line in lines(cursor=cursor)) for cursor in cursors} == {0, 1, 2, 3}


def test_pages_and_errors_have_sealed_cursors(server):
    page = server.request("/v1/datasets/f/records", page_size=1, cursors="true").json()
    assert all(map(is_sealed, (page["cursor"], page["next"], page["records"][0]["_cursor"])))
    assert is_sealed(Engine(server.log.parent, SECRET).read(on_error="abort").lines[-1]["cursor"])


def test_ga4gh_tokens_and_ids_are_sealed_and_ids_of_both_kinds_are_found(server):
    def search(**more):
        body = json.dumps({"variantSetId": "v", "referenceName": "c", "pageSize": 2} | more)
        return server.request("/ga4gh/variants/search", method="POST", body=body).json()

    page = search()
    assert is_sealed(page["nextPageToken"])
    assert [each["start"] for each in search(pageToken=page["nextPageToken"])["variants"]] == ["8"]
    for variant in page["variants"]:
        assert server.request(f"/ga4gh/variants/{variant['id']}").json() == variant
        site, _, cursor = variant["id"].removeprefix("v:").partition(".")
        open_part, position = parse_cursor(site), read_cursor(cursor, Seal("secret"))
        assert (open_part.prefix[2:10], open_part.address) == (bytes(8), 0)
        old = "v:" + Position(position.prefix + open_part.prefix[10:], position.address).cursor
        assert server.request(f"/ga4gh/variants/{old}").json() == variant | {"id": old}
