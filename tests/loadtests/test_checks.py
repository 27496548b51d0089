"""The benchmarks' own checks must be able to fail."""

import click
import pytest

from loadtests.harness import Side, check
from loadtests.receipts import Follower


def writing(text):
    return Side(lambda output: output.write_text(text))


def test_sides_agree_whatever_their_order_spacing_and_control_records():
    check(writing('{"_stream":"start"}\n{"a":1}\n{"a":2}\n'), writing('{"a": 2}\n{"a": 1}\n'))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [('{"a":1}\n', '{"a":"1"}\n'), ('{"a":1}\n', '{"a":1}\n{"a":1}\n'), ("", "")],
)
def test_a_changed_or_repeated_record_or_none_at_all_stops_the_benchmark(ours, theirs):
    with pytest.raises(click.ClickException, match="disagree"):
        check(writing(ours), writing(theirs))


def test_a_record_is_received_with_its_last_byte_however_it_was_cut():
    chunks = [b'{"_stream":"start"}\n{"se', b'q":"1"}\n{"seq":"2"}\n', b'{"seq":"3"}\n']
    body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
    wire = b"HTTP/1.1 200 OK\r\n\r\n" + body[:-3]
    follower = Follower(None, [bytes([byte]) for byte in wire], list(range(len(wire))))
    ends = [(1, wire.index(b'"1"}') + 4), (2, wire.index(b'"2"}') + 4)]
    assert list(follower.receipts()) == ends
