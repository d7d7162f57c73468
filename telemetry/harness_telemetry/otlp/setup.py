"""The one place that installs anything global."""

import atexit
import logging
import os
import signal
import threading
from multiprocessing import parent_process
from multiprocessing.util import Finalize, register_after_fork

from opentelemetry import trace
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource

from harness_telemetry import journal
from harness_telemetry.exiting import exit_in_order
from harness_telemetry.forking import in_forked_child
from harness_telemetry.otlp.collector import BoundedProcessor, Collector
from harness_telemetry.otlp.lazy_spans import Provider
from harness_telemetry.sinks import logs

DEFAULT_SERVICE = "traced-harness"

logger = logging.getLogger("harness")


class Telemetry:
    """What `setup_telemetry` installed."""

    def __init__(self, processor: BoundedProcessor | None) -> None:
        self._processor = processor

    def shutdown(self) -> None:
        """Send what is left, waiting 2 s at most. This happens by itself at exit."""
        if self._processor:
            self._processor.shutdown()
        journal.flush_all()


_installed: Telemetry | None = None


def setup_telemetry(*, service_name: str | None = None, log: str | None = None) -> Telemetry:
    """Export spans over OTLP, write JSON logs, and flush both on exit, SIGTERM included.

    Export follows the standard `OTEL_*` variables. `log` is `stderr` (the default), `off` or a file's path;
    `HARNESS_LOG` sets it too. A tracer provider or a structlog configuration that the application has already
    installed is left alone. A second call changes nothing.
    """
    global _installed
    if _installed:
        return _installed
    destination = log or os.environ.get("HARNESS_LOG") or "stderr"
    if destination != "off":
        _open_log(destination)
    has_provider = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    _installed = Telemetry(None if has_provider else _install_tracing(service_name))
    atexit.register(_installed.shutdown)
    register_after_fork(_installed, _shut_down_with_child)
    if parent_process():
        _shut_down_with_child(_installed)
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, exit_in_order)
    return _installed


def resource(service_name: str | None = None) -> Resource:
    from_environment = OTELResourceDetector().detect().attributes.get(SERVICE_NAME)
    return Resource.create({SERVICE_NAME: service_name or from_environment or DEFAULT_SERVICE})


def _shut_down_with_child(telemetry: Telemetry) -> None:
    """A child of `multiprocessing` leaves without running `atexit`'s hooks."""
    Finalize(None, telemetry.shutdown, exitpriority=0)


def _open_log(destination: str) -> None:
    """A log file that cannot be opened fails now, not in the first run."""
    import structlog

    logs.configure(destination)
    try:
        structlog.get_logger("harness").bind()
    except OSError as error:
        raise ValueError(f"The log {destination} cannot be opened: {error.strerror}.") from error


def _install_tracing(service_name: str | None) -> BoundedProcessor | None:
    provider = Provider(resource(service_name))
    trace.set_tracer_provider(provider)
    disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    if disabled or os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower() == "none":
        return None
    collector = Collector()
    processor = BoundedProcessor(collector)
    processor.prepare_shutdown()
    in_forked_child(processor.start_afresh)
    provider.export_through(processor, collector.takes_lazy_spans)
    if not processor.exporting:
        logger.warning("harness: nothing listens on %s, so spans are not exported.", collector.address)
    return processor
