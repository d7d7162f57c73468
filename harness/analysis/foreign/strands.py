"""Strands: the GenAI conventions, with content in the span's events, as blocks in Bedrock's form."""

from collections.abc import Iterator
from typing import Any

from harness.analysis.foreign import genai
from harness.analysis.foreign.operation import Operation, new_call, objects, text
from harness_telemetry.messages import Message
from harness_telemetry.otlp.decode import Span

_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def read(span: Span) -> Operation:
    operation = genai.read(span)
    said = [(_ROLES[name], fields.get("content")) for name, fields in span.events if name in _ROLES]
    choice = next((fields for name, fields in span.events if name == "gen_ai.choice"), {})
    if operation.kind == "model" and (said or choice):
        operation.messages = tuple(each for role, blocks in said for each in _messages(role, objects(blocks)))
        operation.reply = next(_messages("assistant", objects(choice.get("message")))) if choice else None
        operation.finish_reason = text(choice.get("finish_reason")) or operation.finish_reason
    elif operation.kind == "run" and said and not choice:
        operation.stage = "unfinished"
    elif operation.kind == "tool":
        operation.arguments = text(said[0][1]) if said else operation.arguments
        operation.output = _text(objects(choice.get("message"))) or operation.output
        if (operation.output or "").startswith(f"Successfully validated {operation.name} structured output"):
            operation.output = operation.arguments  # the typed answer
    return operation


def _messages(role: str, blocks: list[dict[str, Any]]) -> Iterator[Message]:
    results = objects([each.get("toolResult") for each in blocks])
    for each in results:
        yield Message("tool", _text(objects(each.get("content"))), call_id=text(each.get("toolUseId")))
    uses = objects([each.get("toolUse") for each in blocks])
    if _text(blocks) or not results:
        calls = tuple(new_call(each.get("toolUseId"), each.get("name"), each.get("input")) for each in uses)
        yield Message("user" if role == "tool" else role, _text(blocks), calls=calls)


def _text(blocks: list[dict[str, Any]]) -> str:
    return "\n".join(text(each.get("text", each.get("json"))) for each in blocks if each.keys() & {"text", "json"})
