"""From a command to a stream of the engine."""

import contextlib
import dataclasses
import functools
import re
import socket
import time
from typing import Any

from streamapi import _native
from streamapi.engine.embargo import present_end
from streamapi.engine.events import Batch, Idle
from streamapi.engine.formats import Buffer, Framing
from streamapi.engine.looking_back import look_back
from streamapi.engine.options import StreamOptions
from streamapi.engine.requester import Requester
from streamapi.engine.service import Service
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan
from streamapi.server.audit import refusals
from streamapi.server.delivery import Delivery
from streamapi.server.listeners.connections import SocketListener, faults_as_errors
from streamapi.server.listeners.firehose.channel import FirehoseChannel
from streamapi.server.listeners.firehose.command import Command, compression_in, parse_command
from streamapi.server.listeners.firehose.messages import DAWN, Line, error_message, warning_message
from streamapi.server.listeners.firehose.selection import (
    AuditedQuery,
    audited,
    make_clock,
    make_feed,
)
from streamapi.sources.cursor import BEGINNING, Position

_HEARTBEAT_SECONDS = 1  # how often an idle stream asks whether a keepalive is due
_LOOKS_BACK = (256 << 10, 8 << 20, 256 << 20)  # bytes, for the time at which `live` starts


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
        line = None
        try:
            with faults_as_errors():
                if fault:
                    raise fault
                command = parse_command(request)
                line = Line(command.compression, command.keepalive)
                delivery = _Opening(self.service, requester, command, line, channel).open()
        except StreamError as error:
            refusals.add(requester, error)
            line = line or Line(compression_in(request))
            with contextlib.suppress(OSError):
                channel.queue(line.pack([error_message(error)], is_last=True))
                channel.write_some()
            channel.close()
        else:
            channel.has_streamed = True
            self.scheduler.start(delivery, channel)


class _Opening:
    """Finds where to start, with streams that send nothing, and opens the one that does."""

    def __init__(
        self,
        service: Service,
        requester: Requester,
        command: Command,
        line: Line,
        channel: FirehoseChannel,
    ) -> None:
        self._service, self._command, self._line, self._channel = service, command, line, channel
        self._caller = service.authenticate(command.password or None, requester)
        if (settings := service.config.server.firehose) is None:
            raise StreamError("unavailable", "this listener has been switched off")
        if settings.dataset not in self._caller.user.grants:
            raise StreamError("not_found", "you have no grant for what this listener serves")
        self._dataset, self._grant = service.find(self._caller, settings.dataset)

    def open(self) -> Delivery:
        times, settings = self._command.times, self._dataset.settings
        shows_time = self._check()
        start: float | None = None
        ends_at: float | None = None
        follow = settings.live
        if len(times) == 2 or not follow:
            self._channel.reset_unless_ended(self._line)
        if len(times) == 2:
            pitr, plan = times[0], self._plan(since=times[0], until=times[1] + 1)
            ends_at = times[1] + 1 + settings.max_lateness + (self._grant.delay or 0)
            if follow := follow and ends_at > time.time():
                plan.hints = dataclasses.replace(plan.hints, until=None)
        elif times:
            # Partitions interleave differently at each reading, so late lines need a margin.
            start = times[0] - (settings.max_lateness if settings.kafka else 0)
            pitr, plan = times[0], self._plan(cursor=self._seek(start).cursor)
        else:
            end, pitr = look_back(self._present) if shows_time else (self._end(), 0)
            plan = self._plan(cursor=end.cursor)
        feed = make_feed(plan, self._command, shows_time)
        feed.start, feed.pitr = start, pitr
        output = _Messages(plan, feed, self._line, ends_at)
        stream = self._open(plan, feed, follow)
        return _Delivery(stream, output)

    def _check(self) -> bool:
        """Refuses a command before any data is read. Gives whether the user may see times."""
        plan = self._plan()
        if self._command.times:
            plan.require("pitr or range", "time")
        elif not self._dataset.settings.live:
            raise StreamError("bad_query", "the dataset is not live; use pitr or range")
        make_feed(plan, self._command, shows_time=False)
        return "time" in plan.describe()

    def _plan(self, **query: Any) -> Plan:
        return self._dataset.plan(
            self._grant, AuditedQuery(firehose=audited(self._command), **query)
        )

    def _open(self, plan: Plan, feed: _native.FirehoseFeed, follow: bool = False) -> Stream:
        make_sink = functools.partial(_make_sink, feed)
        options = StreamOptions(
            make_sink,
            follow=follow,
            heartbeat=_HEARTBEAT_SECONDS,
            stages=[feed],
            is_costly=self._command.is_costly,
        )
        return self._service.open(self._caller, self._dataset, plan, options)

    def _seek(self, start: float) -> Position:
        """Before the first record that reaches `start`. Alone, `since` would drop late ones."""
        plan = self._plan(since=start)
        clock = make_clock()
        with contextlib.closing(self._open(plan, clock)) as stream:
            position = stream.position
            for event in stream:
                if clock.has_met_time:
                    stream.finish()
                    break
                position = event.position
                self._keep_alive(self._command.times[0])
        return position

    def _end(self) -> Position:
        source, plan = self._dataset.source, self._plan()
        tail = self._dataset.tail_for(self._grant)
        return present_end(source, tail, plan, self._channel.check_present)

    def _present(self) -> tuple[Position, int]:
        """The end, and the time of the user's last record before it."""
        source = self._dataset.source
        end = self._end()
        present = None
        for distance in _LOOKS_BACK:
            back = source.before(end, distance)
            plan = self._plan(cursor=None if back == BEGINNING else back.cursor)
            clock = make_clock()
            with contextlib.closing(self._open(plan, clock)) as stream:
                for _ in stream:
                    self._keep_alive(None)
            present = present or stream.position
            if clock.has_met_time or back == BEGINNING:
                break
        return present or end, clock.pitr if clock.has_met_time else DAWN

    def _keep_alive(self, pitr: int | None) -> None:
        self._channel.check_present()
        if pitr is not None:
            self._channel.send(self._line.pack(self._line.keepalive(pitr)))


