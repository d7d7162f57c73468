"""OpenAI's chat completions, which most servers speak."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw, json

from harness.model.failures import ModelFailure
from harness.model.reply import Reply
from harness.model.request import Request
from harness.model.runaway import RUNAWAY
from harness.model.transport import Response
from harness.model.wires.body import read_events, read_whole
from harness.model.wires.chat_reply import ReplyReader
from harness_telemetry.messages import Call, Message, ToolSpec

PATH = "/chat/completions"


def encode(request: Request, settings: dict[str, Any], reasoning: str) -> bytes:
    known = request.encoded.setdefault(reasoning, {})
    messages = [known.get(each) or _remember(known, each, wire_message(each, reasoning)) for each in request.messages]
    body = {**settings, "messages": messages}
    if request.tools:
        count = len(request.tools)  # a run's tools only ever grow
        body["tools"] = known.get(count) or _remember(known, count, [wire_tool(each) for each in request.tools])
    return json.encode(body)


async def read(
    response: Response, request: Request, max_tokens: int | None, on_first_token: Callable[[], None]
) -> Reply:
    reader = ReplyReader(request.on_text, [each.name for each in request.tools])
    if "event-stream" not in response.headers.get("content-type", "").lower():
        reader.read(await read_whole(response.chunks))
        return reader.finish(max_tokens)
    async for data in read_events(response.chunks):
        if data == b"[DONE]":
            return reader.finish(max_tokens)
        had_begun = reader.has_begun
        reader.read(data)
        if reader.has_begun and not had_begun:
            on_first_token()
        if request.is_watched and reader.is_running_away():
            reader.reply.finish_reason = RUNAWAY
            break
    if not reader.reply.finish_reason:
        raise ModelFailure("incomplete", "The stream ended before the reply did.", 200)
    return reader.finish(max_tokens)


def _remember(known: dict[Any, Raw], key: Any, value: Any) -> Raw:
    known[key] = Raw(json.encode(value))
    return known[key]


def wire_message(message: Message, reasoning: str = "echo") -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    if message.calls:
        wire["tool_calls"] = [_wire_call(each) for each in message.calls]
    if message.role == "assistant" and reasoning != "drop":
        wire |= message.reasoning or {}
        if reasoning == "require":
            wire.setdefault("reasoning_content", "")
    return wire


def _wire_call(call: Call) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function, **(call.extra or {})}


def wire_tool(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}
