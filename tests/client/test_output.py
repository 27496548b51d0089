"""The download's file and its state, stopped at every step."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import filelock
import pytest

from streamapi.client import output
from streamapi.client.download import DownloadBatch, Place
from streamapi.client.output import ResumableFile
from streamapi.errors import ConfigError

PARTS = [b"a" * 5000 + b"\n", b"b\n", b"c" * 9000 + b"\n"]
WHOLE = b"".join(PARTS)


def download(path, query="q", parts=PARTS):
    with ResumableFile(path, query) as file:
        done, size = file.place.records, file.place.size
        file.write(DownloadBatch(b"", Place(str(done), size, done)))
        for number, part in enumerate(parts[done:], done + 1):
            size += len(part)
            file.write(DownloadBatch(part, Place(str(number), size, number)))


def killed_at(step, path):
    """Downloads in a child that gets SIGKILL at the step-th line of output.py that it runs."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    steps = itertools.count()

    def trace(frame, event, arg):
        if frame.f_code.co_filename != output.__file__:
            return None
        if event == "line" and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    try:
        sys.settrace(trace)
        download(path)
    finally:
        os._exit(0)


def kill_at_every_line_and_resume(folder, interval):
    output._SAVE_INTERVAL = interval
    os.fsync = lambda descriptor: None  # matters to power cuts only
    for step in itertools.count():
        path = Path(folder, f"{step}.out")
        if not killed_at(step, path):
            return
        download(path)


@pytest.mark.parametrize("interval", [0, 1000])
def test_a_kill_at_any_line_loses_and_repeats_nothing(tmp_path, pytestconfig, interval):
    # A new process is small, and so far quicker to fork than this one.
    code = f"import {__name__} as t; t.kill_at_every_line_and_resume({str(tmp_path)!r}, {interval})"
    subprocess.run([sys.executable, "-c", code], cwd=pytestconfig.rootpath, check=True)
    results = [path.read_bytes() for path in tmp_path.glob("*.out")]
    assert set(results) == {WHOLE}
    assert len(results) > 51


@pytest.mark.parametrize(
    "changed", [b"mine\n", WHOLE + b"mine\n", WHOLE[:-1], b"X" + WHOLE[1:], WHOLE[:-2] + b"X\n"]
)
def test_a_file_that_somebody_changed_is_left_alone(tmp_path, changed):
    path = tmp_path / "out"
    download(path)
    path.write_bytes(changed)
    with pytest.raises(ConfigError, match="has changed"):
        download(path)
    assert path.read_bytes() == changed


def test_a_file_put_in_place_of_a_killed_empty_download_is_left_alone(tmp_path):
    path, state = tmp_path / "out", tmp_path / "out.streamapi"
    with ResumableFile(path, "q") as file:
        file.write(DownloadBatch(b"", Place("0")))
        while_running = state.read_bytes()
    state.write_bytes(while_running)
    path.write_bytes(b"mine\n")
    with pytest.raises(ConfigError, match="has changed"):
        download(path)
    assert path.read_bytes() == b"mine\n"


@pytest.mark.parametrize(
    ("old", "new"), [('"version":2', '"version":3'), ('"size":', '"size":-'), ("{", "")]
)
def test_an_unreadable_state_is_refused(tmp_path, old, new):
    path, state = tmp_path / "out", tmp_path / "out.streamapi"
    download(path)
    state.write_text(state.read_text().replace(old, new))
    with pytest.raises(ConfigError, match=r"out\.streamapi is damaged"):
        download(path)
    assert path.read_bytes() == WHOLE


def test_removing_the_file_starts_over_with_any_query(tmp_path):
    path = tmp_path / "out"
    download(path)
    path.unlink()
    download(path, "other", [b"new\n"])
    assert path.read_bytes() == b"new\n"


def test_on_windows_the_file_itself_is_not_locked_as_that_would_stop_readers(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_IS_WINDOWS", True)
    with ResumableFile(path := tmp_path / "out", "q"), path.open("rb") as reader:
        assert filelock.lock_descriptor(reader.fileno(), blocking=False)
    assert not path.exists()
    download(path)
    assert path.read_bytes() == WHOLE


@pytest.mark.parametrize("is_windows", [False, True])
def test_two_downloads_cannot_share_a_file(tmp_path, monkeypatch, is_windows):
    monkeypatch.setattr(output, "_IS_WINDOWS", is_windows)
    with ResumableFile(tmp_path / "out", "q"), pytest.raises(ConfigError, match="another download"):
        download(tmp_path / "out")
