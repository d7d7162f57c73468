"""An event as span attributes. The GenAI conventions are still in development, so their names stand only here."""

import os
from typing import Any

import msgspec

from harness_telemetry.events import Ended, Event, ModelCalled, Started, ToolCalled
from harness_telemetry.messages import Message
from harness_telemetry.redaction import identifier, redact
from harness_telemetry.vocabulary import Labels

# Collectors refuse a whole batch for one oversized span, and the SDK evicts attributes past 128.
TEXT_LIMIT = 2000  # bytes of one attribute
CONTENT_LIMIT = 4000  # bytes of one captured text
ARGUMENTS_LIMIT = 12_000  # bytes of all the calls of one captured reply
CONTENT_MESSAGES = 5
LIST_LIMIT = 200
TAGS = 32
TAG_LIMIT = 256

_NOT_ATTRIBUTES = ("started", "ended", "span_id", "parent_id")
_PROVIDERS = {"gemini": "gcp.gemini", "azure": "azure.ai.openai", "mistral": "mistral_ai"}
_PROVIDERS |= {"bedrock": "aws.bedrock", "vertex": "gcp.vertex_ai"}
_USAGE = {"input_tokens": "gen_ai.usage.input_tokens", "output_tokens": "gen_ai.usage.output_tokens"}
_CONVENTIONAL: dict[type[Event], dict[str, str]] = {
    Ended: {"agent": "gen_ai.agent.name", **_USAGE},
    ToolCalled: {"tool": "gen_ai.tool.name", "call_id": "gen_ai.tool.call.id"},
    ModelCalled: {
        "model": "gen_ai.request.model",
        "provider": "gen_ai.provider.name",
        "server": "server.address",
        "port": "server.port",
        "http_status": "http.response.status_code",
        "streamed": "gen_ai.request.stream",
        "temperature": "gen_ai.request.temperature",
        "max_tokens": "gen_ai.request.max_tokens",
        "compacted": "gen_ai.conversation.compacted",
        "response_id": "gen_ai.response.id",
        "response_model": "gen_ai.response.model",
        "finish_reason": "gen_ai.response.finish_reasons",
        "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
        "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
        **_USAGE,
    },
}


class _Names(dict[type[Event], dict[str, str]]):
    def __missing__(self, kind: type[Event]) -> dict[str, str]:
        fields = [field for field in kind.__struct_fields__ if field not in (*_NOT_ATTRIBUTES, *kind.CONTENT)]
        names = {field: f"harness.{field}" for field in fields} | {"error": "error.type"} | _CONVENTIONAL.get(kind, {})
        return self.setdefault(kind, names)


NAMES = _Names()


class Capped(dict[str, Any]):
    """Attributes that need no further check: text, numbers and tuples of them, each within its limit."""


def of_event(event: Event, facts: dict[str, Any]) -> Capped:
    names = NAMES[type(event)]
    attributes = Capped({names[field]: _capped(value) for field, value in facts.items() if field in names})
    if event.note:
        attributes["harness.cause" if isinstance(event, Ended) else "harness.note"] = event.note
        if event.error:  # Jaeger sorts tags, and a closed span shows only the first few
            attributes["error.message"] = event.note
    # Jaeger opens its GenAI view on any span with such a key, so only these three kinds carry one.
    if type(event) in _CONVENTIONAL:
        attributes["gen_ai.operation.name"] = event.KIND
        if event.error:  # That view hides all other keys, and has one sorted line for these: hence the underscore.
            attributes["gen_ai._cause"] = event.note or event.error
        if isinstance(event, ToolCalled):
            attributes["gen_ai.tool.type"] = "function"
        elif isinstance(event, ModelCalled) and event.provider in _PROVIDERS:
            attributes["gen_ai.provider.name"] = _PROVIDERS[event.provider]
        if isinstance(event, ModelCalled) and event.finish_reason:
            attributes["gen_ai.response.finish_reasons"] = (_text(event.finish_reason, TEXT_LIMIT),)
    return attributes


def of_run(run_id: str, labels: Labels, start: Started) -> dict[str, Any]:
    """What the root adds. Jaeger matches all searched tags on one span, so every search key is here."""
    tags = tuple(_name(tag, TAG_LIMIT) for tag in start.tags[:TAGS])
    attributes = {
        "harness.run_id": run_id,
        "harness.agent": labels.agent,
        "harness.variant": labels.variant,
        "harness.origin": labels.origin,
        "harness.fingerprint": start.fingerprint,
        "gen_ai.request.model": start.model,
        "gen_ai.conversation.id": _name(start.conversation, TEXT_LIMIT),
        "harness.user": _name(start.user, TEXT_LIMIT),
        "harness.tags": tags,
    }
    attributes |= {"user.id": attributes["harness.user"], "tag.tags": tags}  # which Langfuse and Phoenix read
    for tag in tags:
        key, _, value = tag.partition("=")
        attributes[f"harness.tag.{key}"] = value or "true"
    return {name: value for name, value in attributes.items() if value}


def captures_content() -> bool:
    setting = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return setting.upper() in ("SPAN_ONLY", "SPAN_AND_EVENT")


def of_content(event: Event, inputs: tuple[Message, ...]) -> dict[str, str]:
    """Opt-in content. `inputs` are the latest messages: a whole prompt on each span would grow quadratically."""
    match event:
        case ModelCalled():
            sent = event.prompt if event.standalone else inputs + event.prompt
            received = (event.reply,) if event.reply else event.messages
            return {"gen_ai.input.messages": _messages(sent), "gen_ai.output.messages": _messages(received)}
        case ToolCalled():
            calls = [call for message in inputs for call in message.calls if call.id == event.call_id]
            return {
                "gen_ai.tool.call.arguments": _text(calls[-1].arguments) if calls else "",
                "gen_ai.tool.call.result": _text(event.messages[0].text) if event.messages else "",
            }
    return {}


def _messages(messages: tuple[Message, ...]) -> str:
    return msgspec.json.encode([{"role": m.role, "parts": _parts(m)} for m in messages[-CONTENT_MESSAGES:]]).decode()


def _parts(message: Message) -> list[dict[str, str]]:
    if message.role == "tool":
        return [{"type": "tool_call_response", "id": _name(message.call_id), "response": _text(message.text)}]
    parts = [{"type": "compaction" if message.kind == "summary" else "text", "content": _text(message.text)}]
    calls = [
        {
            "type": "tool_call",
            "id": _name(call.id),
            "name": _name(call.name),
            "arguments": _text(call.arguments, min(CONTENT_LIMIT, ARGUMENTS_LIMIT // len(message.calls[:10]))),
        }
        for call in message.calls[:10]
    ]
    return (parts if message.text else []) + calls


def _text(text: str, limit: int = CONTENT_LIMIT) -> str:
    """Redacted before it is cut, so that no beginning of a key is left."""
    return _cut(redact(text[: limit + CONTENT_LIMIT]), limit)


def _name(text: str, limit: int = 100) -> str:
    return _cut(identifier(text), limit)


def _capped(value: Any) -> Any:
    if isinstance(value, str):
        return value if len(value) * 4 <= TEXT_LIMIT else _cut(value, TEXT_LIMIT)
    return tuple(value[:LIST_LIMIT]) if type(value) in (tuple, list) else value


def _cut(text: str, limit: int) -> str:
    return text.encode(errors="backslashreplace")[:limit].decode(errors="ignore")
