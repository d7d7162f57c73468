"""Which traces reached the collector, so that a link to one leads somewhere."""

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider

from harness_telemetry.otlp.setup import Telemetry


class Delivery(SpanProcessor):
    """Watches from now on. It remembers every trace, so it is for a command and not for a server."""

    def __init__(self, telemetry: Telemetry) -> None:
        self._sampled: set[int] = set()
        self._processor, provider = telemetry._processor, trace.get_tracer_provider()
        if self._processor and self._processor.exporting and isinstance(provider, TracerProvider):
            provider.add_span_processor(self)

    def on_end(self, span: ReadableSpan) -> None:
        if span.context and span.context.trace_flags.sampled:
            self._sampled.add(span.context.trace_id)

    def sent(self) -> set[str]:
        """Ask after the shutdown. A loss is not counted by trace, so after one no trace is vouched for."""
        if not self._processor or self._processor._counting.lost:
            return set()
        return {f"{each:032x}" for each in self._sampled}
