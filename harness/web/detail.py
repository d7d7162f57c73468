"""All that one event holds, as blocks of text."""

import json
from dataclasses import dataclass
from typing import Any

from harness.analysis.requests import request_of
from harness.display.events import count
from harness.state import State
from harness.web.context import changes
from harness_telemetry.events import Decided, Edited, Event, ModelCalled, Reduction, ToolCalled, WriteBegan
from harness_telemetry.messages import Attachment, Message, ToolSpec

_PLACED_ELSEWHERE = ("seq", "step", "started", "ended")
_CHANGES = {"shortened": "before", "left": "after"}


@dataclass(frozen=True)
class Block:
    section: str
    label: str
    text: str
    role: str = ""
    size: str = ""
    files: tuple[Attachment, ...] = ()


def facts(event: Event) -> dict[str, str]:
    found = event.split()[0].items()
    return {
        name: str(round(value, 6)) if isinstance(value, float) else _as_text(value, None)
        for name, value in found
        if name not in _PLACED_ELSEWHERE
    }


def blocks(event: Event, before: State | None) -> list[Block]:
    """Without `before`, only what the event itself holds."""
    if before and isinstance(event, ModelCalled):
        request = request_of(event, before)
        replies = [*event.messages, *([event.reply] if event.reply else ())]
        return [
            *(_message("Reply", each) for each in replies),
            *(_message("Request", each) for each in request.messages),
            *(_tool("Tools offered", each) for each in request.tools),
            *([Block("Settings", "", _as_text(event.settings, 2))] if event.settings else ()),
        ]
    if before and isinstance(event, Reduction | Edited):
        found = changes(event, before)
        return [_message("What changed", each.message, _CHANGES.get(each.verb, each.verb)) for each in found]
    call = None
    if before and isinstance(event, ToolCalled | Decided | WriteBegan):
        call = before.transcript.calls.get(event.result_id)
    return [*([Block("Call", call.name, call.raw or call.arguments, "assistant")] if call else ()), *_content(event)]


def message_text(message: Message) -> str:
    calls = (f"→ {call.name} {call.raw or call.arguments}" for call in message.calls)
    return "\n".join(filter(None, (message.text, *calls)))


def speaker(message: Message) -> str:
    who = f"result of {message.tool}" if message.role == "tool" else message.role
    return f"{who} ({message.kind})" if message.kind else who


def _content(event: Event) -> list[Block]:
    found = []
    for name, plain in event.split()[1].items():
        value, section = getattr(event, name), name.capitalize()
        parts = value if isinstance(value, tuple) else (value,)
        if all(isinstance(each, Message) for each in parts):
            found += [_message(section, each) for each in parts]
        elif all(isinstance(each, ToolSpec) for each in parts):
            found += [_tool(section, each) for each in parts]
        elif isinstance(value, Attachment):
            found.append(Block(section, value.name, value.media_type, files=(value,)))
        elif name not in ("note", "base64"):  # the page has those as its heading and as a picture
            found.append(Block(section, "", _as_text(plain, 2)))
    return found


def _message(section: str, message: Message, verb: str = "") -> Block:
    label = f"{verb}: {speaker(message)}" if verb else speaker(message)
    reasoning = f"\n\n[reasoning] {_as_text(message.reasoning, 2)}" if message.reasoning else ""
    size = count(message.tokens, "token") + (f", message {message.id}" if message.id else "")
    return Block(section, label, message_text(message) + reasoning, message.role, size, message.files)


def _tool(section: str, spec: ToolSpec) -> Block:
    return Block(section, spec.name, f"{spec.description}\n{_as_text(spec.parameters, None)}")


def _as_text(value: Any, indent: int | None) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=indent, ensure_ascii=False)
