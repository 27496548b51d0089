"""Somebody who pastes examples in turn, into a shell or into Python, in the current folder."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import streamapi
from tests.docs.examples import BACKGROUND_SERVER
from tests.docs.world import KEYS, localised
from tests.support.server import wait_until

_PRELUDE = Path(__file__).with_name("prelude.sh").read_text()
# Nothing else is on the PATH, so an example that installs or configures something fails instead.
_BASICS = ["cat", "env", "grep", "head", "mkdir", "printf", "sleep", "tail", "tr", "wc", "xargs"]
_EMPTY_OR_WARNED = re.compile(r'"records":0,|^{\s*"count": ?0,|^warning', re.M)
_RECORD = re.compile(r"^{.*", re.M)
PROGRAMS = ["bcftools", "curl", "flatc", "openssl", "thrift"]


def link_programs(folder):
    for path in filter(None, map(shutil.which, _BASICS + PROGRAMS)):
        (folder / Path(path).name).symlink_to(path)
    for name, arguments in {"python": "", "streamapi": "-m streamapi"}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {arguments} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


class _HasPrinted(BaseException):
    pass


class Reader(contextlib.ExitStack):
    """Leaving it ends whatever the examples left running."""

    def __init__(self, ports, **variables):
        super().__init__()
        self._ports = ports
        self._bash = shutil.which("bash")
        keys = dict.fromkeys(["KEY", "STREAMAPI_KEY"], KEYS[0])
        self._variables = os.environ | keys | {"no_proxy": "*"} | variables
        self._scope = {"streamapi": streamapi}
        self.callback(self._scope.clear)

    def run(self, example):
        run = self._run_python if example.language == "python" else self._run_shell
        run(example, localised(example.code, self._ports))

    def _run_shell(self, example, code):
        if example.language == "console":
            code = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", code, re.M))
        log = Path(f".{example.place}")
        with log.open("wb") as output:
            shell = subprocess.Popen(
                [self._bash, "-c", _PRELUDE + BACKGROUND_SERVER.sub(r"\1", code)],
                env=self._variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.callback(_end_group, shell)

        def printed():
            return log.read_text(errors="replace")

        def is_far_enough():
            return example.until and example.until in printed()

        wait_until(lambda: shell.poll() is not None or is_far_enough(), 90)
        if shell.poll() is None:
            os.killpg(shell.pid, signal.SIGTERM)
            shell.wait()
        report = f"{example.place} (tests/docs/examples.py says how to mark one):\n{printed()}"
        assert is_far_enough() if example.until else shell.returncode == 0, report
        assert not re.search(_EMPTY_OR_WARNED, printed()), report
        if example.language == "console" and (shown := _RECORD.findall(example.code)):
            assert _RECORD.findall(printed()) == shown, report
        pairs = Path(".variables").read_text().split("\0")[:-1]
        self._variables = dict(pair.split("=", 1) for pair in pairs)

    def _run_python(self, example, code):
        printed = []

        def watch(*values, **_):
            printed.append(" ".join(map(str, values)))
            if example.until and example.until in printed[-1]:
                raise _HasPrinted

        with (
            mock.patch.dict(os.environ, self._variables),
            streamapi.Client(f"http://127.0.0.1:{self._ports['8080']}") as client,
            contextlib.suppress(_HasPrinted),
        ):
            self._scope |= {"client": client, "print": watch}
            exec(compile(code, example.place, "exec"), self._scope)
            assert not example.until, f"{example.place} never printed {example.until}"
        assert printed or "print(" not in code, f"{example.place} printed nothing"
        for expression, value in re.findall(r"^(\S.*)  # (True|False)$", code, re.M):
            assert str(eval(expression, self._scope)) == value


def _end_group(shell):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)
    shell.wait()
