"""The server under test: its configuration, its processes and its log."""

import hashlib
import itertools
import json
import os
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from loadtests.faults.cast import Role
from loadtests.faults.history import History
from loadtests.faults.terms import SOURCES
from loadtests.processes import CHECKOUT

_ANNOUNCEMENT = re.compile(r"(?:Serving on \S+:|(\w+) listens on \S+ port )(\d+)")
_DEATH = re.compile(r"worker \d+ ended with status (-?\d+)")
# A worker that cannot read a new configuration exits with 0, and its successor inherits it.
_EXPECTED_STATUSES = (0, -signal.SIGKILL, -signal.SIGXFSZ)


def configuration(glob: str, roles: Iterable[Role], publishers: Iterable[str]) -> dict[str, Any]:
    lines = {"kind": "feed", "path": f"feed/{glob}", "live": True}
    feed = lines | {"time": "_c", "key": "id", "topic": "{type}.{ident}", "sources": SOURCES}
    grants = {role.name: {role.dataset: dict(role.terms.grant)} for role in roles}
    grants |= {name: {"feed": {"sources": SOURCES, "publish": True}} for name in publishers}
    firehose = {"port": 0, "dataset": "feed", "tls_cert": "cert.pem", "tls_key": "key.pem"}
    listeners = {"websocket": {"port": 0}, "grpc": {"port": 0}, "firehose": firehose}
    return {
        "server": {"port": 0, "limits": {"stalled_seconds": 5}} | listeners,
        "datasets": {"lines": lines, "feed": feed | {"cursor_secret": "for the fault run only"}},
        "users": {
            name: {"key_sha256": hashlib.sha256(name.encode()).hexdigest(), "grants": granted}
            for name, granted in grants.items()
        },
    }


def _toml(table: Mapping[str, Any], prefix: str = "") -> str:
    return "".join(
        _toml(value, f"{prefix}{name}.")
        if isinstance(value, dict) and value
        else f"{prefix}{name} = {json.dumps(value)}\n"
        for name, value in table.items()
    )


class Deployment:
    def __init__(
        self, folder: Path, settings: dict[str, Any], worker_count: int, history: History
    ) -> None:
        self.settings = settings
        self.worker_count = worker_count
        self.planted_bug: str | None = None
        self.ports: dict[str, int] = {}  # Empty while it is down, when a port may be another's.
        self._history = history
        self._folder = folder
        self._started: set[int] = set()
        self._config = folder / "streamapi.toml"
        self._process: subprocess.Popen[str] | None = None

    def start(self) -> None:
        """Does not wait for it to listen."""
        self._save(_toml(self.settings))
        arguments = ["serve", "--config", self._config, "--workers", str(self.worker_count)]
        arguments[:0] = filter(None, [self.planted_bug])
        self._process = subprocess.Popen(
            [sys.executable, "-m", "loadtests.faults.launcher", *arguments],
            cwd=CHECKOUT,
            env=os.environ | dict.fromkeys(["TMPDIR", "XDG_CACHE_HOME"], str(self._folder)),
            stderr=subprocess.PIPE,  # A file would be subject to the full disk.
            text=True,
            start_new_session=True,
        )
        resource.prlimit(self._process.pid, resource.RLIMIT_CORE, (0, 0))
        self._logger = threading.Thread(target=self._read_log, args=[self._process], daemon=True)
        self._logger.start()

    def end(self, number: signal.Signals) -> None:
        if process := self._process:
            self._process, self.ports = None, {}
            with suppress(ProcessLookupError):
                (os.killpg if number == signal.SIGKILL else os.kill)(process.pid, number)
            process.wait()
            self._logger.join()
            self.ports = {}

    def reload(self, is_broken: bool) -> None:
        assert self._process
        self._save(_toml(self.settings) + "[unfinished" * is_broken)
        self._process.send_signal(signal.SIGHUP)

    def workers(self) -> list[int]:
        """Those that are alive and have started, which they finish by listening for gRPC."""
        if self._process is None:
            return []
        pid = self._process.pid
        children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        alive = {child for child in children if _status(child, "State") not in (None, "Z")}
        self._started &= alive
        for child in alive - self._started:
            if _listening_sockets(self.ports.get("grpc", 0)) & {*descriptors_of(child).values()}:
                self._started.add(child)
        return sorted(self._started)

    def signal_workers(self, workers: Iterable[int], number: signal.Signals) -> None:
        for worker in workers:
            with suppress(ProcessLookupError):
                os.kill(worker, number)

    def dies_at_file_limit(self, worker: int) -> bool:
        return not int(_status(worker, "SigIgn") or "0", 16) >> (signal.SIGXFSZ - 1) & 1

    @contextmanager
    def limited(self, which: int, limits: Mapping[int, int]) -> Iterator[None]:
        """`limits` has a soft limit for each worker."""
        former = {}
        for worker, limit in limits.items():
            with suppress(ProcessLookupError):
                _, hard = resource.prlimit(worker, which)
                former[worker] = resource.prlimit(worker, which, (limit, hard))
        try:
            yield
        finally:
            for worker in former.keys() & set(self.workers()):
                with suppress(ProcessLookupError):
                    resource.prlimit(worker, which, former[worker])

    def _save(self, text: str) -> None:
        draft = self._config.with_suffix(".new")
        draft.write_text(text)
        draft.replace(self._config)

    def _read_log(self, process: subprocess.Popen[str]) -> None:
        assert process.stderr
        ports = {}
        with process.stderr, (self._folder / "server.log").open("a") as log:
            for line in process.stderr:
                log.write(entry := f"{time.monotonic():.3f} {line}")
                if found := _ANNOUNCEMENT.match(line):
                    ports[found[1] or "http"] = int(found[2])
                    self.ports = ports if "http" in ports else {}
                death = _DEATH.search(line)
                if "Traceback" in line or (death and int(death[1]) not in _EXPECTED_STATUSES):
                    self._history.report("crash", "server", entry.strip())
        if process is self._process:
            self.ports = {}
            self._history.report("stuck", "server", "it ended by itself")


def descriptors_of(process: int) -> dict[int, str]:
    targets = {}
    with suppress(FileNotFoundError, ProcessLookupError):
        for link in Path(f"/proc/{process}/fd").iterdir():
            with suppress(FileNotFoundError):
                targets[int(link.name)] = str(link.readlink())
    return targets


def _listening_sockets(port: int) -> set[str]:
    """The kernel lists them before all others."""
    found = set()
    for path in Path("/proc/net").glob("tcp*"):
        with path.open() as table:
            rows = map(str.split, itertools.islice(table, 1, None))
            listening = itertools.takewhile(lambda row: row[3] == "0A", rows)
            found |= {f"socket:[{row[9]}]" for row in listening if row[1].endswith(f":{port:04X}")}
    return found


def _status(process: int, name: str) -> str | None:
    with suppress(FileNotFoundError, ProcessLookupError):
        status = Path(f"/proc/{process}/status").read_text()
        return re.findall(rf"^{name}:\s*(\S+)", status, re.M)[0]
    return None
