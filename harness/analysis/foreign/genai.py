"""OpenTelemetry's GenAI conventions, as Pydantic AI writes them among others."""

from collections.abc import Iterator
from typing import Any

from harness.analysis.foreign.operation import Operation, count, dollars, new_call, objects, specs, text, tool_name
from harness_telemetry.messages import Message
from harness_telemetry.otlp.decode import Span

KEY = "gen_ai.operation.name"

_MODEL_CALLS = ("chat", "text_completion", "generate_content")


def read(span: Span) -> Operation:
    # Content may be in an event, in place of the span's own attributes.
    details = (fields for name, fields in span.events if name.endswith("inference.operation.details"))
    given, kind = (
        {key: each for fields in (*details, span.attributes) for key, each in fields.items()},
        span.attributes[KEY],
    )
    named = span.name.partition(" ")[2] if span.name.startswith(f"{kind} ") else ""
    if kind in _MODEL_CALLS:
        return _model_call(given)
    if kind == "execute_tool":
        return _tool_call({"gen_ai.tool.name": named} | given)
    if kind not in ("invoke_agent", "invoke_workflow"):
        return Operation("part", name="")
    output = text(given["final_result"]) if "final_result" in given else None
    name = text(given.get("gen_ai.agent.name") or given.get("gen_ai.workflow.name") or named)
    is_deferred = (output or "").startswith('{"calls":[') and '"approvals":[' in (
        output or ""
    )  # Pydantic AI's DeferredToolRequests
    return Operation("run", name=name, output=output, stage="deferred" if is_deferred else "")


def _model_call(given: dict[str, Any]) -> Operation:
    system = "\n".join(text(each.get("content")) for each in objects(given.get("gen_ai.system_instructions")))
    outputs, reasons = objects(given.get("gen_ai.output.messages")), given.get("gen_ai.response.finish_reasons")
    reason = reasons[0] if isinstance(reasons, list) and reasons else reasons
    reason = reason or (outputs and outputs[0].get("finish_reason"))
    return Operation(
        "model",
        name=text(given.get("gen_ai.request.model")),
        provider=text(given.get("gen_ai.provider.name") or given.get("gen_ai.system")),
        response_model=text(given.get("gen_ai.response.model")),
        messages=(*[Message("system", system)] * bool(system), *_messages(objects(given.get("gen_ai.input.messages")))),
        reply=next(_messages([each | {"role": "assistant"} for each in outputs[:1]]), None),
        tools=specs(objects(given.get("gen_ai.tool.definitions"))),
        finish_reason=text(reason or None),
        input_tokens=count(given, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        output_tokens=count(given, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        cached_tokens=count(given, "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
        cost=dollars(given.get("operation.cost")),
    )


def _tool_call(given: dict[str, Any]) -> Operation:
    described = {"name": given.get("gen_ai.tool.name"), "description": given.get("gen_ai.tool.description")}
    call = Operation(
        "tool",
        name=tool_name(given.get("gen_ai.tool.name")),
        call_id=text(given.get("gen_ai.tool.call.id")),
        arguments=text(given.get("gen_ai.tool.call.arguments")),
        output=text(given.get("gen_ai.tool.call.result")) or None,
        tools=specs([described | {"parameters": given.get("gen_ai.tool.json_schema")}]),
        failed=given.get("gen_ai.tool.status") == "error",
    )
    if given.get("pydantic_ai.tool.deferral.name"):
        call.stage = "deferred"
    elif given.get("pydantic_ai.tool.failure_stage"):
        call.stage = "validation"
    elif given.get("pydantic_ai.tool.retry.cause"):
        call.stage = "retry"
    return call


def _messages(given: list[dict[str, Any]]) -> Iterator[Message]:
    for message in given:
        parts = objects(message.get("parts")) or [{"type": "text", "content": message.get("content")}]
        results = [each for each in parts if each.get("type") == "tool_call_response"]
        for each in results:
            yield Message("tool", text(each.get("response", each.get("result"))), call_id=text(each.get("id")))
        said = "\n".join(text(each.get("content")) for each in parts if each.get("type") == "text")
        calls = tuple(
            new_call(e.get("id"), e.get("name"), e.get("arguments")) for e in parts if e.get("type") == "tool_call"
        )
        if said or calls or not results:
            yield Message(text(message.get("role")), said, calls=calls)
