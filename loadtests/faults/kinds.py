"""The faults. Each counts itself only once it has taken effect."""

import itertools
import resource
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from loadtests.faults.deployment import descriptors_of
from loadtests.faults.links import Cut
from loadtests.faults.stage import Stage

_PAD_BYTES = 30_000  # Firehose leaves out a message of 64 KiB.
_BURST_BYTES = 12 << 20  # more than the live tail and a socket hold together
_TRIAL_BYTES = 64 << 10  # of a temporary file in which the server tries out a small feed
_TEARING_SECONDS = 3


def cut(stage: Stage) -> None:
    """A second cut in a row often falls inside a handshake or a reply's head."""
    chance = stage.chance
    client = chance.choice([*stage.readers, *stage.publishers])
    cuts = [
        Cut(
            after_bytes=chance.randrange(chance.choice([30, 300, 3000])),
            in_request=client in stage.publishers and chance.random() < 0.4,
            resets=chance.random() < 0.5,
            on_done=lambda: stage.count("cut"),
        )
        for _ in range(chance.choice([1, 1, 2, 3]))
    ]
    if not client.link.cuts:
        client.link.cuts.extend(cuts)


def stopped_client(stage: Stage) -> None:
    """Half of them lose their connection too, and so may fall behind retention."""
    link = stage.chance.choice(stage.readers).link
    seconds, hangs_up = stage.chance.choice([0.05, 0.1, 0.3, 0.3, 2]), stage.chance.random() < 0.5
    if not link.is_stopped:
        link.stop_for(seconds)
        if hangs_up:
            link.hang_up()
        stage.count("stopped_client")


