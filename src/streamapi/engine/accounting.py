"""Holds requests and streams to their users' limits, and counts them as usage."""

import threading
import time
from dataclasses import dataclass

from streamapi.accounts.ledger import Ledger, UsageRow
from streamapi.accounts.meter import Meter
from streamapi.accounts.rates import Rates
from streamapi.accounts.refresher import Refresher
from streamapi.engine.site import Caller
from streamapi.engine.stream import Stream

_SAVE_SECONDS = 1
_GAP_SECONDS = 0.02
_PATIENCE_SECONDS = 1
# A thread that keeps the GIL costs the tail's reader 5 ms for each of its system calls.
_STREAMS_BETWEEN_PAUSES = 64
_PAUSE_SECONDS = 0.0005


@dataclass(slots=True)
class _Tab:
    """How much of what a stream has sent the meter has been told."""

    user: str
    dataset: str
    quota: int | None
    records: int = 0
    bytes: int = 0
    is_void: bool = False


class Accounting:
    """Only what comes by a transport is counted, so that `cat --as` costs its user nothing."""

    def __init__(self, ledger: Ledger) -> None:
        self.meter = Meter(ledger)
        self.saver = Refresher("saving usage", self._save, _SAVE_SECONDS, _GAP_SECONDS)
        self._rates = Rates()
        self._lock = threading.Lock()
        self._tabs: dict[Stream, _Tab] = {}

    def start(self) -> None:
        self.saver.start()
        self.saver.hurry(10 * _PATIENCE_SECONDS)  # so that spent quotas are known

    def stop(self) -> None:
        self.saver.hurry(_PATIENCE_SECONDS)
        self.saver.stop()

    def check_rate(self, caller: Caller) -> None:
        if per_minute := caller.user.requests_per_minute:
            self._rates.take(caller.name, per_minute)

    def check_quota(self, caller: Caller) -> None:
        quota = caller.user.monthly_bytes if caller.requester else None
        if overdraft := self.meter.overdraft(caller.name, quota):
            raise overdraft

    def count_request(self, caller: Caller, dataset: str) -> None:
        """A request counts once, however many streams it takes to answer."""
        if (requester := caller.requester) and not requester.is_counted:
            requester.is_counted = True
            self.meter.add(caller.name, dataset, 1, 0, 0)

    def open_tab(self, caller: Caller, dataset: str, stream: Stream) -> None:
        if caller.requester:
            self._tabs[stream] = _Tab(caller.name, dataset, caller.user.monthly_bytes)

    def set_quota(self, stream: Stream, quota: int | None) -> None:
        if tab := self._tabs.get(stream):
            tab.quota = quota

    def charge(self, stream: Stream) -> None:
        """Counts what the stream has sent since the last call, and ends it past its quota."""
        if tab := self._tabs.get(stream):
            self._carry_over(stream, tab)
            if overdraft := self.meter.overdraft(tab.user, tab.quota):
                stream.interrupt(overdraft)

    def close_tab(self, stream: Stream) -> None:
        if tab := self._tabs.pop(stream, None):
            self._carry_over(stream, tab)

    def void_tab(self, stream: Stream) -> None:
        """A page that fails delivers nothing of what it had read, and will be asked for again."""
        if tab := self._tabs.pop(stream, None):
            with self._lock:
                tab.is_void = True
            self.meter.add(tab.user, tab.dataset, 0, -tab.records, -tab.bytes)

    def usage(self, month: str | None, user: str | None) -> list[UsageRow]:
        self.saver.hurry(_PATIENCE_SECONDS)
        return self.meter.ledger.usage(month or self.meter.month, user)

    def _carry_over(self, stream: Stream, tab: _Tab) -> None:
        with self._lock:
            if tab.is_void:
                return
            sent = stream.counts.totals()
            records, size = sent["records"] - tab.records, sent["bytes"] - tab.bytes
            tab.records, tab.bytes = sent["records"], sent["bytes"]
        if records or size:
            self.meter.add(tab.user, tab.dataset, 0, records, size)

    def _save(self) -> None:
        for count, stream in enumerate(list(self._tabs), 1):
            self.charge(stream)
            if count % _STREAMS_BETWEEN_PAUSES == 0:
                time.sleep(_PAUSE_SECONDS)
        self.meter.save()
