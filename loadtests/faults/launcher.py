"""`streamapi`, with a switch that turns a full disk into a crash at a chosen byte.

Python ignores SIGXFSZ, so a write past RLIMIT_FSIZE fails as it would on a full disk. From SIGUSR1
until SIGUSR2, the process dies in that write instead. A kill from outside would almost never hit
the few microseconds that a batch takes.

A bug from planted.py may be named before the command.
"""

import os
import signal
import sys

from loadtests.faults.planted import BUGS
from streamapi.__main__ import main

_write = os.write


def _write_or_die(descriptor: int, data: bytes) -> int:
    """The kernel signals only a write that starts at the limit, and cuts one that crosses it."""
    count = _write(descriptor, data)
    if count < len(data):
        signal.raise_signal(signal.SIGXFSZ)
    return count


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda *_: signal.signal(signal.SIGXFSZ, signal.SIG_DFL))
    signal.signal(signal.SIGUSR2, lambda *_: signal.signal(signal.SIGXFSZ, signal.SIG_IGN))
    os.write = _write_or_die
    if sys.argv[1] in BUGS:
        BUGS[sys.argv.pop(1)]()
    main()
