"""Serves /metrics, and nothing else, and notices runs whose process has died."""

import logging
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import CollectorRegistry, Metric, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from harness_telemetry.journal import Journal, JournalError, RunTaken
from harness_telemetry.journal.takeover import declare_dead
from harness_telemetry.metrics_server.follower import Follower

ROUND_SECONDS = 5

logger = logging.getLogger("harness")


@contextmanager
def serving_metrics(journal: Journal, host: str, port: int) -> Iterator[int]:
    """Yields the port. Raises OSError if it cannot be listened on."""
    follower, stop = Follower(journal), threading.Event()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    server_class: type[ThreadingWSGIServer] = type("Server", (ThreadingWSGIServer,), {"address_family": family})
    with make_server(host, port, _application(follower), server_class, _QuietHandler) as server:
        suspects = _round(journal, follower, set())
        threading.Thread(target=server.serve_forever, args=(0.1,), name="harness-metrics", daemon=True).start()

        def keep_watch(suspects: set[str]) -> None:
            while not stop.wait(ROUND_SECONDS):
                try:
                    suspects = _round(journal, follower, suspects)
                except JournalError as error:
                    logger.warning("harness: %s", error)

        threading.Thread(target=keep_watch, args=(suspects,), name="harness-exporter", daemon=True).start()
        try:
            yield server.server_port
        finally:
            stop.set()
            server.shutdown()
            with suppress(JournalError):
                follower.checkpoint()


def _round(journal: Journal, follower: Follower, suspects: set[str]) -> set[str]:
    """A silent run whose process exists gets one more round, since the whole machine may have been asleep."""
    silent = [] if journal.database.is_read_only else [run for run in journal.unqueued_under_way() if run.silent]
    for run in silent:
        if run.run_id in suspects or not run.alive:
            with suppress(RunTaken):
                declare_dead(journal, run)
    follower.checkpoint()
    return {run.run_id for run in silent}


class _View(Collector):
    def __init__(self, follower: Follower, for_prometheus: bool) -> None:
        self._follower, self._for_prometheus = follower, for_prometheus

    def collect(self) -> Iterable[Metric]:
        return self._follower.families(self._for_prometheus)


def _application(follower: Follower) -> Any:
    views = {}
    for for_prometheus in (False, True):
        registry = CollectorRegistry()
        registry.register(_View(follower, for_prometheus))
        views[for_prometheus] = make_wsgi_app(registry)

    def application(environ: dict[str, Any], start_response: Any) -> Any:
        status, words = "404 Not Found", "Only /metrics is served here."
        if environ["PATH_INFO"] == "/metrics":
            try:
                return views["HTTP_X_PROMETHEUS_SCRAPE_TIMEOUT_SECONDS" in environ](environ, start_response)
            except JournalError:  # stale figures would hide it; a failed scrape raises an alert
                status, words = "503 Service Unavailable", "The journal cannot be read."
        start_response(status, [("Content-Type", "text/plain")])
        return [words.encode()]

    return application


class _QuietHandler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, *_: Any) -> None:
        pass
