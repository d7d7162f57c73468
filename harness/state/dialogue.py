"""A transcript as its users would keep it: whole, without the harness's notes, in the form of OpenAI's chat API."""

from typing import Any

from harness.state.transcript import Transcript
from harness_telemetry.messages import Message


def dialogue(transcript: Transcript) -> list[dict[str, Any]]:
    """Answers that were sent back are left out, and so is a reply whose calls still wait."""
    transcript.complete()
    messages = [each for _, each in sorted(transcript.history.items())]
    if first := min(transcript.waiting, default=0):
        asking = max(each.id for each in messages if each.calls and each.id < first)
        messages = [each for each in messages if each.id < asking]
    elif transcript.wrap_up:
        messages.append(transcript.wrap_up)
    kept = []
    for before, message, after in zip([None, *messages], messages, [*messages[1:], None], strict=False):
        if message.kind not in ("note", "reminder") and not _was_discarded(before, message, after):
            kept.append(_plain(message))
    return kept


def _was_discarded(before: Message | None, message: Message, after: Message | None) -> bool:
    """An answer that went back, or the reply to a second look after which the first answer was said again."""
    if message.role != "assistant" or message.calls or not after:
        return False
    return after.kind == "note" or bool(before and before.kind == "note" and after.role == "assistant")


def _plain(message: Message) -> dict[str, Any]:
    calls = [
        {"id": each.id, "type": "function", "function": {"name": each.name, "arguments": each.arguments}}
        for each in message.calls
    ]
    links = {"tool_calls": calls, "tool_call_id": message.call_id}
    return {"role": message.role, "content": message.text, **{name: each for name, each in links.items() if each}}
