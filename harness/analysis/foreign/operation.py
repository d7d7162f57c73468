"""What a span says, whichever dialect it was in."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct

from harness.state.json_text import parsed
from harness.tools.names import wire_name
from harness_telemetry.messages import Call, Message, ToolSpec
from harness_telemetry.otlp.decode import Span
from harness_telemetry.redaction import clean, clean_all, identifier

HIDDEN = "__REDACTED__"


# As stored. A name with "token" in it would have redaction search each of the span's fields.
_STORED = {"input_tokens": "input", "output_tokens": "written", "cached_tokens": "cached"}


class Operation(Struct, omit_defaults=True, rename=_STORED):
    """A `run` may be the whole of one. A `part` is only ever inside one, and a `link` is about no agent."""

    kind: Literal["run", "part", "model", "tool", "link"]
    id: str = ""
    parent_id: str = ""
    started: int = 0
    ended: int = 0
    name: str = ""  # the agent's, the model's or the tool's
    framework: str = ""
    service: str = ""
    user: str = ""
    conversation: str = ""
    tags: tuple[str, ...] = ()
    has_remote_parent: bool = False
    failed: bool = False
    error: str = ""  # the exception's class
    words: str = ""  # of the failure
    output: str | None = None  # a run's answer, or a tool's result
    tools: tuple[ToolSpec, ...] = ()
    # Of a model call:
    messages: tuple[Message, ...] = ()
    has_all_messages: bool = True
    reply: Message | None = None
    provider: str = ""
    response_model: str = ""
    finish_reason: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    # Of a tool call:
    call_id: str = ""
    arguments: str = ""
    stage: Literal["", "validation", "retry", "deferred", "unfinished"] = ""  # the last two are of runs too
    is_a_guard: bool = False


def with_common_fields(operation: Operation, span: Span) -> Operation:
    attributes = span.attributes
    operation.id, operation.parent_id, operation.has_remote_parent = (
        span.span_id,
        span.parent_id,
        span.has_remote_parent,
    )
    operation.started, operation.ended = span.started, max(span.ended, span.started)
    if operation.kind == "link":
        return operation
    operation.service, operation.has_all_messages = span.service, not span.has_lost_some
    operation.framework = (
        re.sub(r"^openinference\.instrumentation\.|\.telemetry\.tracer$", "", span.scope)[:100] or "otlp"
    )
    operation.user = _label(attributes.get("user.id") or attributes.get("enduser.id"))
    operation.conversation = _label(attributes.get("session.id") or attributes.get("gen_ai.conversation.id"))
    tags = attributes.get("tag.tags")
    operation.tags = tuple(map(_label, tags[:200])) if isinstance(tags, list) else ()
    raised: dict[str, Any] = next((fields for name, fields in reversed(span.events) if name == "exception"), {})
    is_interrupted = text(raised.get("exception.type")).endswith("GraphInterrupt")  # which is marked OK
    if operation.failed or span.failed or attributes.get("error.type") or is_interrupted:
        operation.failed = True
        operation.error = text(raised.get("exception.type") or attributes.get("error.type")).rpartition(".")[2][:100]
        operation.words = (text(raised.get("exception.message")) or span.status.partition("Traceback (most")[0])[:4000]
        if operation.error.endswith("ExceptionGroup"):  # only its stack trace says what went wrong
            inner = re.findall(r"(?m)^ +\| [\w.]*\.(\w+Error: .*)", text(raised.get("exception.stacktrace"))[-4000:])
            operation.words = ": ".join([operation.words, *inner[-1:]])
    return operation


def _label(value: Any) -> str:
    return identifier(" ".join(text(value)[:1000].replace("\0", " ").split()))


def text(value: Any) -> str:
    if value is None or value == HIDDEN:
        return ""
    return clean(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def objects(value: Any) -> list[dict[str, Any]]:
    """Of a list, which may come as JSON. A limit on an attribute's length may have cut that short."""
    items = parsed(value, []) if isinstance(value, str) else value
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def count(attributes: Mapping[str, Any], *names: str) -> int:
    found = next((attributes[each] for each in names if each in attributes), 0)
    return int(found) if isinstance(found, int | float) and 0 <= found < 2**40 else 0


def dollars(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 1e9 else None


def tool_name(name: Any) -> str:
    return wire_name(identifier(text(name)) or "unnamed")


def new_call(call_id: Any, name: Any, arguments: Any) -> Call:
    given = text(arguments) or "{}"
    if given == "{}" or parsed(given, {}) or given.replace(" ", "") == "{}":
        return Call(text(call_id), tool_name(name), given)
    return Call(text(call_id), tool_name(name), "{}", "The arguments must be one JSON object.", given)


def specs(definitions: Iterable[dict[str, Any]]) -> tuple[ToolSpec, ...]:
    found = []
    for each in definitions:
        own = each["function"] if isinstance(each.get("function"), dict) else each
        schema = own.get("parameters") or own.get("input_schema")
        schema = parsed(schema, {}) if isinstance(schema, str) else schema
        if own.get("name"):
            found.append(ToolSpec(tool_name(own["name"]), text(own.get("description")), _sound(schema)))
    return tuple(found)


def _sound(schema: Any) -> dict[str, Any]:
    """Blame relies on these shapes, which our own tools' schemas always have."""
    if not (isinstance(schema, dict) and isinstance(schema.get("properties", {}), dict)):
        return {}
    required = schema.get("required", [])
    return clean_all(schema) if isinstance(required, list) and all(isinstance(e, str) for e in required) else {}
