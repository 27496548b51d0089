"""A real `streamapi serve` process on loopback, and ways to ask it for a stream."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import click

from loadtests.harness import CONTROL_PREFIX

HOST = "127.0.0.1"
_START_SECONDS = 30


def dataset_toml(name: str, kind: str, path: Path, **settings: object) -> str:
    """Strings, booleans and lists are spelt in TOML as in JSON."""
    pairs = {"kind": kind, "path": str(path), **settings}.items()
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in pairs)
    return f"[datasets.{name}]\n{''.join(lines)}"


def stream_path(dataset: str, **query: str) -> str:
    return f"/v1/datasets/{dataset}/stream?{urlencode(query)}"


def spare_port() -> int:
    with socket.create_server((HOST, 0)) as spare:
        return int(spare.getsockname()[1])


def await_port(port: int, program: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while True:
        with socket.socket() as probe:
            if not probe.connect_ex((HOST, port)):
                return
        if time.monotonic() > deadline:
            raise click.ClickException(f"{program} did not start.")
        time.sleep(0.05)


def make_certificate(folder: Path) -> None:
    """Writes cert.pem and key.pem."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={HOST}", "-out", "cert.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    def curl_command(self, path: str) -> list[str]:
        return ["curl", "-sS", "--fail", "--noproxy", "*", f"http://{HOST}:{self.port}{path}"]

    def curl(self, path: str, output: Path) -> None:
        subprocess.run([*self.curl_command(path), "-o", output], check=True)

    def request(self, path: str) -> socket.socket:
        """A bare connection with the request sent and nothing read."""
        connection = socket.create_connection((HOST, self.port), timeout=_START_SECONDS)
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: {HOST}:{self.port}\r\n\r\n".encode())
        return connection

    def seconds_to_first_record(self, path: str) -> float:
        """From connecting, since starting curl takes longer than what is measured."""
        with closing(HTTPConnection(HOST, self.port)) as connection:
            began = time.perf_counter()
            connection.request("GET", path)
            response = connection.getresponse()
            arrived = any(not line.startswith(CONTROL_PREFIX) for line in response)
            seconds = time.perf_counter() - began
            response.read()
        if response.status != 200 or not arrived:
            raise click.ClickException(f"{path} gave status {response.status} and no record.")
        return seconds

    def peak_mib(self) -> float:
        [kib] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        return int(kib) / 1024

    def cpu_seconds(self) -> float:
        """With its workers'."""
        workers = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        stats = [Path(f"/proc/{pid}/stat").read_text() for pid in (self.pid, *workers)]
        ticks = [count for stat in stats for count in stat.rpartition(")")[2].split()[11:13]]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Installation:
    """A configuration, with a cache folder of its own that starts empty."""

    config: Path
    cache: Path

    def start(self, command: str, *options: str) -> subprocess.Popen[bytes]:
        program = Path(sys.executable).with_name("streamapi")
        with self._log.open("wb") as log:
            return subprocess.Popen(
                [program, command, "--config", self.config, *options],
                env={**os.environ, "XDG_CACHE_HOME": str(self.cache)},
                stdout=log,
                stderr=log,
            )

    def build_index(self) -> None:
        if self.start("index").wait():
            raise self._failure("streamapi index failed")

    @contextmanager
    def serving(self) -> Iterator[Server]:
        port = spare_port()
        with self.start("serve", "--port", str(port)) as process:
            try:
                server = Server(port, process.pid)
                deadline = time.monotonic() + _START_SECONDS
                health = server.curl_command("/healthz")
                if "tls_cert" in self.config.read_text():
                    health[-1:] = ["--insecure", f"https://{HOST}:{port}/healthz"]
                while subprocess.run(health, capture_output=True).returncode:
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise self._failure("The server did not start")
                    time.sleep(0.05)
                yield server
            finally:
                process.terminate()

    @property
    def _log(self) -> Path:
        return self.config.with_suffix(".log")

    def _failure(self, what: str) -> click.ClickException:
        return click.ClickException(f"{what}:\n{self._log.read_text()}")


@contextmanager
def installation(toml: str) -> Iterator[Installation]:
    with TemporaryDirectory(prefix="streamapi-bench-") as folder:
        config = Path(folder, "streamapi.toml")
        config.write_text(toml, encoding="utf-8")
        yield Installation(config, Path(folder, "cache"))


@contextmanager
def serving(toml: str) -> Iterator[Server]:
    with installation(toml) as installed, installed.serving() as server:
        yield server
