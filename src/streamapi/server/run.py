"""This module starts, reloads and stops the server."""

import contextlib
import logging
import os
import resource
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from streamapi import _native
from streamapi.accounts.stranded import stranded_users
from streamapi.checks.grants import idle_rules, reinstated_samples
from streamapi.checks.names import missed_rotations, misspelt_fields, unmatched_paths
from streamapi.checks.secrets import missing_secrets
from streamapi.config import Config, ServerSettings
from streamapi.config.server import is_loopback
from streamapi.engine.service import Service, Session
from streamapi.engine.slots import SharedSlots
from streamapi.errors import ConfigError
from streamapi.server.app import make_application
from streamapi.server.audit import log_stream, log_unsaved_usage, refusals
from streamapi.server.channel import GRACE_SECONDS
from streamapi.server.housekeeping import Housekeeping
from streamapi.server.listeners import Listeners
from streamapi.server.metrics import Metrics
from streamapi.server.ports import listen, load_tls, renew_tls
from streamapi.server.reloads import Outcome, Reloads
from streamapi.server.scheduler import Scheduler
from streamapi.server.supervisor import catch_signals, next_signal, supervise
from streamapi.server.wire.http_server import HttpServer

log = logging.getLogger("streamapi")
_TICK_SECONDS = 0.1
_TICKS_PER_COLLECTION = 10
_MOST_TOLD = 20  # of the warnings, in the answer to a reload


def serve(
    config: Config,
    on_ready: Callable[[str], None] = lambda url: None,
    reread: Callable[[], Config] | None = None,
) -> None:
    """Serves until SIGTERM or Ctrl-C, and on SIGHUP calls `reread`. Call it on the main thread."""
    settings = config.server
    if not config.has_users and not is_loopback(settings.host):
        raise ConfigError(
            f"with no users everything is open, so {settings.host} is refused. Make a key with "
            "`streamapi key` and add [users.NAME] to a configuration, or add [users.anonymous] "
            "with the grants that anybody may have."
        )
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    _native.share_one_heap()
    server = _Server(config, reread or (lambda: config))
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"{'https' if server.tls else 'http'}://{host}:{server.listener.getsockname()[1]}"
    if settings.workers == 1:
        server.work(on_ready=lambda: on_ready(url))
    else:
        supervise(settings.workers, server.work, server.reload, lambda: on_ready(url))