def _make_sink(feed: _native.FirehoseFeed) -> _native.FirehoseSink:
    if not feed.shows_time:
        feed.pitr = int(time.time())
    return _native.FirehoseSink(feed)


class _Messages(Framing):
    def __init__(
        self, plan: Plan, feed: _native.FirehoseFeed, line: Line, ends_at: float | None
    ) -> None:
        super().__init__("", plan, StreamQuery())
        self.line = line
        self.is_past_range = False
        self._feed, self._ends_at = feed, ends_at

    def make_sink(self) -> _native.Sink:
        return _make_sink(self._feed)

    def control(self, record: dict[str, Any]) -> list[Buffer]:
        return []

    def batch(self, batch: Batch) -> list[Buffer]:
        feed = self._feed
        if not feed.shows_time:
            feed.pitr = int(time.time())
        # After the records, because a client may resume from a warning's pitr too.
        buffers: list[Buffer] = [batch.data] if batch.records else []
        buffers += [warning_message(each.code, each.detail, feed.pitr) for each in batch.warnings]
        if feed.too_long:
            detail = f"messages over 64 KiB were left out: {feed.too_long}"
            buffers.append(warning_message("too_large", detail, feed.pitr))
            feed.too_long = 0
        if batch.live and self._ends_at is not None and time.time() >= self._ends_at:
            self.is_past_range = True
        return buffers

    def keepalive(self) -> list[Buffer]:
        return self.line.keepalive(self._feed.pitr)

    def error(self, error: StreamError) -> list[Buffer]:
        return [error_message(error)]


class _Delivery(Delivery):
    def __init__(self, stream: Stream, messages: _Messages) -> None:
        super().__init__(stream, messages, None)
        self._messages = messages

    def advance(self) -> tuple[list[Buffer], Idle | None]:
        buffers, idle = super().advance()
        # Only when idle: until then the tail may hold records of the range.
        if idle and self._messages.is_past_range and self.stream.is_on_tail:
            self.is_over = self.is_complete = True
            self.stream.finish()
            return buffers + self.pack([]), None
        return buffers, idle

    def pack(self, buffers: list[Buffer]) -> list[Buffer]:
        if not (buffers or self.is_over):
            buffers = self._messages.keepalive()
        return self._messages.line.pack(buffers, is_last=self.is_over)
