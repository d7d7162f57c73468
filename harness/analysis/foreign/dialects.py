"""Tells each span's dialect, since one trace can mix them."""

import time

from harness.analysis.foreign import genai, openinference, strands
from harness.analysis.foreign.operation import Operation, with_common_fields
from harness_telemetry.otlp.decode import Span
from harness_telemetry.sinks.spans import SCOPE


def is_valid(span: Span) -> bool:
    has_ids = len(span.trace_id) == 32 and len(span.span_id) == 16 and len(span.parent_id) in (0, 16)
    tomorrow = time.time_ns() + 86_400 * 10**9  # a run from the future would stay the last, and never be pruned
    has_times = span.started > 0 and max(span.started, span.ended) < tomorrow
    return has_ids and has_times and bool(span.trace_id.strip("0") and span.span_id.strip("0"))


def operation_of(span: Span) -> Operation:
    if span.scope == SCOPE:  # our own, whose runs are in a journal already
        operation = Operation("link")
    elif openinference.KEY in span.attributes:
        operation = openinference.read(span)
    elif genai.KEY in span.attributes:
        operation = (strands if span.scope.startswith("strands") else genai).read(span)
    else:
        operation = Operation("link")
    return with_common_fields(operation, span)
