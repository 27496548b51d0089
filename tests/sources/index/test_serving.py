from streamapi.errors import StreamError
from streamapi.sources.cache import cache_folder
from streamapi.sources.index import background
from tests.support.engine import Engine
from tests.support.server import wait_until

DATASET = '[datasets.{0}]\nkind = "feed"\npath = "a.tsv"\ntime = "t"\nkey = "id"\nindex = {1}\n'


def test_servers_that_share_a_cache_index_in_the_background(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    lines = (f"t\t{number}\tid\tF{number // 100}\tnote\t{'x' * 200}\n" for number in range(20_000))
    (tmp_path / "a.tsv").write_text("".join(lines))
    config = DATASET.format("indexed", "true") + DATASET.format("scanned", "false")
    servers = [serve(config), serve(config)]
    wait_until(lambda: [path for path in cache_folder().glob("*") if not path.suffix])
    for server, query in zip(servers, [{"since": 19_900}, {"where": "id = F77"}], strict=True):
        records = server.records("indexed", cursors="true", **query)
        assert len(records) == 100
        assert records == server.records("scanned", cursors="true", **query)
        assert server.stop() == 0


def test_indexing_goes_on_after_a_folder_could_not_be_read(tmp_path, monkeypatch):
    service, rounds = Engine(tmp_path, {"time": "t", "live": True}).service, []

    def vanish():
        rounds.append(None)
        raise StreamError("unavailable", "the folder cannot be read")

    monkeypatch.setattr(service.catalogs()["feed"], "refresh", vanish)
    monkeypatch.setattr(background, "ROUND_SECONDS", 0.01)
    service.indexer.start()
    wait_until(lambda: len(rounds) > 1)
    service.stop()
