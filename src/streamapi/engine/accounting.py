"""Requests and streams are held to their users' limits, and counted as usage."""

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
class _Metered:
    """This is how much of what a stream has sent the meter has been told."""

    user: str
    dataset: str
    quota: int | None
    records: int = 0
    bytes: int = 0
    is_refunded: bool = False


class Accounting:
    """Only what comes by a transport is counted, so that `cat --as` costs its user nothing."""

    def __init__(self, ledger: Ledger) -> None:
        self.meter = Meter(ledger)
        self.saver = Refresher("saving usage", self._save, _SAVE_SECONDS, _GAP_SECONDS)
        self._rates = Rates()
        self._lock = threading.Lock()
        self._metered: dict[Stream, _Metered] = {}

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
        if error := self.meter.quota_error(caller.name, quota):
            raise error

    def count_request(self, caller: Caller, dataset: str) -> None:
        """A request counts once, however many streams it takes to answer."""
        if (requester := caller.requester) and not requester.is_counted:
            requester.is_counted = True
            self.meter.add(caller.name, dataset, 1, 0, 0)

    def start_metering(self, caller: Caller, dataset: str, stream: Stream) -> None:
        if caller.requester:
            self._metered[stream] = _Metered(caller.name, dataset, caller.user.monthly_bytes)

    def set_quota(self, stream: Stream, quota: int | None) -> None:
        if metered := self._metered.get(stream):
            metered.quota = quota

    def charge(self, stream: Stream) -> None:
        """Counts what the stream has sent since the last call, and ends it past its quota."""
        if metered := self._metered.get(stream):
            self._carry_over(stream, metered)
            if error := self.meter.quota_error(metered.user, metered.quota):
                stream.interrupt(error)

    def stop_metering(self, stream: Stream) -> None:
        if metered := self._metered.pop(stream, None):
            self._carry_over(stream, metered)

    def refund(self, stream: Stream) -> None:
        """A page that fails delivers nothing of what it had read, and will be asked for again."""
        if metered := self._metered.pop(stream, None):
            with self._lock:
                metered.is_refunded = True
            self.meter.add(metered.user, metered.dataset, 0, -metered.records, -metered.bytes)

    def usage(self, month: str | None, user: str | None) -> list[UsageRow]:
        self.saver.hurry(_PATIENCE_SECONDS)
        return self.meter.ledger.usage(month or self.meter.month, user)

    def _carry_over(self, stream: Stream, metered: _Metered) -> None:
        with self._lock:
            if metered.is_refunded:
                return
            sent = stream.counts.totals()
            records, size = sent["records"] - metered.records, sent["bytes"] - metered.bytes
            metered.records, metered.bytes = sent["records"], sent["bytes"]
        if records or size:
            self.meter.add(metered.user, metered.dataset, 0, records, size)

    def _save(self) -> None:
        for count, stream in enumerate(list(self._metered), 1):
            self.charge(stream)
            if count % _STREAMS_BETWEEN_PAUSES == 0:
                time.sleep(_PAUSE_SECONDS)
        self.meter.save()
