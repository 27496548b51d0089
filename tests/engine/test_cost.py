"""However dear a filter is, its stream heeds an interruption, and other users get their turn."""

import threading

import pytest

from streamapi.engine import passes
from streamapi.engine import pool as pool_module
from streamapi.engine.events import Idle
from streamapi.engine.pool import FairPool
from streamapi.errors import StreamError
from tests.server.site import append, flights
from tests.support.engine import Engine
from tests.support.server import wait_until

GLOBS = " or ".join(f"id ~ *x{number}*" for number in range(1000)) + " or id = F3"


def test_tasks_that_overrun_hold_up_only_their_owner():
    pool, release = FairPool(2), threading.Event()
    heavy = [pool.submit("heavy", lambda: release.wait(30)) for _ in range(5)]
    assert [pool.run("light", lambda n=n: n) for n in range(5)] == list(range(5))
    assert [task.running() for task in heavy] == [True, True, False, False, False]
    release.set()
    assert all(pool.wait("heavy", task) for task in heavy)


def test_a_crowd_that_overruns_gets_a_bounded_number_of_threads():
    pool, release = FairPool(1), threading.Event()
    tasks = [pool.submit(str(owner), lambda: release.wait(30)) for owner in range(20)]
    waiters = [
        threading.Thread(target=pool.wait, args=(str(n), task)) for n, task in enumerate(tasks)
    ]
    for waiter in waiters:
        waiter.start()
    wait_until(lambda: tasks[4].running())
    waiters[-1].join(0.5)
    assert sum(task.running() for task in tasks) == 5
    release.set()
    assert all(pool.wait(str(n), task) for n, task in enumerate(tasks))


def test_only_an_owner_with_a_backlog_looks_up_seldom(monkeypatch):
    pool, release, naps = FairPool(1), threading.Event(), []
    heavy = [pool.submit("heavy", lambda: release.wait(30)) for _ in range(2000)]
    light = pool.submit("light", lambda: True)

    def interrupt():
        raise InterruptedError

    monkeypatch.setattr(pool_module, "_has_ended", lambda future, seconds: naps.append(seconds))
    for owner, task in ("light", light), ("heavy", heavy[-1]):
        with pytest.raises(InterruptedError):
            pool.wait(owner, task, interrupt)
    release.set()
    assert naps[0] < 0.05 and 0.5 < naps[1] < 1


@pytest.mark.parametrize("grant", [None, {"hide": ["type"]}, {"every": 20}])
def test_passes_that_run_out_of_time_lose_nothing(tmp_path, monkeypatch, grant):
    append(tmp_path / "a.tsv", flights(3000))
    engine = Engine(tmp_path, {"time": "_c", "key": "id"})
    expected, stops, run = engine.records(grant, where="id = F3"), [], passes.Passes.run

    def noting(*arguments):
        done = run(*arguments)
        stops.append(done[0].stop)
        return done

    monkeypatch.setattr(passes, "PASS_SECONDS", 0)
    monkeypatch.setattr(passes.Passes, "run", noting)
    assert engine.records(grant, where=GLOBS) == expected
    assert "full" in stops


@pytest.mark.parametrize("query", [{}, {"latest": True}, {"every": 5, "cursor": "now"}])
def test_an_interruption_is_heeded_within_one_record(tmp_path, monkeypatch, query):
    append(tmp_path / "a.tsv", flights(30))
    reading = Engine(tmp_path, {"time": "_c", "key": "id"}).open(where=GLOBS, **query)
    release, select = threading.Event(), passes._native.select

    def endless(*arguments, **options):
        reading.stream.interrupt(StreamError("unauthorized", "revoked"))
        release.wait(20)
        release.set()
        return select(*arguments, **options)

    monkeypatch.setattr(passes._native, "select", endless)
    while isinstance(reading.step(), Idle):
        pass
    assert (reading.reply.error.code, release.is_set()) == ("unauthorized", False)
    release.set()
