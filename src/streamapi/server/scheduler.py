"""One thread drives the followers that have caught up, on every transport.

A thread each would collapse on the GIL. This one never waits for a file or a client. It takes what
the tails' readers have parsed, and a follower that falls behind gets a thread again until it has
caught up. Most followers sit in audiences, and cost no Python at all. The rest are stepped here.
"""

import contextlib
import functools
import heapq
import itertools
import logging
import math
import os
import select
import threading
import time
from collections import deque

from streamapi.engine.pool import FairPool
from streamapi.engine.tail import Window
from streamapi.server.audiences import Audiences
from streamapi.server.channel import GONE, Outlet
from streamapi.server.delivery import Delivery
from streamapi.server.follower import Follower

log = logging.getLogger("streamapi")
# Thousands of heartbeats can fall due together. They get this long between two rounds, or this
# share of the last round's time.
_ALARM_SECONDS = 0.001
_ALARM_SHARE = 0.25


class Scheduler:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_running = False
        self._arrivals: deque[Follower] = deque()
        self._woken: deque[Follower] = deque()
        self._wakeup = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._is_signalled = False
        # Closing a stream writes its audit line, and may wait for the other workers' lock.
        self._closer = FairPool(1)

        # Only the scheduler's thread touches these.
        self._followers: dict[int, Follower] = {}  # by number
        self._by_descriptor: dict[int, Follower] = {}
        self._audiences: dict[Window, Audiences] = {}
        self._ready: dict[Follower, None] = {}
        self._alarms: list[tuple[float, int]] = []  # a heap; some are no longer wanted
        self._numbers = itertools.count()
        self._epoll = select.epoll()
        self._epoll.register(self._wakeup, select.EPOLLIN)

    def start(self, delivery: Delivery, outlet: Outlet) -> None:
        """Sends the stream on this thread until it has caught up, and then adopts it."""
        self._catch_up(Follower(delivery, outlet), is_new=True)

    def adopt(self, delivery: Delivery, outlet: Outlet) -> None:
        """The scheduler then owns both, and closes them."""
        with self._lock:
            if not self._is_running:
                threading.Thread(target=self._run, name="scheduler", daemon=True).start()
                self._is_running = True
            self._arrivals.append(Follower(delivery, outlet))
        self._signal()

    def _catch_up(self, follower: Follower, is_new: bool = False) -> None:
        try:
            if follower.catch_up(is_new):
                self.adopt(follower.delivery, follower.outlet)
                return
        except Exception as error:
            follower.fail(error)
        follower.close()

    def _wake(self, follower: Follower) -> None:
        self._woken.append(follower)
        self._signal()

    def _signal(self) -> None:
        if not self._is_signalled:
            self._is_signalled = True
            os.eventfd_write(self._wakeup, 1)

    def _run(self) -> None:
        while self._has_followers():
            self._wait()
            started = time.monotonic()
            while self._arrivals:
                self._admit(self._arrivals.popleft())
            # Before the rounds, so that an interrupted stream is given no more.
            while self._woken:
                self._make_ready(self._woken.popleft())
            for audiences in list(self._audiences.values()):
                self._run_round(audiences)
            ready, self._ready = self._ready, {}
            for follower in ready:
                self._serve(follower)
            for audiences in self._audiences.values():
                audiences.ask_for_more()
            self._sound_alarms(max(_ALARM_SECONDS, _ALARM_SHARE * (time.monotonic() - started)))

    def _has_followers(self) -> bool:
        if self._followers:
            return True
        with self._lock:
            self._is_running = bool(self._arrivals)
            if not self._is_running:
                self._woken.clear()
                self._ready.clear()
                self._alarms.clear()
            return self._is_running

    def _wait(self) -> None:
        seconds = max(0, self._alarms[0][0] - time.monotonic()) if self._alarms else None
        for descriptor, events in self._epoll.poll(0 if self._ready else seconds):
            if descriptor == self._wakeup:
                os.eventfd_read(self._wakeup)
                self._is_signalled = False
            elif events & GONE:
                self._finish(self._by_descriptor[descriptor])
            else:
                follower = self._by_descriptor[descriptor]
                follower.has_input = bool(events & select.EPOLLIN)
                self._make_ready(follower)

    def _admit(self, follower: Follower) -> None:
        window, descriptor = follower.window, follower.outlet.descriptor
        if window not in self._audiences:
            self._audiences[window] = Audiences(window, self._signal)
        self._audiences[window].followers.add(follower)
        follower.number = next(self._numbers)
        self._followers[follower.number] = follower
        follower.watch(functools.partial(self._wake, follower))
        self._ready[follower] = None
        if descriptor is not None:
            try:
                self._epoll.register(descriptor, follower.watched)
            except OSError as error:
                log.error("a follower cannot be watched: %s", error)
                self._finish(follower)
            else:
                self._by_descriptor[descriptor] = follower

    def _make_ready(self, follower: Follower) -> None:
        if follower.number in self._followers:
            self._audiences[follower.window].unseat(follower)
            self._ready[follower] = None

    def _run_round(self, audiences: Audiences) -> None:
        try:
            for follower in audiences.run_round():
                self._ready[follower] = None
        except Exception:
            # Nobody knows who has had what. Cut off, clients resume from their own cursors.
            log.exception("a round failed")
            for follower in list(audiences.followers):
                self._finish(follower)

    def _serve(self, follower: Follower) -> None:
        if follower.number not in self._followers:
            return
        delivery, outlet = follower.delivery, follower.outlet
        try:
            idle = follower.step()
            if outlet.descriptor is not None and follower.update_watched():
                self._epoll.modify(outlet.descriptor, follower.watched)
            if outlet.has_backlog:
                self._set_alarm(follower, outlet.deadline())
            elif delivery.is_over:
                self._finish(follower)
            elif not delivery.is_caught_up:
                self._remove(follower)
                threading.Thread(
                    target=self._catch_up, args=(follower,), name="catch-up", daemon=True
                ).start()
            elif idle:
                self._audiences[follower.window].seat(follower)
                self._set_alarm(follower, idle.deadline)
            else:
                self._ready[follower] = None
        except Exception as error:
            follower.fail(error)
            self._finish(follower)

    def _set_alarm(self, follower: Follower, moment: float) -> None:
        """An earlier alarm stands. It only makes the follower look, and set another."""
        if moment < follower.alarm:
            follower.alarm = moment
            heapq.heappush(self._alarms, (moment, follower.number))
            if len(self._alarms) > 2 * len(self._followers) + 64:
                followers = self._followers.values()
                self._alarms = sorted((f.alarm, f.number) for f in followers if f.alarm < math.inf)

    def _sound_alarms(self, seconds: float) -> None:
        now = time.monotonic()
        while self._alarms and self._alarms[0][0] <= now and time.monotonic() < now + seconds:
            moment, number = heapq.heappop(self._alarms)
            follower = self._followers.get(number)
            if follower is None or follower.alarm != moment:
                continue
            follower.alarm = math.inf
            if not follower.outlet.has_backlog and (due := follower.heartbeat_due()) > now:
                self._set_alarm(follower, due)
            elif follower not in self._ready:
                self._audiences[follower.window].unseat(follower)
                self._serve(follower)

    def _remove(self, follower: Follower) -> None:
        if not self._followers.pop(follower.number, None):
            return
        audiences = self._audiences[follower.window]
        audiences.unseat(follower)
        audiences.followers.remove(follower)
        if not audiences.followers:
            self._audiences.pop(follower.window).close()
        descriptor = follower.outlet.descriptor
        if descriptor is not None and descriptor in self._by_descriptor:
            del self._by_descriptor[descriptor]
            self._epoll.unregister(descriptor)
        follower.watch(None)

    def _finish(self, follower: Follower) -> None:
        self._remove(follower)
        with contextlib.suppress(RuntimeError):  # With no thread to be had, it waits for the next.
            self._closer.submit("", follower.close)
