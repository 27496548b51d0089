"""Scripts go by a command's status: 0 for success, 1 for a fault, 2 for a wrong command line."""

import shlex
import signal
import socket
import subprocess

import pytest
from click.testing import CliRunner

from streamapi.cli import COMMANDS, main
from tests.support.server import COMMAND, wait_until

FILES = {
    "good.tsv": "t\t1700000000\tid\ta\nt\t1700000001\tid\tb\n",
    "flawed.tsv": "t\t1700000000\tid\ta\nt\t1700000001\tid\tb\nodd\n",
    "long.tsv": "t\t1700000000\tid\ta\n" * 50_000,
    "headless.vcf": "1\t1\t.\tA\tC\t.\t.\t.\n",
    "good.toml": '[datasets.good]\nkind = "feed"\npath = "good.tsv"\n',
    "wrong.toml": "colour = 1\n",
    "taken.ndjson": "somebody else's\n",
}
STATUSES = {
    "--version": 0,
    "--help": 0,
    "--colour": 2,
    "fetch": 2,
    "cat good.tsv": 0,
    "cat good.tsv --where 'id = nobody'": 0,
    "cat flawed.tsv --kind feed": 0,
    "cat flawed.tsv --kind feed --on-error abort": 1,
    "cat good.tsv --where 'id ='": 1,
    "cat good.tsv --cursor wrong": 1,
    "cat absent.tsv --kind feed": 1,
    "cat --config wrong.toml good": 1,
    "cat --config good.toml absent": 2,
    "cat good.tsv --kind music": 2,
    "cat": 2,
    "summary good.tsv --top id": 0,
    "summary headless.vcf": 1,
    "summary": 2,
    "init good.tsv": 0,
    "init absent.tsv": 1,
    "init": 2,
    "check good.tsv": 0,
    "check --config good.toml": 0,
    "check flawed.tsv --kind feed": 1,
    "check absent.tsv --kind feed": 1,
    "check --config wrong.toml": 1,
    "check --config absent.toml": 1,
    "check": 2,
    "index good.tsv --time t": 0,
    "index headless.vcf": 1,
    "index good.tsv": 2,
    "key": 0,
    "key spare": 2,
    "get {served}/good/stream": 0,
    "get {served}/good/stream?where=id=nobody": 0,
    "get {served}/flawed/stream": 0,
    "get {served}/flawed/stream?on_error=abort": 1,
    "get {served}/absent/stream": 1,
    "get {served}/good/stream -o taken.ndjson": 1,
    "get http://127.0.0.1:{closed}/v1/datasets/good/stream --retry-for 0": 1,
    "get {served}/good/stream --retry-for soon": 2,
    "get": 2,
    "serve --config wrong.toml": 1,
    "serve": 2,
    "demo --port high": 2,
}


@pytest.fixture(scope="module")
def folder(serve_for_module):
    for name, text in FILES.items():
        (serve_for_module.folder / name).write_text(text)
    return serve_for_module.folder


@pytest.fixture(scope="module")
def served(serve_for_module, folder):
    files = folder / "good.tsv", folder / "flawed.tsv"
    return f"{serve_for_module(None, *files, '--kind', 'feed', '--live').url}/v1/datasets"


@pytest.mark.parametrize(("line", "status"), STATUSES.items())
def test_a_command_keeps_its_status(folder, served, monkeypatch, line, status):
    monkeypatch.chdir(folder)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        arguments = shlex.split(line.format(served=served, closed=closed.getsockname()[1]))
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.stderr


def test_every_command_has_a_status():
    assert set(COMMANDS) <= {line.split()[0] for line in STATUSES}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_server_that_is_told_to_stop_succeeds(serve, folder, number):
    assert serve(None, folder / "good.tsv").stop(number) == 0


def test_a_server_whose_port_is_taken_fails(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [*COMMAND, "serve", folder / "good.tsv", "--port", str(taken.getsockname()[1])]
        assert subprocess.run(command, capture_output=True).returncode == 1


def test_an_interrupted_download_fails(served, tmp_path):
    output = tmp_path / "good.ndjson"
    url = f"{served}/good/stream?follow=true"
    with subprocess.Popen([*COMMAND, "get", url, "-o", output]) as get:
        try:
            wait_until(lambda: output.exists() and output.stat().st_size)
        finally:
            get.send_signal(signal.SIGINT)
    assert get.returncode == 1


def test_a_closed_pipe_fails_in_silence(folder):
    command = [*COMMAND, "cat", folder / "long.tsv", "--kind", "feed"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as cat:
        cat.stdout.close()
        assert (cat.stderr.read(), cat.wait()) == (b"", 1)
