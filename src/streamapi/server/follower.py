"""A follower steps a stream's delivery and its outlet together."""

import logging
import math
import select
from collections.abc import Callable

from streamapi.engine.events import Idle
from streamapi.engine.formats import Buffer
from streamapi.engine.tail import Window
from streamapi.server.channel import Outlet
from streamapi.server.delivery import Delivery

log = logging.getLogger("streamapi")


class Follower:
    """It lasts for one stay with the scheduler, or for one replay."""

    __slots__ = ("_window", "alarm", "delivery", "has_input", "number", "outlet", "watched")

    def __init__(self, delivery: Delivery, outlet: Outlet) -> None:
        self.delivery = delivery
        self.outlet = outlet
        self.number = -1
        self.alarm = math.inf
        self.watched = outlet.watched
        self.has_input = False
        self._window = delivery.stream.window

    @property
    def window(self) -> Window:
        """This is the window that it followed when it came, even once it has fallen behind."""
        assert self._window
        return self._window

    def catch_up(self, is_new: bool) -> bool:
        """Sends the stream on a thread that may wait. False if it ended before it caught up."""
        delivery, outlet = self.delivery, self.outlet
        outlet.serve(delivery.stream)
        if is_new:
            outlet.queue(delivery.opening())
        outlet.write_all()
        for buffers in delivery.replay(outlet):
            self._queue(buffers)
            outlet.write_all()
        return not delivery.is_over

    def step(self) -> Idle | None:
        """Does what needs no waiting. Gives an Idle if the stream has nothing more for now."""
        delivery, outlet = self.delivery, self.outlet
        if self.has_input:
            self.has_input = False
            outlet.take_input()
        outlet.write_some()
        if outlet.has_backlog or delivery.is_over or not delivery.is_caught_up:
            return None
        buffers, idle = delivery.advance()
        self._queue(buffers)
        outlet.write_some()
        return idle

    def heartbeat_due(self) -> float:
        return self.delivery.stream.heartbeat_due()

    def update_watched(self) -> bool:
        """Gives whether the events that it waits for have changed."""
        before, outlet = self.watched, self.outlet
        self.watched = outlet.watched | (select.EPOLLOUT if outlet.has_backlog else 0)
        return self.watched != before

    def watch(self, wake: Callable[[], None] | None) -> None:
        self.delivery.stream.watch(wake)
        self.outlet.watch(wake)

    def fail(self, error: Exception) -> None:
        """Nothing more is queued, so the client sees that its stream was cut."""
        self.delivery.is_over = True
        if not isinstance(error, OSError):
            log.error("a follower failed", exc_info=error)

    def close(self) -> None:
        """The stream goes first, so that the client's next request finds the slot free."""
        try:
            self.delivery.stream.close()
        finally:
            self.outlet.close()

    def _queue(self, buffers: list[Buffer]) -> None:
        self.outlet.queue(buffers)
        if self.delivery.is_complete:
            self.outlet.queue_end()
