from streamapi.server import housekeeping


def test_caches_are_dropped_once_the_load_has_ended(monkeypatch):
    monkeypatch.setattr(housekeeping, "_REVIEW_SECONDS", 0)
    loads, drops = iter([False, True, True, False, False]), []
    keeper = housekeeping.Housekeeping(lambda: next(loads), lambda: drops.append(tick))
    for tick in range(5):  # noqa: B007
        keeper.tick()
    assert drops == [3]
