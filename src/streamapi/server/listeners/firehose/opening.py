"""A command's times become a position, at which its stream is opened."""

import contextlib
import dataclasses
import functools
import time
from typing import Any

from streamapi import _native
from streamapi.engine.embargo import present_end
from streamapi.engine.looking_back import look_back
from streamapi.engine.options import StreamOptions
from streamapi.engine.requester import Requester
from streamapi.engine.service import Service
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError
from streamapi.query.plan import Plan
from streamapi.server.compression import DEFLATE_STATE_BYTES
from streamapi.server.delivery import Delivery
from streamapi.server.listeners.firehose.channel import FirehoseChannel
from streamapi.server.listeners.firehose.command import Command
from streamapi.server.listeners.firehose.delivery import FirehoseDelivery, FirehoseFraming, sink_for
from streamapi.server.listeners.firehose.messages import (
    EARLIEST_PITR,
    Encoder,
)
from streamapi.server.listeners.firehose.selection import (
    AuditedQuery,
    audited,
    make_clock,
    make_feed,
)
from streamapi.sources.cursor import BEGINNING, Position

_HEARTBEAT_SECONDS = 1  # how often an idle stream asks whether a keepalive is due
_LOOKS_BACK = (256 << 10, 8 << 20, 256 << 20)  # bytes, for the time at which `live` starts


class Opening:
    """Finds where to start, with streams that send nothing, and opens the one that does."""

    def __init__(
        self,
        service: Service,
        requester: Requester,
        command: Command,
        encoder: Encoder,
        channel: FirehoseChannel,
    ) -> None:
        self._service, self._command, self._encoder, self._channel = (
            service,
            command,
            encoder,
            channel,
        )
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
            self._channel.reset_unless_ended(self._encoder)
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
        framing = FirehoseFraming(plan, feed, self._encoder, ends_at)
        stream = self._open(plan, feed, follow)
        return FirehoseDelivery(stream, framing)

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
        make_sink = functools.partial(sink_for, feed)
        options = StreamOptions(
            make_sink,
            follow=follow,
            heartbeat=_HEARTBEAT_SECONDS,
            stages=[feed],
            is_costly=self._command.is_costly,
        )
        stream = self._service.open(self._caller, self._dataset, plan, options)
        if self._command.compression:  # Its client can read nothing else.
            try:
                stream.keep("compressor", DEFLATE_STATE_BYTES)
            except StreamError:
                stream.close()
                raise
        return stream

    def _seek(self, start: float) -> Position:
        """Finds the first record that reaches `start`. Alone, `since` would drop late ones."""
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
        """Returns the end, and the time of the user's last record before it."""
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
        return present or end, clock.pitr if clock.has_met_time else EARLIEST_PITR

    def _keep_alive(self, pitr: int | None) -> None:
        self._channel.check_present()
        if pitr is not None:
            self._channel.send(self._encoder.pack(self._encoder.keepalive(pitr)))
