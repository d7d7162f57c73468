"""OpenAI's chat completions, which most servers speak."""

from collections.abc import Sequence, Set
from typing import Any

from msgspec import Raw, json

from harness.model.profiles import Profile
from harness.model.request import Options, Request
from harness.model.wires.chat_reply import ReplyReader
from harness.model.wires.portable import alternating, call_id, data_url, pdf_name, text_and_files, with_distinct_ids
from harness.state.signatures import RESPONSES, THINKING, for_another_place
from harness_telemetry.messages import Attachment, Call, Message, ToolSpec

PATH = "/chat/completions"

# Google's stand-in, for a call that another model made.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


def settings(model: str, options: Options, profile: Profile) -> dict[str, Any]:
    schema = options.schema if profile.name != "anthropic" else None  # whose chat endpoint ignores it
    return {
        "temperature": options.temperature,
        profile.limit_field: options.max_tokens,
        "stream": options.stream or None,
        "stream_options": {"include_usage": True} if options.stream and profile.asks_for_usage else None,
        "reasoning_effort": options.reasoning_effort,
        "response_format": schema
        and {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": True}},
    }


def encode(request: Request, settings: dict[str, Any], profile: Profile) -> bytes:
    reasoning, habits = profile.reasoning, profile.habits
    known, messages = request.encoded.setdefault((PATH, reasoning, habits), {}), request.messages
    if request.idle_tools:  # they are not sent, so what precedes each signature has changed
        messages = list(map(for_another_place, messages))
    if "distinct_ids" in habits:
        messages, known = list(with_distinct_ids(messages)), {}
    if "alternating" in habits:
        messages, known = alternating(messages), {}
    wire: list[Any]
    if request.has_files:
        wire = _with_files(messages, request, profile)
    else:
        wire = [known.get(each) or _remember(known, each, wire_message(each, reasoning, habits)) for each in messages]
    body = {**settings, "messages": wire}
    if request.tools:
        count = len(request.tools)  # a run's tools only ever grow
        body["tools"] = known.get(count) or _remember(known, count, [wire_tool(each) for each in request.tools])
    return json.encode(body)


def reader(request: Request) -> ReplyReader:
    return ReplyReader(request.on_text, [each.name for each in request.tools])


def _remember(known: dict[Any, Raw], key: Any, value: Any) -> Raw:
    known[key] = Raw(json.encode(value))
    return known[key]


def _with_files(messages: Sequence[Message], request: Request, profile: Profile) -> list[dict[str, Any]]:
    """A result can only be text, so its files follow the reply's last result, as the user's."""
    wire, held = [], list[dict[str, Any]]()
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        text, files = text_and_files(message, request, profile.habits)
        wire.append(wire_message(message, profile.reasoning, profile.habits) | {"content": text})
        if message.role == "tool":
            held += [_wire_file(*each) for each in files]
        elif files:
            wire[-1]["content"] = [{"type": "text", "text": text}, *(_wire_file(*each) for each in files)]
        if held and not (following and following.role == "tool"):
            if "alternating" in profile.habits:  # such a server takes only the assistant after a result
                wire.append(wire_message(Message("assistant", "[Waiting for the files.]"), profile.reasoning))
            wire.append({"role": "user", "content": [{"type": "text", "text": "[The results' files.]"}, *held]})
            held = []
    return wire


def _wire_file(file: Attachment, data: str) -> dict[str, Any]:
    if file.is_image:
        return {"type": "image_url", "image_url": {"url": data_url(file, data)}}
    return {"type": "file", "file": {"filename": pdf_name(file), "file_data": data_url(file, data)}}


def wire_message(message: Message, reasoning: str = "echo", habits: Set[str] = frozenset()) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.role == "tool":
        wire["tool_call_id"] = call_id(message.call_id, habits)
    if message.calls:
        wire["tool_calls"] = [_wire_call(each, habits) for each in message.calls]
        if "signed_calls" in habits and not any(each.extra for each in message.calls):
            wire["tool_calls"][0] |= _UNSIGNED
    if message.role == "assistant" and reasoning != "drop":
        wire |= {name: each for name, each in (message.reasoning or {}).items() if name not in (THINKING, RESPONSES)}
        if reasoning == "require":
            wire.setdefault("reasoning_content", "")
    return wire


def _wire_call(call: Call, habits: Set[str]) -> dict[str, Any]:
    function, extra = {"name": call.name, "arguments": call.arguments}, "plain_calls" not in habits and call.extra
    return {"id": call_id(call.id, habits), "type": "function", "function": function, **(extra or {})}


def wire_tool(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}