class _Server:
    """It is made without a thread, so that workers can be forked from it."""

    def __init__(self, config: Config, reread: Callable[[], Config]) -> None:
        self.tls = load_tls(config, config.server)
        self.service = Service(config)
        self.listener = listen(config.server.host, config.server.port)
        self._listeners = Listeners(config)
        self._reread = reread
        self._reloads = Reloads()
        self._first_settings = config.server
        self._process = os.getpid()
        _warn(
            [*_config_warnings(self.service), *stranded_users(config, self.service.site.directory)]
        )

    def reload(
        self, shared_folder: Path | None = None, tell_workers: Callable[[], None] = lambda: None
    ) -> bool:
        began, before = time.monotonic(), self.service.site
        if shared_folder:
            self._reloads.share(shared_folder)
        try:
            config = self._reread()
            tls = renew_tls(self.tls, config, config.server)
            certificates = self._listeners.renewed_certificates(config)
            self.service.reload(config)
        except Exception as error:  # Whatever the file holds, the server must go on.
            log.error("the configuration was not reloaded, and the old one stays: %s", error)
            self._reloads.record(Outcome(began, str(error), is_in_force=False))
            return False
        self.tls = tls
        self._listeners.use_certificates(certificates)
        tell_workers()  # first, since looking for warnings may wait for a bucket that is down
        faults = self.service.site.directory.lists.faults
        warnings: list[str] = []
        if is_first := os.getpid() == self._process:
            wholes = before.owner.user.grants, self.service.site.owner.user.grants
            warnings += reinstated_samples(before.config, *wholes, self.service.catalogs())
            warnings += _config_warnings(self.service)
            if _fixed_at_start(config.server) != _fixed_at_start(self._first_settings):
                warnings.append(
                    "host, port, workers, store, listeners and turning TLS on or off need a restart"
                )
        self._reloads.record(
            Outcome(began, "; ".join(faults) or None, warnings=warnings[:_MOST_TOLD])
        )
        if not shared_folder:  # A supervisor's copy of the stored users is as old as it is.
            warnings += stranded_users(config, self.service.site.directory)
        _warn(warnings)
        if is_first:
            for fault in faults:
                log.error("%s", fault)
            log.info("the configuration was reloaded")
        return True

    def work(
        self, shared_folder: Path | None = None, on_ready: Callable[[], None] = lambda: None
    ) -> None:
        service = self.service
        if shared_folder:
            service.slots = SharedSlots(shared_folder)
            self._reloads.share(shared_folder)
        metrics = Metrics(service, self._reloads, shared_folder)

        def record_end(session: Session) -> None:
            log_stream(session)  # First, as several workers' counters are files, which can fail.
            metrics.count_end(session)

        service.on_session_end = record_end
        scheduler = Scheduler()
        application = make_application(
            service, scheduler, metrics, self._reloads, self._listeners.port_of("websocket")
        )
        http = HttpServer(self.listener, application)
        http.configure(service.limits, self.tls.context if self.tls else None)
        housekeeping = Housekeeping(lambda: service.open_stream_count() > 0, service.plans.clear)
        caught = catch_signals()
        service.start()
        http.start_accepting()
        try:
            self._listeners.start(service, scheduler)
            on_ready()
            ticks = 0
            while (number := next_signal(caught, _TICK_SECONDS)) in (None, signal.SIGHUP):
                if number and self.reload():
                    http.configure(service.limits, self.tls.context if self.tls else None)
                elif number and shared_folder:
                    break  # Its successor inherits the configuration that the supervisor read.
                service.end_expired()
                http.enforce_deadlines()
                self._listeners.tick()
                housekeeping.tick()
                refusals.tick()
                if shared_folder:
                    if os.getppid() != self._process:
                        break  # Nobody would tell it of a revoked key any more.
                    if (ticks := ticks + 1) % _TICKS_PER_COLLECTION == 0:
                        # A new series needs a descriptor. The next collection tries again.
                        with contextlib.suppress(OSError):
                            metrics.collect()
        finally:
            deadline = time.monotonic() + GRACE_SECONDS + 0.8
            service.stop()
            self._listeners.stop()
            http.stop()
            while time.monotonic() < deadline and (
                service.open_stream_count() or http.is_answering() or self._listeners.is_answering()
            ):
                time.sleep(0.01)
            service.accounting.stop()
            log_unsaved_usage(service.accounting.meter)
            refusals.flush()


def _config_warnings(service: Service) -> Iterator[str]:
    """Yields what the configuration allows, but its author may not have meant."""
    site, catalogs = service.site, service.catalogs()
    config, grants = site.config, site.grants
    findings = idle_rules(config, grants, site.owner.user.grants, catalogs, is_thorough=False)
    # A reload's answer has only the first, so faults lead.
    for finding in sorted([*findings, *site.slips_in_file()], key=lambda each: not each.is_fault):
        yield finding.text
    for name, user in config.users.items():
        if user.vars and (account := site.directory.account(name)):
            yield from (f"users.{name}: {fault}" for fault in account.faults)
    yield from unmatched_paths(catalogs)
    yield from missed_rotations(config, catalogs)
    yield from misspelt_fields(config, grants, catalogs)
    yield from missing_secrets(config, grants)
    holders = (*config.plans.values(), *config.users.values())
    if not config.server.store and any(holder.monthly_bytes for holder in holders):
        yield "with no store, each worker counts monthly_bytes alone, and only until it ends"


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s", warning)


def _fixed_at_start(settings: ServerSettings) -> tuple[object, ...]:
    listeners = {
        name: (each.port, (each.tls_cert or settings.tls_cert) is None)
        for name, each in settings.listeners.items()
    }
    address = settings.host, settings.port, settings.tls_cert is None
    return address, settings.workers, settings.store, listeners
