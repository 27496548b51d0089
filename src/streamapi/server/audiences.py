"""An audience is those followers of one window who are owed the same bytes.

A follower that has had everything takes a seat in an audience, and its stream stands still. Each
round is then one native call for all of them. Anything out of the ordinary unseats it: a warning, a
full socket, a heartbeat, an interruption. Its stream then takes over where the rounds left it.
"""

import functools
import itertools
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import cast

from streamapi import _native
from streamapi.engine.pool import usable_cores
from streamapi.engine.sharing import Sharing
from streamapi.engine.tail import Mark, Window
from streamapi.server.channel import Channel
from streamapi.server.follower import Follower
from streamapi.sources.cursor import Position


@dataclass(slots=True, eq=False)
class _Checkpoint:
    """This is one way of writing a checkpoint, which most audiences have in common."""

    number: int
    key: Hashable
    write: Callable[[Position], bytes]
    audiences: int = 0


@dataclass(slots=True, eq=False)
class _Audience:
    number: int
    sharing: Sharing
    sink: _native.Sink  # The native side only borrows this, the plan and the stages.
    checkpoint: _Checkpoint
    tally: _native.Tally
    direct: set[Follower] = field(default_factory=set)
    relayed: set[Follower] = field(default_factory=set)


class Audiences:
    """Only the scheduler's thread uses it."""

    def __init__(self, window: Window, wake: Callable[[], None]) -> None:
        self.followers: set[Follower] = set()  # seated or not
        self._window = window
        self._tap = window.open_tap(wake)
        self._native = _native.Fanout(usable_cores())
        self._numbers = itertools.count()
        self._by_sharing: dict[tuple[Sharing, Hashable], _Audience] = {}
        self._by_number: dict[int, _Audience] = {}
        self._checkpoints: dict[Hashable, _Checkpoint] = {}
        self._seats: dict[Follower, _Audience] = {}
        self._sockets: dict[int, Follower] = {}

    def seat(self, follower: Follower) -> None:
        """Does nothing unless the follower can share, and stands where the last round ended."""
        delivery, outlet = follower.delivery, follower.outlet
        stream, style = delivery.stream, delivery.framing.checkpoint_style
        if style is None or not (sharing := stream.sharing()):
            return
        key = (style, sharing.is_restricted)
        audience = self._by_sharing.get((sharing, key)) or self._form(sharing, key, follower)
        if stream.hand_over(self._tap.mark, audience.tally):
            self._seats[follower] = audience
            envelope = delivery.envelope(outlet)
            if envelope is None or outlet.descriptor is None:
                audience.relayed.add(follower)
                self._native.set_relayed(audience.number, True)
            else:
                self._native.add_socket(audience.number, outlet.descriptor, envelope)
                audience.direct.add(follower)
                self._sockets[outlet.descriptor] = follower
        self._dissolve_if_empty(audience)

    def unseat(self, follower: Follower) -> None:
        if (audience := self._seats.pop(follower, None)) is None:
            return
        if follower in audience.direct:
            descriptor = cast(int, follower.outlet.descriptor)
            self._native.remove_socket(audience.number, descriptor)
            audience.direct.remove(follower)
            del self._sockets[descriptor]
        else:
            audience.relayed.remove(follower)
            self._native.set_relayed(audience.number, bool(audience.relayed))
        follower.delivery.stream.take_back(self._tap.mark)
        self._dissolve_if_empty(audience)

    def run_round(self) -> list[Follower]:
        """Takes what the reader has added to every audience. Gives those that it has unseated."""
        if self._tap.mark == self._window.head:
            return []
        chunks, mark = self._window.peek(self._tap)
        if chunks is None or any(chunk.warnings for chunk in chunks):
            unseated = self._unseat_all(self._seats)
        elif self._seats and (blocks := [chunk.block for chunk in chunks if chunk.block]):
            return self._deliver(blocks, mark)
        else:
            unseated = []
        self._tap.mark = mark
        return unseated

    def ask_for_more(self) -> None:
        self._window.ask_for_more(self._tap)

    def close(self) -> None:
        self._window.close_tap(self._tap)

    def _deliver(self, blocks: list[_native.Block], mark: Mark) -> list[Follower]:
        seal = next(iter(self._by_number.values())).sharing.seal
        report = self._native.run(
            self._window.topic_plan,
            [
                (block, _native.SealedCursors(block, seal.many) if seal else None)
                for block in blocks
            ],
            {each.number: each.write(mark.position) for each in self._checkpoints.values()},
            time.monotonic(),
        )
        passed_over = self._unseat_all(self._members(report.passed_over))
        self._tap.mark = mark
        served: list[Follower] = []
        for wire, sockets in report.shortfalls:
            for descriptor, taken in sockets:
                served.append(follower := self._sockets[descriptor])
                cast(Channel, follower.outlet).queue_rest(memoryview(wire)[taken:])
        for number, body in report.relayed:
            served += _relay(body, self._by_number[number].relayed)
        for follower in self._members(report.costly):
            follower.delivery.stream.note_costly()
            served.append(follower)
        return passed_over + self._unseat_all(served)

    def _members(self, numbers: Iterable[int]) -> list[Follower]:
        audiences = map(self._by_number.__getitem__, numbers)
        return [member for each in audiences for member in (*each.direct, *each.relayed)]

    def _unseat_all(self, followers: Iterable[Follower]) -> list[Follower]:
        for follower in (unseated := list(followers)):
            self.unseat(follower)
        return unseated

    def _form(self, sharing: Sharing, key: Hashable, first: Follower) -> _Audience:
        framing, number = first.delivery.framing, next(self._numbers)
        write = functools.partial(sharing.checkpoint, framing.batch)
        checkpoint = self._checkpoints.get(key) or _Checkpoint(number, key, write)
        plan, sink = sharing.plan, framing.make_sink()
        tally = self._native.add_audience(
            number,
            plan.native,
            sink,
            plan.waking_topics,
            checkpoint.number,
            sharing.notices,
            sharing.stages,
        )
        self._native.search(number, *sharing.search)
        self._checkpoints[key] = checkpoint
        checkpoint.audiences += 1
        audience = _Audience(number, sharing, sink, checkpoint, tally)
        self._by_number[number] = self._by_sharing[sharing, key] = audience
        return audience

    def _dissolve_if_empty(self, audience: _Audience) -> None:
        if audience.direct or audience.relayed:
            return
        checkpoint = audience.checkpoint
        self._native.remove_audience(audience.number)
        del self._by_number[audience.number], self._by_sharing[audience.sharing, checkpoint.key]
        checkpoint.audiences -= 1
        if not checkpoint.audiences:
            del self._checkpoints[checkpoint.key]


def _relay(body: bytes, followers: Iterable[Follower]) -> list[Follower]:
    """Writes it for those with TLS, compression or gRPC. Gives those who did not take it all."""
    held_up = []
    for follower in followers:
        outlet = follower.outlet
        try:
            outlet.queue(follower.delivery.pack([body]))
            outlet.write_some()
            if outlet.has_backlog:
                held_up.append(follower)
        except Exception as error:
            follower.fail(error)
            held_up.append(follower)
    return held_up
