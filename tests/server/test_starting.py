"""Signals that come before the server is up."""

import contextlib
import os
import re
import signal
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.support.server import COMMAND, wait_until


def blocks_hangups(process):
    mask = re.search(r"SigBlk:\s+(\w+)", Path(f"/proc/{process}/status").read_text())[1]
    return int(mask, 16) >> (signal.SIGHUP - 1) & 1


@pytest.mark.server
@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_reload_during_the_start_waits_for_it(tmp_path, workers):
    config, log = tmp_path / "config.toml", tmp_path / "log"
    config.touch()
    command = [*COMMAND, "serve", "--config", config, "--port", "0", "--workers", workers]
    with log.open("wb") as output:
        server = subprocess.Popen(command, stderr=output, start_new_session=True)

    def is_up_after_a_hangup():
        assert server.poll() is None, log.read_text()
        os.killpg(server.pid, signal.SIGHUP)
        return "was reloaded" in log.read_text()

    try:
        wait_until(lambda: blocks_hangups(server.pid))
        wait_until(is_up_after_a_hangup, 90)
        assert "ended with status" not in log.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_nothing_slow_is_imported_before_hangups_are_held_back():
    code = "import sys, streamapi.__main__; print(*sys.modules)"
    loaded = subprocess.check_output([COMMAND[0], "-c", code], text=True).split()
    assert not {"click", "urllib3", "pydantic", "orjson", "logging"} & set(loaded)


def test_the_installed_program_starts_as_the_module_does(pytestconfig):
    project = tomllib.loads(pytestconfig.inipath.read_text())["project"]
    assert project["scripts"] == {"streamapi": "streamapi.__main__:main"}
