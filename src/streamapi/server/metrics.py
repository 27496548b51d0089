import functools
import itertools
import threading
import time
from pathlib import Path

from streamapi.config import ANONYMOUS, Config
from streamapi.engine.service import Service, Session
from streamapi.server.reloads import Reloads

_COUNTS = {
    "records": "Records sent.",
    "bytes": "Bytes of records sent, before compression.",
    "denied": "Lines that a grant held back.",
    "skipped": "Malformed or torn lines that streams passed over.",
}
_METRIC_NAMES = {"denied": "denied_lines", "skipped": "skipped_lines"}
_MOST_NAMED = 800  # pairs of a user and a dataset, each of which takes up to a kilobyte


def _named_users(config: Config) -> set[str]:
    """Returns those who come first in the file, so that every worker names the same."""
    users, plans = config.users, config.plans
    pairs = (
        name
        for name, user in users.items()
        for _ in user.grants | (plans[user.plan].grants if user.plan is not None else {})
    )
    return {ANONYMOUS, *itertools.islice(pairs, _MOST_NAMED)}


class Metrics:
    """Streams only count in plain attributes; `collect` carries the increase over."""

    def __init__(self, service: Service, reloads: Reloads, shared_folder: Path | None) -> None:
        # Imported here because it looks at PROMETHEUS_MULTIPROC_DIR when first imported.
        import prometheus_client as prometheus
        from prometheus_client import multiprocess

        # Several workers give no *_created series, so one does not either.
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._service, self._reloads = service, reloads
        self._lock = threading.Lock()
        self._counted: dict[Session, dict[str, int]] = {}
        self._named = service.config, _named_users(service.config)
        self._labelled: set[str] = set()
        self._registry = prometheus.CollectorRegistry()
        own = None if shared_folder else self._registry
        if shared_folder:
            multiprocess.MultiProcessCollector(self._registry, str(shared_folder))  # type: ignore[no-untyped-call]
        self._counters = {
            count: prometheus.Counter(
                f"streamapi_{_METRIC_NAMES.get(count, count)}",
                text,
                ["dataset", "user"],
                registry=own,
            )
            for count, text in _COUNTS.items()
        }
        self._ended = prometheus.Counter(
            "streamapi_streams",
            "Streams that have ended.",
            ["dataset", "user", "ended"],
            registry=own,
        )
        self._open = prometheus.Gauge(
            "streamapi_open_streams",
            "Streams open now.",
            ["dataset"],
            registry=own,
            multiprocess_mode="livesum",
        )
        self._lag = prometheus.Gauge(
            "streamapi_follower_lag_seconds",
            "The longest that any follower has been behind the end of the feed.",
            ["dataset"],
            registry=own,
            multiprocess_mode="livemax",
        )
        self._reload_failed = prometheus.Gauge(
            "streamapi_reload_failed",
            "1 if the last reload failed, in whole or for a list.",
            registry=own,
            multiprocess_mode="livemostrecent",
        )
        self._unreachable = prometheus.Gauge(
            "streamapi_unreachable",
            "1 while the store or the sign-in provider cannot be reached.",
            ["service"],
            registry=own,
            multiprocess_mode="livemax",
        )
        # Looking labels up takes several times as long as counting.
        self._series = functools.cache(lambda counter, *labels: counter.labels(*labels))
        self._render = prometheus.generate_latest

    def exposition(self) -> bytes:
        self.collect()
        return self._render(self._registry)

    def collect(self) -> None:
        self._reload_failed.set(self._reloads.last.fault is not None)
        for name in ("store", "provider"):
            self._unreachable.labels(name).set(name in self._service.outages())
        now = time.monotonic()
        with self._lock:
            sessions = self._service.sessions()
            self._labelled.update(self._service.datasets, (s.dataset.name for s in sessions))
            open_counts = dict.fromkeys(self._labelled, 0)
            lags = dict.fromkeys(self._labelled, 0.0)
            for session in sessions:
                name = session.dataset.name
                self._carry_over(session)
                open_counts[name] += 1
                if (since := session.stream.behind_since) is not None:
                    lags[name] = max(lags[name], now - since)
            for name in self._labelled:
                self._open.labels(name).set(open_counts[name])
                self._lag.labels(name).set(lags[name])

    def _user_label(self, session: Session) -> str:
        """A series for each of many thousand customers would swamp Prometheus."""
        name, plan = session.caller.name, session.caller.user.plan
        if (config := self._service.config) is not self._named[0]:
            self._named = config, _named_users(config)
        if name in self._named[1]:
            return name
        return "(others)" if plan is None else f"(plan {plan})"

    def _carry_over(self, session: Session) -> None:
        counted = self._counted.setdefault(session, {})
        for count, total in session.stream.counts.totals().items():
            if total != counted.get(count):
                labels = (session.dataset.name, self._user_label(session))
                self._series(self._counters[count], *labels).inc(total - counted.get(count, 0))
                counted[count] = total

    def count_end(self, session: Session) -> None:
        with self._lock:
            self._carry_over(session)
            del self._counted[session]
        labels = (session.dataset.name, self._user_label(session), session.stream.ending)
        self._series(self._ended, *labels).inc()
