"""Spans that skip the SDK must reach a collector as the SDK's own would."""

import os
import subprocess
import sys

import pytest

from support.otlp import Receiver

PROGRAM = """
import sys
from opentelemetry import trace
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from harness import Agent, setup_telemetry
from harness.testing import ScriptedModel, call

def plain(key: str) -> str:
    "Look up a key."
    return "é" * 3000

def crash() -> str:
    "Fail."
    raise RuntimeError("the index is corrupt")

def traced() -> str:
    "Add to the call's span."
    trace.get_current_span().set_attribute("shop.rows", 3)
    trace.get_current_span().add_event("queried")
    trace.get_tracer("shop").start_span("query").end()
    return "3 rows"

setup_telemetry(log="off")
if "watched" in sys.argv:
    names = ConsoleSpanExporter(formatter=lambda span: span.name + ";")
    trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(names))
model = ScriptedModel(call("plain", key="a"), call("crash"), call("traced"), "Done.")
Agent(model, tools=[plain, crash, traced], journal="off").run_sync("Go.", run_id="same")
"""
THROUGH_THE_SDK = {"OTEL_SPAN_LINK_COUNT_LIMIT": "128"}


def exported(variables=None, *arguments):
    with Receiver() as receiver:
        command = [sys.executable, "-c", PROGRAM, *arguments]
        env = os.environ | receiver.env | (variables or {})
        printed = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=True).stdout
    return receiver, printed


def without_ids_and_times(receiver):
    """Each span in full, with its service and scope, and its parent by place."""
    found = [
        (source.resource, scope.scope, span)
        for request in receiver.requests
        for source in request.resource_spans
        for scope in source.scope_spans
        for span in scope.spans
    ]
    found.sort(key=lambda each: (each[2].start_time_unix_nano, -each[2].end_time_unix_nano))
    places = {span.span_id: bytes([place]) for place, (_, _, span) in enumerate(found)} | {b"": b""}
    assert len({span.trace_id for _, _, span in found}) == 1
    for resource, _, span in found:
        assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
        span.trace_id, span.span_id, span.parent_span_id = b"", places[span.span_id], places[span.parent_span_id]
        span.start_time_unix_nano = span.end_time_unix_nano = 0
        for event in span.events:
            event.time_unix_nano = 0
        for each in [*span.attributes, *resource.attributes]:
            if each.key.endswith(("seconds", "instance.id", "call.id")):
                each.ClearField("value")
    return "\n".join(str(part) for each in found for part in each).splitlines()


@pytest.mark.parametrize("content", ["false", "true"])
def test_they_arrive_as_the_sdk_would_send_them(content):
    variables = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": content}
    (lazy, _), (usual, _) = exported(variables), exported(variables | THROUGH_THE_SDK)
    by_name = {span.name: span for span in lazy.spans}
    assert without_ids_and_times(lazy) == without_ids_and_times(usual)
    assert by_name["execute_tool traced"].attributes["shop.rows"] == 3
    assert by_name["query"].parent_id == by_name["execute_tool traced"].span_id


def test_a_processor_that_the_program_adds_sees_every_span():
    receiver, printed = exported({}, "watched")
    assert sorted(printed.split(";")[:-1]) == sorted(span.name for span in receiver.spans)
    assert {"chat", "execute_tool", "invoke_agent"} <= {span.kind for span in receiver.spans}
