"""Reasoning that a provider takes back only from the model that wrote it, and Claude's only where it was written."""

from typing import Any

from msgspec.structs import replace

from harness_telemetry.messages import Message

# The fields of a message's reasoning in which the Messages API, the Responses API and OpenRouter keep theirs.
THINKING, RESPONSES, DETAILS = SEALED = "thinking", "responses", "reasoning_details"


def is_sealed(message: Message) -> bool:
    return bool(message.reasoning) and any(name in SEALED for name in message.reasoning or ())


def for_another_model(message: Message) -> Message:
    return _without(message, set(SEALED))


def for_another_place(message: Message) -> Message:
    """Claude's signature covers the system prompt, the tools and every message before it."""
    parts = {name: (message.reasoning or {}).get(name, ()) for name in (THINKING, DETAILS)}
    return _without(message, {name for name in parts if any(map(_is_bound, parts[name]))})


def _is_bound(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    maker = str(part.get("format") or "anthropic")
    is_signed = part.get("signature") or part.get("type") == "redacted_thinking"
    return maker.startswith("anthropic") and bool(is_signed or part.get("format"))


def _without(message: Message, names: set[str]) -> Message:
    if not (message.reasoning and names & message.reasoning.keys()):
        return message
    return replace(
        message, reasoning={name: each for name, each in message.reasoning.items() if name not in names} or None
    )
