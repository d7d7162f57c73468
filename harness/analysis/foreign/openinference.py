"""OpenInference, whose instrumentors serve the OpenAI Agents SDK and LangGraph among others."""

import re
from collections.abc import Iterator
from typing import Any

from harness.analysis.foreign.operation import Operation, count, dollars, new_call, objects, specs, text, tool_name
from harness.state.json_text import parsed
from harness_telemetry.messages import Message
from harness_telemetry.otlp.decode import Span

KEY = "openinference.span.kind"


def read(span: Span) -> Operation:
    given, kind = span.attributes, str(span.attributes[KEY]).upper()
    if kind == "LLM":
        return _model_call(given)
    if kind == "TOOL":
        return _tool_call(span)
    if kind not in ("AGENT", "CHAIN"):
        return Operation("part", is_a_guard=kind == "GUARDRAIL")
    if span.name.endswith("ToolsParser"):  # LangChain takes the call before it as a typed answer
        return Operation("part", output=text(given.get("output.value")))
    # A graph's node, or an agent in a workflow, ends long before the span around it is sent.
    is_in_a_workflow = "openai_agents" in span.scope and (kind == "CHAIN" or "graph.node.id" in given)
    if span.parent_id and (is_in_a_workflow or '"langgraph_node"' in text(given.get("metadata"))):
        return Operation("part", name=text(given.get("agent.name") or given.get("graph.node.id")))
    state = text(given.get("output.value"))
    typed = parsed(state, {}).get("structured_response") if '"structured_response"' in state else None
    return Operation("run", name=text(given.get("agent.name")) or span.name, output=text(typed) or None)


def _model_call(given: dict[str, Any]) -> Operation:
    return Operation(
        "model",
        name=text(given.get("llm.model_name")),
        provider=text(given.get("llm.provider") or given.get("llm.system")),
        messages=tuple(_messages(given, "llm.input_messages.")),
        reply=_as_one(list(_messages(given, "llm.output_messages.")) or list(_streamed(given))),
        tools=specs(parsed(text(each.get("tool.json_schema")), {}) for each in _listed(given, "llm.tools.")),
        finish_reason=text(given.get("llm.finish_reason")),
        input_tokens=count(given, "llm.token_count.prompt"),
        output_tokens=count(given, "llm.token_count.completion"),
        cached_tokens=count(given, "llm.token_count.prompt_details.cache_read"),
        cost=dollars(given.get("llm.cost.total")),
    )


def _tool_call(span: Span) -> Operation:
    given = span.attributes
    name, output = given.get("tool.name") or span.name, text(given.get("output.value"))
    if "tool.name" not in given and span.name.startswith("handoff to "):  # by the name that the model calls
        name = "transfer_to_" + re.sub(r"[^a-z0-9]", "_", span.name.removeprefix("handoff to ").lower())
    call = Operation("tool", name=tool_name(name), arguments=text(given.get("input.value")), output=output or None)
    call.tools = specs(
        [{"name": name, "description": given.get("tool.description"), "parameters": given.get("tool.parameters")}]
    )
    if "openai_agents" in span.scope and "tool.name" in given and "output.value" not in given and not span.failed:
        call.stage = "deferred"  # it waits for approval, unless the run goes on
    match parsed(output, {}) if output.startswith('{"type": "tool"') else None:
        case {"data": {"content": content, "tool_call_id": call_id} as data}:  # LangChain's whole message
            call.output, call.call_id, call.failed = text(content), text(call_id), data.get("status") == "error"
    return call


def _listed(given: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """A list that was flattened into numbered keys."""
    items: dict[int, dict[str, Any]] = {}
    for key, value in given.items():
        if key.startswith(prefix):
            number, _, rest = key[len(prefix) :].partition(".")
            if number.isdecimal() and len(number) < 9:
                items.setdefault(int(number), {})[rest] = value
    return [items[each] for each in sorted(items)]


def _messages(given: dict[str, Any], prefix: str) -> Iterator[Message]:
    for each in _listed(given, prefix):
        parts = [text(part.get("message_content.text")) for part in _listed(each, "message.contents.")]
        calls = tuple(
            new_call(*(call.get(f"tool_call.{name}") for name in ("id", "function.name", "function.arguments")))
            for call in _listed(each, "message.tool_calls.")
        )
        said = text(each.get("message.content")) or "\n".join(filter(None, parts))
        yield Message(text(each.get("message.role")), said, calls=calls, call_id=text(each.get("message.tool_call_id")))


def _streamed(given: dict[str, Any]) -> Iterator[Message]:
    """The OpenAI Agents SDK gives a streamed reply only as a whole response."""
    for each in (item for response in objects(given.get("output.value")) for item in objects(response.get("output"))):
        if each.get("type") == "function_call":
            yield Message("assistant", calls=(new_call(each.get("call_id"), each.get("name"), each.get("arguments")),))
        elif each.get("type") == "message":
            yield Message("assistant", "".join(text(part.get("text")) for part in objects(each.get("content"))))


def _as_one(outputs: list[Message]) -> Message | None:
    """The Responses API gives a reply's text and calls as separate items."""
    said, calls = "\n".join(each.text for each in outputs if each.text), [c for each in outputs for c in each.calls]
    return Message("assistant", said, calls=tuple(calls)) if outputs else None
