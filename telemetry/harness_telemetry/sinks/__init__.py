"""Where an agent's records go, and the account of those that never arrived."""

import logging

from opentelemetry.trace import NoOpTracerProvider, Tracer, TracerProvider
from prometheus_client import CollectorRegistry

from harness_telemetry import journal as journals
from harness_telemetry.redaction import guard_environment, sentence
from harness_telemetry.sinks.metrics import sink_for
from harness_telemetry.sinks.spans import tracer_for
from harness_telemetry.vocabulary import Labels

__all__ = ["CollectorRegistry", "Sinks", "TracerProvider", "lose_spans"]  # the harness names these types through us

logger = logging.getLogger("harness")

_by_labels: dict[Labels, "Sinks"] = {}
_reported: set[str] = set()


class Sinks:
    def __init__(
        self,
        tracer_provider: TracerProvider | None = None,
        registry: CollectorRegistry | None = None,
        journal: str | None = None,
    ) -> None:
        guard_environment()
        self.metrics = sink_for(registry)
        self._tracer_provider = tracer_provider
        self._tracers: dict[Labels, Tracer] = {}
        self.location = journals.locate(journal)
        # A journal that cannot be used fails now, not at the first write.
        if (opened := journals.connect(self.location)) and opened.database.is_read_only:
            raise journals.JournalError(f"The journal {opened.database.name} is read-only, so nothing can be recorded.")

    @classmethod
    def silent(cls) -> "Sinks":
        """For what must count nowhere."""
        return cls(NoOpTracerProvider(), CollectorRegistry(), journals.OFF)

    @property
    def journal(self) -> journals.Journal | None:
        """Looked up each time, because a forked process needs connections and a writer of its own."""
        return journals.connect(self.location)

    def tracer(self, labels: Labels) -> "Tracer":
        if labels not in self._tracers:
            self._tracers[labels] = tracer_for(self._tracer_provider, labels)
            _by_labels[labels] = self
        return self._tracers[labels]

    def lose(self, labels: Labels, sink: str, count: int) -> None:
        self.metrics.lose(labels, sink, count)
        if journal := self.journal:
            journal.writer.note_loss(labels, sink, count)

    def failed(self, labels: Labels, sink: str, error: Exception, count: int = 1) -> None:
        """A failing sink never fails a task: it is counted, and logged once."""
        self.lose(labels, sink, count)
        if sink not in _reported:
            _reported.add(sink)
            logger.warning("harness: records for the %s are being lost: %s", sink, sentence(str(error) or repr(error)))


def lose_spans(labels: Labels, count: int) -> None:
    if sinks := _by_labels.get(labels):
        sinks.lose(labels, "spans", count)
