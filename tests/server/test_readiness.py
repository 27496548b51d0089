"""A server whose files are bad, gone, or out of its reach."""

import http.client
import json
import resource

from tests.server.site import FEED, STREAM, Follower, append, flights
from tests.support.server import user

OTHER = '[datasets.other]\nkind = "feed"\npath = "other.tsv"\n'
USERS = user("watcher", "metrics = true") + user("reader", "grants.f = {}\ngrants.other = {}")


def test_a_bad_dataset_fails_alone_and_recovers(serve, tmp_path):
    append(tmp_path / "f.tsv", flights(3))
    (other := tmp_path / "other.tsv").write_bytes(b"PK\x03\x04 a workbook")
    server = serve(FEED + OTHER + USERS)
    assert "datasets.other: other.tsv: a workbook" in server.log.read_text()

    def assert_fails_alone(status, cause):
        assert len(server.records("f", key="reader")) == 3
        for route in ("stream", "records", "summary"):
            refusal = server.request(f"/v1/datasets/other/{route}", key="reader")
            assert (refusal.status, cause in refusal.json()["detail"]) == (status, True)
        for key in (None, "wrong", "reader", "watcher"):
            answer = server.request("/readyz", key=key)
            assert (answer.status, b"other" in answer.data) == (503, key == "watcher")
        assert server.request("/healthz").status == 200

    assert_fails_alone(500, "a workbook")
    other.write_text("n\t1\n")
    assert server.request("/readyz").json() == {"status": "ok"}
    assert server.records("other", key="reader") == [{"n": "1"}]
    other.unlink()
    assert_fails_alone(503, "no file matches other.tsv")


def test_without_descriptors_cursors_stay_good_and_followers_stay(serve, tmp_path):
    append(tmp_path / "f1.tsv", flights(3))
    server = serve(FEED)
    cursor = server.lines("f", limit=1)[-1]["cursor"]
    follower = Follower(server).caught_up()
    kept = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)

    def ask(path):
        kept.request("GET", path)
        response = kept.getresponse()
        return response.status, json.loads(response.read()).get("code")

    assert ask("/readyz") == (200, None)
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    append(tmp_path / "f2.tsv", flights(2, start=3))
    for path in (STREAM, f"{STREAM}?cursor={cursor}", "/readyz"):
        assert ask(path) == (503, "unavailable")
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
    assert follower.records(2) == flights(2, start=3)
    assert server.records("f", cursor=cursor) == flights(4, start=1)
    kept.close()
