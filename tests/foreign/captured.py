"""The spans that capture.py kept, and ways to send them."""

import gzip
import time
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness import find_runs
from harness.analysis.foreign.intake import Intake
from harness_telemetry.otlp.decode import spans_in

HERE = Path(__file__).parent
CASES = ("success", "crash", "bad_arguments", "loop", "outage")


def export(name):
    return gzip.decompress((HERE / f"{name}.pb.gz").read_bytes())


def request_of(name):
    return ExportTraceServiceRequest.FromString(export(name))


def traces(name):
    """By the case that each plays."""
    found = {}
    for span in sorted(spans_in(export(name), is_json=False), key=lambda each: each.started):
        found.setdefault(span.trace_id, []).append(span)
    return dict(zip(CASES, found.values(), strict=True))


def settled(intake: Intake, seconds=1000):
    """The runs, oldest first, once that much time has passed."""
    while intake.settle(time.monotonic() + seconds):
        pass
    return list(find_runs())[::-1]
