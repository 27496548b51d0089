"""These helpers start a real server process, and make plain HTTP calls to it."""

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode

import urllib3

COMMAND = [sys.executable, "-m", "streamapi"]
# .ci/clients tests an installation that has no server against one that has.
SERVER_PYTHON = os.environ.get("STREAMAPI_SERVER_PYTHON")


def hash_key(key):
    return hashlib.sha256(key.encode()).hexdigest()


def user(name, body=""):
    """Returns the TOML for a user whose key is their name."""
    return f'[users.{name}]\nkey_sha256 = "{hash_key(name)}"\n{body}\n'


def wait_until(condition, seconds=20, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return result


def _new_connections():
    return urllib3.PoolManager(retries=False, timeout=60)


class Server:
    """`start` after `kill` or `stop` brings it back on the same port. `ports` are listeners'."""

    def __init__(self, arguments, log):
        self.arguments = [str(argument) for argument in arguments]
        self.log = Path(log)
        self.port = 0
        self._connections = None
        self.start()

    def start(self):
        with self.log.open("wb") as log:
            program = [SERVER_PYTHON, "-m", "streamapi"] if SERVER_PYTHON else COMMAND
            command = [*program, "serve", *self.arguments, "--port", str(self.port)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

        def announcement():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"Serving on (\S+:(\d+)) ", self.log.read_text())

        found = wait_until(announcement, 90, pause=0.04)
        self.url, self.port = found[1], int(found[2])
        listeners = re.findall(r"^(\w+) listens on \S+ port (\d+)", self.log.read_text(), re.M)
        self.ports = {name: int(port) for name, port in listeners}

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(30)

    def keep_connections(self):
        """Later requests share connections, which suits a test that makes thousands."""
        self._connections = _new_connections()
        return self

    def request(
        self, path, *, method="GET", key=None, headers=None, body=None, lazy=False, **query
    ):
        """Returns a urllib3 response. With `lazy`, the body is left for the caller to read."""
        headers = dict(headers or {}) | ({"Authorization": f"Bearer {key}"} if key else {})
        url = self.url + path + (f"?{urlencode(query, doseq=True)}" if query else "")
        return (self._connections or _new_connections()).request(
            method, url, headers=headers, body=body, preload_content=not lazy
        )

    def lines(self, dataset, **options):
        """Returns every line of a stream that succeeds, parsed."""
        response = self.request(f"/v1/datasets/{dataset}/stream", **options)
        assert response.status == 200, response.data
        return [json.loads(line) for line in response.data.splitlines()]

    def records(self, dataset, **options):
        *lines, end = self.lines(dataset, **options)
        assert end["_stream"] == "end"
        return [line for line in lines if "_stream" not in line]
