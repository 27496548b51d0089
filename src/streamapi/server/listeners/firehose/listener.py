"""The listener answers a command with a stream, or with an error."""

import contextlib
import re
import socket

from streamapi.engine.requester import Requester
from streamapi.errors import StreamError
from streamapi.server.audit import refusals
from streamapi.server.listeners.connections import SocketListener, faults_as_errors
from streamapi.server.listeners.firehose.channel import FirehoseChannel
from streamapi.server.listeners.firehose.command import compression_in, parse_command
from streamapi.server.listeners.firehose.messages import (
    Encoder,
    error_message,
)
from streamapi.server.listeners.firehose.opening import Opening


class FirehoseListener(SocketListener):
    transport = "firehose"
    end_of_request = re.compile(rb"\n")

    def answer(
        self,
        connection: socket.socket,
        requester: Requester,
        request: bytes,
        fault: StreamError | None,
    ) -> None:
        channel = FirehoseChannel(connection, self)
        encoder = None
        try:
            with faults_as_errors():
                if fault:
                    raise fault
                command = parse_command(request)
                encoder = Encoder(command.compression, command.keepalive)
                delivery = Opening(self.service, requester, command, encoder, channel).open()
        except StreamError as error:
            refusals.add(requester, error)
            encoder = encoder or Encoder(compression_in(request))
            with contextlib.suppress(OSError):
                channel.queue(encoder.pack([error_message(error)], is_last=True))
                channel.write_some()
            channel.close()
        else:
            channel.has_streamed = True
            self.scheduler.start(delivery, channel)
