"""Asks a Kafka cluster for metadata, whichever of its brokers has stopped.

A client sends each request to the controller or leader that it remembers, and waits for that broker
for minutes. So a slow request is repeated through a new client, which picks its brokers afresh. The
old request is left running in case its broker is only far away, and the client that answers stays.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

Request = Callable[[AdminClient], list[Future[Any]]]
_Attempt = tuple[AdminClient, list[Future[Any]]]

_LONGEST_PAUSE_SECONDS = 0.5
# Each client has a thread for each broker, and those keep busy while they cannot connect.
_MOST_ATTEMPTS = 6
# Another broker would give the same answer.
_FINAL = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED)


class Unanswered(Exception):
    """Its text gives the causes, which may name brokers."""


class Admin:
    def __init__(self, options: dict[str, Any], patience: float) -> None:
        self._complaints: deque[KafkaError] = deque(maxlen=8)
        self._options = options | {"error_cb": self._complaints.append}
        self._pause = min(_LONGEST_PAUSE_SECONDS, patience / 4)
        self._lock = threading.Lock()
        self._client: AdminClient | None = None

    def ask(self, request: Request, deadline: float) -> list[Any]:
        attempts: list[_Attempt] = []
        client, cause = None, "no answer"
        while time.monotonic() < deadline:
            if len(attempts) == _MOST_ATTEMPTS:
                del attempts[1]  # The first is the nearest to an answer from far away.
            client = self._client_after(client)
            attempts.append((client, request(client)))
            repeat_at = min(deadline, time.monotonic() + self._pause)
            while done := _take_done(attempts, repeat_at):
                error = next(filter(None, (future.exception() for future in done[1])), None)
                done[0].poll(0)  # Delivers its complaints, which would otherwise pile up.
                if error is None:
                    self._client = done[0]
                    self._complaints.clear()
                    return [future.result() for future in done[1]]
                cause = str(error)
                if isinstance(error, KafkaException) and error.args[0].code() in _FINAL:
                    raise Unanswered(cause)
        for each, _ in attempts:
            each.poll(0)
        causes = [cause, *(complaint.str() for complaint in list(self._complaints))]
        raise Unanswered("; ".join(dict.fromkeys(causes)))

    def _client_after(self, tried: AdminClient | None) -> AdminClient:
        """Requests that wait together share the new client."""
        with self._lock:
            if self._client is None or self._client is tried:
                self._client = AdminClient(self._options)
            return self._client


def _take_done(attempts: list[_Attempt], deadline: float) -> _Attempt | None:
    while (left := deadline - time.monotonic()) > 0:
        pending = [next((f for f in futures if not f.done()), None) for _, futures in attempts]
        if None in pending:
            return attempts.pop(pending.index(None))
        if pending:
            wait(list(filter(None, pending)), left, FIRST_COMPLETED)
        else:
            time.sleep(left)
    return None
