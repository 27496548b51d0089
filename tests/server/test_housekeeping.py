import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from streamapi.server import housekeeping
from tests.support.server import wait_until


def test_caches_are_dropped_once_the_load_has_ended(monkeypatch):
    monkeypatch.setattr(housekeeping, "_REVIEW_SECONDS", 0)
    loads, drops = iter([False, True, True, False, False]), []
    keeper = housekeeping.Housekeeping(lambda: next(loads), lambda: drops.append(tick))
    for tick in range(5):  # noqa: B007
        keeper.tick()
    assert drops == [3]


def test_the_memory_of_a_burst_goes_back_to_the_system(tmp_path, serve):
    (tmp_path / "feed.tsv").write_text(f"pad\t{'x' * 700}\n" * 20_000)
    server = serve('[datasets.feed]\nkind = "feed"\npath = "feed.tsv"')

    def held_mib():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024

    def replay(_):
        reply = server.request("/v1/datasets/feed/stream", headers={"Accept-Encoding": "gzip"})
        return reply.data.count(b'"pad"')

    before = held_mib()
    with ThreadPoolExecutor(12) as clients:
        assert set(clients.map(replay, range(36))) == {20_000}
    wait_until(lambda: held_mib() < before + 5)
