"""How the server shares itself between users, and how soon it heeds an operator."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from threading import Event

from loadtests.datasets import feed_lines
from loadtests.feeds import QUICK, feed_toml
from loadtests.harness import NOWHERE, Bench, Figure, benchmark, timed, under
from loadtests.receipts import Follower, listen
from loadtests.server import Server, installation, serving, stream_path
from streamapi.engine.service import hash_key

HEAVY_REPLAYS = 8
OPEN_STREAMS = 1000


def user_toml(name: str, *datasets: str) -> str:
    """A user's key is their name."""
    grants = "".join(f"grants.{dataset} = {{}}\n" for dataset in datasets)
    return f'[users.{name}]\nkey_sha256 = "{hash_key(name)}"\n{grants}'


@contextmanager
def replaying(server: Server, user: str) -> Iterator[None]:
    done = Event()

    def again_and_again() -> None:
        while not done.is_set():
            subprocess.run(
                server.curl_command(stream_path("flights", key=user)),
                stdout=subprocess.DEVNULL,
                check=True,
            )

    with ThreadPoolExecutor(HEAVY_REPLAYS) as pool:
        replays = [pool.submit(again_and_again) for _ in range(HEAVY_REPLAYS)]
        time.sleep(0.5)
        try:
            yield
        finally:
            done.set()
        for replay in replays:
            replay.result()


def sharing(bench: Bench) -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        live = Path(folder, "live.tsv")
        live.write_text("".join(feed_lines(1)), encoding="utf-8")
        toml = feed_toml(bench.data["feed.tsv"], index=False) + feed_toml(live, "live", live=True)
        with serving(
            toml + user_toml("heavy", "flights") + user_toml("light", "flights", "live")
        ) as server:

            def replay(user: str, runs: int) -> float:
                once = timed(server.curl, stream_path("flights", key=user), NOWHERE)
                return median(once() for _ in range(runs))

            alone = replay("light", QUICK)
            with replaying(server, "heavy"):
                other, same = replay("light", bench.runs), replay("heavy", 1)
                p99 = _follower_p99(server, live)
    for what, seconds in ("another user's", other), ("a ninth of the same user's", same):
        title = f"Beside one user's {HEAVY_REPLAYS} replays, {what}"
        yield Figure(title, f"{seconds:.3g} s", f"Alone, {alone:.3g} s", f"{alone / seconds:.2g}")
    yield Figure("Beside them, a follower at 100 records/s", f"p99 {1000 * p99:.1f} ms")


def _append_evenly(feed: Path, lines: list[bytes], begin: float, rate: int) -> list[float]:
    """Makes one write for each record, and gives the time just before each."""
    appended = []
    with feed.open("ab", buffering=0) as file:
        for number, line in enumerate(lines):
            time.sleep(max(0, begin + number / rate - time.monotonic()))
            appended.append(time.monotonic())
            file.write(line)
    return appended


def _follower_p99(server: Server, live: Path) -> float:
    lines = [f"seq\t{number}\t{line}".encode() for number, line in enumerate(feed_lines(300))]
    path = stream_path("live", cursor="now", follow="true", key="light")
    with server.request(path) as connection, ThreadPoolExecutor(1) as pool:
        follower = Follower(connection)
        follower.await_start()
        appended = pool.submit(_append_evenly, live, lines, time.monotonic() + 0.2, 100)
        listen([follower], until=time.monotonic() + 4)
    received = dict(follower.receipts())
    delays = [received[number] - moment for number, moment in enumerate(appended.result())]
    return quantiles(delays, n=100, method="inclusive")[98]


def heeding(bench: Bench) -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        dataset = feed_toml(Path(folder, "live.tsv"), live=True)
        for what, number, most in (
            ("a key is revoked", signal.SIGHUP, 1),
            ("SIGTERM", signal.SIGTERM, 2),
        ):
            with ExitStack() as stack:
                installed = stack.enter_context(installation(dataset + user_toml("a", "flights")))
                server = stack.enter_context(installed.serving())
                path = stream_path("flights", follow="true", key="a")
                connections = [
                    stack.enter_context(server.request(path)) for _ in range(OPEN_STREAMS)
                ]
                for connection in connections:
                    Follower(connection).await_start()
                installed.config.write_text(dataset + user_toml("b", "flights"))
                began = time.monotonic()
                os.kill(server.pid, number)
                for connection in connections:
                    connection.settimeout(10)
                    if b'"_stream":"error"' not in b"".join(
                        iter(lambda c=connection: c.recv(4096), b"")
                    ):
                        raise RuntimeError("A stream closed without an error record.")
                seconds = time.monotonic() - began
            yield under(f"Until {OPEN_STREAMS:,} followers have ended: {what}", seconds, most, "s")


main = benchmark(__doc__, {"sharing": sharing, "heeding": heeding})

if __name__ == "__main__":
    main()
