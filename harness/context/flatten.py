"""Messages as plain text, for one user message: it needs no tools, and no provider can object to its shape."""

from collections.abc import Iterable

from harness.model.tokens import ESTIMATE
from harness.state import State
from harness_telemetry.messages import Message

PROMPT_SHARE = 0.6  # of the window; the rest is for the reply, and for error in our count


def flatten(state: State, messages: Iterable[Message], instruction: str, other_tokens: int = 0) -> str:
    """`other_tokens` is what else the request holds."""
    parts = [f"The current task: {state.transcript.task.text[:2000]}", *map(_entry, messages)]
    window = state.window
    room = (window.size or 100_000) * PROMPT_SHARE / window.scale - ESTIMATE.text(instruction) - other_tokens
    return "\n\n".join([*_clipped(parts, room), instruction])


def _entry(message: Message) -> str:
    who = f"Result of {message.tool}" if message.role == "tool" else message.role.capitalize()
    calls = "".join(f"\nCalled {call.name} {call.arguments}" for call in message.calls)
    return f"{who}: {message.text}{calls}"


def _clipped(parts: list[str], room: float) -> list[str]:
    """Cuts the longest parts, evenly, until all fit."""
    longest = max(map(len, parts))
    while longest > 20 and sum(ESTIMATE.text(part) + 1 for part in parts) > room:
        longest = longest * 3 // 4
        parts = [part if len(part) <= longest else f"{part[:longest]}…" for part in parts]
    return parts
