"""Batches that are compressed apart must still make one body, which every client decodes."""

import json
import random
import subprocess
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamapi.engine.pool import FairPool
from streamapi.server import segments
from streamapi.server.compression import choose_coding
from streamapi.sources.zstd import zstd
from tests.server.site import FEED, STREAM, Follower, append, feed_text, flights
from tests.support.browsers import fetched_by
from tests.support.needs import needs_program
from tests.support.server import wait_until

pytestmark = pytest.mark.parametrize("coding", ["zstd", "gzip"])
RECORDS = [record | {"pad": "0" * (int(record["n"]) % 200)} for record in flights(30_000)]


def decoder(coding):
    """Like many clients, it stops at the end of the first frame or member."""
    return zstd.ZstdDecompressor() if coding == "zstd" else zlib.decompressobj(31)


def decode_whole(coding, body):
    content = (state := decoder(coding)).decompress(body)
    assert state.eof and not state.unused_data
    return content


def spread(coding, pool):
    compressor = choose_coding(coding)(is_small=False)
    compressor.spread_over(pool, "user")
    return compressor


def make_part(chance):
    """Periods of 1, 4 and 8 are the offsets that a new zstd frame takes for recently used."""
    size = chance.choice([0, 1, 9, 300, 20_000, 150_000, 150_000, 2_500_000])
    period = chance.choice([1, 1, 4, 8, 13, 700, 70_000])
    start = chance.choice([b"", b"ab", b"ab0000000000"])
    unit = bytes(chance.choices(b"01,\n", k=period)) if period < 1000 else chance.randbytes(period)
    return memoryview((start + unit * (size // period + 1))[:size])


def test_bodies_that_share_the_pool_each_decode_to_their_own_batches(coding, monkeypatch):
    monkeypatch.setattr(segments, "_SEGMENTS_FOR_EACH_WORKER", 20)
    pool = FairPool(3)

    def check(seed):
        chance, compressor = random.Random(seed), spread(coding, pool)
        batches = [[make_part(chance) for _ in range(chance.randrange(3))] for _ in range(seed % 9)]
        batches.append([make_part(chance)] if seed % 2 else [])
        packed = [compressor.compress(each, is_last=each is batches[-1]) for each in batches]
        body = b"".join(part for parts in packed for part in parts)
        return decode_whole(coding, body) == b"".join(map(b"".join, batches))

    with ThreadPoolExecutor(3) as requests:
        assert all(requests.map(check, range(45)))


def test_large_batches_wait_for_the_pool_and_only_a_few_at_once(coding):
    pool, is_free, batch = FairPool(1), threading.Event(), b"line\n" * 50_000
    pool.submit("another", is_free.wait)
    compressor, state = spread(coding, pool), decoder(coding)
    try:
        assert state.decompress(b"".join(compressor.compress([b"start\n"]))) == b"start\n"
        assert compressor.compress([batch]) == []
    finally:
        threading.Timer(0.05, is_free.set).start()
    first = state.decompress(b"".join(compressor.compress([batch])))
    assert first.startswith(batch)
    assert first + state.decompress(b"".join(compressor.drain())) == 2 * batch


@pytest.fixture(scope="module")
def server(serve_for_module):
    folder = serve_for_module.folder
    (folder / "f.tsv").write_text(text := feed_text(RECORDS))
    (folder / "g.tsv").write_text(text + "odd\n")
    burst = [record | {"_c": "1000"} for record in RECORDS]
    (folder / "h.tsv").write_text(feed_text([*burst, {"_c": "1500"}]))
    return serve_for_module(
        "".join(FEED.replace(".f]", f".{name}]").replace("f*", f"{name}*") for name in "fgh")
    )


def raw_body(server, coding):
    response = server.request(STREAM, headers={"Accept-Encoding": coding}, lazy=True)
    assert response.headers["Content-Encoding"] == coding
    return response.read(decode_content=False)


def records_in(body):
    return [line for line in map(json.loads, body.splitlines()) if "_stream" not in line]


def test_a_replay_is_one_frame_or_member(server, coding):
    content = decode_whole(coding, body := raw_body(server, coding))
    assert records_in(content) == RECORDS and len(body) < len(content) / 10


@pytest.mark.parametrize("control", ["true", "false"])
def test_urllib3_decodes_it(server, coding, control):
    response = server.request(STREAM, headers={"Accept-Encoding": coding}, control=control)
    assert records_in(response.data) == RECORDS


@needs_program("curl")
def test_curl_decodes_it(server, coding):
    offer = ["--compressed", "-H", f"Accept-Encoding: {coding}"]
    body = subprocess.check_output(["curl", "-sS", "--noproxy", "*", *offer, server.url + STREAM])
    assert records_in(body) == RECORDS


@pytest.mark.parametrize(
    "browser",
    [pytest.param(name, marks=needs_program(name)) for name in ("chromium", "firefox-esr")],
)
def test_browsers_decode_it(server, coding, browser, tmp_path):
    assert records_in(fetched_by(browser, raw_body(server, coding), coding, tmp_path)) == RECORDS


def lines_until(server, coding, dataset, is_enough, **query):
    path, offer = f"/v1/datasets/{dataset}/stream", {"Accept-Encoding": coding}
    content, response = b"", server.request(path, headers=offer, lazy=True, **query)
    with response:
        for chunk in response.read_chunked(decode_content=True):
            if is_enough(content := content + chunk):
                break
    return content


def test_an_error_comes_after_all_that_was_in_the_pool(server, coding):
    content = lines_until(server, coding, "g", lambda c: b'"error"' in c[-500:], on_error="abort")
    assert records_in(content) == RECORDS
    assert json.loads(content.splitlines()[-1])["code"] == "malformed_line"


def test_a_paced_replay_holds_nothing_back_while_it_waits(server, coding):
    def is_enough(content):
        return b'"n":"29999"' in content[-1000:] and content.endswith(b"\n")

    began = time.monotonic()
    content = lines_until(server, coding, "h", is_enough, speed=1, heartbeat=50)
    assert len(records_in(content)) == len(RECORDS)
    assert time.monotonic() < began + 50, "only the heartbeat brought the last batch"


def test_followers_go_uncompressed_once_compressors_would_crowd_the_buffers(
    serve, tmp_path, coding
):
    append(tmp_path / "f.tsv", flights(3))
    server = serve(f"[server.limits]\nbuffer_bytes = {4 << 20}\n{FEED}")
    room = (2 << 20) // choose_coding(coding).small_bytes

    def follow():
        return Follower(server, headers={"Accept-Encoding": coding}).caught_up()

    followers = [follow() for _ in range(room + 2)]
    codings = [each.response.headers.get("Content-Encoding") for each in followers]
    assert codings == [coding] * room + [None] * 2
    append(tmp_path / "f.tsv", flights(1, 3))
    for follower in followers:
        assert follower.records(1) == flights(1, 3)
        follower.response.close()
    wait_until(lambda: follow().response.headers.get("Content-Encoding") == coding)
