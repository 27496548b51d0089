from types import SimpleNamespace

import pytest

from streamapi import _native
from streamapi.engine.tail import Tail
from streamapi.errors import StreamError
from streamapi.sources.base import Chunk
from streamapi.sources.cursor import BEGINNING


@pytest.mark.parametrize(
    ("piece", "code"),
    [
        (lambda: Chunk("a", fault=StreamError("bad_file", "corrupt")), "bad_file"),
        (lambda: 1 / 0, "internal"),
    ],
)
def test_a_fault_goes_to_the_followers_and_not_to_whoever_polls(piece, code):
    reader = SimpleNamespace(start=BEGINNING, next=lambda size: piece)
    tail = Tail(SimpleNamespace(open=lambda *_, follow: reader), _native.Plan)
    subscription = tail.join(BEGINNING, None, lambda: None)
    assert not tail.poll()
    with pytest.raises(StreamError) as raised:
        for _ in range(2):
            tail.take(subscription)
    assert raised.value.code == code
