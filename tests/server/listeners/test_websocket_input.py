"""A client's messages are ignored, whatever their size."""

import random

import pytest
from websockets.frames import Frame, Opcode

from streamapi.server.listeners.websocket_input import ControlFrames
from tests.server.site import FEED, append, flights
from tests.support.sockets import WEBSOCKET, lines_of, websocket


@pytest.mark.parametrize("seed", range(5))
def test_only_control_frames_pass_however_the_bytes_are_split(seed):
    chance, sent, expected = random.Random(seed), b"", b""
    for size in (0, 125, 126, 65535, 65536):
        opcode = chance.choice([Opcode.TEXT, Opcode.BINARY, Opcode.CONT])
        ping = Frame(Opcode.PING, chance.randbytes(size % 126)).serialize(mask=True)
        sent += Frame(opcode, chance.randbytes(size)).serialize(mask=True) + ping
        expected += ping
    frames, kept, at = ControlFrames(), b"", 0
    while at < len(sent):
        kept += frames.filter(sent[at : (at := at + chance.randint(1, 3**seed))])
    assert kept == expected


def test_an_unmasked_frame_is_left_for_the_protocol_to_refuse():
    frame = Frame(Opcode.TEXT, b"x").serialize(mask=False)
    assert ControlFrames().filter(frame) == frame


def test_a_follower_that_sends_large_messages_goes_on(serve, tmp_path):
    append(tmp_path / "f.tsv", flights(1))
    server = serve(WEBSOCKET + FEED)
    for n, compression in enumerate(["deflate", None], 1):
        options = {"compression": compression}
        with websocket(server, "f", options, follow="true", cursor="now") as connection:
            lines = lines_of(connection)
            next(line for line in lines if line.get("live"))
            connection.send("x" * 2_000_000)
            connection.send([b"y" * 20_000] * 3)
            assert connection.ping().wait(30)
            append(tmp_path / "f.tsv", flights(1, n))
            assert next(line for line in lines if "n" in line)["n"] == str(n)
