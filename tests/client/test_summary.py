import pytest

from streamapi import StreamError
from tests.client.scripted import Scripted, control, reply


def fault(code, retry):
    return control("error", None, code=code, detail="why", retry=retry)


def test_it_starts_over_after_a_cut_or_a_restart(Client):
    replies = reply(b"\n\n", b'{"count":1'), reply(b"\n", fault("shutting_down", True))
    with Scripted(*replies, reply(b"\n\n", {"count": 12})) as server:
        assert Client(server.url).summary("d", top="a") == {"count": 12}
    assert [request.query["top"] for request in server.requests] == ["a"] * 3


@pytest.mark.parametrize(
    ("last", "cause"),
    [(fault("bad_file", False), "why"), (b"<html>\n", "not answer with a summary")],
)
def test_a_lasting_fault_is_raised_at_once(Client, last, cause):
    with Scripted(reply(b"\n", last)) as server, pytest.raises(StreamError, match=cause):
        Client(server.url).summary("d")
    assert len(server.requests) == 1
