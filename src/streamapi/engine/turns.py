"""Code that is about to wait lets the requests behind it go on.

A server may run short requests one after another on one thread (`server/turns.py`). Whatever can
take long calls `step_aside` first, and another thread then takes over the queue.
"""

import threading
from collections.abc import Callable


class _Turn(threading.local):
    give_up: Callable[[], None] | None = None


turn = _Turn()


def step_aside() -> None:
    """Does nothing on a thread that nobody is queuing behind."""
    if give_up := turn.give_up:
        turn.give_up = None
        give_up()
