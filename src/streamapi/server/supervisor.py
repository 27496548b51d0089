"""The supervisor keeps several worker processes on one listening socket."""

import logging
import os
import queue
import signal
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

log = logging.getLogger("streamapi")
SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_RESTART_PAUSE_SECONDS = 0.5
_STOP_SECONDS = 3
# Takes the folder that the workers share, and what to call once it accepts clients.
Work = Callable[[Path, Callable[[], None]], None]


def catch_signals() -> "queue.SimpleQueue[int]":
    """SimpleQueue.put is safe in a handler, where Event.set could deadlock."""
    caught: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in SIGNALS:
        signal.signal(number, lambda number, _: caught.put(number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    return caught


def next_signal(caught: "queue.SimpleQueue[int]", seconds: float) -> int | None:
    try:
        return caught.get(timeout=seconds)
    except queue.Empty:
        return None


def supervise(
    count: int,
    work: Work,
    reload: Callable[[Path, Callable[[], None]], bool],
    on_ready: Callable[[], None],
) -> None:
    """Keeps `count` processes running `work`, until SIGTERM or Ctrl-C.

    The supervisor starts no thread, so forking is safe. It reloads first and tells the workers
    only of a good configuration, which is then also the one that a restarted worker inherits.
    """
    caught = catch_signals()
    workers: set[int] = set()
    with tempfile.TemporaryDirectory(prefix="streamapi-") as name:
        folder = Path(name)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = name
        try:
            # The pipe ends once every worker has closed its copy, or has died.
            waiting, starting = os.pipe()
            for _ in range(count):
                workers.add(_fork(work, folder, lambda: os.close(starting)))
            os.close(starting)
            os.read(waiting, 1)
            os.close(waiting)
            on_ready()
            while (number := next_signal(caught, _RESTART_PAUSE_SECONDS)) in (None, signal.SIGHUP):
                if number:
                    reload(folder, lambda: _signal_all(workers, signal.SIGHUP))
                for process, status in _reap(workers, folder):
                    log.error("worker %d ended with status %d; starting another", process, status)
                    workers.add(_fork(work, folder))
        finally:
            _signal_all(workers, signal.SIGTERM)
            deadline = time.monotonic() + _STOP_SECONDS
            while workers:
                if time.monotonic() > deadline:
                    _signal_all(workers, signal.SIGKILL)
                time.sleep(0.01)
                _reap(workers, folder)


def _fork(work: Work, folder: Path, on_ready: Callable[[], None] = lambda: None) -> int:
    # Held back until the worker has handlers of its own.
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    if process := os.fork():
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        return process
    try:
        work(folder, on_ready)
        os._exit(0)
    except BaseException:
        log.exception("a worker failed")
        os._exit(1)


def _signal_all(workers: set[int], number: int) -> None:
    for process in workers:
        os.kill(process, number)


def _reap(workers: set[int], folder: Path) -> list[tuple[int, int]]:
    """Takes the dead from `workers`, with what they held, and gives their statuses."""
    from prometheus_client import multiprocess

    dead = []
    for process in list(workers):
        ended, status = os.waitpid(process, os.WNOHANG)
        if ended:
            workers.remove(process)
            for path in folder.glob(f"{process}.*"):
                path.unlink()
            multiprocess.mark_process_dead(process, str(folder))  # type: ignore[no-untyped-call]
            dead.append((process, os.waitstatus_to_exitcode(status)))
    return dead
