"""Carries a trace from the process that queues a task to the one that works on it."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import context, propagate, trace

from harness_telemetry.sinks.spans import SCOPE


@contextmanager
def submitting(run_id: str, queue: str) -> Iterator[dict[str, str]]:
    attributes = {"harness.run_id": run_id, "messaging.system": "temporal", "messaging.destination.name": queue}
    with trace.get_tracer(SCOPE).start_as_current_span("submit", kind=trace.SpanKind.PRODUCER, attributes=attributes):
        carrier: dict[str, str] = {}
        propagate.inject(carrier)
        yield carrier


@contextmanager
def continuing(carrier: dict[str, str]) -> Iterator[None]:
    token = context.attach(propagate.extract(carrier))
    try:
        yield
    finally:
        context.detach(token)
