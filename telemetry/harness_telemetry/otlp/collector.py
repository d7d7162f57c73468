"""OTLP export that counts what it loses and never holds up an exit."""

import logging
import os
import socket
import threading
from collections import Counter
from collections.abc import Sequence

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from harness_telemetry.redaction import redact
from harness_telemetry.sinks import lose_spans
from harness_telemetry.sinks.spans import SCOPE
from harness_telemetry.vocabulary import Labels

SHUTDOWN_SECONDS = 1.5  # leaves room, within the 2 s that are promised, for the exporter to give up
QUEUE_SPANS = 16_384
BATCH_SPANS = 512
MOST_SCOPES = 1000

logger = logging.getLogger("harness")
_scopes: dict[int, tuple[object, Labels | None]] = {}


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


class Collector:
    """The collector that the standard variables describe."""

    def __init__(self) -> None:
        protocol = _setting("PROTOCOL").strip().lower() or "http/protobuf"
        if protocol not in ("grpc", "http/protobuf"):
            raise ValueError(f"OTEL_EXPORTER_OTLP_PROTOCOL is {protocol!r}; use 'http/protobuf' or 'grpc'.")
        self.grpc = protocol == "grpc"
        self.chosen = bool(_setting("ENDPOINT"))
        self._default_port = 4317 if self.grpc else 4318
        self.address = redact(_setting("ENDPOINT")) or f"localhost:{self._default_port}"
        # Compression and a plug-in's credentials leave no way to add to the library's request.
        has_plug_in = any(each.endswith("_CREDENTIAL_PROVIDER") and each.startswith("OTEL_") for each in os.environ)
        self.takes_lazy_spans = not (self.grpc or _setting("COMPRESSION") or has_plug_in)

    def expected(self) -> bool:
        """A chosen endpoint is always expected to answer; the default one only while something listens on it."""
        if self.chosen:
            return True
        try:
            socket.create_connection(("localhost", self._default_port), timeout=0.2).close()
        except OSError:
            return False
        return True

    def takes(self, spans: Sequence[ReadableSpan]) -> bool:
        """Send these now, and wait for the answer."""
        exporter = self.exporter()
        sent = (exporter.export(spans[start : start + BATCH_SPANS]) for start in range(0, len(spans), BATCH_SPANS))
        return self.expected() and all(each == SpanExportResult.SUCCESS for each in sent)

    def exporter(self) -> SpanExporter:
        # Its retries would log a line each; the loss is reported once instead.
        logging.getLogger("opentelemetry.exporter").setLevel(logging.CRITICAL)
        if self.grpc:
            from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter

            return GrpcExporter()
        if self.takes_lazy_spans:
            from harness_telemetry.otlp.encode import LazyExporter

            return LazyExporter()
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        return OTLPSpanExporter()


class _CountingExporter(SpanExporter):
    """Delivers batches, and knows which spans are still on their way."""

    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self.exporter = collector.exporter() if collector.expected() else None
        self.lost = 0
        self._waiting: Counter[Labels | None] = Counter()
        self._lock = threading.Lock()
        self._inherited: list[SpanExporter] = []

    def start_afresh(self) -> None:
        """The spans on their way are the parent's, and so is the connection, which a finalizer must not close."""
        self._inherited += filter(None, [self.exporter])
        self.exporter, self.lost, self._waiting, self._lock = None, 0, Counter(), threading.Lock()

    def admit(self, span: ReadableSpan, room: int) -> bool:
        labels = _labels(span)
        with self._lock:
            if self._waiting.total() < room:
                self._waiting[labels] += 1
                return True
        self._lose(Counter([labels]))
        return False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        if not self.exporter and self.collector.expected():
            self.exporter = self.collector.exporter()
        result = SpanExportResult.FAILURE
        try:
            result = self.exporter.export(spans) if self.exporter else SpanExportResult.SUCCESS
        finally:
            with self._lock:
                batch = Counter(map(_labels, spans)) & self._waiting
                self._waiting -= batch
            if result is not SpanExportResult.SUCCESS:
                self._lose(batch)
        return result

    def give_up(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, Counter()
        if self.exporter or self._inherited:
            self._lose(waiting)

    def _lose(self, spans: Counter[Labels | None]) -> None:
        if spans and not self.lost:
            logger.warning(
                "harness: spans were lost, because the collector at %s did not take them in time.",
                self.collector.address,
            )
        self.lost += spans.total()
        for labels, count in spans.items():
            if labels:
                lose_spans(labels, count)


class BoundedProcessor(BatchSpanProcessor):
    """The SDK's own shutdown waits up to 30 s for a dead collector, and reports no loss."""

    def __init__(self, collector: Collector) -> None:
        self._counting = _CountingExporter(collector)
        self._room = int(os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") or QUEUE_SPANS)
        self._stopped = False
        delay = float(os.environ.get("OTEL_BSP_SCHEDULE_DELAY") or 1000)
        batch = min(self._room, int(os.environ.get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE") or BATCH_SPANS))
        super().__init__(self._counting, self._room, delay, batch)

    @property
    def exporting(self) -> bool:
        return self._counting.exporter is not None

    def on_end(self, span: ReadableSpan) -> None:
        if span.context and span.context.trace_flags.sampled and self._counting.admit(span, self._room):
            super().on_end(span)

    def shutdown(self) -> None:
        if self._stopped:
            return
        self._stopped = True
        self._stop.set()
        self._stopper.join(SHUTDOWN_SECONDS)
        self._counting.give_up()

    def start_afresh(self) -> None:
        """For a forked child. The SDK empties its own queue."""
        self._counting.start_afresh()
        self.prepare_shutdown()

    def prepare_shutdown(self) -> None:
        """Start the thread that will flush. From Python 3.12 on, none can be started while the interpreter exits."""
        self._stop = threading.Event()
        flush = super().shutdown

        def flush_when_told() -> None:
            self._stop.wait()
            flush()  # type: ignore[no-untyped-call]

        self._stopper = threading.Thread(target=flush_when_told, name="harness-span-flush", daemon=True)
        self._stopper.start()


def _labels(span: ReadableSpan) -> Labels | None:
    scope = span.instrumentation_scope
    if scope is None or scope.name != SCOPE:
        return None
    # By identity, because hashing a scope is slow. The scope is kept, so that its id stays its own.
    if (known := _scopes.get(id(scope))) is None:
        if len(_scopes) > MOST_SCOPES:
            _scopes.clear()
        labels = Labels._make(map(scope.attributes.get, Labels._fields)) if scope.attributes else None
        known = _scopes[id(scope)] = scope, labels
    return known[1]
