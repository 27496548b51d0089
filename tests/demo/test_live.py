import time
from itertools import chain, islice

from streamapi.demo import live
from streamapi.demo.feed import feed_seconds


def text_of(folder):
    return "".join(path.read_text("utf-8") for path in sorted(folder.iterdir()))


def test_files_roll_and_the_oldest_go(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "SECONDS_PER_FILE", 2)
    writer = live.FeedWriter(tmp_path, start=1000)
    for now in 1002.5, 1002.9, 1019:
        writer.write_through(now)
    assert len(list(tmp_path.iterdir())) == live.FILES_KEPT
    kept = islice(feed_seconds(1000, live.LINES_PER_SECOND), 20 - 2 * live.FILES_KEPT, 20)
    assert text_of(tmp_path) == "".join(chain.from_iterable(kept))


def test_the_feed_starts_with_history_and_keeps_growing(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "HISTORY_SECONDS", 10)
    with live.growing_feed(tmp_path):
        history = text_of(tmp_path)
        while text_of(tmp_path) == history:
            time.sleep(0.05)
    assert history.count("\n") >= 10 * live.LINES_PER_SECOND
    assert text_of(tmp_path).startswith(history)
