import threading
import time
from types import SimpleNamespace

import pytest

from streamapi import _native
from streamapi.engine import tail
from streamapi.errors import StreamError
from streamapi.sources.base import Chunk
from streamapi.sources.cursor import BEGINNING
from tests.support.server import wait_until


def join(next_chunk):
    reader = SimpleNamespace(start=BEGINNING, next=next_chunk)
    source = SimpleNamespace(open=lambda *_, follow: reader)
    return tail.Tail(source, _native.Plan).join(BEGINNING, ["#"], lambda: None)


@pytest.mark.parametrize(
    ("pending", "code"),
    [
        (lambda: Chunk("a", fault=StreamError("bad_file", "corrupt")), "bad_file"),
        (lambda: 1 / 0, "internal"),
    ],
)
def test_a_fault_goes_to_the_followers_and_ends_the_reader(pending, code):
    subscription = join(lambda size: pending)
    wait_until(lambda: not subscription.window.is_open)
    with pytest.raises(StreamError) as raised:
        for _ in range(2):
            subscription.window.take(subscription)
    assert raised.value.code == code


def test_the_reader_waits_for_a_tap_and_ends_with_its_last_follower():
    may_read, readers = threading.Event(), set()

    def endless(size):
        readers.add(threading.current_thread())
        return (lambda: Chunk("a")) if may_read.is_set() else None

    subscription = join(endless)
    window = subscription.window
    tap = window.open_tap(lambda: None)
    may_read.set()
    for rounds in (1, 2):
        serial = rounds * tail._CHUNKS_AT_ONCE
        wait_until(lambda serial=serial: window.head.serial >= serial)
        time.sleep(0.02)  # for it to read on, if it would
        chunks, tap.mark = window.peek(tap)
        assert (len(chunks), tap.mark.serial) == (tail._CHUNKS_AT_ONCE, serial)
        window.ask_for_more(tap)
    window.unsubscribe(subscription)
    [reader] = readers
    wait_until(lambda: not reader.is_alive())
