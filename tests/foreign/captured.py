"""The spans that capture.py kept, and ways to send them."""

import gzip
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from foreign.capture import TASKS, LenientProvider
from harness import find_runs
from harness.analysis.foreign.intake import Intake
from harness_telemetry.otlp.decode import spans_in
from support.cli import started
from support.services import free_port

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


@contextmanager
def receiver(**env):
    port, metrics = free_port(), free_port()
    with started("serve", "--port", 0, "--metrics-port", metrics, "--otlp-port", port, env=env) as process:
        assert any(b"Spans are taken" in line for line in process.stderr)
        process.url, process.metrics = f"http://127.0.0.1:{port}/v1/traces", f"http://127.0.0.1:{metrics}/metrics"
        yield process


@contextmanager
def playing(url):
    """Yields a function that has the Pydantic AI agent play one case, and export to that address."""
    if not (python := os.environ.get("FRAMEWORKS_PYTHON")):
        with httpx.Client(headers={"content-type": "application/x-protobuf"}) as client:
            yield lambda case: client.post(url, content=_anew(case)).raise_for_status()
        return
    provider = LenientProvider()
    command = [python, HERE / "frameworks.py", "pydantic_ai", provider.url, url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={}) as agent:
        yield lambda case: print(TASKS[case], file=agent.stdin, flush=True) or agent.stdout.readline()
    provider.close()


def _anew(case):
    request, (root, *_) = request_of("pydantic_ai"), traces("pydantic_ai")[case]
    trace_id, later = os.urandom(16), time.time_ns() - root.ended
    for scope in (scope for resource in request.resource_spans for scope in resource.scope_spans):
        kept = [each for each in scope.spans if each.trace_id.hex() == root.trace_id]
        del scope.spans[:]
        for span in kept:
            span.trace_id = trace_id
            span.start_time_unix_nano += later
            span.end_time_unix_nano += later
        scope.spans.extend(kept)
    return request.SerializeToString()