def burst(stage: Stage) -> None:
    """Some readers stop while more is written than the server keeps for them."""
    for reader in stage.chance.sample(stage.readers, 5):
        reader.link.stop_for(1)
    stage.feed.append(_BURST_BYTES // _PAD_BYTES, _PAD_BYTES)
    stage.count("burst")


def half_line(stage: Stage) -> None:
    stage.feed.append_slowly(0.02)
    stage.count("half_line")


def rotation(stage: Stage) -> None:
    stage.feed.rotate()
    stage.count("rotation")
    if stage.chance.random() < 0.3:
        while stage.feed.compress():
            stage.count("gzip")


def gzip(stage: Stage) -> None:
    if stage.feed.compress():
        stage.count("gzip")


def retention(stage: Stage) -> None:
    keep = stage.chance.randint(2, 6)
    if _is_batch_in_doubt(stage):
        return
    while stage.feed.delete_oldest(keep, stage.reached(stage.witness)):
        stage.count("retention")


def _is_batch_in_doubt(stage: Stage) -> bool:
    """Once its file is gone, nobody can tell whether it was stored, so a retry may repeat it."""
    journal = stage.feed.folder / ".streamapi-journal"
    lines = journal.read_bytes().splitlines() if journal.exists() else []
    last = next((line for line in reversed(lines) if line.endswith(b"}")), b"")
    return b'"file":' in last


def reload(stage: Stage) -> None:
    """Each change ends some streams, and none alters what they should hold."""
    chance, settings = stage.chance, stage.server.settings
    grant = settings["users"][chance.choice(stage.readers).name]["grants"]["feed"]
    table, name, value = chance.choice(
        [
            (settings["server"]["limits"], "page_size", chance.randint(1000, 2000)),
            (settings["datasets"]["feed"], "max_lateness", chance.randint(100, 200)),
            (grant, "history", f"{chance.randint(100, 200)}h"),
        ]
    )
    table[name] = value
    stage.server.reload(is_broken=chance.random() < 0.1)
    stage.count("reload")


def worker_kill(stage: Stage) -> None:
    which = stage.chance.randrange(stage.server.worker_count)
    if len(workers := stage.server.workers()) == stage.server.worker_count:
        stage.server.signal_workers([workers[which]], signal.SIGKILL)
        stage.count("worker_kill")


def server_kill(stage: Stage) -> None:
    _restart(stage, signal.SIGKILL)
    stage.count("server_kill")


def server_stop(stage: Stage) -> None:
    _restart(stage, signal.SIGTERM)
    stage.count("server_stop")


def worker_kill_in_batch(stage: Stage) -> None:
    if _die_in_batch(stage, lambda: _meddle(stage)):
        stage.count("worker_kill_in_batch")


def server_kill_in_batch(stage: Stage) -> None:
    has_torn = _die_in_batch(stage, lambda: _restart(stage, signal.SIGKILL))
    stage.count("server_kill_in_batch" if has_torn else "server_kill")


def full_disk(stage: Stage) -> None:
    """The disk fills inside a batch, inside the journal, or has no room at all."""
    journal = max(_own_file_sizes(stage), default=0) + stage.chance.randrange(300)
    limit = stage.chance.choice([lambda: 0, lambda: journal, *[lambda: _in_batch(stage)] * 2])()
    with stage.server.limited(resource.RLIMIT_FSIZE, dict.fromkeys(stage.server.workers(), limit)):
        time.sleep(0.1)
        _meddle(stage)
    stage.count("full_disk")


def no_descriptors(stage: Stage) -> None:
    """With a few to spare, a request gets some way before it fails."""
    spare = stage.chance.choice([0, 0, 1, 2, 3])
    limits = {worker: _descriptor_limit(worker, spare) for worker in stage.server.workers()}
    with stage.server.limited(resource.RLIMIT_NOFILE, limits):
        for reader in stage.chance.sample(stage.readers, 2):
            reader.link.hang_up()
        _meddle(stage)
        time.sleep(0.08)
    stage.count("no_descriptors")


def _restart(stage: Stage, number: signal.Signals) -> None:
    stage.server.end(number)
    _meddle(stage)
    stage.start_server()


def _meddle(stage: Stage) -> None:
    """What the outside writer may do before the server has recovered."""
    for _ in range(stage.chance.randrange(4)):
        if stage.chance.random() < 0.4:
            rotation(stage)
        else:
            stage.feed.append(stage.chance.choice([1, 3, 40]))


def _own_file_sizes(stage: Stage) -> list[int]:
    sizes = []
    for path in stage.feed.folder.glob(".*"):
        with suppress(FileNotFoundError):
            sizes.append(path.stat().st_size)
    return sizes


def _in_batch(stage: Stage) -> int:
    """A file size limit that a coming batch will meet. The server's other files must not."""
    largest_other = max([_TRIAL_BYTES, *_own_file_sizes(stage)]) + 8000
    lacking = largest_other - stage.feed.newest.stat().st_size
    if lacking > 0:
        stage.feed.append(count := lacking // _PAD_BYTES + 1, lacking // count)
    return stage.feed.newest.stat().st_size + stage.chance.randrange(1, 900)


def _die_in_batch(stage: Stage, aftermath: Callable[[], None]) -> bool:
    """Gives whether a worker died with the feed ending at the chosen byte."""
    server = stage.server
    stage.wait_for("a worker", lambda: bool(server.workers()))
    workers = server.workers()

    def set_fatal(is_fatal: bool) -> bool:
        alive = set(workers) & set(server.workers())
        others = [worker for worker in alive if server.dies_at_file_limit(worker) != is_fatal]
        server.signal_workers(others, signal.SIGUSR1 if is_fatal else signal.SIGUSR2)
        return not others

    stage.wait_for("the workers' signal handlers", lambda: set_fatal(True))
    limit, deadline = _in_batch(stage), time.monotonic() + _TEARING_SECONDS

    def has_died() -> bool:
        return not set(workers) <= set(server.workers())

    def is_over() -> bool:
        is_missed = stage.feed.newest.stat().st_size > limit
        return has_died() or is_missed or time.monotonic() > deadline

    with server.limited(resource.RLIMIT_FSIZE, dict.fromkeys(workers, limit)):
        stage.wait_for("a batch", is_over)
        has_torn = has_died() and stage.feed.newest.stat().st_size == limit
        aftermath()
    stage.wait_for("the workers' signal handlers", lambda: set_fatal(False))
    return has_torn


def _descriptor_limit(worker: int, spare: int) -> int:
    used = descriptors_of(worker)
    free = (number for number in itertools.count() if number not in used)
    return next(itertools.islice(free, spare, None))


# The weights follow the cost: a cut takes milliseconds, and a server's start over a second.
WEIGHTS: dict[Callable[[Stage], None], float] = {
    cut: 560,
    stopped_client: 110,
    half_line: 20,
    rotation: 70,
    gzip: 30,
    retention: 60,
    reload: 35,
    full_disk: 35,
    no_descriptors: 30,
    worker_kill: 25,
    worker_kill_in_batch: 20,
    burst: 0.5,
    server_kill: 1,
    server_kill_in_batch: 1,
    server_stop: 0.5,
}
