"""Rebuilds a run's spans from the journal, with the ids and times that they had."""

import base64
import json
import os
import time
from collections.abc import Sequence
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from harness_telemetry.events import Ended, Event, Started
from harness_telemetry.journal import RunRow
from harness_telemetry.otlp.setup import resource
from harness_telemetry.sinks.spans import SpanSink, context_under, tracer_for

_IDS = ("traceId", "spanId", "parentSpanId")


class _RecordedIds(IdGenerator):
    trace_id = span_id = ""

    def generate_trace_id(self) -> int:
        return int(self.trace_id, 16)

    def generate_span_id(self) -> int:
        return int(self.span_id, 16)


def spans_of(run: RunRow, events: Sequence[Event]) -> Sequence[ReadableSpan]:
    """Through the live span sink, so that the two cannot differ."""
    ids, finished = _RecordedIds(), InMemorySpanExporter()
    provider = TracerProvider(ALWAYS_ON, resource(), shutdown_on_exit=False, id_generator=ids)
    provider.add_span_processor(SimpleSpanProcessor(finished))
    tracer, earlier = tracer_for(provider, run.labels), None
    sink = SpanSink(tracer, run.run_id, run.labels, None)
    for event in events:
        if isinstance(event, Started):
            sink, earlier, ids.trace_id = SpanSink(tracer, run.run_id, run.labels, earlier), event, event.trace_id
        ids.span_id = event.span_id
        span = sink.open(event, context_under(ids.trace_id, event.parent_id)) if event.HAS_SPAN else None
        sink.close(span, event, event.split()[0])
    return finished.get_finished_spans()


def probe() -> Sequence[ReadableSpan]:
    """One span, with which to try a collector."""
    now, span_id = time.time_ns(), os.urandom(8).hex()
    events = [Started(trace_id=os.urandom(16).hex()), Ended(agent="doctor", span_id=span_id, started=now, ended=now)]
    return spans_of(RunRow("probe", "doctor", "none", "probe", now), events)


def as_json(spans: Sequence[ReadableSpan]) -> str:
    """OTLP's JSON differs from protobuf's own: ids are hex, and enums are numbers."""
    request = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for scope in (scope for source in request.get("resourceSpans", ()) for scope in source["scopeSpans"]):
        for span in scope["spans"]:
            for holder in (span, *span.get("links", ())):
                _ids_to_hex(holder)
    return json.dumps(request)


def _ids_to_hex(holder: dict[str, Any]) -> None:
    for key in holder.keys() & _IDS:
        holder[key] = base64.b64decode(holder[key]).hex()
