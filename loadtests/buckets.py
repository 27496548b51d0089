"""Seeking in gzip, and files in a bucket: a real SeaweedFS on loopback."""

import asyncio
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import ProxyHandler, build_opener

from obstore.store import S3Store

from loadtests.datasets import FEED_LINES
from loadtests.feeds import QUICK, WHOLE_FEED, feed_toml
from loadtests.harness import (
    NOWHERE,
    Bench,
    Figure,
    Side,
    benchmark,
    check,
    json_records,
    race,
    require_same,
    speedup,
    timed,
    verdict,
)
from loadtests.server import HOST, Server, dataset_toml, installation, serving, stream_path
from tests.support.s3_proxy import S3Proxy
from tests.support.seaweed import BUCKET, KEYS, running_seaweed

ADDED_SECONDS = 0.03
RANGE_BYTES = 8 << 20
RANGES_AT_ONCE = 8
REGIONS = 20


@contextmanager
def bucket_of(*paths: Path) -> Iterator[str]:
    """Yields the endpoint."""
    with TemporaryDirectory() as folder, running_seaweed(Path(folder)) as seaweed:
        for path in paths:
            seaweed.store.put(path.name, path)
        yield seaweed.endpoint


def object_toml(name: str, kind: str, path: Path, endpoint: str, **settings: object) -> str:
    storage = {"endpoint": endpoint, "allow_http": True, **KEYS}
    dotted = {f"storage.{key}": value for key, value in storage.items()}
    return dataset_toml(name, kind, path, **dotted, **settings).replace(
        json.dumps(str(path), ensure_ascii=False), f'"s3://{BUCKET}/{path.name}"'
    )


def download(store: S3Store, path: Path) -> None:
    size = path.stat().st_size
    starts = iter(range(0, size, RANGE_BYTES))

    async def fetch() -> None:
        for start in starts:
            await store.get_range_async(path.name, start=start, end=min(size, start + RANGE_BYTES))

    async def fetch_all() -> None:
        await asyncio.gather(*(fetch() for _ in range(RANGES_AT_ONCE)))

    asyncio.run(fetch_all())


def page(server: Server, cursor: str) -> Any:
    url = f"http://{HOST}:{server.port}/v1/datasets/flights/records?page_size=100&cursor={cursor}"
    with build_opener(ProxyHandler({})).open(url) as reply:
        return json.load(reply)["records"]


def gzip_page(bench: Bench) -> Iterator[Figure]:
    plain = bench.data["feed.tsv"]
    with TemporaryDirectory() as folder:
        packed, output = Path(folder, "feed.tsv.gz"), Path(folder, "output")
        with packed.open("wb") as file:
            subprocess.run(["gzip", "-1", "-c", plain], stdout=file, check=True)
        with installation(feed_toml(packed) + feed_toml(plain, "plain")) as installed:
            installed.build_index()
            with installed.serving() as server:
                server.curl(stream_path("plain", fields="id", cursors="true"), output)
                records = list(json_records(output))
                deep = range(FEED_LINES * 9 // 10, FEED_LINES - 100, 331)
                wanted = [record["id"] for record in records[deep[0] + 1 :][:100]]
                got = page(server, records[deep[0]]["_cursor"])
                require_same((record["id"] for record in got), wanted)
                cursors = (records[at]["_cursor"] for at in deep[1:])
                ours = timed(lambda: page(server, next(cursors)))
                medians = race(ours, timed(server.curl, WHOLE_FEED, NOWHERE), bench.runs)
    yield speedup("A page deep in the gzipped feed", "Streaming the file", medians, target=20)


def whole_feed(bench: Bench) -> Iterator[Figure]:
    path = bench.data["feed.tsv"]
    with bucket_of(path) as direct, S3Proxy(direct, ADDED_SECONDS) as proxy:
        for what, endpoint in ("from the bucket", direct), ("with 30 ms added", proxy.endpoint):
            store = S3Store(BUCKET, endpoint=endpoint, client_options={"allow_http": True}, **KEYS)
            toml = object_toml("flights", "feed", path, endpoint) + feed_toml(
                path, "disk", index=False
            )
            with serving(toml) as server:
                query = {"fields": "_c,id,lat"}
                check(
                    Side(partial(server.curl, stream_path("flights", **query))),
                    Side(partial(server.curl, stream_path("disk", **query))),
                )
                download(store, path)
                ours = timed(server.curl, WHOLE_FEED, NOWHERE)
                medians = race(ours, timed(download, store, path), QUICK * bench.runs)
                yield speedup(f"Whole feed, {what}", "obstore's download", medians, target=0.6)
                yield Figure("Its peak memory", f"{server.peak_mib():.0f} MiB")


def region(bench: Bench) -> Iterator[Figure]:
    path = bench.data["tenfold-cohort.vcf.gz"]
    with bucket_of(path, Path(f"{path}.tbi")) as direct, S3Proxy(direct) as proxy:
        toml = object_toml("bucket", "vcf", path, proxy.endpoint)
        with (
            serving(toml + dataset_toml("disk", "vcf", path)) as server,
            TemporaryDirectory() as folder,
        ):
            server.curl(stream_path("disk", fields="pos"), output := Path(folder, "output"))
            positions = [record["pos"] for record in json_records(output)]
            counts = []
            for first in positions[:: len(positions) // REGIONS]:
                query = {"region": f"22:{first}-{first + 9999}"}
                proxy.requests.clear()
                server.curl(stream_path("bucket", **query), output)
                counts.append(len(proxy.requests))
                check(
                    *(
                        Side(partial(server.curl, stream_path(n, **query)))
                        for n in ("bucket", "disk")
                    )
                )
    most = max(counts[1:])
    figure = f"{min(counts[1:])} to {most}"
    yield Figure("Requests for a 10 kb region", figure, target=verdict("≤ 6", most <= 6))


main = benchmark(__doc__, {"gzip": gzip_page, "feed": whole_feed, "region": region})

if __name__ == "__main__":
    main()
