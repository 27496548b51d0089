"""The readers and publishers, each a thread that notes in the history what happens to it."""

import itertools
import random
import threading
import traceback
from collections.abc import Iterator
from contextlib import closing, suppress
from time import monotonic

import orjson

import streamapi
from loadtests.faults.cast import Habit, Role
from loadtests.faults.history import Completion, History, Reading
from loadtests.faults.links import Link
from loadtests.faults.model import inspect
from loadtests.faults.terms import Record, make_record
from loadtests.faults.transports import BREAKS, PATIENCE_SECONDS, Endpoint, Line, document_of
from loadtests.server import HOST

_PASSING = {"unavailable", "reconfigured", "shutting_down"}
_LOSSES = {"data_gone", "data_changed"}
_RETRY_SECONDS = 0.03
_PAUSE_SECONDS = {Habit.POLLS: 0.15, Habit.REPLAYS: 0.4}


class Client(threading.Thread):
    def __init__(self, history: History, link: Link, endpoint: Endpoint) -> None:
        super().__init__(name=endpoint.key, daemon=True)
        self.link = link
        self.leaving = threading.Event()
        self._history, self._endpoint = history, endpoint

    def run(self) -> None:
        try:
            while not self.leaving.wait(self._act()):
                pass
        except Exception:
            self._history.report("stuck", self.name, traceback.format_exc())

    def interrupt(self) -> None:
        self.leaving.set()
        self._endpoint.give_up()
        self.link.hang_up()

    def _act(self) -> float:
        """Gives the seconds to wait before it acts again."""
        raise NotImplementedError

    def _note_error(self, code: str, detail: str) -> None:
        if code not in _PASSING:
            self._history.report("false alarm", self.name, f"{monotonic():.3f} {code}: {detail}")


class Reader(Client):
    """Keeps records only once a cursor has come for them, as docs/receiving.md says to."""

    def __init__(self, history: History, link: Link, endpoint: Endpoint, role: Role) -> None:
        super().__init__(history, link, endpoint)
        self.role = role
        self.last_name = ""
        self._start_over()

    def _start_over(self, pitr: str | None = None) -> None:
        has_last = "last" in self.role.terms.query
        self._cursor = "now" if self.role.habit is Habit.JOINS and not has_last else pitr
        start = int(pitr) if pitr else self._cursor or ("last" if has_last else "beginning")
        self.reading = Reading(self.name, self.role.terms, start)
        self._history.readings.append(self.reading)

    def _act(self) -> float:
        habit = self.role.habit
        query = dict(self.role.terms.query)
        query |= {} if habit in _PAUSE_SECONDS else {"follow": True}
        if self._cursor:
            query["cursor"] = self._cursor
            query.pop("last", None)
        asked, last = monotonic(), {}
        with suppress(*BREAKS), closing(self.role.transport(self._endpoint, query)) as lines:
            last = self._read(lines)
        if self.leaving.is_set():
            return 0
        if last.get("reason") == "complete":
            self.reading.completions.append(Completion(asked, len(self.reading.names)))
            if habit is Habit.REPLAYS:
                self._start_over()
            return _PAUSE_SECONDS.get(habit, _RETRY_SECONDS)
        if last.get("code") in _LOSSES:
            self.reading.told_of_loss = monotonic()
            self.reading.warnings.append(last["detail"])
            self._start_over()
        elif last:
            self._note_error(last["code"], last["detail"])
        if habit in (Habit.JOINS, Habit.REWINDS) and self.reading.names:
            self._start_over(self._cursor if habit is Habit.REWINDS else None)
        return _RETRY_SECONDS

    def _read(self, lines: Iterator[Line]) -> Line:
        """Gives the `end` or `error` record, if one came."""
        reading, pending = self.reading, []
        for line in lines:
            kind = line.get("_stream")
            cursor = line.get("cursor") if kind else line.pop("_cursor", None)
            if kind == "error":
                return line
            if kind == "warning":
                reading.warnings.append(f"{line['code']}: {line['detail']}")
            elif not kind and inspect(self._history, reading, line):
                pending.append(line["n"])
            if cursor:
                self._cursor, now = cursor, monotonic()
                reading.answered = min(reading.answered, now)
                for self.last_name in pending:
                    reading.take(self.last_name, now)
                pending.clear()
            if kind == "end":
                return line
        return {}


class Publisher(Client):
    """Retries most batches under their key, abandons some, and sends some again though stored."""

    def __init__(self, history: History, link: Link, endpoint: Endpoint, seed: float) -> None:
        super().__init__(history, link, endpoint)
        self._chance = random.Random(seed)
        self._serials = itertools.count()
        self._pool = endpoint.pool()

    def _act(self) -> float:
        chance, key = self._chance, f"{self.name}-{next(self._serials)}"
        size = chance.choice([1, 2, 3, 5, 8, 20])
        records = [make_record(f"{key}-{at}", chance) for at in range(size)]
        is_persistent, is_sent_twice = chance.random() < 0.8, chance.random() < 0.1
        write = self._history.begin_write(records)
        while not (reply := self._send(records, key)):
            if not is_persistent or self.leaving.wait(_RETRY_SECONDS):
                return _RETRY_SECONDS
        write.acknowledged = monotonic()
        if reply["records"] != size:
            self._history.report("torn batch", self.name, f"{key} of {size} got {reply}")
        if is_sent_twice and (reply := self._send(records, key)) and not reply["repeated"]:
            self._history.report("repeat", self.name, f"{key} was stored again")
        return chance.uniform(0, 0.15)

    def _send(self, records: list[Record], key: str) -> Line | None:
        target = self._endpoint.target("publish", {})
        headers = self._endpoint.headers | {"Idempotency-Key": key}
        body = b"\n".join(map(orjson.dumps, records))
        with suppress(*BREAKS):
            reply = document_of(self._pool.request("POST", target, body=body, headers=headers))
            if "code" not in reply:
                return reply
            self._note_error(reply["code"], reply["detail"])
        return None


class LibraryPublisher(Publisher):
    """Publishes through the Python client, which has retries of its own."""

    def _send(self, records: list[Record], key: str) -> Line | None:
        url = f"http://{HOST}:{self._endpoint.port}"
        with streamapi.Client(url, self.name, retry_for=0.3, timeout=PATIENCE_SECONDS) as client:
            try:
                return client.publish(self._endpoint.dataset, records, key)
            except streamapi.StreamError as error:
                self._note_error(error.code if error.retry else f"final {error.code}", error.detail)
        return None
