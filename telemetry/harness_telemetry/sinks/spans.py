"""The span sink."""

from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Link, Span, SpanContext, SpanKind, StatusCode, TraceFlags, TracerProvider

from harness_telemetry.events import Ended, Event, ModelCalled, Started
from harness_telemetry.messages import Message
from harness_telemetry.sinks import attributes
from harness_telemetry.vocabulary import Labels

SCOPE = "traced-harness"


def tracer_for(provider: TracerProvider | None, labels: Labels) -> trace.Tracer:
    # The labels ride on the scope, so that a lost span can be counted under them at no cost for each span.
    return trace.get_tracer(SCOPE, tracer_provider=provider, attributes=labels._asdict())


class SpanSink:
    """The spans of one segment of a run."""

    def __init__(self, tracer: trace.Tracer, run_id: str, labels: Labels, follows: Started | None) -> None:
        self._tracer, self._run_id, self._labels, self._follows = tracer, run_id, labels, follows
        self._root_attributes: dict[str, Any] = {}
        self._latest: tuple[Message, ...] | None = () if attributes.captures_content() else None

    def open(self, event: Event, parent: Context | None) -> Span:
        kind = SpanKind.CLIENT if isinstance(event, ModelCalled) else SpanKind.INTERNAL
        links = None
        if self._follows and isinstance(event, Ended):
            ids = int(self._follows.trace_id, 16), int(self._follows.parent_id, 16)
            links = [Link(SpanContext(*ids, is_remote=True, trace_flags=TraceFlags(TraceFlags.SAMPLED)))]
        return self._tracer.start_span(event.title, parent, kind, links=links, start_time=event.started)

    def close(self, span: Span | None, event: Event, facts: dict[str, Any]) -> None:
        if isinstance(event, Started):
            self._root_attributes = attributes.of_run(self._run_id, self._labels, event)
            self._latest = None if self._latest is None else self._latest + event.history
        if span and span.is_recording():
            span.set_attributes(attributes.of_event(event, facts))
            if isinstance(event, Ended):
                span.set_attributes(self._root_attributes)
            if self._latest is not None:
                span.set_attributes(attributes.of_content(event, self._latest))
            if event.error:
                span.set_status(StatusCode.ERROR, event.note or event.error)
            span.end(event.ended)
        if self._latest is not None:
            asked = isinstance(event, ModelCalled) and event.messages
            self._latest = event.messages if asked else self._latest + event.messages


def context_under(trace_id: str, span_id: str) -> Context:
    """A context whose current span is one from the journal, or none if there is no such id."""
    if not span_id:
        return Context()
    parent = SpanContext(
        int(trace_id, 16), int(span_id, 16), is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED)
    )
    return trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())
