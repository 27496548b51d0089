"""Keeps obstore and fork apart.

obstore starts threads at its first request, and in a process forked after that every request
hangs. So a process that will fork, or that was forked too late, has a helper process make its
requests. The helper is this module, and it ends when its control socket is closed.
"""

import os
import socket
import subprocess
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any

from streamapi.config import StorageSettings
from streamapi.sources.storage.base import StorageError

_forking_process: int | None = None
_obstore_process: int | None = None
_helper_lock = threading.Lock()
_helpers: dict[int, tuple["subprocess.Popen[bytes]", socket.socket]] = {}  # by who started each


def expect_forks(is_expected: bool) -> None:
    """Says whether this process will fork others that read buckets."""
    global _forking_process
    _forking_process = os.getpid() if is_expected else None
    if not is_expected:
        _stop_helper()


def will_fork() -> bool:
    return _forking_process == os.getpid()


def request(bucket: str, settings: StorageSettings, method: str, *arguments: object) -> Any:
    """Calls a method of s3.Client."""
    global _obstore_process
    if will_fork() or _obstore_process not in (None, os.getpid()):
        return _ask_helper((bucket, settings, method, *arguments))
    from streamapi.sources.storage.s3 import client_for

    _obstore_process = os.getpid()
    return getattr(client_for(bucket, settings), method)(*arguments)


def _ask_helper(question: tuple[object, ...]) -> Any:
    """Each question has a connection of its own, so that threads can ask at once."""
    try:
        with _helper_lock:
            if (pid := os.getpid()) not in _helpers:
                _helpers[pid] = _start_helper()
            _, control = _helpers[pid]
        ours, theirs = socket.socketpair()
        with Connection(ours.detach()) as connection:
            with theirs:
                socket.send_fds(control, [b"?"], [theirs.fileno()])
            connection.send(question)
            answer = connection.recv()
    except (OSError, EOFError):
        _stop_helper()
        raise StorageError("unavailable", "the process that reads the bucket failed") from None
    if isinstance(answer, StorageError):
        raise answer
    return answer


def _stop_helper() -> None:
    with _helper_lock:
        if helper := _helpers.pop(os.getpid(), None):
            process, control = helper
            control.close()
            process.kill()
            process.wait()


def _start_helper() -> tuple["subprocess.Popen[bytes]", socket.socket]:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    command = [sys.executable, "-P", "-c", f"import {__name__} as helper; helper._serve()"]
    with theirs:
        process = subprocess.Popen(
            command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True
        )
    return process, ours


def _serve() -> None:
    control = socket.socket(fileno=sys.stdin.fileno())
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        threading.Thread(target=_answer, args=descriptors, daemon=True).start()


def _answer(descriptor: int) -> None:
    with Connection(descriptor) as connection:
        try:
            answer = request(*connection.recv())
        except StorageError as error:
            answer = error
        connection.send(bytes(answer) if isinstance(answer, memoryview) else answer)
